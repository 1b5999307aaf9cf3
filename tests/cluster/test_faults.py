"""Sweeps on the private Ray that are disturbed while they run."""

import itertools
import os
import random
import signal
import subprocess
import time

import pytest

import dail
from tests.cluster.processes import TROUBLE, Family, alone, megabytes_of, outcomes, stages_in, sweep_words, wait_for
from tests.support import SHORT, TINY, as_flags

WORKER, WAITING_TRIAL = "RayTrainWorker", "Trainable.train"
TRIALS = 6
SEARCH = f"[search]\ntrials = {TRIALS}\nmixture.eta = {{ low = 0.01, high = 1.0 }}\n"
GRID = "[grid]\nmixture.eta = [0.1, 0.2, 0.3, 0.4]\n"
GRID_POINTS = [TINY | {"mixture.eta": eta} for eta in (0.1, 0.2, 0.3, 0.4)]


def start(folder, space, *words, settings=TINY):
    (path := folder / f"{abs(hash(space))}.toml").write_text(space)
    return Family(sweep_words(path, "--store", "store", *as_flags(settings), *words), folder)


def kill_and_resume_a_search(folder, kills, trials):
    """Kills the driver a random while after a stage, after it has opened the store, and after a trial, in turn."""
    store, moments, ended, assigned = folder / "store", random.Random(0), {}, {}
    words = SEARCH, "--trials", trials
    signs = [
        lambda: stages_in(store),
        lambda: set(store.glob("tables/sweeps/*.parquet")),
        lambda: {row["trial"] for row in dail.load(store).trials.to_pylist() if row["status"] != "running"},
    ]
    for sign, workers in itertools.islice(itertools.cycle(zip(signs, (1, 1, 2), strict=True)), kills):
        before = sign()
        with start(folder, *words, "--max-workers", workers, settings=SHORT) as sweep:
            sweep.until(lambda sign=sign, before=before: sign() != before)
            time.sleep(moments.uniform(0, 0.5))
            sweep.first.kill()
        for row in dail.load(store).trials.to_pylist():
            assert assigned.setdefault(row["trial"], row["params"]) == row["params"]
            if row["status"] != "running":
                assert ended.setdefault(row["trial"], row) == row

    with start(folder, *words, "--max-workers", 1, settings=SHORT) as sweep:
        output = sweep.result()
    results = dail.load(store)
    rows = [row for row in results.trials.to_pylist() if row["role"] == "trial"]
    assert [row["trial"] for row in rows] == list(range(trials))
    assert len({row["params"] for row in rows}) == trials
    assert all(rows[trial] == row for trial, row in ended.items())
    assert all(rows[trial]["params"] == params for trial, params in assigned.items())
    statuses = dict(zip(*results.runs.select(["run_id", "status"]).to_pydict().values(), strict=True))
    assert all(statuses[row["run_id"]] == row["status"] for row in rows)
    assert {row["status"] for row in rows} <= {"finished", "pruned"}
    best = {name: value for name, value in output["best"]["settings"].items() if name in SHORT or name == "mixture.eta"}
    assert alone([best], folder / "alone").items() <= outcomes(store).items()


def test_a_search_whose_driver_is_killed_3_times_loses_and_doubles_no_trial(tmp_path):
    kill_and_resume_a_search(tmp_path, kills=3, trials=TRIALS)


@pytest.mark.stress
def test_a_search_whose_driver_is_killed_20_times_loses_and_doubles_no_trial(tmp_path):
    kill_and_resume_a_search(tmp_path, kills=20, trials=40)


@pytest.mark.stress
def test_what_a_killed_driver_started_ends_by_itself(tmp_path):
    with start(tmp_path, GRID, "--train.epochs", 5000, "--max-workers", 1) as sweep:
        sweep.until(lambda: sweep.members(WORKER))
        sweep.first.kill()
        wait_for(lambda: not sweep.members(), seconds=90)


