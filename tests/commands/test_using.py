"""Predicting with a finished run, exporting it and continuing it."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import timm
import torch
from PIL import Image

import dail
from dail.cli import main
from dail_core.data.decode import decode
from tests.core.pictures import QUICK, paint, two_domains

ROOT = Path(__file__).parents[2]
FROZEN = {"model.backbone": "timm:resnet18.a1_in1k", "model.frozen": True, "model.input_size": 32}
OWN = {"model.backbone": "Perceptron", "model.file": ROOT / "examples/own_parts.py"}
ON_CPU = {"device": "cpu", "quiet": True}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    two_domains(tmp_path / "old")


def train(settings=None):
    return dail.run("digits", QUICK | {"data.source": "old"} | (settings or {}), **ON_CPU)


def command(capsys, *words):
    capsys.readouterr()
    return main(words), *capsys.readouterr()


def test_predict_prints_class_component_and_score_for_files_and_folders(capsys):
    run_id = train().run_id
    shutil.rmtree("old")
    paint(Path("new"), brightness=180, count=2)
    Path("new/.DS_Store").write_text("clutter")
    Image.open("new/red/0.png").save('a, "b" é.JPG')
    status, text, _ = command(capsys, "predict", run_id[:5], "new", 'a, "b" é.JPG')
    rows = list(csv.DictReader(text.splitlines()))
    assert status == 0
    assert [row["class"] for row in rows] == ["blue", "blue", "green", "green", "red", "red", "red"]
    assert rows[-1]["path"] == 'a, "b" é.JPG'
    assert all(int(row["component"]) >= 0 and -1 <= float(row["score"]) <= 1 for row in rows)


@pytest.mark.parametrize(
    "settings",
    [{}, {"method.name": "podnet", "mixture.enabled": False}, FROZEN, OWN],
    ids=["der", "podnet", "frozen", "own"],
)
def test_predictions_are_those_of_the_evaluation_and_of_the_exported_model(settings, monkeypatch):
    paint(Path("parts/test"), brightness=60, count=6)
    # One is mislabelled, so that the accuracy is no 100% that another model might reach too.
    shutil.move("parts/test/blue/0.png", "parts/test/red/blue.png")
    shutil.move("old", "parts/train")
    result = train(settings | {"data.source": "parts"})
    monkeypatch.delattr(timm.models._builder, "load_pretrained")
    named = {"model_file": settings.get("model.file")}

    predictions = dail.predict(result.run_id, "parts/test", device="cpu", **named)
    right = [found.class_name == Path(found.path).parent.name for found in predictions]
    assert 100 * sum(right) / len(right) == pytest.approx(result.final_accuracy)
    assert not all(right)

    extra = {"model.json": ""}
    model = torch.export.load(dail.export(result.run_id, **named), extra_files=extra).module()
    facts = json.loads(extra["model.json"])
    for chosen in (predictions, predictions[:1]):
        pixels = [decode(Path(found.path).read_bytes(), facts["image_size"], "", facts["resize"]) for found in chosen]
        scores, components = model(torch.stack(list(map(torch.tensor, pixels))))
        assert [facts["classes"][label] for label in scores.argmax(dim=1)] == [found.class_name for found in chosen]
        assert scores.amax(dim=1).tolist() == pytest.approx([found.score for found in chosen], abs=1e-4)
        assert components.tolist() == [found.component or 0 for found in chosen]


def test_the_manuals_script_loads_an_export_without_dail(capsys):
    run_id = train(OWN).run_id
    Image.open("old/dim/green/0.png").save("photo.jpg")
    assert main(["export", run_id, "--output", "model.pt2", "--model.file", str(OWN["model.file"])]) == 0
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/using-a-model.md").read_text(), re.DOTALL)
    without = "import sys; sys.modules.update(dail=None, dail_core=None, timm=None)\n"
    name, score = subprocess.check_output([sys.executable, "-c", without + script], text=True).split()
    (expected,) = dail.predict(run_id, "photo.jpg", model_file=OWN["model.file"])
    assert (name, float(score)) == ("green", pytest.approx(expected.score, abs=1e-4))


def test_bad_input_is_named_and_nothing_is_overwritten(capsys):
    run_id = train().run_id
    Path("old/dim/red/broken.png").write_text("no image")
    Path("taken.pt2").write_text("mine")
    Path("empty").mkdir()
    for words, message in [
        (("predict", run_id, "old"), "broken.png is not a readable image"),
        (("predict", run_id, "absent.png"), "absent.png does not exist"),
        (("predict", run_id, "empty"), "empty holds no images"),
        (("predict", "zzz", "old/bright"), "No run has an id"),
        (("export", run_id, "--output", "taken.pt2"), "--overwrite"),
        (("export", run_id, "--output", "nowhere/model.pt2"), "a folder that exists"),
        (("run", "old/bright", "--after", run_id, "--data.image_size", "16"), "data.image_size = 16, but run"),
        (("run", "old/bright", "--after", run_id, "--method.name", "replay"), "method.name = 'replay', but run"),
        (("run", "old/bright", "--after", run_id, "--data.sessions", "2"), "as one session"),
    ]:
        status, text, error = command(capsys, *words)
        assert (status, text) == (2, "")
        assert message in error
    assert Path("taken.pt2").read_text() == "mine"


def test_code_runs_only_from_a_file_that_the_user_names():
    file = Path(shutil.copy(OWN["model.file"], "mine.py"))
    run_id = train(OWN | {"model.file": file, "method.file": file, "method.name": "Anchor"}).run_id
    trained = file.read_text()
    file.write_text(trained + "\nopen('ran', 'w').close()")
    new = paint(Path("new"), brightness=100)
    with pytest.raises(dail.BadInput, match=r"--model\.file") as refusal:
        dail.predict(run_id, new)
    copy = Path(str(refusal.value).rpartition(" is at ")[2].removesuffix("."))
    assert copy.read_text() == trained
    with pytest.raises(dail.BadInput, match=r"--method\.file"):
        dail.continue_run(run_id, new, {"model.file": copy})
    assert not Path("ran").exists()
    with pytest.raises(dail.BadInput, match="not the code that Perceptron was trained with"):
        dail.predict(run_id, new, model_file=file)
    assert dail.continue_run(run_id, new, {"model.file": copy, "method.file": copy}, **ON_CPU).final_accuracy > 80


@pytest.mark.parametrize("settings", [{}, FROZEN], ids=["small", "frozen"])
def test_continuing_gives_the_model_of_a_run_that_had_the_images_all_along(settings):
    first = train(settings | {"data.domain_order": ["bright", "dim"]})
    paint(Path("old/late"), ["red", "yellow"], brightness=100)
    whole = train(settings | {"data.domain_order": ["bright", "dim", "late"]})

    continued = dail.continue_run(first.run_id, "old/late", **ON_CPU)
    results = dail.load()
    assert results.state(continued.run_id) == results.state(whole.run_id)
    assert (continued.accuracy, continued.absent_pairs) == (whole.accuracy, 0)
    assert results.run(continued.run_id)["forgetting"] == results.run(whole.run_id)["forgetting"]
    assert dail.continue_run(first.run_id, "old/late", **ON_CPU).trained_images == 0


@pytest.mark.parametrize("settings", [{}, FROZEN], ids=["small", "frozen"])
def test_continuing_needs_only_the_store_and_shows_what_is_gone_as_absent(settings, tmp_path, monkeypatch, capsys):
    first = train(settings)
    before = dail.load().run(first.run_id)
    shutil.rmtree("old")
    monkeypatch.setenv("DAIL_CACHE", str(tmp_path / "another machine"))
    paint(Path("monday"), ["yellow"], brightness=180)
    paint(Path("tuesday"), ["red"], brightness=100)

    status, text, _ = command(capsys, "run", "monday", "--after", first.run_id, "--device", "cpu")
    assert status == 0
    assert all(part in text for part in ("bright absent", "dim absent", "monday 100.00%", "6 earlier pairs"))
    second = dail.continue_run(text.split()[1].rstrip(":"), "tuesday", **ON_CPU)
    assert second.accuracy[:2] == first.accuracy
    assert second.accuracy_by_domain == {"bright": None, "dim": None, "monday": 100, "tuesday": 100}
    assert dail.load().run(first.run_id) == before
    probes = paint(Path("probes"), ["blue", "green", "red", "yellow"], brightness=190, count=1)
    assert [found.class_name for found in dail.predict(second.run_id, probes)] == ["blue", "green", "red", "yellow"]


def test_changed_old_images_are_not_passed_off_as_the_old_test_images():
    run_id = train().run_id
    Path("old/dim/red/0.png").unlink()
    assert dail.continue_run(run_id, paint(Path("new"), brightness=100), **ON_CPU).absent_pairs == 6


def test_a_class_that_differs_only_in_case_is_refused():
    run_id = train().run_id
    (paint(Path("new"), brightness=100) / "red").rename("new/Red")
    with pytest.raises(dail.BadInput, match="'red' and 'Red', which look like one"):
        dail.continue_run(run_id, "new", **ON_CPU)
