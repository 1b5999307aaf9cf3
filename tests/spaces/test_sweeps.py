"""Sweeps with real training, in this process."""

import io
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import dail
from dail.cli import main
from dail_core.store.clean import clean
from tests.spaces.helpers import scripted_sweep, tiny
from tests.support import TINY, as_flags
from tune_spaces.job_queue import JobQueue

SESSIONS = 4


def sweep(space, store):
    return dail.sweep(space, store=store, ray=False, device="cpu", threads=1, quiet=True)


def command(capsys, *words):
    status = main([*map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_a_sweep_trains_nothing_twice_and_one_more_value_trains_only_its_later_sessions(tmp_path):
    first = sweep(tiny(grid={"mixture.delta": [0.05, 0.4]}), tmp_path)
    assert sweep(tiny(grid={"mixture.delta": [0.05, 0.4]}), tmp_path).trained_images == 0

    extended = sweep(tiny(grid={"mixture.delta": [0.05, 0.4, 2.0]}), tmp_path)
    results = dail.load(tmp_path)
    sessions = results.table("sessions", [extended.runs[2].result.run_id]).to_pylist()
    assert [member.result.trained_images for member in extended.runs[:2]] == [0, 0]
    # Session 1 is always shared, and a later one too for as long as two values have merged alike.
    shared = results.table("sessions", [member.result.run_id for member in first.runs])["fit_key"].to_pylist()
    assert extended.trained_images == sum(row["trained_images"] for row in sessions[1:] if row["fit_key"] not in shared)
    assert extended.trained_images > 0
    assert first.sweep_id != extended.sweep_id
    assert results.sweeps["sweep_id"].to_pylist() == [extended.sweep_id]
    assert results.trials["status"].to_pylist() == ["finished"] * 3


def test_a_point_is_the_run_that_its_settings_give_alone_also_where_a_default_depends_on_the_split(tmp_path):
    fixed = TINY | {"method.name": "ucir", "data.sessions": 2}
    swept = sweep(tiny(grid={"data.split": ["NC", "ND"]}) | {"set": fixed}, tmp_path)

    for member in swept.runs:
        alone = dail.run("digits", fixed | member.point.params, store=tmp_path, device="cpu", threads=1, quiet=True)
        assert (alone.run_id, alone.trained_images) == (member.result.run_id, 0)


def test_under_vary_the_base_is_one_run_and_a_member_for_each_setting(tmp_path):
    space = tiny(vary={"mixture.delta": [0.7, 0.9], "memory.size": [20, 40]})
    result, _ = scripted_sweep(space, tmp_path, lambda stage: 50.0)
    trials = dail.load(tmp_path).trials.to_pylist()
    assert [row["varied"] for row in trials] == ["mixture.delta"] * 2 + ["memory.size"] * 2
    assert trials[0]["run_id"] == trials[3]["run_id"]
    assert (len(dail.load(tmp_path).runs), result.runs[3].result.trained_images) == (3, 0)


def test_a_loss_that_is_not_finite_fails_its_run_alone_and_status_gives_the_cause(tmp_path, capsys):
    (tmp_path / "rates.toml").write_text("[grid]\ntrain.lr = [1e12, 0.1]\n")
    flags = as_flags(TINY | {"train.clip_norm": 0, "mixture.enabled": "false"})
    status, output = command(capsys, "sweep", tmp_path / "rates.toml", "--no-ray", "--store", tmp_path / "s", *flags)
    assert (status, [run["status"] for run in output["runs"]]) == (1, ["failed", "finished"])
    assert output["runs"][1]["settings"]["train.lr"] == 0.1

    _, shown = command(capsys, "status", tmp_path / "s")
    (summary,) = shown["sweeps"]
    assert (summary["status"], summary["trials"]["failed"], summary["trials"]["finished"]) == ("failed", 1, 1)
    assert summary["failures"][0]["error"] == output["runs"][0]["error"]
    main(["status", str(tmp_path / "s")])
    assert output["runs"][0]["error"] in capsys.readouterr().out


def test_ctrl_c_between_two_sessions_leaves_a_run_that_clean_spares(tmp_path, monkeypatch):
    def interrupt_after_two(job_queue, job, result):
        if len(result.accuracy) == 2:
            raise KeyboardInterrupt
        return True

    monkeypatch.setattr(JobQueue, "_is_promising", interrupt_after_two)
    with pytest.raises(KeyboardInterrupt):
        sweep(tiny(grid={"mixture.delta": [0.4]}), tmp_path)
    assert dail.load(tmp_path).runs["status"].to_pylist() == ["interrupted"]
    assert clean(tmp_path).stages == 0


def test_status_shows_a_live_sweep_and_calls_a_silent_one_killed(tmp_path, capsys, monkeypatch):
    seen = []

    def look(stage):
        if stage.session == 2 and not seen:
            seen.append(command(capsys, "status", tmp_path)[1])
            later = datetime.now(UTC) + timedelta(minutes=4)
            monkeypatch.setattr("dail_core.store.activity.datetime", SimpleNamespace(now=lambda zone: later))
            seen.append(command(capsys, "status", tmp_path)[1])
        return 50.0

    scripted_sweep(tiny(grid={"mixture.delta": [0.4, 0.5]}), tmp_path, look)
    assert [
        (it["sweeps"][0]["status"], it["sweeps"][0]["trials"]["queued"], it["runs"][0]["status"]) for it in seen
    ] == [
        ("running", 1, "running"),
        ("killed", 2, "interrupted"),
    ]


def test_a_dry_run_counts_the_work_that_is_then_done_and_writes_nothing(tmp_path, capsys):
    (tmp_path / "sizes.toml").write_text("[vary]\nmemory.size = [10, 20, 30]\n")
    words = ["sweep", tmp_path / "sizes.toml", "--no-ray", "--store", tmp_path / "s", *as_flags(TINY)]
    _, ahead = command(capsys, *words, "--dry-run")
    assert not (tmp_path / "s").exists()
    assert (ahead["runs"], ahead["new_stages"], ahead["shared_stages"]) == (3, 3 * 2 * SESSIONS - 2, 2)

    _, done = command(capsys, *words)
    assert ahead["images_to_train"] == done["trained_images"]
    disk = sum(path.stat().st_size for path in (tmp_path / "s" / "blobs").iterdir())
    assert ahead["disk_bytes"] == pytest.approx(disk, rel=0.5)
    _, after = command(capsys, *words, "--dry-run")
    assert (after["finished_runs"], after["new_stages"], after["seconds"]) == (3, 0, 0)


def test_neither_a_sweep_without_ray_nor_a_finished_one_imports_ray_optuna_or_plotly(tmp_path):
    script = f"""
import sys, dail
for ray in False, True:
    dail.sweep({tiny(grid={"mixture.delta": [0.4]})!r}, store={str(tmp_path)!r}, ray=ray)
print(sorted({{"ray", "optuna", "plotly"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_scrambled_test_labels_do_not_change_what_a_search_picks(tmp_path):
    def search(name, test_labels):
        random, folder = np.random.default_rng(0), tmp_path / name
        for domain in "abc":
            (folder / domain).mkdir(parents=True)
            for part, shown, labels in ("train", [0, 1] * 20, [0, 1] * 20), ("test", [0, 1] * 4, test_labels):
                images = [
                    {"bytes": png(random.integers(0, 200, (8, 8, 3)) + 55 * label), "path": ""} for label in shown
                ]
                pq.write_table(pa.table({"image": images, "label": labels}), folder / domain / f"{part}.parquet")
        space = tiny(search={"trials": 4, "train.lr": {"low": 0.001, "high": 0.3, "log": True}})
        space["set"] = TINY | {"data.source": folder, "data.max_per_pair": 20, "train.epochs": 8}
        return sweep(space, tmp_path / f"{name}-store")

    def png(pixels):
        Image.fromarray(pixels.astype(np.uint8)).save(content := io.BytesIO(), "png")
        return content.getvalue()

    true, scrambled = search("true", [0, 1] * 4), search("scrambled", [1, 0, 1, 0, 1, 0, 0, 1])
    assert [(it.point.params, it.result.accuracy) for it in true.runs[:4]] == [
        (it.point.params, it.result.accuracy) for it in scrambled.runs[:4]
    ]
    assert true.best.params == scrambled.best.params
    assert true.best.winner_test_accuracy[0] > scrambled.best.winner_test_accuracy[0] + 25, "a leak would show"
