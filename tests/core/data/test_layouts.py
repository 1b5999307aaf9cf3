"""Small made-up copies of data sets as they are published. Each is read rightly, or refused with the cause."""

import json
import shutil
from collections import Counter

import pytest

from dail_core.errors import BadInput
from tests.core.data.helpers import check_of, content, expected, make_folders, noise, save, stream_of, write_parquet

CLASSES = ("cat", "dog")


def build(root, layout):
    """`layout` maps a path to a file's text, or to the role of the images there.

    In a path, {c} is each class, {k} its number and {n} counts the images. A text is a header and a row for each image.
    """
    wanted = []
    for pattern, role in layout.items():
        cells = [{"c": CLASSES[n % 2], "k": n % 2, "n": n} for n in range(6)]
        if isinstance(role, tuple):
            (root / pattern).parent.mkdir(parents=True, exist_ok=True)
            (root / pattern).write_text("\n".join([role[0], *(row.format(**c) for row in role[1:] for c in cells)]))
            continue
        for cell in cells:
            save(root / pattern.format(**cell), (pattern, cell["n"]))
            if role:
                part, _, domain = role.partition(" ")
                wanted.append((cell["k"], domain or "all", part, noise((pattern, cell["n"])).tobytes()))
    return sorted(wanted)


def numbered_content(stream):
    return sorted((stream.images.class_names.index(name), *rest) for name, *rest in content(stream))


READ = {
    "TinyImageNet": {
        "train/{c}/images/{c}_{n}.JPEG": "train",
        "val/images/val_{n}.JPEG": "test",
        "val/val_annotations.txt": ("", "val_{n}.JPEG\t{c}\t0\t0\t1\t1"),
        "test/images/test_{n}.JPEG": None,
    },
    "Intel scenes": {
        "seg_train/seg_train/{c}/{n}.jpg": "train",
        "seg_test/seg_test/{c}/{n}.jpg": "test",
        "seg_pred/seg_pred/{n}.jpg": None,
    },
    "GTSRB": {
        "GTSRB/Final_Training/Images/0000{k}/{n}.ppm": "train GTSRB",
        "GTSRB/Final_Test/Images/{n}.ppm": None,
        "GTSRB/Final_Test/Images/GT-final_test.test.csv": ("Filename;Roi.X1;Roi.Y1", "{n}.ppm;1;0"),
    },
    "GTSRB on Kaggle": {
        "Train/{k}/{n}.png": "train",
        "Test/{n}.png": "test",
        "Meta/{n}.png": None,
        "Test.csv": ("Width,Roi.X1,ClassId,Path", "53,1,{k},Test/{n}.png"),
    },
    "Food-101": {
        "images/{c}/1{n}.jpg": "train",
        "images/{c}/2{n}.jpg": "test",
        "meta/train.txt": ("", "{c}/1{n}"),
        "meta/test.txt": ("", "{c}/2{n}"),
    },
    "ImageNet on Kaggle": {
        "ILSVRC/Data/CLS-LOC/train/{c}/{n}.JPEG": "train CLS-LOC",
        "ILSVRC/Data/CLS-LOC/val/{n}.JPEG": None,
    },
    "Digits-DG": {
        f"{d}/{p}/{{c}}/{{n}}.jpg": f"{r} {d}" for d in "ab" for p, r in (("train", "train"), ("val", "test"))
    },
    "VisDA": {
        "train/{c}/{n}.png": "train",
        "validation/{c}/{n}.jpg": "test",
        "train_list.txt": ("", "train/{c}/{n}.png {k}"),
        "validation_list.txt": ("", "validation/{c}/{n}.jpg {k}"),
    },
    "Office-31": {"amazon/images/{c}/{n}.jpg": "train amazon", "dslr/images/{c}/{n}.jpg": "train dslr"},
    "CUB-200": {
        "images/{c}/a{n}.jpg": "train images",
        "images/{c}/b{n}.jpg": "test images",
        "images.txt": ("", "1{n} {c}/a{n}.jpg", "2{n} {c}/b{n}.jpg"),
        "train_test_split.txt": ("", "1{n} 1", "2{n} 0"),
    },
    "MIT Indoor": {
        "Images/{c}/a {n}.jpg": "train Images",
        "Images/{c}/b {n}.jpg": "test Images",
        "Images/{c}/c {n}.jpg": None,
        "TrainImages.txt": ("", "{c}/a {n}.jpg"),
        "TestImages.txt": ("", "{c}/b {n}.jpg"),
    },
    "class folders with a table for each part": {
        "art/{c}/a{n}.jpg": "train art",
        "art/{c}/b{n}.jpg": "test art",
        "train.csv": ("path,label", "art/{c}/a{n}.jpg,{k}"),
        "test.csv": ("path,label", "art\\{c}\\b{n}.jpg,{k}"),
    },
    "class folders with a table of parts": {
        "{c}/a{n}.jpg": "train",
        "{c}/b{n}.jpg": "test",
        "folds.csv": ("id,label,use", "a{n},{k},Train", "b{n},{k},Test"),
    },
    "class folders with a table of results": {"{c}/{n}.jpg": "train", "test_scores.csv": ("path,x", "{c}/{n}.jpg,1")},
    **{
        f"a column {column}": {
            "a/{n}.png": "train",
            "b/{n}.png": "train",
            "c/{n}.png": "test",
            "metadata.csv": (
                f"path,label,{column}",
                *(f"{it}/{{n}}.png,{{c}},{say}" for it, say in zip("abc", says, strict=True)),
            ),
        }
        for column, *says in map(
            str.split, ["Usage Training Training PublicTest", "is_valid False False True", "is_train 1 1 0"]
        )
    },
    "EuroSAT": {"eurosat/2750/{c}/{n}.jpg": "train 2750"},
    "Hugging Face": {"images/{n}.png": "train", "metadata.csv": ("file_name,label", "images/{n}.png,{c}")},
    "Hugging Face in parts": {
        "data/train/{n}.png": "train",
        "data/train/metadata.jsonl": ("", '{{"file_name": "{n}.png", "label": {k}, "more": [1]}}'),
        "data/test/{n}.png": "test",
        "data/test/metadata.csv": ("file_name,label", "{n}.png,{k}"),
    },
    "Hugging Face with folders for parts": {
        "train/{n}.png": "train",
        "test/{n}.png": "test",
        "metadata.csv": ("file_name,label", "train/{n}.png,{c}", "test/{n}.png,{c}"),
    },
    "Kaggle competition": {
        "train/{n}.tif": "train",
        "test/{n}.tif": None,
        "train_labels.csv": ("id,label", "{n},{c}"),
        "sample_submission.csv": ("id,label", "{n},cat"),
    },
    "test labels of -1": {
        "a/{n}.png": "train",
        "b/{n}.png": "test",
        "c/{n}.png": None,
        "metadata.csv": ("path,label,split", "a/{n}.png,{k},train", "b/{n}.png,{k},validation", "c/{n}.png,-1,test"),
    },
    "domain and part in one name": {f"{d}_{p}/{{c}}/{{n}}.png": f"{p} {d}" for d in "ab" for p in ("train", "test")},
}


