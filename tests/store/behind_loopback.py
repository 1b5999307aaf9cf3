"""Stores on S3 and Google Cloud Storage. `test_object_stores.py` runs these in a network that has only loopback."""

import contextlib
import logging
import signal
import socket
import sys
import threading
import time
import zipfile
from pathlib import Path

import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from PIL import Image
from pyarrow import fs
from werkzeug.serving import make_server

import dail
from dail.commands import COMMANDS
from dail_core.errors import StoreFailed
from dail_core.store.clean import clean
from dail_core.store.files import Files
from tests.cluster.processes import Family, outcomes, sweep_words
from tests.store.sweeps import FLAGS, begin, contents, interrupt, sweep

SECRET = "MARKEDSECRET"
SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"


class Server:
    """S3, which answers 503 to everything for `outage` seconds from its request number `fails_at`."""

    def __init__(self):
        self.s3 = DomainDispatcherApplication(create_backend_app)
        self.requests, self.fails_at, self.outage, self.down_until = 0, None, 0, 0

    def __call__(self, request, respond):
        self.requests += 1
        if self.requests == self.fails_at:
            self.down_until = time.monotonic() + self.outage
        if time.monotonic() > self.down_until:
            return self.s3(request, respond)
        respond("503 Slow Down", [("Content-Type", "application/xml")])
        return [SLOW_DOWN]

    def fail(self, *, after, seconds):
        self.fails_at, self.outage = self.requests + after + 1, seconds


