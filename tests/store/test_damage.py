"""A store that is damaged, full, newer, cleaned or written by two sweeps at once."""

import json
import subprocess
import zipfile

import pytest

import dail
from dail_core.store.clean import clean
from dail_core.training.compute import compute_stage
from tests.cluster.processes import Family, outcomes, stages_in, sweep_words
from tests.store.sweeps import FLAGS, SPACE, begin, contents, interrupt, sweep


@pytest.mark.parametrize("pattern", ["blobs/*", "stages/*/*", "tables/*/*"])
def test_files_that_are_cut_short_are_made_again(tmp_path, expected, pattern):
    sweep(tmp_path)
    for path in tmp_path.glob(pattern):
        path.write_bytes(path.read_bytes()[:-9])
    again = sweep(tmp_path)
    assert (again.trained_images == 0) == pattern.startswith("tables")
    assert outcomes(tmp_path) == expected
    assert len(dail.load(tmp_path).cells) > 0
    assert all(dail.load(tmp_path).exemplars(run_id) for run_id in expected)


def test_weights_with_a_changed_byte_are_noticed_and_recomputed(tmp_path, expected):
    run, results = begin(tmp_path, sessions=2)
    interrupt(results)
    path = tmp_path / dail.load(tmp_path).state(run.id).extractors[0].name
    path.write_bytes((content := path.read_bytes())[:-1] + bytes([content[-1] ^ 1]))
    sweep(tmp_path)
    assert outcomes(tmp_path) == expected
    assert path.read_bytes() == content
    assert [kept.read_bytes()[:-1] for kept in (tmp_path / "damaged").iterdir()] == [content[:-1]]


def test_a_full_disk_stops_the_sweep_with_a_clear_error_and_finished_work_is_kept(tmp_path, expected):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this system gives no mount namespace")
    (tmp_path / "small").mkdir()
    (tmp_path / "sizes.toml").write_text("[grid]\nmemory.size = [20, 40]\n")
    script = 'mount -t tmpfs -o size=1m none small && "$@"; status=$?; cp -r small roomy; exit $status'
    words = sweep_words("sizes.toml", "--no-ray", "--store", "small", *FLAGS)
    with Family(["unshare", "-rm", "sh", "-c", script, "-", *words], tmp_path) as full:
        assert "No space left" in full.result(status=1)["error"]
    assert stages_in(tmp_path / "roomy") >= 2
    assert (
        sweep(tmp_path / "roomy").trained_images
        < sum(dail.load(tmp_path / "roomy").sessions["trained_images"].to_pylist()) - 240
    )
    assert outcomes(tmp_path / "roomy") == expected


def test_a_store_in_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "dail-store.json").write_text(json.dumps({"format": 99}))
    before = contents(tmp_path)
    for use in sweep, clean, dail.load:
        with pytest.raises(dail.BadInput, match="Upgrade dail"):
            use(tmp_path)
    assert contents(tmp_path) == before


def test_two_sweeps_write_to_one_store_at_once_while_it_is_cleaned(tmp_path, expected):
    for name, sizes in ("a", [20, 40]), ("b", [40, 20]):
        (tmp_path / f"{name}.toml").write_text(f"[grid]\nmemory.size = {sizes}\n")
    a, b = (Family(sweep_words(f"{name}.toml", "--no-ray", "--store", "s", *FLAGS), tmp_path) for name in "ab")
    with a, b:
        a.until(lambda: stages_in(tmp_path / "s"))
        while a.first.poll() is None or b.first.poll() is None:
            clean(tmp_path / "s")
        assert len(a.result()["runs"]) == len(b.result()["runs"]) == 2
    assert outcomes(tmp_path / "s") == expected
    assert dail.load(tmp_path / "s").trials["status"].to_pylist() == ["finished"] * 4
    assert sweep(tmp_path / "s").trained_images == 0


def test_a_run_finishes_though_clean_keeps_taking_a_stage_that_it_shares(tmp_path, expected, monkeypatch):
    def clean_first(*arguments):
        clean(tmp_path)
        return compute_stage(*arguments)

    sweep(tmp_path, SPACE | {"name": "earlier", "grid": {"memory.size": [40]}})
    monkeypatch.setattr("dail_core.training.compute.compute_stage", clean_first)
    assert sweep(tmp_path, SPACE | {"grid": {"memory.size": [20]}}).failed == []
    assert outcomes(tmp_path) == expected


def test_clean_spares_a_run_that_one_sweep_still_walks_though_another_command_has_finished_it(tmp_path, monkeypatch):
    def overtake(stage, *arguments):
        if stage.session == 3:
            monkeypatch.undo()
            begin(tmp_path, sessions=4)
            assert clean(tmp_path).stages == 0
        return compute_stage(stage, *arguments)

    monkeypatch.setattr("dail_core.training.compute.compute_stage", overtake)
    assert sweep(tmp_path, SPACE | {"grid": {"memory.size": [20]}}).failed == []
    assert clean(tmp_path).stages == 7


def test_clean_keeps_results_and_final_models_and_nothing_else(tmp_path, expected):
    sweep(tmp_path)
    before, tables = contents(tmp_path), contents(tmp_path / "tables")
    foreseen = clean(tmp_path, dry_run=True)
    assert contents(tmp_path) == before

    assert clean(tmp_path) == foreseen
    assert foreseen.freed_bytes == sum(len(content) for path, content in before.items() if not path.exists()) > 0
    assert contents(tmp_path / "tables") == tables
    final = {tmp_path / blob.name for run_id in expected for blob in dail.load(tmp_path).state(run_id).blobs}
    assert set((tmp_path / "blobs").iterdir()) == final
    assert sweep(tmp_path).trained_images == 0


def test_clean_keeps_what_an_unfinished_run_shares_with_a_finished_one(tmp_path, expected):
    sweep(tmp_path, SPACE | {"grid": {"memory.size": [40]}})
    run, results = begin(tmp_path, sessions=2)
    interrupt(results)
    assert clean(tmp_path).stages > 0
    assert sweep(tmp_path).trained_images == sum(run.images_to_train()[2:])
    assert outcomes(tmp_path) == expected


def test_each_frozen_extractor_is_stored_once(tmp_path):
    run, _ = begin(tmp_path, sessions=4)
    extractors = dail.load(tmp_path).state(run.id).extractors
    large = [path for path in (tmp_path / "blobs").iterdir() if path.stat().st_size >= extractors[0].size]
    assert len(large) == len(extractors) == 4


def test_an_older_format_is_raised_by_the_first_write_alone(store, command):
    (marker := store / "dail-store.json").write_text('{"format": 1}')
    assert command("status")[0] == command("pack")[0] == command("clean")[0] == 0
    assert json.loads(marker.read_text()) == {"format": 1}
    with zipfile.ZipFile("results.zip") as new, zipfile.ZipFile("old.zip", "w") as old:
        for member in new.namelist():
            old.writestr(member, marker.read_text() if member == marker.name else new.read(member))
    assert "Added 2 runs" in command("merge", "old.zip", "--store", "other")[1]
    sweep(store)
    assert json.loads(marker.read_text()) == {"format": 2}