@pytest.mark.parametrize("name", READ)
def test_a_published_layout_is_read(tmp_path, name):
    wanted = build(tmp_path, READ[name])
    found = numbered_content(stream_of(tmp_path))
    if all(part == "train" for _, _, part, _ in wanted):
        found = sorted((label, domain, "train", pixels) for label, domain, _, pixels in found)
    assert found == wanted


@pytest.mark.parametrize(
    "names",
    [
        "training_set test_set",
        "train eval",
        "TrainImages ValImages",
        "train2017 val2017",
        "trainset testset",
        "trn dev",
        "train_val test",
        "entrai\u0302nement essai",
        "Training Prüfung",
        "Trainingsdaten Testdaten",
        "训练集 测试集",
    ],
)
@pytest.mark.parametrize("layout", ["{}/{{c}}/{{n}}.png", "{{c}}/{}/{{n}}.png"])
def test_parts_go_by_many_names(tmp_path, names, layout):
    wanted = build(tmp_path, dict(zip(map(layout.format, names.split()), ("train", "test"), strict=True)))
    assert numbered_content(stream_of(tmp_path)) == wanted


@pytest.mark.parametrize(
    ("layout", "cause", "parts"),
    [
        ({"train": "train", "unseen": "test"}, "unseen lies beside the folders train", "unseen=test"),
        ({"learn": "train", "test": "test"}, "learn lies beside the folders test", "learn=train"),
        ({"train": "train", "crossval": "val", "test": "test", "full": None}, "full lies beside", "full=unused"),
        ({"train_photos": "train", "test_scans": "test"}, "is one of the", "train_photos=train test_scans=test"),
        ({"train": "train", "test1": "test", "test2": None}, "is one of the", "test2=unused"),
        (
            {"images_background": "train", "images_evaluation": "test"},
            "unclear",
            "images_background=train images_evaluation=test",
        ),
        ({"train": "train", "train_aug": None, "test": "test"}, "train_aug is one of the", "train_aug=unused"),
        ({"mytrain": "train", "mytest": "test"}, "named like a training and a test part", "mytest=test mytrain=train"),
        ({"seen": "train seen", "unseen": "train unseen"}, "named like a training and a test part", "unseen=domain"),
        ({"airport": "train airport", "train_station": "train train_station"}, "named like", "train_station=domain"),
    ],
)
def test_folders_that_may_be_parts_are_refused_until_the_user_says(tmp_path, layout, cause, parts):
    wanted = build(tmp_path, {f"{name}/{{c}}/{{n}}.png": role for name, role in layout.items()})
    with pytest.raises(BadInput, match=f"{cause}.*data.parts"):
        stream_of(tmp_path)
    found = numbered_content(stream_of(tmp_path, parts=tuple(parts.split())))
    assert Counter(row[1] for row in found) == Counter(row[1] for row in wanted)
    assert {row for row in wanted if row[2] != "train"} <= set(found)


