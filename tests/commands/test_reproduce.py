"""`dail reproduce`, and its file of published figures."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dail.cli import main
from dail.reproducing import checks, find_check
from tune_spaces.files import load_space

HERE = ["--no-ray", "--device", "cpu", "--threads", "1"]


def reproduce(capsys, *words):
    status = main(["reproduce", *map(str, words)])
    return status, *capsys.readouterr()


@pytest.mark.parametrize("name", checks())
def test_every_setting_of_a_check_is_valid_and_each_row_has_an_effect(name):
    check = find_check(name)
    points = load_space(check.space(repeats=1)).points()
    assert len({point.settings for point in points}) == len(check.rows)
    assert not any(point.settings.mixture.enabled for point in points)
    assert not [name for point in points for name in point.params if point.settings.unmet_need(name)]


def test_a_figure_agrees_within_the_tolerance_or_two_published_deviations():
    curves = {"Finetune": [[99, 21.0], [99, 21.4]], "ER 200": [[99, 84.0]], "DER++ 200": [[99, 82.7]], "Joint": []}
    figures = find_check("split_mnist").figures(curves | {"EWC": [[99, 19.0]]})
    assert [it.agrees for it in figures] == [False, True, True, False, False]
    assert (figures[0].ours, figures[0].interval, figures[0].runs) == pytest.approx((21.2, 12.706 * 0.2, 2), rel=1e-4)
    assert (figures[-1].ours, figures[-1].runs) == (None, 0)


def test_a_curve_is_compared_session_by_session():
    figures = find_check("pycil_cifar100").figures({"Replay": [[89.0] + [70.0] * 9]})
    assert [it.measure for it in figures if it.agrees] == ["session 1", "session 3"]
    assert (figures[-1].measure, figures[-1].published) == ("average", pytest.approx(59.2, abs=0.05))


def test_without_a_name_it_lists_the_checks(capsys):
    status, out, _ = reproduce(capsys)
    assert (status, [line.split()[0] for line in out.splitlines()[1:]]) == (0, list(checks()))


@pytest.mark.parametrize(
    ("words", "message"), [(["mnist"], "Choose from split_mnist"), (["split_mnist", "--only", "ER"], "ER 200, ER 500")]
)
def test_a_wrong_name_gets_the_choices(words, message, capsys):
    status, _, err = reproduce(capsys, *words)
    assert status == 2
    assert message in err


def test_it_says_the_cost_resumes_and_fails_on_a_figure_that_does_not_agree(tmp_path, capsys):
    random = np.random.default_rng(0)
    for label in range(10):
        (folder := tmp_path / "noise" / str(label)).mkdir(parents=True)
        for number in range(6):
            Image.fromarray(random.integers(256, size=(28, 28), dtype=np.uint8)).save(folder / f"{number}.png")
    words = ["split_mnist", "--only", "er 200", "--repeats", 2, "--data.source", folder.parent, *HERE]
    words += ["--store", store := tmp_path / "store"]

    status, out, _ = reproduce(capsys, *words, "--dry-run")
    assert (status, "runs:   2, of which 0 are done" in out, store.exists()) == (0, True, False)
    status, out, err = reproduce(capsys, *words)
    assert "time:   about" in err
    assert (status, out.splitlines()[1].split()[-4:]) == (1, ["2", "80.43", "1.89", "no"])
    assert "Source: Buzzega" in out
    again = json.loads(reproduce(capsys, *words, "--json")[1])
    assert again["trained_images"] == 0
    assert f"{again['figures'][0]['ours']:.2f}" in out


def test_er_on_the_real_split_mnist_agrees_with_its_published_figure(tmp_path, capsys):
    if not (source := Path(os.environ.get("DAIL_TEST_DATA", tmp_path), "mnist")).is_dir():
        pytest.skip("DAIL_TEST_DATA has no folder mnist")
    words = ["split_mnist", "--only", "ER 500", "--repeats", 1, "--data.source", source, "--store", tmp_path, *HERE]
    status, out, _ = reproduce(capsys, *words)
    assert (status, out.splitlines()[1].split()[-1]) == (0, "yes")
