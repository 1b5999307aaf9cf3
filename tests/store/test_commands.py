"""Bad input, full disks and closed pipes: a message, and every file as it was."""

import os
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import optuna
import pytest

from dail.commands.text import aligned
from dail_core.outputs import whole_file
from tests.core.pictures import two_domains
from tests.store.sweeps import contents, flipped, sweep
from tests.support import TINY, dail_command

SEARCH = {"set": TINY, "search": {"trials": 1, "mixture.delta": [0.5, 0.7]}, "seeds": [1]}


def test_a_full_disk_leaves_the_earlier_output_and_no_stub(store, expected, command):
    sweep(store, SEARCH)
    (out := Path("out")).mkdir()
    commands = [
        ("export", next(iter(expected)), "--overwrite", "--output", out / "model.pt2"),
        ("report", "--output", out / "report.html"),
        ("status", "--optuna", out / "studies.db"),
        ("pack", "--output", out / "results.zip"),
    ]
    for name in "model.pt2", "report.html":
        (out / name).write_text("earlier")
    assert command(*commands[2])[0] == 0
    before, limits = contents(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        ends = [command(*words) for words in commands]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all(status and words[-1].name in printed for (status, printed), words in zip(ends, commands, strict=True))
    assert contents(out) == before
    assert [command(*words)[0] for words in commands[2:]] == [0, 0]
    assert len(optuna.get_all_study_names("sqlite:///out/studies.db")) == 1


def test_an_output_keeps_its_link_and_its_permissions(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with whole_file(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize("words", [["status", "--runs"], ["--help"]])
def test_a_closed_pipe_ends_a_command_in_silence(store, words):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([sys.executable, "-m", "dail", *words], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert ended.stderr == ""


def test_a_full_standard_output_is_named(store):
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([sys.executable, "-m", "dail", "status"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (1, "dail: The output cannot be written: No space left on device.\n")


def test_a_read_only_store_is_read_and_cleaning_it_is_refused(store):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this system gives no mount namespace")
    script = 'mount -o bind,ro results results && "$0" -m dail pack && "$0" -m dail clean'
    ended = subprocess.run(["unshare", "-rm", "sh", "-c", script, sys.executable], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "Packed 2 runs into results.zip.\n")
    assert "Read-only file system" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_bad_stores_and_outputs_are_refused(store, expected, command):
    run_id = next(iter(expected))
    assert command("pack")[0] == 0
    for number, marker in enumerate([b"[]", b"\xff", b'{"format": Infinity}', b'{"format": null}']):
        Path(f"marked{number}").mkdir()
        Path(f"marked{number}/dail-store.json").write_bytes(marker)
    Path("loop").symlink_to("loop")
    nowhere = ["", "photo.png", "photo.png/x", "x" * 300, "loop", "what://ever", "s3:/bucket", "file://", "\udcff"]
    before = contents(store.parent)
    for place in [*nowhere, *Path().glob("marked*")]:
        readers = ["status"], ["report"], ["clean"], ["export", run_id], ["predict", run_id, "photo.png"]
        for words in *readers, ["pack", "--output", "new.zip"], ["merge", "results.zip"]:
            assert command(*words, "--store", place)[0] == 2, (words, place)
    for name in "results", "photo.png/x{}", "x" * 300 + "{}", "s3://bucket/x{}", "/dev/null":
        for words, suffix in (["pack"], ".zip"), (["export", run_id], ".pt2"):
            assert command(*words, "--output", name.format(suffix))[0] in (1, 2), (words, name)
    for unknown in "", "zz", "../..", "\udcff", "*":
        assert command("export", unknown)[0] == command("predict", unknown, "photo.png")[0] == 2
    assert contents(store.parent) == before


def test_a_damaged_pack_is_refused_or_merges_as_the_whole_one(store, command, tmp_path):
    command("pack")
    whole = Path("results.zip").read_bytes()
    places = [*range(0, len(whole), len(whole) // 25), *range(len(whole) - 130, len(whole), 2)]
    for place in places:
        Path("bad.zip").write_bytes(flipped(whole, place))
        status, printed = command("merge", "bad.zip", "--store", f"other{place}")
        if status:
            assert (status, Path(f"other{place}").exists()) == (2, False), printed
        else:
            assert len(contents(tmp_path / f"other{place}/tables")) == len(contents(store / "tables"))
    with zipfile.ZipFile("hollow.zip", "w") as hollow:
        hollow.writestr("dail-store.json", '{"format": 1}')
        hollow.writestr("tables/sweeps/a.0.ff.parquet", "no table")
    assert command("merge", "hollow.zip")[0] == 2


def test_columns_line_up_on_the_screen_and_hold_no_control_characters():
    assert aligned([["猫", 1.23456], ["a\x1b", None], ["b", 2]]) == ["猫     1.235", "a\\x1b", "b      2"]


@pytest.mark.parametrize("words", [["status"], ["table"], ["tag", "sweep", "quick"], ["data", "check", "photos"]])
def test_a_command_without_a_network_imports_nothing_slow(store, words):
    two_domains(Path("photos"))
    lines = dail_command(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "pyarrow.lib" in imported
    assert imported.isdisjoint({"torch", "pandas.core", "scipy", "sklearn", "ray", "optuna", "plotly"})
