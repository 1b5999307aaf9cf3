"""dail as its users get it: installed, and called from a script or a notebook in a folder of their own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dail

ROOT = Path(__file__).parent.parent
EXAMPLE, *LATER_EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


@pytest.fixture
def project(tmp_path):
    for name in ("analysis.py", "cluster.py"):
        (tmp_path / name).write_text("raise SystemExit('dail imported a file of the user')")
    return tmp_path


def assert_example_ran(project):
    runs = dail.load(project / "results").runs
    assert sorted(runs["mixture.delta"].to_pylist()) == [0.6, 0.9]
    assert set(runs["status"].to_pylist()) == {"finished"}
    assert (project / "report.html").stat().st_size > 0


def test_the_manuals_example_runs_as_a_script(project):
    (project / "script.py").write_text(EXAMPLE)
    subprocess.run([sys.executable, "script.py"], cwd=project, check=True)
    assert_example_ran(project)


def test_the_manuals_later_examples_learn_the_digits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(LATER_EXAMPLES), scope := {})
    assert scope["result"].final_accuracy > 90
    assert scope["learner"].score(scope["vectors"], scope["labels"]) > 0.9


@pytest.mark.stress
def test_the_manuals_example_runs_in_a_notebook(project):
    import nbclient
    from nbformat import v4

    notebook = v4.new_notebook(cells=[v4.new_code_cell(code) for code in EXAMPLE.split("\n\n")])
    nbclient.execute(notebook, cwd=str(project))
    assert_example_ran(project)


def test_planning_a_run_of_built_in_parts_imports_nothing_heavy():
    script = (
        "import sys, dail.running as running;"
        "running.plan_run(running.resolve({}), running.Backend.detect('cpu')).id;"
        "print({'torch', 'timm', 'ray', 'optuna', 'plotly'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.stress
def test_a_wheel_and_a_git_install_each_run_the_demo():
    subprocess.run([ROOT / ".ci/wheel", "--both"], env=os.environ | {"PYTHON": sys.executable}, check=True)
