"""Which edits to dail's own code move which stages' keys."""

import ast
import shutil
from pathlib import Path

import pytest

import dail_core
from dail_core import code
from dail_core.config import resolve
from dail_core.stages import provenance

RUNS = {"replay": {"method.name": "replay", "mixture.enabled": False}, "ours": {"memory.selection": "random"}}
EVERY = {"replay fit", "replay consolidate", "ours fit", "ours consolidate"}


def forget():
    for cached in (code.parsed, code._closure_digest, provenance.part_code):
        cached.cache_clear()


@pytest.fixture
def moved_by(tmp_path, monkeypatch):
    stages = {
        f"{name} {kind}": (kind, resolve(settings).for_stage(kind, 2))
        for name, settings in RUNS.items()
        for kind in ("fit", "consolidate")
    }
    before = {name: provenance.stage_code(*stage) for name, stage in stages.items()}
    root = shutil.copytree(Path(dail_core.__file__).parent, tmp_path / "dail_core", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(code, "_ROOT", tmp_path)
    monkeypatch.setattr(code, "_read", {})

    def moved_by(edit):
        edit(root)
        forget()
        return {name for name, stage in stages.items() if provenance.stage_code(*stage) != before[name]}

    yield moved_by
    forget()


@pytest.mark.parametrize(
    ("file", "moved"),
    [
        ("models/conv.py", EVERY),
        ("training/batches.py", {"replay fit", "ours fit"}),
        ("heads/mixture.py", {"ours fit", "ours consolidate"}),
        ("methods/der.py", {"ours fit", "ours consolidate"}),
        ("metrics.py", {"replay consolidate", "ours consolidate"}),
        ("memory/herding.py", {"replay consolidate"}),
        ("methods/ucir.py", set()),
        ("backbones/resnet32.py", set()),
        ("training/heap.py", set()),
        ("training/card_check.py", set()),
        ("store/files.py", set()),
    ],
)
def test_an_edit_moves_only_the_keys_of_stages_that_run_the_code(file, moved, moved_by):
    assert moved_by(lambda root: (root / file).write_text((root / file).read_text() + "\nEDITED = 1\n")) == moved


def test_messages_annotations_and_the_names_of_files_move_no_key(moved_by):
    def edit(root):
        (root / "models/conv.py").rename(root / "models/units.py")
        for file in root.rglob("*.py"):
            text = file.read_text().replace("models.conv import", "models.units import")
            file.write_text(text.replace("Lower train.lr", "Reduce train.lr").replace("-> Tensor:", "-> 'Tensor':"))

    assert moved_by(edit) == set()


def test_a_digest_is_the_same_in_every_python():
    """The value is the one that Python 3.11, 3.12 and 3.13 all gave."""
    text = "class A(B, c=1):\n    x: int = 3\n    def f(self, *a, k=(1, 2.5)):\n"
    text += "        return f'{a!r:>{k}} {self.x[\"é\"]}', [b'', None][::-1], lambda: not k"
    assert code.source_digest(ast.parse(text)) == "3e954dc211a2576edc1bf5178bea1af6"