@pytest.mark.parametrize("how", ["Ctrl-C", pytest.param("SIGTERM", marks=pytest.mark.stress)])
def test_an_interruption_ends_every_process_and_closes_the_records(tmp_path, how):
    endless_second_run = "[grid]\ntrain.epochs = [1, 100000]\n"
    settings = {name: value for name, value in TINY.items() if name != "train.epochs"}
    with start(tmp_path, endless_second_run, "--max-workers", 1, settings=settings) as sweep:
        sweep.until(lambda: stages_in(tmp_path / "store") and len(dail.load(tmp_path / "store").runs) == 2)
        (worker,) = sweep.members(WORKER)
        assert os.getpriority(os.PRIO_PROCESS, worker) == os.getpriority(os.PRIO_PROCESS, 0)
        if how == "Ctrl-C":
            os.killpg(sweep.first.pid, signal.SIGINT)
        else:
            sweep.first.terminate()
        wait_for(lambda: not sweep.members(), seconds=10)
        assert "resume" in sweep.result(status=130)["error"]
    results = dail.load(tmp_path / "store")
    assert results.sweeps["status"].to_pylist() == ["interrupted"]
    assert results.trials["status"].to_pylist() == ["finished", "queued"]
    assert sorted(results.runs["status"].to_pylist()) == ["finished", "interrupted"]


@pytest.mark.stress
@pytest.mark.parametrize("victim", [WORKER, WAITING_TRIAL, "TrainController"])
def test_a_sweep_gets_over_a_killed_process_with_the_same_results(tmp_path, victim):
    with start(tmp_path, GRID, "--max-workers", 1) as sweep:
        sweep.until(lambda: stages_in(tmp_path / "store") > 2)
        os.kill(sweep.until(lambda: sweep.members(victim))[0], signal.SIGKILL)
        sweep.result()
    assert outcomes(tmp_path / "store") == alone(GRID_POINTS, tmp_path / "alone")


@pytest.mark.stress
def test_30_pruned_trials_leave_no_process_and_no_memory_behind(tmp_path):
    def after_pruning(trials):
        sweep.until(lambda: sweep.errors.read_text().count("was pruned") >= trials)
        processes = [sweep.first.pid, *sweep.members(WORKER), *sweep.until(lambda: sweep.members(WAITING_TRIAL))]
        return {process: megabytes_of(process) for process in processes}

    # A worker's cache of features grows on purpose, up to its bound, and would hide a leak.
    settings = TINY | {"method.file": TROUBLE, "method.name": "Trouble", "method.options.kind": "no cache"}
    with start(tmp_path, SEARCH, "--trials", 1000, "--max-workers", 1, settings=settings) as sweep:
        before, after = after_pruning(3), after_pruning(33)
    assert after == pytest.approx(before, abs=20)


@pytest.mark.stress
def test_two_sweeps_on_ray_write_to_one_store_at_once(tmp_path):
    words = "--max-workers", 1
    with start(tmp_path, GRID, *words) as first, start(tmp_path, GRID.replace("0.1, ", ""), *words) as second:
        assert len(first.result()["runs"]) == 4
        assert len(second.result()["runs"]) == 3
    assert outcomes(tmp_path / "store") == alone(GRID_POINTS, tmp_path / "alone")


@pytest.mark.stress
def test_a_trial_whose_workers_keep_dying_fails_alone_and_one_killed_in_a_session_loses_an_epoch(tmp_path, monkeypatch):
    monkeypatch.setenv("TROUBLE_MARK", str(tmp_path / "mark"))
    steps_in_an_epoch, images_in_an_epoch = 5, 160
    settings = TINY | {"method.file": TROUBLE, "method.name": "Trouble", "train.epochs": 6}
    settings["method.options.at_step"] = 4 * steps_in_an_epoch + 2
    with start(
        tmp_path, '[grid]\nmethod.options.kind = ["die", "die once"]\n', "--max-workers", 1, settings=settings
    ) as sweep:
        dead, survivor = sweep.result(status=1)["runs"]
    assert (dead["status"], survivor["status"]) == ("failed", "finished")
    assert "worker died" in dead["error"]

    with Family(
        sweep_words(
            *sweep.first.args[4:5],
            "--no-ray",
            "--store",
            "calm",
            *as_flags(settings),
            "--method.options.kind",
            "die once",
        ),
        tmp_path,
    ) as calm:
        assert calm.result()["trained_images"] - survivor["trained_images"] == 4 * images_in_an_epoch
    assert outcomes(tmp_path / "store") == outcomes(tmp_path / "calm")


@pytest.mark.stress
def test_a_full_disk_stops_a_sweep_on_ray(tmp_path):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this system gives no mount namespace")
    (tmp_path / "small").mkdir()
    (tmp_path / "grid.toml").write_text(GRID)
    words = sweep_words("grid.toml", "--store", "small", "--max-workers", 1, *as_flags(TINY))
    with Family(
        ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none small && "$@"', "-", *words], tmp_path
    ) as full:
        assert "No space left" in full.result(status=1)["error"]
        assert "Traceback" not in full.errors.read_text()
