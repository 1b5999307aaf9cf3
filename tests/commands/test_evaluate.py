"""Scoring a stored model on other images, and its probabilities."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dail
from dail.cli import main
from tests.core.pictures import QUICK, paint, two_domains

ON_CPU = {"device": "cpu", "quiet": True}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    settings = QUICK | {"data.source": two_domains(folder / "old")}
    return folder, dail.run("digits", settings, store=folder / "results", **ON_CPU)


@pytest.fixture
def run_id(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained[0] / "results", "results")
    return trained[1].run_id


def command(capsys, *words):
    capsys.readouterr()
    return main(list(map(str, words))), *capsys.readouterr()


def test_accuracies_and_confusions_are_those_of_the_predictions(run_id, capsys):
    paint(Path("new/dusk"), ["green", "red", "yellow"], brightness=170, count=4)
    paint(Path("new/noon"), ["red"], brightness=210, count=2)
    shutil.move("new/dusk/red/0.png", "new/dusk/green/red.png")
    Path("new/dusk/yellow").rename("new/dusk/=1+1")

    found = dail.evaluate(run_id, "new")
    assert (found.images, found.accuracy) == (10, 90)
    assert (found.by_class, found.by_domain) == ({"green": 80, "red": 100}, {"dusk": 87.5, "noon": 100})
    assert found.classes == ["blue", "green", "red", "=1+1"]
    predicted = Counter((Path(it.path).parent.name, it.class_name) for it in dail.predict(run_id, "new"))
    assert found.confusion == [[predicted[true, taken] for taken in found.classes[:3]] for true in found.classes]
    assert any("4 images are of classes that the model does not know: =1+1" in note for note in found.notes)

    status, text, _ = command(capsys, "evaluate", run_id[:5], "new", "--confusion", "matrix.csv")
    assert status == 0
    assert all(part in text for part in ("90.00% of 10 images", "87.50", "in noon", "as blue", "does not know"))
    rows = list(csv.reader(Path("matrix.csv").read_text("utf-8-sig").splitlines()))
    assert rows[:2] == [["Class", "as blue", "as green", "as red"], ["green", "0", "4", "1"]]
    assert rows[-1][0] == "'=1+1"
    assert json.loads(command(capsys, "evaluate", run_id, "new", "--json")[1]) == vars(found)


def test_with_many_classes_the_commonest_confusions_are_shown(run_id, monkeypatch):
    paint(Path("new"), ["green", "red"], brightness=170, count=2)
    shutil.move("new/red/0.png", "new/green/red.png")
    monkeypatch.setattr("dail.evaluation.MOST_COLUMNS", 2)
    assert dail.evaluate(run_id, "new").tables()[-1].records() == [{"Class": "green", "Taken for": "red", "Images": 1}]


def test_images_that_the_run_trained_on_are_left_out_wherever_they_lie(run_id, trained):
    folder, result = trained
    held_out = sum(it["test_images"] for it in dail.load().cells.to_pylist() if it["session"] == len(result.accuracy))
    for source in folder / "old", shutil.copytree(folder / "old", "copy"):
        found = dail.evaluate(run_id, source)
        assert (found.images, found.accuracy) == (held_out, result.final_accuracy)
    assert f"trained on {60 - held_out} of these images" in found.notes[0]
    assert dail.evaluate(run_id, "copy", keep_trained=True).images == 60

    continued = dail.continue_run(run_id, paint(Path("late"), brightness=100), **ON_CPU).run_id
    assert (dail.evaluate(continued, "copy").images, dail.evaluate(continued, "late").images) == (held_out, 6)
    shutil.rmtree("late")
    assert "late is gone or has changed" in dail.evaluate(continued, "copy").notes[-1]


def test_a_source_with_parts_is_scored_on_its_test_part(run_id):
    paint(Path("new/train"), brightness=170, count=3)
    paint(Path("new/test"), brightness=190, count=1)
    assert [dail.evaluate(run_id, "new", part=part).images for part in ("auto", "train", "all")] == [3, 9, 12]


def test_a_table_is_read_by_the_columns_that_are_named(run_id, capsys):
    paint(Path("new"), brightness=170, count=1)
    Path("list.csv").write_text("path,label,colour\nnew/red/0.png,a,red\nnew/blue/0.png,b,green\n")
    assert "knows none of the classes a, b" in command(capsys, "evaluate", run_id, "list.csv")[2]
    assert "50.00% of 2" in command(capsys, "evaluate", run_id, "list.csv", "--data.class_column", "colour")[1]


def test_bad_input_is_named(run_id, capsys):
    paint(Path("new"), brightness=170, count=1)
    (paint(Path("cased"), brightness=170, count=1) / "red").rename("cased/Red")
    for words, message in [
        (("absent",), "does not exist"),
        (("cased",), "'red' and 'Red', which look like one"),
        (("new", "--part", "validation"), "no such part"),
        (("new", "--data.image_size", 16), "data.image_size has no say"),
        (("new", "--confusion", "new"), "is a folder"),
    ]:
        status, text, error = command(capsys, "evaluate", run_id, *words)
        assert (status, text) == (2, "")
        assert message in error


def test_probabilities_are_ranked_add_up_and_are_on_the_scale_of_the_accuracy(run_id, capsys):
    predictions = dail.predict(run_id, paint(Path("new"), brightness=180, count=2), top=99)
    for found in predictions:
        assert next(iter(found.top.items())) == (found.class_name, found.probability)
        assert list(found.top.values()) == sorted(found.top.values(), reverse=True)
        assert (len(found.top), sum(found.top.values())) == (3, pytest.approx(1))
        # The softmax of three cosines stays below 0.79.
        assert 0.85 < found.probability < 0.999

    header, first, *_ = csv.reader(command(capsys, "predict", run_id, "new", "--top", 2)[1].splitlines())
    assert header == ["path", "class", "component", "score", "probability", "class_2", "probability_2"]
    (_, best), (second, chance), _ = predictions[0].top.items()
    assert first[4:] == [f"{best:.4f}", second, f"{chance:.4f}"]
    with pytest.raises(dail.BadInput, match="top = 0"):
        dail.predict(run_id, "new", top=0)


def test_unreadable_files_are_named_and_skipped_only_when_asked(run_id, capsys):
    paint(Path("new"), brightness=180, count=1)
    Path("new/green/broken.png").write_text("no image")
    for name in "predict", "evaluate":
        status, text, error = command(capsys, name, run_id, "new")
        assert (status, text) == (2, "")
        assert "--skip-unreadable" in error
        status, text, error = command(capsys, name, run_id, "new", "--skip-unreadable")
        assert status == 0
        assert "broken.png is not a readable image" in text + error
    predictions = dail.predict(run_id, "new", skip_unreadable=True)
    assert [found.class_name for found in predictions] == ["blue", "green", "red"]
    assert list(predictions.unreadable) == ["new/green/broken.png"]
    assert command(capsys, "predict", run_id, "new/green/broken.png", "--skip-unreadable")[0] == 2


def test_arrays_of_images_and_of_vectors_are_taken_like_files(run_id):
    files = sorted(paint(Path("new"), brightness=180, count=2).glob("*/*.png"))
    pixels, names = np.stack([Image.open(file) for file in files]), [file.parent.name for file in files]
    assert [it[1:] for it in dail.predict(run_id, pixels)] == [it[1:] for it in dail.predict(run_id, files)]
    assert dail.evaluate(run_id, (pixels, names)).confusion == dail.evaluate(run_id, "new").confusion

    labels = np.arange(240) % 3
    vectors = np.random.default_rng(0).normal(np.eye(3, 5)[labels] * 2 + 1)
    of_vectors = dail.run((vectors[:120], labels[:120]), {"method.name": "simplecil"}, **ON_CPU).run_id
    found, predictions = dail.evaluate(of_vectors, (vectors, labels)), dail.predict(of_vectors, vectors[120:])
    assert (found.images, found.accuracy > 70) == (144, True)
    right = np.mean([it.class_name == str(label) for it, label in zip(predictions, labels[120:], strict=True)])
    # The softmax of these cosines would be about 0.4.
    assert np.mean([it.probability for it in predictions]) == pytest.approx(right, abs=0.15)
    for wrong in (lambda: dail.predict(run_id, vectors), lambda: dail.evaluate(of_vectors, "new")):
        with pytest.raises(dail.BadInput, match="The model takes"):
            wrong()