@pytest.fixture
def server(monkeypatch, tmp_path):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.chdir(tmp_path)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    Path("sizes.toml").write_text("[grid]\nmemory.size = [20, 40]\n")
    http = make_server("127.0.0.1", 0, served := Server(), threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    served.options = f"scheme=http&endpoint_override=127.0.0.1:{http.port}"
    yield served
    http.shutdown()


@pytest.fixture
def bucket(server):
    """A store at a bucket's root, where the credentials are part of the URI's last name."""
    name = f"bucket{time.time_ns()}"
    uri = f"s3://KEY:{SECRET}@{name}?region=us-east-1&{server.options}"
    fs.FileSystem.from_uri(f"{uri}&allow_bucket_creation=true")[0].create_dir(name)
    return uri


def test_a_store_on_s3_resumes_mends_cleans_and_deletes_through_an_outage(server, bucket, expected, capfd):
    run, results = begin(bucket, sessions=2)
    interrupt(results)
    # An upload that was cut off is committed as it stands.
    Files(bucket).write(dail.load(bucket).state(run.id).head.name, b"half")
    server.fail(after=100, seconds=10)
    assert sweep(bucket).failed == []
    said = capfd.readouterr().err
    assert "Waiting up to 30 minutes for the store at s3://bucket" in said
    assert "answers again" in said
    assert outcomes(bucket) == expected
    assert clean(bucket).freed_bytes > 0
    assert (again := sweep(bucket)).trained_images == 0
    dail.tag(run.id, "kept", store=bucket)
    assert dail.delete(again.sweep_id, store=bucket).freed_bytes > 0
    assert outcomes(bucket) == {run.id: expected[run.id]}
    assert {f"blobs/{name}" for name in Files(bucket).sizes("blobs")} >= {
        it.name for it in dail.load(bucket).state(run.id).blobs
    }


@pytest.mark.stress
def test_an_outage_that_lasts_stops_the_sweep_with_its_cause(server, bucket, monkeypatch):
    monkeypatch.setattr("dail_core.store.files.LONG_WAIT_SECONDS", 0.5)
    server.fail(after=40, seconds=1e6)
    with pytest.raises(StoreFailed, match=r"SLOW_DOWN|503"):
        sweep(bucket)


@pytest.mark.parametrize("cloud", ["gs", pytest.param("s3", marks=pytest.mark.stress)])
def test_ctrl_c_ends_the_wait(server, bucket, tmp_path, cloud):
    server.fail(after=60 if cloud == "s3" else 0, seconds=1e6)
    on_s3 = sweep_words("sizes.toml", "--no-ray", "--store", bucket, *FLAGS)
    on_gs = [sys.executable, "-m", "dail", "status", "--json", f"gs://anonymous@bucket?{server.options}"]
    with Family(on_s3 if cloud == "s3" else on_gs, tmp_path) as waiting:
        waiting.until(lambda: "Waiting" in waiting.errors.read_text())
        waiting.first.send_signal(signal.SIGINT)
        waiting.first.wait(60)
        assert "Interrupted" in waiting.result(status=130)["error"]


@pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.stress)])
def test_no_command_shows_or_keeps_the_secret(bucket, command, tmp_path, monkeypatch, thorough):
    monkeypatch.setenv("DAIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("dail.commands.demo.DEMO", {"grid": {"no.such": [1]}})
    Image.new("RGB", (8, 8)).save("photo.png")
    quick = *FLAGS, "--data.split", "NC", "--data.sessions", 2
    Path("search.toml").write_text("seeds = [1]\n[search]\ntrials = 1\nmixture.delta = [0.5, 0.7]\n")
    printed = [command("run", "digits", *quick, "--store", bucket)[1], repr(results := dail.load(bucket))]
    run_id = results.runs["run_id"][0].as_py()
    good = {
        "run": ["digits", *quick],
        "sweep": ["search.toml", "--no-ray", *quick],
        "data": ["split", run_id],
        "predict": [run_id, "photo.png"],
        "evaluate": [run_id, "digits"],
        "export": [run_id],
        "tag": [run_id, "kept"],
        "diff": [run_id, run_id],
        "delete": [run_id, "--dry-run"],
        "track": [run_id, "--to", "tensorboard"],
        "merge": ["results.zip"],
    }
    mistyped = [
        f"s3://KEY:a/{SECRET}@bucket",
        f"s3://KEY:a {SECRET}@bucket",
        f"s4://KEY:{SECRET}@bucket",
        f"s3:/KEY:{SECRET}@bucket",
        f"s4://bucket?token={SECRET}",
        bucket.replace("@bucket", "@absent"),
        f"{bucket}&colour=red",
    ]
    for name in COMMANDS:
        words = name, *good.get(name, ())
        status, text = command(*words, "--store", bucket)
        # The demo is a sweep and a report, and is cut short here. The doctor may find fault with this machine.
        assert status == 0 or name in ("demo", "doctor"), text
        printed.append(text)
        bad = [(*words, "--store", uri) for uri in mistyped] + [(name, "zz", "zz", "--store", bucket, "--json")]
        bad += [(*words, flag, uri) for flag in ("--stor", "--output", "--device") for uri in (bucket, *mistyped[:5])]
        bad += [(bucket, name), (name, bucket, bucket, "--json")]
        if thorough or name != "doctor":  # it starts a Ray each time
            printed += (command(*attempt)[1] for attempt in bad)
    printed.append(command("sweep", *good["sweep"], "--store", bucket, "--json")[1])

    assert [text for text in printed if SECRET in text] == []
    kept = {str(path): content for path, content in contents(tmp_path).items()}
    kept |= {name: results.files.read(name) for name in map("tables/{}".format, results.files.sizes("tables"))}
    kept |= {name: results.files.read(name) for name in map("stages/{}".format, results.files.sizes("stages"))}
    kept["rows"] = str([getattr(dail.load(bucket), name).to_pylist() for name in ("runs", "sweeps", "trials")]).encode()
    for path in tmp_path.iterdir():
        with contextlib.suppress(zipfile.BadZipFile, IsADirectoryError), zipfile.ZipFile(path) as archive:
            kept |= {f"{path}/{member}": archive.read(member) for member in archive.namelist()}
    assert str(tmp_path / "report.html") in kept
    assert [name for name, content in kept.items() if SECRET.encode() in name.encode() + content] == []


@pytest.mark.stress
def test_a_sweep_on_ray_outlasts_ten_minutes_without_its_store(server, bucket, expected, tmp_path):
    server.fail(after=150, seconds=600)
    with Family(sweep_words("sizes.toml", "--store", bucket, "--max-workers", 1, *FLAGS), tmp_path) as on_ray:
        on_ray.first.wait(1500)
        on_ray.result()
        assert "Waiting" in on_ray.errors.read_text()
        assert SECRET not in on_ray.errors.read_text() + on_ray.output.read_text()
    assert outcomes(bucket) == expected
