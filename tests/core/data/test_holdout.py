import shutil

import numpy as np
import pytest
from PIL import Image

from dail_core.data.stream import open_stream
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings
from tests.core.data.helpers import check_of, content, expected, make_folders, noise, save, stream_of, trained_rows

LAYOUT = "{part}/{name}"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(80):
        path = (
            folder
            / ("art", "photo")[number % 2]
            / ("cat", "dog")[number // 40]
            / f"{number}.{('png', 'jpg')[number % 3 > 0]}"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(number, 96)[:80]).save(path)
    return folder


@pytest.mark.parametrize("evaluate", ["test", "validation"])
@pytest.mark.parametrize(
    "change",
    [{"image_size": 40}, {"resize": "crop"}, {"max_per_pair": 3}, {"split": "NC", "order_seed": 5}],
)
def test_other_settings_move_no_held_out_image(photos, evaluate, change):
    held = check_of(photos, evaluate).test_files
    assert len(held) == (16 if evaluate == "test" else 4)
    assert check_of(photos, evaluate, **change).test_files == held
    assert np.array_equal(*(stream_of(photos, evaluate, **c).sessions[-1].holdout for c in ({}, change)))


def test_the_listed_files_are_those_that_are_scored(photos):
    stream, files = stream_of(photos, image_size=96), check_of(photos).test_files
    pngs = [np.asarray(Image.open(file).resize((96, 96), 2)).tobytes() for file in files if file.endswith("png")]
    assert pngs
    assert set(pngs) < {stream.images.pixels[row].tobytes() for row in stream.sessions[-1].holdout}
    assert not set(files) & set(check_of(photos, "validation", image_size=16).test_files)


def test_no_built_in_digit_is_validated_in_one_style_and_trained_on_in_another():
    stream = stream_of("digits", "validation")
    held = stream.sessions[-1].holdout % 1797
    assert set(np.bincount(held).tolist()) == {0, 4}
    assert not np.intersect1d(held, trained_rows(stream) % 1797).size


@pytest.mark.parametrize("evaluate", ["test", "validation"])
def test_copies_of_an_image_are_never_on_both_sides(tmp_path, evaluate):
    for number in range(120):
        save(tmp_path / ("art", "photo")[number // 60] / ("cat", "dog")[number % 2] / f"{number}.png", number % 40)
    stream = stream_of(tmp_path, evaluate)
    ids = stream.images.ids
    assert stream.images.is_test.sum() == 24
    assert not np.intersect1d(ids[trained_rows(stream)], ids[stream.sessions[-1].holdout]).size


def test_a_training_copy_of_a_test_image_is_left_out_with_a_note(tmp_path):
    make_folders(tmp_path, LAYOUT, domains=["x"])
    shutil.copy(tmp_path / "test/cat/test0.png", tmp_path / "train/cat/copy.png")
    stream = stream_of(tmp_path)
    assert (len(trained_rows(stream)), len(stream.sessions[-1].holdout)) == (6, 4)
    assert "1 training images are left out, since the same images are held out." in stream.notes


def test_a_validation_folder_is_the_validation_part(tmp_path):
    rows = make_folders(tmp_path, LAYOUT, domains=["all"], parts={"train": 3, "val": 1, "test": 2})
    assert content(stream_of(tmp_path)) == expected(rows)
    for evaluate, part in (("test", "test"), ("validation", "val")):
        check = check_of(tmp_path, evaluate)
        assert check.test_files == [str(tmp_path / row[0]) for row in rows if row[3] == part]
        assert (check.sessions[0].train, check.sessions[0].holdout) == (6, len(check.test_files))


def test_figures_that_would_mean_nothing_are_refused(tmp_path):
    make_folders(tmp_path, LAYOUT, domains=["x"], classes=["cat"], parts={"train": 3})
    with pytest.raises(BadInput, match="Only the class 'cat'"):
        stream_of(tmp_path)
    assert len(open_stream(DataSettings(source=str(tmp_path)), "test", continuing=True).sessions) == 1

    make_folders(tmp_path, LAYOUT, domains=["x"], classes=["dog", "fox"], parts={"train": 3})
    make_folders(tmp_path, LAYOUT, domains=["x"], classes=["cat", "dogs", "foxes"], parts={"test": 2})
    with pytest.raises(BadInput, match=r"4 of the 6 test images could not be used.* of dogs, foxes"):
        stream_of(tmp_path)
    (tmp_path / "test/dogs").rename(tmp_path / "test/dog")
    assert {
        "2 test images are never used, since there are no training images of foxes.",
        "There are no test images of fox.",
    } < set(stream_of(tmp_path).notes)

    shutil.rmtree(tmp_path / "test")
    shutil.copytree(tmp_path / "train", tmp_path / "test")
    with pytest.raises(BadInput, match="9 of the 9 test images are also training images"):
        stream_of(tmp_path)
    check = check_of(tmp_path)
    assert (check.can_train, len(check.duplicates)) == (False, 9)


@pytest.mark.parametrize(
    ("layout", "parts", "evaluate", "digests"),
    [
        ("{domain}/{name}", {"train": 30}, "test", "be83d9317d53 f994e5466cef"),
        ("{domain}/{name}", {"train": 30}, "validation", "be83d9317d53 2d8fabc68ef8"),
        ("{domain}/{part}/{name}", {"train": 10, "val": 2, "test": 2}, "validation", "1d3df59f0646 af4ee866779f"),
    ],
)
def test_a_stored_run_without_a_rule_gets_the_hold_out_that_it_had(tmp_path, layout, parts, evaluate, digests):
    """The digests are those that 0.2.0 gives for these images."""
    make_folders(tmp_path, layout, parts=parts)
    row = {
        "data.source": str(tmp_path),
        "data.image_size": 12,
        "data.domain_order": ["art", "photo"],
        "data.parts": None,
    }
    stream = open_stream(DataSettings.of_stored_run(row), evaluate)
    assert f"{stream.images.digest[:12]} {stream.sessions[-1].holdout_digest[:12]}" == digests


def test_a_split_is_known_by_its_sessions_and_not_by_its_file(photos, tmp_path):
    def digest(name, *rows):
        (tmp_path / name).write_text("\n".join(["session,class,domain", *rows]))
        return stream_of(photos, split=str(tmp_path / name)).split_digest

    first = digest("a.csv", "1,cat,art", "1,dog,art", "2,dog,photo")
    assert digest("b.csv", "2,dog,photo", "1,dog,art", "1,cat,art") == first
    assert digest("a.csv", "1,cat,art", "2,dog,art", "2,dog,photo") != first
