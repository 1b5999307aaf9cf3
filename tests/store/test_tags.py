"""Tags on runs and sweeps."""

import json
import zipfile
from pathlib import Path

import pytest

import dail
from dail_core.store.packing import merge, pack
from tests.store.sweeps import SPACE, contents, sweep


def test_tags_show_in_listings_and_filter_them(store, expected, command):
    (first, second), (sweep_id,) = expected, dail.load().sweeps["sweep_id"].to_pylist()
    assert command("tag", first[:6], "best", "für Tabelle 3") == (0, "best, für Tabelle 3\n")
    assert dail.tag(sweep_id, "paper") == ["paper"]

    printed = command("status")[1]
    assert all(word in printed for word in (first, "best, für Tabelle 3", "paper"))
    of_run, of_sweep = (json.loads(command("status", "--tag", tag, "--json")[1]) for tag in ("best", "paper"))
    assert ([run["run_id"] for run in of_run["runs"]], of_run["sweeps"]) == ([first], [])
    assert {run["run_id"] for run in of_sweep["runs"]} == {first, second}
    assert of_sweep["sweeps"][0]["tags"] == ["paper"]
    assert [
        len(json.loads(command("table", "--tag", tag, "--json")[1])["tables"][0]["rows"]) for tag in ("best", "paper")
    ] == [1, 2]
    tagged = dail.load(tag="best")
    assert tagged.runs["tags"].to_pylist() == [["best", "für Tabelle 3"]]
    assert (set(tagged.sessions["run_id"].to_pylist()), tagged.absent) == ({first}, [])

    assert dail.tag(first, "best", remove=True) == dail.tag(first) == ["für Tabelle 3"]
    with pytest.raises(dail.BadInput, match="Its tags: für Tabelle 3, paper"):
        dail.load(tag="best")


def test_tags_and_their_removal_travel_in_packs(store, expected):
    run_id = min(expected)
    dail.tag(run_id, "draft", "kept")
    pack(store, Path("old.zip"))
    merge(Path("old.zip"), "other")
    assert dail.tag(run_id, "theirs", store="other") == ["draft", "kept", "theirs"]
    dail.tag(run_id, "draft", remove=True)
    pack(store, Path("new.zip"))
    for archive in "new.zip", "old.zip":
        merge(Path(archive), "other")
        assert dail.tag(run_id, store="other") == ["kept", "theirs"]

    with zipfile.ZipFile("new.zip") as packed:
        known_without_tags = [name for name in packed.namelist() if name.startswith("tables/") and "/tags/" not in name]
        assert json.loads(packed.read("dail-store.json"))["files"] == len(known_without_tags)


def test_a_sweep_keeps_its_tags_when_it_is_extended(store):
    dail.tag(dail.load().sweeps["name"][0].as_py(), "paper")
    extended = sweep(store, SPACE | {"grid": {"memory.size": [20, 40, 30]}})
    assert dail.load().tags == {extended.sweep_id: ["paper"]}


def test_bad_tags_and_ids_are_refused_and_nothing_is_written(store, expected, command):
    run_id, before = min(expected), contents(store)
    for words, message in [
        ((run_id, "good", " "), "cannot be a tag"),
        ((run_id, "a,b"), "without a comma"),
        ((run_id, "x" * 65), "1 to 64"),
        ((run_id, "red\x1b[31m"), "printable"),
        ((run_id, "absent", "--remove"), "Its tags: none"),
        (("zz", "good"), "No run or sweep"),
        (("", "good"), "names no run"),
    ]:
        status, printed = command("tag", *words)
        assert status == 2
        assert message in printed
    assert contents(store) == before
