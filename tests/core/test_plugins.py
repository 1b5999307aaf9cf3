"""Methods and backbones from a user's own file."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dail
from dail_core.config import PRESETS, load_layer, parse_flag, resolve
from dail_core.runs.plan import plan_run
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from dail_core.store.stages import find_stage
from tests.support import TINY

ROOT = Path(__file__).parents[2]
SHORT = TINY | {"data.sessions": 2}


@pytest.fixture
def example(tmp_path):
    for name in ("own_parts.py", "own_parts.toml"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    return tmp_path / "own_parts.toml"


def run(example, store=None, **settings):
    return dail.run(example, SHORT | settings, store=store or example.parent / "store", device="cpu", quiet=True)


def edit(example, old, new):
    file = example.with_suffix(".py")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("mixture", [True, False])
def test_the_example_trains_with_its_settings_and_is_recorded_by_name(example, mixture):
    weak, strong = (run(example, **{"mixture.enabled": mixture, "method.options.strength": s}) for s in (0, 2))
    results = dail.load(example.parent / "store")
    anchor = {row["run_id"]: row["loss.anchor"] for row in results.epochs.to_pylist() if row["session"] == 2}
    assert anchor[weak.run_id] == 0 < anchor[strong.run_id]
    row = results.run(strong.run_id)
    assert (row["method.name"], row["method.options.strength"]) == ("Anchor", 2.0)
    assert (row["model.backbone"], row["model.options.width"]) == ("Perceptron", 32)


def test_editing_the_code_trains_again_but_a_comment_or_a_move_does_not(example, tmp_path):
    first = run(example)
    edit(example, "class Anchor", "# my idea\nclass Anchor")
    moved = shutil.copytree(tmp_path, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("store"))
    again = run(moved / example.name, tmp_path / "store")
    assert (again.run_id, again.trained_images) == (first.run_id, 0)
    edit(example, "drift = 1 -", "drift = 2 -")
    edited = run(example)
    assert edited.run_id != first.run_id
    assert edited.trained_images == first.trained_images


def test_a_worker_needs_only_the_stage_and_not_the_file(example, tmp_path):
    stage = plan_run(resolve(load_layer(example), SHORT), Backend.detect("cpu")).stage("fit", 1, None)
    example.with_suffix(".py").unlink()
    worker = (
        "import pickle, sys; from dail_core.store.files import Files;"
        "from dail_core.training.compute import compute_stage;"
        "compute_stage(pickle.load(sys.stdin.buffer), Files(sys.argv[1], create=True))"
    )
    subprocess.run([sys.executable, "-c", worker, tmp_path / "store"], input=pickle.dumps(stage), check=True)
    assert find_stage(Files(tmp_path / "store"), stage.key).state.architecture["backbone"] == "Perceptron"


def test_a_built_in_method_ignores_the_options_of_the_file_beside_it(example):
    settings = resolve(load_layer(example), {"method.name": "der", "model.backbone": "small"})
    assert settings.unmet_need("method.options.strength")
    plain = resolve(PRESETS["digits"])
    assert plan_run(settings, Backend.detect("cpu")).id == plan_run(plain, Backend.detect("cpu")).id


def test_a_subclass_of_a_built_in_method_has_its_settings(tmp_path):
    (file := tmp_path / "mine.py").write_text("from dail.parts import Der\nclass Same(Der): pass")
    common = SHORT | {"method.auxiliary_weight": 3.0}
    own, built_in = (
        dail.run("digits", common | given, store=tmp_path / "store", device="cpu", quiet=True)
        for given in ({"method.name": "Same", "method.file": file}, {})
    )
    assert own.run_id != built_in.run_id
    assert own.accuracy == built_in.accuracy


def test_flags_take_the_declared_type_and_settings_survive_flattening(example):
    settings = resolve(load_layer(example), {"model.options.width": parse_flag("model.options.width", "16")})
    assert settings.flat()["model.options.width"] == 16
    assert len({settings, resolve(settings.flat())}) == 1


def test_a_file_saved_on_windows_is_the_same_method(example):
    first, file = run(example), example.with_suffix(".py")
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert run(example).run_id == first.run_id


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method.options.strength": -1}, "method.options.strength = -1: it should be greater"),
        ({"method.options.strength": "high"}, "method.options.strength = 'high'"),
        ({"method.options.strenght": 1}, "no such setting. Choose from strength"),
        ({"method.pull": 1}, "under method.options"),
        ({"method.name": "anchor"}, "ucir, .*Anchor"),
        ({"method.file": None}, "a class in the file that method.file names"),
        ({"model.file": "absent.py"}, "absent.py cannot be read"),
    ],
)
def test_bad_settings_are_refused_before_any_work(example, given, message):
    with pytest.raises(dail.BadInput, match=message):
        run(example, **given)
    assert not (example.parent / "store").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Anchor(Method):", "class Anchor(Method)", r"own_parts.py, line 12: expected ':'"),
        ("from pydantic import Field", "", r"own_parts.py, line 15: NameError"),
        ("from pydantic import Field", "from helpers import Feild", r"line 5: ImportError: cannot import name .Feild"),
        ("def losses(", "def loss(", "Anchor.loss is no hook.*Did you mean losses"),
        ("needs_old_features =", "need_old_features =", "Did you mean needs_old_features"),
        ("    width: int = 64", "    width: int = 64\n    act: nn.Module = nn.ReLU()", "cannot be a setting"),
        ("Output(self.layers(inputs))", "self.layers(inputs)", "Perceptron.*Output"),
        ("256, self.width", "256, 7", "Perceptron.*width"),
        ("class Anchor", "import dail\ndail.run(EXAMPLE)\nclass Anchor", "__main__"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(example, old, new, message):
    (example.parent / "helpers.py").write_text("from pydantic import Field")
    edit(example, old, new.replace("EXAMPLE", repr(str(example))))
    with pytest.raises(dail.BadInput, match=message):
        run(example)
    assert not (example.parent / "store").exists()
