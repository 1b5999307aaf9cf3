"""What a trained model keeps of how its images were read."""

import numpy as np
import pytest
from PIL import Image

import dail
from dail_core.errors import BadInput
from tests.core.data.helpers import make_folders
from tests.core.pictures import QUICK


def write_grey(folder, levels):
    for name, level in levels.items():
        (folder / name).mkdir(parents=True)
        for number, noise in enumerate(np.random.default_rng(level).integers(0, 200, (10, 8, 8))):
            Image.fromarray((noise + level).astype(np.uint16)).save(folder / name / f"{number}.tif")
    return folder


def test_a_model_reads_deep_images_in_the_range_that_it_was_trained_in(tmp_path):
    source, store = write_grey(tmp_path / "old", {"dim": 700, "bright": 3500}), tmp_path / "results"
    run = dail.run("digits", QUICK | {"data.source": source, "train.epochs": 25}, store=store, quiet=True)
    for name in ("dim", "bright"):
        assert {found.class_name for found in dail.predict(run.run_id, source / name, store=store)} == {name}
    later = dail.continue_run(run.run_id, write_grey(tmp_path / "new", {"dark": 0}), store=store, quiet=True)
    assert dail.load(store).state(later.run_id).architecture["pixel_range"] == [0, 4095]


def test_new_images_may_not_respell_a_class(tmp_path):
    make_folders(tmp_path / "old", "{name}", classes=["test tube", "1"])
    run = dail.run(
        "digits", QUICK | {"data.source": tmp_path / "old", "train.epochs": 1}, store=tmp_path / "s", quiet=True
    )
    for name in ("test_tube", "01"):
        make_folders(tmp_path / name, "{name}", classes=[name])
        with pytest.raises(BadInput, match=f"and '{name}', which look like one"):
            dail.continue_run(run.run_id, tmp_path / name, store=tmp_path / "s", quiet=True)


def test_a_run_on_folders_that_are_now_refused_continues_without_their_test_images(tmp_path):
    make_folders(tmp_path / "old", "{domain}/{name}", domains=["mytrain", "mytest"])
    make_folders(tmp_path / "new", "{name}")
    settings = QUICK | {"data.source": tmp_path / "old", "train.epochs": 1, "data.parts": ["mytest=domain"]}
    run = dail.run("digits", settings, store=tmp_path / "s", quiet=True)
    (tmp_path / "old/mytest").rename(tmp_path / "old/test")
    later = dail.continue_run(run.run_id, tmp_path / "new", store=tmp_path / "s", quiet=True)
    assert (later.absent_pairs, later.accuracy_by_domain["mytest"]) == (4, None)
