import shutil
import unicodedata

import pytest

from dail_core.data import listing
from dail_core.errors import BadInput
from tests.core.data.helpers import content, encoded, expected, make_folders, noise, pairs_of, save, stream_of

LAYOUT = "{domain}/{part}/{name}"


@pytest.mark.parametrize("layout", [LAYOUT, "{part}/{domain}/{name}", "{domain}/{name}/{part}"])
def test_the_part_may_be_any_level(tmp_path, layout):
    rows = make_folders(tmp_path, layout)
    assert content(stream_of(tmp_path)) == expected(rows)


def test_folders_without_domains(tmp_path):
    make_folders(tmp_path, "{part}/{name}", domains=["x"], classes="abcd")
    stream = stream_of(tmp_path, split="NC", sessions=2)
    assert stream.images.domain_names == ("all",)
    assert [(len(session.train), len(session.holdout)) for session in stream.sessions] == [(6, 4), (6, 8)]


def test_folders_as_people_keep_them_equal_clean_ones(tmp_path):
    classes = ["crème brûlée", "dog"]
    rows = make_folders(tmp_path, LAYOUT, classes=classes)
    (tmp_path / "art/train").rename(tmp_path / "art/Train")
    (tmp_path / "art/test").rename(tmp_path / "art/val")
    (tmp_path / "photo/train" / classes[0]).rename(tmp_path / "photo/train" / unicodedata.normalize("NFD", classes[0]))
    dogs = tmp_path / "photo/train/dog"
    (dogs / "train0.png").rename(dogs / "my pïcture (1).JPG")
    (dogs / "train1.png").unlink()
    (dogs / "train1.webp").write_bytes(encoded(noise(("photo", "dog", "train", 1)), "WEBP", lossless=True))
    for clutter in (".DS_Store", "._train2.png", "Thumbs.db", "notes.txt"):
        (dogs / clutter).write_bytes(b"\0\5")
        (tmp_path / clutter).write_bytes(b"\0\5")
    save(tmp_path / "__MACOSX/art/1.png", 0)
    save(dogs / ".ipynb_checkpoints/1.png", 0)
    (dogs / "loop").symlink_to(tmp_path)
    assert content(stream_of(tmp_path)) == expected(rows)


def test_a_class_missing_from_one_domain_shifts_no_label(tmp_path):
    rows = make_folders(tmp_path, "{domain}/{name}/{part}", classes=["ant", "bee", "cat"])
    shutil.rmtree(tmp_path / "art/ant")
    stream = stream_of(tmp_path, domain_order=("art", "photo"))
    assert content(stream) == expected(row for row in rows if row[1:3] != ("ant", "art"))
    assert [len(session.pairs) for session in stream.sessions] == [2, 3]


def test_train_can_be_a_class(tmp_path):
    make_folders(tmp_path, "{domain}/{name}", classes=["bus", "train"])
    shutil.rmtree(tmp_path / "art/bus")
    images = stream_of(tmp_path).images
    assert (images.class_names, images.domain_names) == (("bus", "train"), ("art", "photo"))


@pytest.mark.parametrize("names", [("session 1", "session 2", "session 10"), ("2023-12", "2024-2", "2024-11")])
@pytest.mark.parametrize("seed", [1, 2])
def test_session_folders_arrive_in_order(tmp_path, names, seed):
    make_folders(tmp_path, "{domain}/{name}", domains=names)
    assert tuple(session.pairs[0][1] for session in stream_of(tmp_path, order_seed=seed).sessions) == names


def test_one_test_folder_serves_all_sessions(tmp_path):
    make_folders(tmp_path, "train/{domain}/{name}", domains=["week1"], classes=["cat"], parts={"train": 3})
    make_folders(tmp_path, "train/{domain}/{name}", domains=["week2"], parts={"train": 3})
    make_folders(tmp_path, "test/{name}", domains=["x"], parts={"test": 2})
    stream = stream_of(tmp_path)
    assert [len(session.train) for session in stream.sessions] == [3, 6]
    assert [pairs_of(stream, session.holdout) for session in stream.sessions] == [
        {("cat", "all")},
        {("cat", "all"), ("dog", "all")},
    ]


@pytest.mark.parametrize(
    ("stray", "cause"),
    [
        ("preview.png", r"preview\.png is in no class folder"),
        ("sketch/1.png", "at different depths"),
        ("art/train/cat/old/1.png", "too many folders deep"),
        ("art/extra/cat/1.png", "extra lies beside the folders test and train"),
        ("art/train/Dog/1.png", "'Dog' and 'dog'"),
    ],
)
def test_an_ambiguous_folder_gets_its_cause_named(tmp_path, stray, cause):
    make_folders(tmp_path, LAYOUT)
    save(tmp_path / stray, 0)
    with pytest.raises(BadInput, match=cause):
        stream_of(tmp_path)


def test_every_corrupt_image_is_named_until_it_is_repaired(tmp_path):
    make_folders(tmp_path, LAYOUT)
    broken = [tmp_path / "art/train/cat/bad.jpg", tmp_path / "photo/test/dog/IMG_1.HEIC"]
    for path in broken:
        path.write_bytes(b"not an image")
    with pytest.raises(BadInput, match=r"(?s)2 images.*bad\.jpg.*IMG_1\.HEIC"):
        stream_of(tmp_path)
    for path in broken:
        save(path, path.name)
    assert len(stream_of(tmp_path).images.ids) == 22


def test_too_many_classes_are_refused_before_decoding(tmp_path):
    rows = "".join(f"missing.png,{number}x\n" for number in range(listing.MAX_NAMES + 1))
    (tmp_path / "all.csv").write_text(f"path,label\n{rows}")
    with pytest.raises(BadInput, match="25,001 classes, and the limit is 25,000"):
        stream_of(tmp_path / "all.csv")


def test_sources_without_images(tmp_path):
    with pytest.raises(BadInput, match="holds no images"):
        stream_of(tmp_path)
    with pytest.raises(BadInput, match=r"does not exist.*digits"):
        stream_of(tmp_path / "missing")
    make_folders(tmp_path, LAYOUT, parts={"test": 1})
    with pytest.raises(BadInput, match="no training images"):
        stream_of(tmp_path)


def test_pacs(real_data):
    stream = stream_of(real_data / "pacs")
    assert stream.images.domain_names == ("art_painting", "cartoon", "photo", "sketch")
    assert [(len(s.train), len(s.holdout)) for s in stream.sessions] == [(240, 60 * n) for n in (1, 2, 3, 4)]
