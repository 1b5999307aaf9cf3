import shutil

import pytest
from PIL import Image

from dail.cli import main
from tests.cluster.processes import outcomes
from tests.store.sweeps import sweep


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    sweep(store := tmp_path_factory.mktemp("undisturbed"))
    return store


@pytest.fixture(scope="session")
def expected(undisturbed):
    return outcomes(undisturbed)


@pytest.fixture
def store(undisturbed, tmp_path, monkeypatch):
    """A copy of the finished sweep, as `results` in the current folder, beside `photo.png`."""
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (8, 8)).save("photo.png")
    return shutil.copytree(undisturbed, tmp_path / "results")


@pytest.fixture
def command(capfd):
    """Runs `dail`, and returns its exit status and all that it printed, which is never a traceback."""

    def run(*words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        printed = "".join(capfd.readouterr())
        assert "Traceback" not in printed, printed
        return status, printed

    return run
