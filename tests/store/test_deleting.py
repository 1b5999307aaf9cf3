"""Deleting runs and sweeps, and showing how two runs differ."""

import io
import itertools
import json
import shutil
from pathlib import Path

import pytest

import dail
from dail_core.store.clean import clean
from dail_core.store.files import Files
from dail_core.store.packing import merge, pack
from tests.cluster.processes import outcomes
from tests.core.pictures import paint
from tests.store.sweeps import SPACE, begin, contents, interrupt, sweep
from tests.support import TINY

ON_CPU = {"device": "cpu", "threads": 1, "quiet": True}
LARGER = {"name": "larger", "set": TINY, "grid": {"memory.size": [40, 30]}}


@pytest.fixture
def sweep_id(store):
    return dail.load().sweeps["sweep_id"][0].as_py()


def names_in(folder):
    return {path.relative_to(folder).as_posix() for path in contents(Path(folder))}


def by_size():
    return {run["memory.size"]: run["run_id"] for run in dail.load().runs.to_pylist()}


def test_deleting_a_run_leaves_the_store_as_it_was_before_it(store):
    before = contents(store)
    run_id = dail.run("digits", TINY | {"memory.size": 30}, **ON_CPU).run_id
    dail.tag(run_id, "mine")
    weights = sum(len(it) for path, it in contents(store).items() if path not in before and path.suffix != ".parquet")
    assert dail.delete(run_id, dry_run=True).freed_bytes == dail.delete(run_id[:6]).freed_bytes == weights
    assert contents(store) == before