REFUSED = {
    "Flowers-102": ({"jpg/image_{n}.jpg": None}, "in no class folder"),
    "Stanford Cars": ({"cars_train/{n}.jpg": None, "cars_test/{n}.jpg": None}, "in no class folder"),
    "Oxford Pets": ({"images/{c}_{n}.jpg": None, "annotations/trimaps/{c}_{n}.png": None}, "not named like a class"),
    "SUN397": ({"a/{c}/{n}.jpg": None, "a/inn/outdoor/{n}.jpg": None}, "too many folders deep"),
    "images beside masks": ({"{c}/images/{n}.png": None, "{c}/masks/{n}.png": None}, "not named like a class"),
    "Dog Breeds": ({"train/{n}.jpg": None, "labels.csv": ("id,breed", "{n},{c}")}, "id, breed. Set data.class_column"),
    "an id in two folders": (
        {"a/{n}.jpg": None, "b/{n}.jpg": None, "metadata.csv": ("id,label", "{n},{c}")},
        r"'0' could be .*a/0\.jpg or .*b/0\.jpg",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_layout_that_cannot_be_read_gets_its_cause_named(tmp_path, name):
    build(tmp_path, REFUSED[name][0])
    with pytest.raises(BadInput, match=REFUSED[name][1]):
        stream_of(tmp_path)


def sized(root, **folders):
    for folder, counts in folders.items():
        for label, count in enumerate(counts):
            for number in range(count):
                save(root / folder / str(label) / f"{number}.png", (folder, label, number))
    return root


def test_folders_that_divide_every_class_alike_are_refused_whatever_their_names(tmp_path):
    sized(tmp_path, oppi=(8, 17, 32), koe=(2, 4, 8))
    with pytest.raises(BadInput, match=r"oppi and koe divide every class.*koe=test"):
        stream_of(tmp_path)
    assert check_of(tmp_path, parts=("koe=test",)).test_files == sorted(map(str, tmp_path.glob("koe/*/*")))
    assert stream_of(tmp_path, parts=("koe=domain",)).images.domain_names == ("koe", "oppi")


@pytest.mark.parametrize(
    ("folders", "is_said"),
    [
        ({"oppi": (8, 8, 8), "koe": (2, 2, 2)}, True),
        ({"amazon": (9, 8, 11), "webcam": (3, 2, 3), "dslr": (2, 2, 2)}, False),
        ({"art": (4, 8, 16), "photo": (4, 8, 16)}, False),
    ],
)
def test_a_domain_as_large_as_a_training_part_is_pointed_out(tmp_path, folders, is_said):
    stream = stream_of(sized(tmp_path, **folders))
    assert set(stream.images.domain_names) == set(folders)
    assert any("as a training part would" in note for note in stream.notes) == is_said


def test_lists_of_several_folds_are_refused_until_one_is_named(tmp_path):
    a, b = ("", "{c}/a{n}.jpg"), ("", "{c}/b{n}.jpg")
    folds = {"labels/train1.txt": a, "labels/test1.txt": b, "labels/train2.txt": b, "labels/test2.txt": a}
    wanted = build(tmp_path, {"images/{c}/a{n}.jpg": "test images", "images/{c}/b{n}.jpg": "train images"} | folds)
    with pytest.raises(BadInput, match=r"into different parts.*data\.parts"):
        stream_of(tmp_path)
    assert numbered_content(stream_of(tmp_path, parts=("train2=train", "test2=test"))) == wanted


def test_a_domain_that_no_list_speaks_of_is_kept(tmp_path):
    build(tmp_path, READ["MIT Indoor"] | {"later/{c}/{n}.jpg": "train later"})
    assert stream_of(tmp_path).images.domain_names == ("Images", "later")


def test_a_parquet_column_of_parts_may_have_any_name(tmp_path):
    write_parquet(tmp_path / "a.parquet", range(6), label=[0, 1] * 3, stage=["train"] * 2 + ["test"] * 4)
    assert len(check_of(tmp_path).test_files) == 4


def test_classes_may_be_named_like_parts(tmp_path):
    classes = ("bullet_train", "dog", "test tube", "valid")
    rows = make_folders(tmp_path, "{domain}/{name}/{part}", classes=classes)
    assert content(stream_of(tmp_path)) == expected(rows)


def test_a_domain_can_be_declared_the_test_part(tmp_path):
    make_folders(tmp_path, "{domain}/{name}", domains=["art", "photo", "sketch"], parts={"train": 2})
    assert check_of(tmp_path, parts=("sketch=test",)).test_files == sorted(map(str, tmp_path.glob("sketch/*/*")))
    with pytest.raises(BadInput, match="names 'scetch', but"):
        stream_of(tmp_path, parts=("scetch=test",))
    with pytest.raises(BadInput, match="as in holdout=test"):
        stream_of(tmp_path, parts=("sketch",))


def test_a_single_list_keeps_the_parts_that_its_folders_name(tmp_path):
    rows = ("", "seg_train/{c}/{n}.png {k}", "seg_test/{c}/{n}.png {k}")
    wanted = build(tmp_path, {"seg_train/{c}/{n}.png": "train", "seg_test/{c}/{n}.png": "test", "all.txt": rows})
    assert numbered_content(stream_of(tmp_path / "all.txt")) == wanted
    (tmp_path / "requirements-dev.txt").write_text("pytest")
    assert numbered_content(stream_of(tmp_path)) == wanted


def test_a_kaggle_table_may_be_the_source(tmp_path):
    build(tmp_path, READ["Kaggle competition"])
    assert content(stream_of(tmp_path / "train_labels.csv")) == content(stream_of(tmp_path))


def test_a_picture_does_not_hide_parquet_files(tmp_path):
    write_parquet(tmp_path / "data/train-00000-of-00001.parquet", range(6), label=[0, 1] * 3)
    save(tmp_path / "assets/teaser.png", "teaser")
    stream = stream_of(tmp_path)
    assert (len(stream.images.ids), stream.notes[0]) == (6, "Image files are left out: assets/teaser.png.")


def test_parquet_parts_that_are_unlabelled_or_unknown_are_not_trained_on(tmp_path):
    names = {"huggingface": json.dumps({"info": {"features": {"label": {"names": CLASSES}}}})}
    for part, labels in (("train", [0, 1]), ("validation", [0, 1]), ("test", [-1, -1])):
        write_parquet(tmp_path / f"{part}-00000-of-00001.parquet", [part, part * 2], names, label=labels)
    stream = stream_of(tmp_path)
    assert [row[::2] for row in content(stream)] == [(name, part) for name in CLASSES for part in ("test", "train")]
    assert "2 held-out images are left out, since their part has no classes." in stream.notes
    write_parquet(tmp_path / "ood-00000-of-00001.parquet", "ab", names, label=[0, 1])
    with pytest.raises(BadInput, match="ood=test"):
        stream_of(tmp_path)
    assert content(stream_of(tmp_path, parts=("ood=unused",))) == content(stream)


@pytest.mark.parametrize("name", ["TinyImageNet", "Office-31", "Hugging Face"])
def test_a_zip_file_is_read_as_its_folder(tmp_path, name):
    build(tmp_path / "set", READ[name])
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "set")
    assert content(stream_of(archive)) == content(stream_of(tmp_path / "set"))
    assert [file.replace(archive, str(tmp_path)) for file in check_of(archive).test_files] == (
        check_of(tmp_path / "set").test_files
    )
