"""A store that a release wrote opens, whole, in every later one."""

import shutil
from pathlib import Path

import pytest

import dail
from dail.cli import main
from dail_core.store.schema import COLUMNS
from tests.core.pictures import paint
from tests.support import TINY

# One UCIR run with the mixture, of two sessions on the built-in digits, made by `dail sweep` and then cleaned.
ARCHIVE = Path(__file__).parent / "released" / "store-0.1.0.tar.gz"
RUN, ACCURACY = "bb7bad9e815d", pytest.approx([23.504983, 13.289037])


@pytest.fixture(autouse=True)
def released_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(ARCHIVE, "results", filter="data")


def test_every_table_opens():
    results = dail.load("results")
    assert all(len(getattr(results, table)) for table in COLUMNS)
    assert results.sessions["accuracy"].to_pylist() == ACCURACY


def test_its_model_predicts_and_continues():
    paint(Path("new"), brightness=180, count=6)
    assert len(dail.predict(RUN, "new", device="cpu")) == 18
    assert dail.continue_run(RUN, "new", device="cpu", quiet=True).accuracy[:2] == ACCURACY


def test_its_runs_are_reported_beside_new_ones(capsys):
    new = dail.run("digits", TINY | {"data.sessions": 2}, device="cpu", quiet=True)
    assert main(["table"]) == 0
    assert "18.40" in capsys.readouterr().out
    assert main(["report", "--output", "report.html"]) == 0
    assert all(run in Path("report.html").read_text(encoding="utf-8") for run in (RUN, new.run_id))
