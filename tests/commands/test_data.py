import json

import pytest

import dail
from dail.cli import main
from dail_core.errors import BadInput
from tests.core.data.helpers import make_folders, save
from tests.support import TINY


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_folders(tmp_path / "images", "{domain}/{part}/{name}")
    make_folders(tmp_path / "images", "{domain}/{part}/{name}", domains=["photo"], classes=["[bold]elk\x1b"])
    return tmp_path / "images"


def as_json(capsys, *words):
    status = main(["data", *words, "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_check_prints_counts_and_sessions(source, capsys):
    assert main(["data", "check", "images", "--data.domain_order", "art,photo"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[1:4] == [["class", "art", "photo"], ["[bold]elk\\x1b", "-", "3/2"], ["cat", "3/2", "3/2"]]
    assert [line[:4] for line in lines[8:10]] == [["1", "6", "4", "2"], ["2", "9", "10", "1"]]
    assert not (source.parent / "results").exists()


def test_check_names_unreadable_files_and_duplicates_and_still_counts(source, capsys):
    (source / "art/train/cat/broken.jpg").write_bytes(b"?")
    save(source / "art/test/dog/copy.png", ("photo", "cat", "train", 1))
    status, found = as_json(capsys, "check", "images")
    assert (status, found["can_train"], len(found["sessions"])) == (2, False, 2)
    assert ["broken.jpg" in problem for problem in found["unreadable"]] == [True]
    assert found["duplicates"] == [[str(source / "photo/train/cat/train1.png"), str(source / "art/test/dog/copy.png")]]
    assert {"class_name": "dog", "domain": "art", "train": 3, "test": 3} in found["counts"]


def test_check_counts_even_if_the_split_is_impossible(source, capsys):
    status, found = as_json(capsys, "check", "images", "--data.sessions", "3")
    assert (status, len(found["counts"])) == (2, 5)
    assert "at most 2" in found["split_error"]


def test_a_split_is_written_once_and_used_from_a_run_file(source, capsys):
    _, planned = as_json(capsys, "check", "images", "--data.split", "NCD", "--write-split", "split.csv")
    (source.parent / "run.toml").write_text('[data]\nsource = "images"\nsplit = "split.csv"\n')
    assert as_json(capsys, "check", "run.toml")[1]["sessions"] == planned["sessions"]
    written = (source.parent / "split.csv").read_text()
    assert as_json(capsys, "check", "images", "--write-split", "split.csv")[0] == 2
    assert (source.parent / "split.csv").read_text() == written


def test_a_runs_stored_split_repeats_the_run(source, capsys):
    settings = TINY | {"data.source": "images", "data.split": "NC", "data.sessions": 2, "method.name": "ucir"}
    first = dail.run("digits", settings, quiet=True)
    assert as_json(capsys, "split", first.run_id, "--write-split", "split.csv")[0] == 0
    again = dail.run("digits", settings | {"data.split": "split.csv"}, quiet=True)
    assert (again.accuracy, again.trained_images) == (first.accuracy, 0)
    assert first.trained_images > 0


def test_a_corrupt_image_stops_a_run_before_any_work(source):
    (source / "photo/test/dog/broken.jpg").write_bytes(b"?")
    with pytest.raises(BadInput, match=r"broken\.jpg"):
        dail.run("digits", TINY | {"data.source": "images"}, quiet=True)
    assert not (source.parent / "results").exists()


def test_a_changed_image_retrains_its_session_and_no_earlier_one(source):
    settings = TINY | {"data.source": "images", "data.domain_order": ["art", "photo"]}
    first = dail.run("digits", settings, quiet=True)
    save(source / "photo/train/dog/train0.png", "retouched")
    second = dail.run("digits", settings, quiet=True)
    assert second.run_id != first.run_id
    assert second.trained_images == TINY["train.epochs"] * (9 + 6)
