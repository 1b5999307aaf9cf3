"""A folder or an object in place of a preset."""

import json
import shlex
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from huggingface_hub import constants

import dail
from dail import cli
from dail_core.config import load_layer, resolve, timm_answers
from dail_core.config.choosing import BACKBONE
from dail_core.machine_cache import cache_folder
from tests.core.pictures import paint, two_domains
from tests.core.vectors import blobs
from tune_spaces.built_in import BUILT_IN
from tune_spaces.files import load_space


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return two_domains(tmp_path_factory.mktemp("photos") / 'my "own" \x1b photos é')


def chosen(base, given=None):
    return resolve(load_layer(base, given=given), given or {})


def test_photos_get_a_frozen_network_and_the_printed_file_repeats_it(photos, tmp_path):
    said, given = [], {"seed": 3, "data.domain_order": ("dim", "bright")}
    settings = resolve(load_layer(photos, given=given, say=said.append), given)
    assert (settings.model.backbone, settings.model.frozen, settings.method.name) == (BACKBONE, True, "mda")
    found, run_file = said[0].split("\n", 1)
    assert "60 images, of 3 classes in 2 domains" in found
    assert "\x1b" not in run_file
    (tmp_path / "run.toml").write_text(textwrap.dedent(run_file))
    assert resolve(load_layer(tmp_path / "run.toml")) == settings


@pytest.mark.parametrize(("side", "size"), [(16, 154), (180, 182), (300, 224)])
def test_the_input_size_follows_the_images(side, size):
    assert chosen((np.zeros((4, side, 400), np.uint8), [0, 0, 1, 1])).model.input_size == size


def test_the_split_follows_arrivals_then_domains_then_classes():
    x, y, domains = blobs()
    sources = {"features": x, "label": y, "batch": domains}, (x, y, domains), (x, y), (x, y, y), (x, y % 2)
    splits = [(data.split, data.sessions) for data in (chosen(source).data for source in sources)]
    assert splits == [("ND", None), ("ND", None), ("NC", 2), ("NC", 2), ("ND", None)]


@pytest.mark.parametrize(
    ("given", "method", "is_frozen", "memory"),
    [
        ({"mixture.delta": 0.5}, "mda", True, 0),
        ({"method.name": "ranpac"}, "ranpac", True, 0),
        ({"method.name": "ucir"}, "ucir", True, 20),
        ({"memory.size": 7}, "der", True, 7),
        ({"model.frozen": False}, "der", False, 20),
        ({"model.backbone": "small"}, "der", False, 20),
        ({"method.name": "meta_dr"}, "meta_dr", False, 20),
        ({"method.name": "adapter"}, "adapter", False, 0),
    ],
)
def test_the_rest_goes_with_what_is_given(photos, given, method, is_frozen, memory):
    settings = chosen(photos, given)
    assert (settings.method.name, settings.model.frozen, settings.memory.size) == (method, is_frozen, memory)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_space_takes_data_as_its_base(name, photos):
    said = []
    space = load_space(name, base=blobs() if name == "baselines" else photos, say=said.append)
    assert len(said) == 1
    assert space.base_settings.method.name == ("mda" if name == "table3" else "der")


def test_a_file_may_have_a_folder_as_its_base(tmp_path):
    paint(tmp_path / "photos")
    (tmp_path / "run.toml").write_text('base = "photos"\ntrain.epochs = 3')
    assert (chosen(tmp_path / "run.toml").method.name, chosen(tmp_path / "run.toml").train.epochs) == ("der", 3)
    for setting, method in (("mixture.m", "mda"), ("memory.size", "der")):
        (tmp_path / "sweep.toml").write_text(f'base = "photos"\n[grid]\n{setting} = [4, 8]')
        assert load_space(tmp_path / "sweep.toml").base_settings.method.name == method


def test_a_second_process_plans_without_timm_and_a_damaged_answer_is_not_believed(photos):
    timm_answers._fields.cache_clear()
    expected = chosen(photos)
    script = "import sys, dail_core.config as c; c.resolve(c.load_layer(sys.argv[1])); print('timm' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, photos], text=True) == "False\n"
    for answer in (cache_folder() / "timm").iterdir():
        answer.write_text(answer.read_text().replace('"crop"', '"pad"'))
    timm_answers._fields.cache_clear()
    assert chosen(photos) == expected


@pytest.fixture
def no_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.mark.usefixtures("no_weights")
def test_offline_it_names_what_is_missing_and_a_command_that_works(photos, tmp_path, capsys):
    where = ["--store", str(tmp_path / "store"), "--json"]
    for command in (["sweep", "table3", "--no-ray", "--base"], ["run"]):
        assert cli.main([*command, str(photos), "--data.max_per_pair", "4", *where]) == 1
        error = json.loads(capsys.readouterr().out)["error"]
        assert "lacks the weights of vit_small_patch14_dinov2.lvd142m (88 MB)" in error
    _, *words = shlex.split(error.splitlines()[-1])
    short = ["--train.first_epochs", "1", "--train.epochs", "1", "--model.channels", "8", "--data.image_size", "8"]
    assert cli.main([*words, *short, *where]) == 0
    assert len(json.loads(capsys.readouterr().out)["accuracy"]) == 2


@pytest.mark.usefixtures("no_weights")
def test_a_download_is_announced_before_it_starts(photos, tmp_path, monkeypatch, capsys):
    def hub(repository, file):
        raise ConnectionError(f"by then: {'Downloading the weights' in capsys.readouterr().err}")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.file_exists", hub)
    with pytest.raises(dail.DailError, match=r"cannot fetch .*by then: True"):
        dail.run(photos, store=tmp_path, quiet=True)


@pytest.mark.stress
def test_pacs_needs_no_setting(real_data, tmp_path):
    assert dail.run(real_data / "pacs", store=tmp_path).final_accuracy >= 85


def test_data_check_shows_the_sessions_that_a_run_would_choose(tmp_path, capsys):
    assert cli.main(["data", "check", str(paint(tmp_path))]) == 0
    assert chosen(tmp_path).data.split == "NC"
    assert "Sessions (NC)" in capsys.readouterr().out
