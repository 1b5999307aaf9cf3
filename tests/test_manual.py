"""The manual is true: its tutorials run, its links lead somewhere, and its reference is the code's."""

import os
import pickle
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import dail
from dail import cli
from dail_core.registry import live
from docs import write_settings
from tests.core.pictures import paint, two_domains

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

_SHORT = "--data.max_per_pair 4 --data.sessions 2 --train.epochs 1"
SHRINKING = {
    "dail run photos": "--model.backbone small --method.name replay --data.image_size 8 --train.epochs 30",
    "dail run small.toml": _SHORT,
    "dail sweep screen.toml": f"{_SHORT} --no-ray --trials 6",
    "dail sweep memory.toml": f"{_SHORT} --no-ray --seeds 1",
    "dail sweep compare.toml": f"{_SHORT} --no-ray --trials 1 --seeds 1",
}


def shrunk(command, capsys):
    """In this process. The script that checks a method takes long, and is left to the full size."""
    program, *words = shlex.split(f"{command} {SHRINKING.get(command, '')}")
    assert program == "python" or cli.main(words) == 0
    return capsys.readouterr().out


def as_written(command, capsys):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = subprocess.check_output(command, shell=True, text=True, env=os.environ | {"PATH": path})
    with capsys.disabled():
        print(f"$ {command}\n{output}")
    return output


@pytest.fixture(params=[shrunk, pytest.param(as_written, marks=pytest.mark.stress)])
def follow(request, tmp_path, monkeypatch, capsys):
    """Does what a reader does: saves each file, and types each command. Gives their outputs by their first words."""
    monkeypatch.chdir(tmp_path)

    def steps(tutorial):
        outputs, run_id = {}, "RUN"
        for language, text in BLOCK.findall((ROOT / "docs/tutorials" / tutorial).read_text()):
            if language in ("toml", "python"):
                Path(text.split()[1]).write_text(text)
            for command in text.splitlines() if language == "sh" else ():
                outputs[command] = output = request.param(command.replace("RUN", run_id), capsys)
                run_id = found[1] if (found := re.match(r"run (\w+):", output)) else run_id
        return lambda start: next(output for command, output in outputs.items() if command.startswith(start))

    return steps


def test_photos_become_a_model(follow):
    two_domains(Path("photos"))
    paint(Path("more"), classes=("red", "yellow"), brightness=100)
    Image.open("photos/dim/green/0.png").save("new.jpg", quality=95)
    output_of = follow("photos.md")
    assert output_of("dail predict").splitlines()[1].startswith("new.jpg,green,")
    assert sorted(dail.load().runs["sessions_done"].to_pylist()) == [2, 3]
    assert Path("model.pt2").stat().st_size > 0


def test_a_sensitivity_study_ends_in_a_table(follow):
    assert "screen: what matters" in follow("sensitivity.md")("dail table --sweep screen")
    assert all(f"memory size = {size}" in Path("memory.tex").read_text() for size in (10, 50, 200))


def test_a_method_of_ones_own_is_compared_with_the_baselines(follow):
    table = follow("own-method.md")("dail table")
    assert all(re.search(rf"\| {row} +\| Replay +\|", table) for row in ("iCaRL", "Balanced"))
    assert "loss.balanced" in dail.load().epochs.column_names
    # As a class, the way that `check_method` and a notebook give it.
    pickled, *_ = live.freeze(runpy.run_path("balanced.py")["Balanced"])
    assert pickle.loads(pickled).strength == 1


def test_the_reference_of_settings_is_current():
    assert write_settings.PAGE.read_text() == write_settings.page(), "Run `python -m docs.write_settings`."


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    targets = (it.partition("#") for it in re.findall(r"\]\((?!https:)([^)]+)\)", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}
