"""A store that a release wrote opens, whole, in every later one."""

import json
import shutil
from pathlib import Path

import pyarrow.compute as pc
import pytest

import dail
from dail.cli import main
from dail_core.store.schema import COLUMNS
from tests.core.pictures import paint
from tests.support import TINY

RELEASED = Path(__file__).parent / "released"
# 0.1.0: one UCIR run with the mixture, of two sessions on the built-in digits, made by `dail sweep` and then cleaned.
RUN, ACCURACY = "bb7bad9e815d", pytest.approx([23.504983, 13.289037])
# 0.2.0: these runs and a search, with what that release predicted. The pretrained network's weights are made up.
RUNS = {"der": {}, "frozen": {}, "ucir": {}, "own": {"model.file": "results/own_parts.py"}}


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paint(Path("new"), brightness=180, count=6)
    return lambda release: shutil.unpack_archive(RELEASED / f"store-{release}.tar.gz", "results", filter="data")


def recorded(name):
    return json.loads(Path("results/predictions.json").read_text())[name]


def continued(run, settings=None):
    result = dail.continue_run(run, "new", settings, device="cpu", quiet=True)
    return result, dail.load("results").run(result.run_id)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_every_table_opens_and_its_runs_are_reported_beside_new_ones(release, unpack, capsys):
    unpack(release)
    results = dail.load("results")
    old = results.runs.to_pylist()[0]
    assert all(len(getattr(results, table)) for table in COLUMNS.keys() - {"tags"})
    assert results.absent == []

    new = dail.run("digits", TINY | {"data.sessions": 2}, device="cpu", quiet=True)
    assert main(["table"]) == 0
    assert release == "0.2.0" or "18.40" in capsys.readouterr().out
    assert main(["report", "--output", "report.html"]) == 0
    assert all(run in Path("report.html").read_text(encoding="utf-8") for run in (old["run_id"], new.run_id))
    assert old.items() <= dail.load("results").runs.filter(pc.field("run_id") == old["run_id"]).to_pylist()[0].items()


def test_the_first_releases_model_predicts_and_continues_as_it_was_trained(unpack):
    unpack("0.1.0")
    assert dail.load("results").sessions["accuracy"].to_pylist() == ACCURACY
    assert len(dail.predict(RUN, "new", device="cpu")) == 18
    result, row = continued(RUN)
    assert result.accuracy[:2] == ACCURACY
    assert (row["mixture.priors"], row["method.distil_on"]) == ("equal", "all")


@pytest.mark.parametrize("name", RUNS)
def test_the_second_releases_models_predict_the_same_and_continue(name, unpack):
    unpack("0.2.0")
    run, images = recorded(name)["run"], paint(Path("asked"), brightness=180, count=2)
    found = dail.predict(run, images, device="cpu", model_file=RUNS[name].get("model.file"))
    earlier = dail.load("results").table("sessions", [run])["accuracy"].to_pylist()

    assert [[it.class_name, it.component, pytest.approx(it.score, abs=1e-4)] for it in found] == recorded(name)[
        "predictions"
    ]
    result, _ = continued(run, RUNS[name])
    assert result.accuracy[:-1] == earlier
    assert result.trained_images > 0


def test_a_continued_run_derives_again_what_was_derived_and_keeps_what_was_given(unpack):
    unpack("0.2.0")
    ucir, frozen = recorded("ucir")["run"], recorded("frozen")["run"]

    assert dail.load("results").run(ucir)["method.distil_on"] == "all"
    assert continued(ucir)[1]["method.distil_on"] == "memory", "its classes now return"
    given, _ = continued(ucir, {"method.distil_on": "all"})
    assert continued(given.run_id)[1]["method.distil_on"] == "all"
    fast, row = continued(frozen, {"train.recipe": "fast"})
    assert (row["mixture.assign_in_step"], row["train.schedule"]) == (True, "one_cycle")
    assert continued(fast.run_id, {"train.recipe": "paper"})[1]["mixture.assign_in_step"] is False
