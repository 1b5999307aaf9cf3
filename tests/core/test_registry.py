"""Built-in parts and a user's own go through one registry, and can do the same."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dail
from dail.parts import Method
from dail.testing import write_patterns
from dail_core.config import resolve
from dail_core.registry import lookup
from dail_core.registry.built_in import built_in, built_in_settings
from dail_core.registry.declarations import declared_by
from dail_core.registry.kinds import KINDS
from dail_core.registry.loading import built_in_class
from tests.core.pictures import paint
from tests.core.sessions import stored

SMALL = {"data.split": "NC", "data.sessions": 2, "memory.size": 12, "train.epochs": 2, "train.batch_size": 24}
PLAIN = {"mixture.enabled": False}


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return write_patterns(tmp_path_factory.mktemp("patterns"), domains=1) | SMALL


@pytest.fixture
def run(patterns, tmp_path):
    return lambda settings: dail.run("digits", patterns | settings, store=tmp_path / "store", device="cpu", quiet=True)


def losses(tmp_path, result):
    return [row["loss"] for row in stored(tmp_path / "store", "epochs", result)]


@pytest.mark.parametrize("name", [name for name in built_in("method") if name != "adapter"])
def test_a_built_in_method_copied_out_as_a_plug_in_gives_the_same_run(name, run, tmp_path):
    outline = built_in("method")[name]
    text = Path(sys.modules[built_in_class(outline.__name__).__module__].__file__).read_text()
    (file := tmp_path / "mine.py").write_text(re.sub(r"from dail_core\S* import", "from dail.parts import", text))
    narrow = {"method.projection": 300}  # RanPAC's
    own, original = (
        run({"method.name": outline.__name__, "method.file": file} | narrow),
        run({"method.name": name} | narrow),
    )

    assert own.run_id != original.run_id
    assert (losses(tmp_path, own), own.accuracy) == (losses(tmp_path, original), original.accuracy)


@pytest.mark.parametrize("role", KINDS)
def test_the_outlines_say_what_the_classes_do(role):
    def declarations(part):
        return [(it.setting, it.default, repr(it.field.annotation)) for it in declared_by(part, KINDS[role].section)]

    for outline in built_in(role).values():
        assert declarations(outline) == declarations(built_in_class(outline.__name__))
        assert all(it.description for it in declared_by(outline, KINDS[role].section))


def test_parts_that_share_a_setting_agree_on_its_type():
    for owners in built_in_settings().values():
        assert len({type(it.default) for it in owners.values()} - {type(None)}) <= 1


def test_planning_a_run_of_built_in_parts_needs_no_torch():
    script = (
        "import sys; from dail_core.config import PRESETS, resolve; from dail_core.runs.plan import plan_run;"
        "from dail_core.stages.backend import Backend; from dail_core.config.help import setting_help;"
        "assert plan_run(resolve(PRESETS['digits']), Backend.detect('cpu')).id;"
        "assert 'der: ' in setting_help()['method.auxiliary_weight']; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


METHOD = """
from dail.parts import Method
from helpers.weights import WEIGHT

class Pull(Method):
    def losses(self, model, output, batch):
        import helpers.terms
        return {"pull": WEIGHT * helpers.terms.energy(output)}
"""


def write_method(folder, package=""):
    (folder / "helpers").mkdir(parents=True)
    (folder / "mine.py").write_text(re.sub(r"\bhelpers", f"{package}helpers", METHOD))
    (folder / "helpers" / "weights.py").write_text("WEIGHT = 0.5")
    (folder / "helpers" / "terms.py").write_text(
        "from . import weights\ndef energy(output):\n    return output.features.square().mean()"
    )
    return {"method.name": "Pull", "method.file": folder / "mine.py"}


def test_a_plug_in_imports_files_beside_it_and_an_edit_there_trains_again(run, tmp_path):
    settings = write_method(tmp_path / "project")
    first = run(settings)
    (tmp_path / "project/helpers/weights.py").write_text("WEIGHT = 0.25")
    second = run(settings)

    assert second.trained_images == first.trained_images
    assert losses(tmp_path, second)[0] < losses(tmp_path, first)[0]
    assert "helpers" not in sys.modules


def test_an_error_in_training_shows_the_users_line(run, tmp_path):
    settings = write_method(tmp_path / "project")
    (tmp_path / "project/helpers/terms.py").write_text("def energy(output):\n    return output.feature")

    with pytest.raises(dail.DailError, match=r"terms.py, line 2: AttributeError: .*\n +return output.feature"):
        run(settings)


def test_a_method_comes_from_an_installed_package(run, tmp_path, monkeypatch):
    write_method(tmp_path / "site/lab_methods", package="lab_methods.")
    (info := tmp_path / "site/lab_methods-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab-methods\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[dail.parts]\nmine = lab_methods.mine\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    lookup.installed.cache_clear()
    try:
        installed = run({"method.name": "Pull"})
    finally:
        lookup.installed.cache_clear()

    assert losses(tmp_path, installed) == losses(tmp_path, run(write_method(tmp_path / "project")))


def test_a_class_given_as_an_object_is_known_by_its_code_and_by_what_that_reads(run):
    def defined(weight):
        class Pull(Method):
            def losses(self, model, output, batch):
                return {"pull": weight * output.features.square().mean()}

        return {"method.name": Pull}

    first, again, other = run(defined(0.5)), run(defined(0.5)), run(defined(0.25))
    assert (again.run_id, again.trained_images) == (first.run_id, 0)
    assert other.trained_images == first.trained_images


OTHER_PARTS = """
import torch
from dail.parts import Augmentation, CosineHead, MemoryRule, Method, as_floats

