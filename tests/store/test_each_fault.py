"""A fault at each request of a sweep in turn. It gives the same results or names the cause, and loses nothing."""

import contextlib
import errno
import io
import os
import random
import shutil

import pytest
from pyarrow import fs

import dail
from dail_core.errors import DailError
from dail_core.store.address import Address
from dail_core.store.blobs import read_blob
from dail_core.store.schema import RUN_TABLES
from tests.cluster.processes import outcomes
from tests.store.sweeps import flipped, sweep
from tests.support import TINY

SETTINGS = TINY | {"data.split": "NC", "data.sessions": 2, "data.max_per_pair": 4, "train.epochs": 1}
EARLIER = {"set": SETTINGS, "grid": {"memory.size": [20]}}
SPACE = {"set": SETTINGS, "grid": {"memory.size": [20, 40]}}
ERRORS = {"passing error": errno.EIO, "refusal": errno.EACCES, "full from then on": errno.ENOSPC}
FAULTS = [*ERRORS, "short", "flipped"]


class Faulty:
    """A folder whose request with one number goes wrong. It notes which of its requests moved bytes."""

    def __init__(self, fault=None, number=None):
        self.real, self.fault, self.number, self.moved_bytes = fs.LocalFileSystem(), fault, number, []

    def request(self, content=b""):
        self.moved_bytes.append(bool(content))
        now = len(self.moved_bytes) - 1
        if now != self.number and not (self.fault == "full from then on" and now > self.number):
            return content
        if self.fault in ERRORS:
            raise OSError(ERRORS[self.fault], os.strerror(ERRORS[self.fault]))
        place = random.Random(now).randrange(len(content))
        return content[:place] if self.fault == "short" else flipped(content, place)

    def __getattr__(self, name):
        self.request()
        return getattr(self.real, name)

    def open_input_stream(self, path, **options):
        with self.real.open_input_stream(path, **options) as stream:
            return io.BytesIO(self.request(stream.read()))

    @contextlib.contextmanager
    def open_output_stream(self, path, **options):
        with self.real.open_output_stream(path, **options) as stream:
            yield (written := io.BytesIO())
            stream.write(self.request(written.getvalue()))


def sweep_through(faulty, store):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Address, "connect", lambda address: (faulty, str(address)))
        return sweep(store, SPACE)


def readable_runs(store):
    """Reads every table and every model."""
    results = dail.load(store)
    assert all(len(getattr(results, table)) for table in ("sweeps", "trials", *RUN_TABLES))
    assert results.absent == []
    finished = outcomes(store)
    assert all(read_blob(results.files, blob) for run_id in finished for blob in results.state(run_id).blobs)
    return finished


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A store that has one of the sweep's runs, the requests that complete it, and what it then holds."""
    folder = tmp_path_factory.mktemp("scene")
    sweep(folder / "before", EARLIER)
    sweep_through(counter := Faulty(), shutil.copytree(folder / "before", folder / "after"))
    return folder / "before", counter.moved_bytes, readable_runs(folder / "after")


@pytest.mark.parametrize("sample", [3, pytest.param(None, marks=pytest.mark.stress)])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_sweep_gives_the_same_results_or_stops_with_the_cause(scene, tmp_path, fault, sample):
    before, moved_bytes, whole = scene
    numbers = [number for number, has_content in enumerate(moved_bytes) if has_content or fault in ERRORS]
    for number in random.Random(fault).sample(numbers, sample) if sample else numbers:
        print(fault, "at request", number)
        store, faulty, stop = shutil.copytree(before, tmp_path / "store"), Faulty(fault, number), None
        try:
            assert sweep_through(faulty, store).failed == []
        except DailError as error:
            stop = str(error)
        assert len(faulty.moved_bytes) > number
        if stop:
            assert fault in ("refusal", "full from then on")
            assert os.strerror(ERRORS[fault]) in stop
            assert outcomes(before).items() <= readable_runs(store).items() <= whole.items()
            sweep(store, SPACE)
        assert readable_runs(store) == whole
        assert not (store / "damaged").exists()
        shutil.rmtree(store)
