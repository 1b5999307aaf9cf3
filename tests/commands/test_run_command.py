import json
import subprocess
import sys

import pytest

from dail.cli import main
from tests.support import TINY, as_flags


def test_json_goes_to_standard_output_and_progress_to_standard_error(tmp_path, capsys):
    assert main(["run", "digits", *as_flags(TINY), "--store", str(tmp_path), "--json"]) == 0

    output = capsys.readouterr()
    result = json.loads(output.out)
    assert len(result["accuracy"]) == 4
    assert result["average_accuracy"] == pytest.approx(sum(result["accuracy"]) / 4)
    assert result["final_accuracy"] == result["accuracy"][-1]
    assert result["trained_images"] == 2 * (4 * 120 + 3 * 40)
    assert "session 4/4" in output.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["digits", "--mixture.detla", "0.5"], "Did you mean mixture.delta?"),
        (["digits", "--mixture.delta", "-1"], "greater than or equal to 0"),
        (["digits", "--train.epochs", "many"], "train.epochs = 'many'"),
        (["digits", "--data.sessions", "9", "--data.image_size", "8"], "at most 4"),
        (["digist"], "digits"),
    ],
)
def test_bad_input_exits_with_2_before_any_work(words, message, tmp_path, capsys):
    assert main(["run", *words, "--store", str(tmp_path / "store")]) == 2

    assert message in capsys.readouterr().err
    assert not (tmp_path / "store").exists()


def test_a_run_that_diverges_exits_with_1(tmp_path, capsys):
    flags = as_flags(TINY | {"train.lr": 1e12, "train.clip_norm": 0, "mixture.enabled": False})

    assert main(["run", "digits", *flags, "--store", str(tmp_path)]) == 1
    assert "not finite" in capsys.readouterr().err


def test_a_run_imports_no_ray_optuna_or_plotly_and_help_no_torch(tmp_path):
    script = f"""
import sys
from dail.cli import main
try:
    main(["run", "--help"])
except SystemExit:
    assert "torch" not in sys.modules
assert main({["run", "digits", *as_flags(TINY), "--store", str(tmp_path)]}) == 0
assert not {{"ray", "optuna", "plotly"}} & set(sys.modules)
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert finished.returncode == 0, finished.stderr


def test_a_dry_run_shows_the_work_ahead_and_writes_nothing(tmp_path, capsys):
    assert main(["run", "digits", *as_flags(TINY), "--dry-run", "--json", "--store", str(tmp_path / "store")]) == 0
    assert json.loads(capsys.readouterr().out)["new_stages"] == 8
    assert not (tmp_path / "store").exists()