class Sharp(CosineHead):
    gain: float = 1.0
    def scores(self, features):
        return self.gain * super().scores(features)

class WithSharp(Method):
    head_type = Sharp

class Last(MemoryRule):
    def pick(self, features, count):
        return torch.arange(len(features)).flip(0)[:count]

class Darker(Augmentation):
    def __call__(self, pixels):
        return as_floats(pixels) * torch.rand(len(pixels), 1, 1, 1, device=pixels.device)
"""


def test_a_head_a_memory_rule_and_an_augmentation_of_ones_own(run, tmp_path):
    (file := tmp_path / "mine.py").write_text(OTHER_PARTS)
    own = PLAIN | {"method.file": file, "method.name": "WithSharp", "method.options.gain": 9.0}
    sharp, by_name = run(own), run(own | {"method.name": "replay", "method.head": "Sharp"})
    darker, last = run(own | {"data.augment": "Darker"}), run(own | {"memory.selection": "Last"})
    results, images = dail.load(tmp_path / "store"), paint(tmp_path / "new")

    assert losses(tmp_path, by_name) == losses(tmp_path, sharp) != losses(tmp_path, darker)
    assert losses(tmp_path, last)[:2] == losses(tmp_path, sharp)[:2]
    assert set(results.exemplars(last.run_id)["ids"]) != set(results.exemplars(sharp.run_id)["ids"])
    with pytest.raises(dail.BadInput, match="The head Sharp comes from a Python file"):
        dail.predict(sharp.run_id, images, store=tmp_path / "store")
    assert max(it.score for it in dail.predict(sharp.run_id, images, store=tmp_path / "store", model_file=file)) > 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method.name": "ewc", "mixture.enabled": True}, "but ewc holds weights in place"),
        ({"method.head": "cosine", "mixture.enabled": True}, "both name a head"),
        ({"method.read_out": "cosine"}, "needs training"),
        ({"method.head": "mda"}, "Give it as method.read_out"),
        ({"memory.selection": "hearding"}, "choose from herding"),
        ({"data.augment": "auto"}, "choose from cifar"),
        ({"method.name": "dark_replay", "train.workers": 2}, "runs on one worker"),
        ({"method.name": int}, "give a subclass of dail.parts.Method"),
        ({"method.name": None}, "method.name = None"),
    ],
)
def test_parts_that_do_not_go_together_are_refused_with_the_reason(given, message):
    with pytest.raises(dail.BadInput, match=message):
        resolve(given)


def test_a_class_given_as_an_object_follows_the_users_modules_and_its_changed_defaults(tmp_path, monkeypatch):
    (tmp_path / "lab_weights.py").write_text("def weight(): return 1")
    (tmp_path / "lab_method.py").write_text(
        "import lab_weights\nfrom dail.parts import Method\nclass Mine(Method):\n    pull: float = 1.0\n"
        "    def losses(self, model, output, batch): return {'x': lab_weights.weight() * output.features.mean()}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    method = importlib.import_module("lab_method").Mine
    before = resolve({"method.name": method}).parts["method"]
    monkeypatch.setattr("lab_weights.weight", lambda: 50)

    assert resolve({"method.name": method}).parts["method"].own_code != before.own_code
    method.pull = 3.0
    assert resolve({"method.name": method}).flat()["method.options.pull"] == 3
    worker = "import pickle, sys; assert pickle.load(sys.stdin.buffer).__name__ == 'Mine'"
    subprocess.run([sys.executable, "-c", worker], input=before.pickled, check=True)


def test_two_parts_cannot_declare_one_setting_with_different_defaults(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        OTHER_PARTS.replace("    head_type", "    gain: float = 2.0\n    head_type")
    )
    with pytest.raises(dail.BadInput, match=r"both declare method\.options\.gain"):
        resolve(PLAIN | {"method.file": str(file), "method.name": "WithSharp"})