def test_the_command_shows_what_goes_and_asks(store, sweep_id, expected, command, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    before = contents(store)
    for keys, flags, status in [(io.StringIO("y\n"), [], 2), (Terminal("\n"), [], 1), (None, ["--dry-run"], 0)]:
        monkeypatch.setattr("sys.stdin", keys)
        ended, printed = command("delete", sweep_id, *flags)
        assert ended == status
        assert all(part in printed for part in (*expected, "This deletes 1 sweep(s) and 2 run(s)"))
    assert contents(store) == before
    monkeypatch.setattr("sys.stdin", Terminal("y\n"))
    assert command("delete", sweep_id)[0] == 0
    assert names_in(store) == {"dail-store.json"}


def test_a_sweep_takes_only_the_runs_that_are_its_alone(store, sweep_id):
    larger, runs = sweep(store, LARGER), by_size()
    with pytest.raises(dail.BadInput, match="belongs to the sweep"):
        dail.delete(runs[20])
    deletion = dail.delete(sweep_id)
    assert ([run["run_id"] for run in deletion.runs], list(deletion.kept)) == ([runs[20]], [runs[40]])
    assert sweep(store, LARGER, retrain_missing=True).trained_images == 0
    # The first session's fit is shared, and is still there.
    assert dail.run("digits", TINY | {"memory.size": 20}, **ON_CPU).trained_images < sum(
        dail.load().table("sessions", [runs[20]])["trained_images"].to_pylist()
    )

    dail.tag(runs[30], "best")
    assert dail.delete(larger.sweep_id).kept == {
        runs[30]: "it has the tag best",
        runs[40]: "it was in the store before the sweep",
    }
    assert all(dail.predict(run_id, "photo.png") for run_id in runs.values())


def test_an_extended_sweep_takes_its_earlier_runs_along(store):
    assert len(dail.delete(sweep(store, SPACE | {"grid": {"memory.size": [20, 40, 30]}}).sweep_id).runs) == 3
    assert names_in(store) == {"dail-store.json"}


def test_a_tuned_comparison_goes_with_its_searches_and_needs_them(tmp_path):
    search = {"train.lr": [0.05, 0.1]}
    rows = [{"label": "replay", "method.name": "replay", "search": search}]
    tuned = sweep(tmp_path, {"set": TINY | {"data.sessions": 1}, "seeds": [1], "search": {"trials": 1}, "rows": rows})
    with pytest.raises(dail.BadInput, match="chose the settings of"):
        dail.delete(tuned.searches[0].sweep_id, store=tmp_path)
    assert len(dail.delete(tuned.sweep_id, store=tmp_path).sweeps) == 2
    assert names_in(tmp_path) == {"dail-store.json"}


def test_a_run_that_another_continues_stays(store, sweep_id):
    runs = by_size()
    continued = dail.continue_run(runs[20], paint(Path("new")), **ON_CPU).run_id
    assert dail.delete(sweep_id).kept == {runs[20]: f"run {continued} continues it"}
    with pytest.raises(dail.BadInput, match="continues it"):
        dail.delete(runs[20])
    assert dail.predict(continued, "photo.png")
    shutil.copytree(store, "both")
    dail.delete(continued)
    assert dail.predict(runs[20], "photo.png")
    dail.delete(runs[20], continued, store="both")
    assert names_in("both") == {"dail-store.json"}


def test_weights_stay_while_a_run_is_at_work_and_that_run_loses_nothing(tmp_path, expected):
    other = dail.run("digits", TINY, store=tmp_path, **ON_CPU).run_id
    run, results = begin(tmp_path, sessions=2)
    with pytest.raises(dail.BadInput, match="is running"):
        dail.delete(run.id, store=tmp_path)
    blobs = contents(tmp_path / "blobs")
    assert dail.delete(other, store=tmp_path).waits_for == [run.id]
    assert clean(tmp_path).freed_bytes == 0
    assert contents(tmp_path / "blobs") == blobs

    interrupt(results)
    assert dail.delete(other, store=tmp_path).freed_bytes > 0
    resumed = dail.run("digits", TINY | {"memory.size": 20}, store=tmp_path, **ON_CPU)
    assert resumed.trained_images == sum(dail.load(tmp_path).sessions["trained_images"].to_pylist()[2:])
    assert outcomes(tmp_path) == {run.id: expected[run.id]}


def test_a_run_that_was_killed_goes_by_force_with_its_checkpoint(tmp_path, monkeypatch):
    run, results = begin(tmp_path / "live", sessions=1)
    monkeypatch.setattr("dail_core.training.checkpoints.SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(
        "dail_core.training.compute.publish_stage", lambda *_: shutil.copytree(tmp_path / "live", killed)
    )
    killed = tmp_path / "killed"
    with pytest.raises(AttributeError):
        next(results)
    assert contents(killed / "checkpoints")
    dail.delete(run.id, store=killed, force=True)
    assert (contents(killed / "checkpoints"), len(dail.load(killed).runs)) == ({}, 0)


def test_an_interrupted_deletion_harms_nothing_and_is_finished_by_repeating_it(store, sweep_id, monkeypatch):
    dail.tag(kept := by_size()[40], "kept")
    dail.tag(sweep_id, "gone")
    dail.delete(sweep_id, store=(whole := shutil.copytree(store, "whole")))
    for stop in itertools.count(0, 3):
        attempt, deletions = shutil.copytree(store, f"stopped{stop}"), itertools.count()

        def delete(files, name, real=Files.delete, deletions=deletions, stop=stop):
            if next(deletions) == stop:
                raise KeyboardInterrupt
            real(files, name)

        with monkeypatch.context() as patch:
            patch.setattr(Files, "delete", delete)
            try:
                dail.delete(sweep_id, store=attempt)
                break
            except KeyboardInterrupt:
                pass
        results = dail.load(attempt)
        assert (kept in results.sessions["run_id"].to_pylist(), results.absent) == (True, [])
        dail.delete(sweep_id, store=attempt)
        assert names_in(attempt) == names_in(whole)
    assert stop > 20


def test_nothing_is_deleted_while_a_record_is_damaged(store, sweep_id, command):
    next((store / "tables/sessions").iterdir()).write_text("damaged")
    before = contents(store)
    status, printed = command("delete", sweep_id, "--yes")
    assert (status, "Nothing was deleted" in printed, contents(store)) == (1, True, before)


def test_a_pack_brings_deleted_results_back(store, sweep_id, expected):
    pack(store, Path("results.zip"))
    dail.delete(sweep_id)
    merge(Path("results.zip"), store)
    assert outcomes(store) == expected
    assert len(dail.delete(sweep_id).runs) == 2


def test_diff_shows_the_settings_and_circumstances_that_differ(store, command):
    runs = by_size()
    difference = dail.diff(runs[20], runs[40])
    assert (difference.settings, difference.circumstances) == ({"memory.size": (20, 40)}, {})
    assert difference.results["final_accuracy"][1] == dail.load().run(runs[40])["final_accuracy"]
    assert ["memory.size", "20", "40"] in [line.split() for line in command("diff", runs[20], runs[40])[1].splitlines()]

    other = dail.run("digits", TINY | {"mixture.enabled": False, "data.sessions": 1}, **ON_CPU).run_id
    found = json.loads(command("diff", runs[40], other, "--json")[1])
    assert (found["settings"]["mixture.enabled"], found["settings"]["mixture.m"]) == ([True, False], [3, None])
    assert "split" in found["circumstances"]
