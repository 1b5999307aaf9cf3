"""Commands that read leave a store as it is, whatever they find in it."""

import json
import shutil

import pyarrow as pa
import pytest

import dail
from dail_core.runs.record import want_models
from dail_core.store import parquet
from dail_core.store.files import Files, ReadOnlyFiles
from tests.cluster.processes import outcomes
from tests.store.sweeps import FLAGS, contents, flipped, sweep


def test_a_reader_has_no_way_to_change_a_store(store):
    files = dail.load(store).files
    public = {name for name in dir(files) if not name.startswith("_")}
    reading = {"read", "read_checked", "read_intact", "size", "sizes", "for_each", "stop_waiting", "path", "location"}
    assert public == reading


def test_a_damaged_model_and_record_are_named_and_stay(store, expected, command):
    first, second = expected
    state = dail.load(store).state(first)
    for path in store / state.head.name, store / state.memory.name, *store.glob(f"tables/epochs/{second}*"):
        path.write_bytes(flipped(path.read_bytes()))
    (store.parent / "sizes.toml").write_text("[grid]\nmemory.size = [20, 40]\n")
    before = contents(store)
    for words in ("predict", first, "photo.png"), ("export", first):
        status, printed = command(*words)
        assert (status, f"{state.head.name} is damaged" in printed) == (1, True)
    assert "is damaged" in command("pack")[1]
    assert command("report", "--thumbnails", "--details", first)[0] == 0
    for words in ["status"], ["table"], ["clean", "--dry-run"], ["sweep", "sizes.toml", "--dry-run", *FLAGS]:
        assert command(*words)[0] == 0
    assert contents(store) == before


def test_a_bad_read_is_made_again(store, expected, monkeypatch):
    run_id, read, seen = next(iter(expected)), ReadOnlyFiles.read, set()
    right = dail.predict(run_id, "photo.png")

    def short_at_first(files, name):
        is_first = name not in seen
        seen.add(name)
        return read(files, name)[: -1 if is_first else None]

    monkeypatch.setattr(ReadOnlyFiles, "read", short_at_first)
    assert dail.predict(run_id, "photo.png") == right
    assert any(name.startswith("blobs/") for name in seen)


def test_no_changed_byte_of_a_table_goes_unnoticed():
    table = pa.table({"accuracy": [1.5, 2.5], "class": ["a", "b"]})
    content = parquet.encode(table)
    assert parquet.decode(content).equals(table, check_metadata=True)
    for place in range(len(content)):
        try:
            assert parquet.decode(flipped(content, place)) == table
        except ValueError:
            continue


@pytest.mark.parametrize("table", ["epochs", "sessions", "cells", "runs"])
def test_the_report_shows_the_rest_and_says_what_is_absent(store, expected, command, table):
    first, second = expected
    [lost] = store.glob(f"tables/{table}/{first}*")
    lost.write_bytes(b"") if table == "runs" else lost.unlink()
    status, printed = command("report")
    page = (store.parent / "report.html").read_text()
    assert (status, lost.name in printed, lost.name in page) == (0, True, True)
    assert set(getattr(dail.load(store), table)["run_id"].to_pylist()) == {second}
    assert command("table")[0] == command("status")[0] == 0
    assert command("clean")[0] == (table in ("sessions", "runs"))

    sweep(store)
    assert outcomes(store) == expected
    assert set(getattr(dail.load(store), table)["run_id"].to_pylist()) == {first, second}


def test_lost_models_are_trained_again_only_if_asked(store, expected, command):
    run_id = next(iter(expected))
    for folder in "blobs", "stages":
        shutil.rmtree(store / folder)
    assert "--retrain-missing" in command("predict", run_id, "photo.png")[1]
    assert sweep(store).trained_images == 0
    assert sweep(store, retrain_missing=True).trained_images > 0
    assert outcomes(store) == expected
    assert command("predict", run_id, "photo.png")[0] == 0
    assert sweep(store, retrain_missing=True).trained_images == 0


def test_a_damaged_final_model_is_kept_aside_and_trained_again_if_asked(store, command):
    words = "run", "digits", *FLAGS, "--memory.size", 20, "--threads", 1, "--device", "cpu", "--json"
    run_id = dail.load(store).runs.sort_by("memory.size")["run_id"][0].as_py()
    whole = (path := store / dail.load(store).state(run_id).extractors[-1].name).read_bytes()
    path.write_bytes(flipped(whole))
    assert command(*words, "--retrain-missing")[0] == 0
    assert path.read_bytes() == whole
    assert list(contents(store / "damaged").values()) == [flipped(whole)]


def test_asking_for_a_model_keeps_the_results_until_it_is_there(store, expected):
    for folder in "blobs", "stages":
        shutil.rmtree(store / folder)
    want_models(Files(store), expected)
    assert outcomes(store) == expected


def test_files_that_other_programs_leave_are_ignored(store, expected, command):
    for folder in [path for path in store.rglob("*") if path.is_dir()]:
        (folder / "Thumbs.db").write_text("clutter")
    for record in list(store.glob("tables/runs/*.parquet")):
        shutil.copy(record, record.with_stem(f"{record.stem} (1)"))
    assert json.loads(command("status", "--json")[1])["absent"] == []
    assert command("clean")[0] == command("pack")[0] == 0
    assert sweep(store).trained_images == 0
    assert outcomes(store) == expected


def test_a_run_costs_the_same_whoever_computed_its_stages(tmp_path):
    first, second = (member.result for member in sweep(tmp_path).runs)
    assert first.seconds == pytest.approx(first.train_seconds)
    assert second.seconds > second.train_seconds
    assert [member.result.seconds for member in sweep(tmp_path).runs] == [first.seconds, second.seconds]
