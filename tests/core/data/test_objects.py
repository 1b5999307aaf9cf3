"""Data that is given as Python objects."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset, TensorDataset

from dail_core.data.objects import as_source, is_in_memory, unlabelled
from dail_core.data.sources import open_source
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings
from tests.core.vectors import blobs

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 8, 8, 3), np.uint8)
LABELS = np.arange(12) // 6
FLOATS = torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255
X, Y, DOMAINS = blobs(per_pair=40)


def opened(data, **settings):
    return open_source(DataSettings(source=as_source(data), image_size=8, **settings)).images


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for row, (pixels, label) in enumerate(zip(PIXELS, LABELS, strict=True)):
        (folder / str(label)).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / str(label) / f"{row:02}.png")
    return folder


def files_in(folder):
    return [str(path) for path in sorted(folder.glob("*/*"))]


def image_folder(folder, as_tensors=False):
    from torchvision import datasets, transforms

    return datasets.ImageFolder(folder, transform=transforms.ToTensor() if as_tensors else None)


def hugging_face(columns, **features):
    import datasets

    kinds = {"image": datasets.Image(), "label": datasets.ClassLabel(names=features.get("names", ["0", "1"]))}
    return datasets.Dataset.from_dict(columns, features=datasets.Features(kinds))


IMAGE_FORMS = {
    "arrays": lambda _: (PIXELS, LABELS),
    "wide integers, labels in a column": lambda _: (PIXELS.astype(int), LABELS[:, None].astype(float)),
    "tensors": lambda _: (FLOATS.clone().requires_grad_(), torch.from_numpy(LABELS)),
    "opaque": lambda _: (np.pad(PIXELS, [(0, 0)] * 3 + [(0, 1)], constant_values=255), LABELS),
    "pillow": lambda _: ([Image.fromarray(it) for it in PIXELS], LABELS.tolist()),
    "pairs": lambda _: list(zip(PIXELS, LABELS, strict=True)),
    "records": lambda _: [{"img": image, "labels": label} for image, label in zip(PIXELS, LABELS, strict=True)],
    "data set": lambda _: TensorDataset(FLOATS, torch.from_numpy(LABELS)),
    "image folder": image_folder,
    "transformed subset": lambda folder: Subset(image_folder(folder, as_tensors=True), range(12)),
    "pandas of paths": lambda folder: pd.DataFrame({"path": files_in(folder), "class": LABELS}, index=range(12, 0, -1)),
    "pandas of arrays": lambda _: pd.DataFrame({"image": list(PIXELS), "label": pd.Categorical(LABELS)}),
    "arrow": lambda _: pa.table({"image": pa.FixedShapeTensorArray.from_numpy_ndarray(PIXELS), "label": LABELS}),
    "hugging face": lambda _: hugging_face({"image": [Image.fromarray(it) for it in PIXELS], "label": LABELS}),
    "hugging face of paths": lambda folder: hugging_face({"image": files_in(folder), "label": LABELS}),
}

VECTOR_FORMS = {
    "doubles": lambda: (X.astype(float), Y, DOMAINS),
    "tensors": lambda: TensorDataset(*map(torch.from_numpy, (X, Y, DOMAINS))),
    "a list, with labels as bytes": lambda: [X.view(np.matrix), Y.astype("S"), DOMAINS],
    "sparse tensor": lambda: (torch.from_numpy(X).to_sparse(), Y, DOMAINS),
    "lists": lambda: (X.tolist(), Y.tolist(), DOMAINS.tolist()),
    "sparse": lambda: (scipy.sparse.coo_array(X), Y, DOMAINS),
    "wide pandas": lambda: (pd.DataFrame(X), pd.Series(Y), pd.Series(DOMAINS, dtype="Int64")),
    "pandas": lambda: pd.DataFrame({"embedding": list(X), "label": Y, "domain": DOMAINS}),
    "arrow": lambda: pa.table({"features": X.tolist(), "label": Y, "domain": DOMAINS}),
    "columns": lambda: {"features": X, "label": Y, "domain": DOMAINS},
}


@pytest.mark.parametrize("form", IMAGE_FORMS)
def test_every_form_is_the_same_source_as_the_files(form, folder):
    images = opened(data := IMAGE_FORMS[form](folder))
    assert (images.pixels == PIXELS).all()
    assert images.digest == opened(folder).digest
    assert len(unlabelled(data).entries) == 12


@pytest.mark.parametrize("form", VECTOR_FORMS)
def test_every_form_of_vectors_is_the_same_source_as_a_file(form, tmp_path):
    pq.write_table(VECTOR_FORMS["arrow"](), tmp_path / "own.parquet")
    vectors = opened(VECTOR_FORMS[form]())
    assert (vectors.pixels == X).all()
    assert vectors.digest == opened(tmp_path / "own.parquet").digest


@pytest.mark.parametrize("data", [X, pd.DataFrame(X), X.tolist(), list(torch.from_numpy(X)), (X, Y)])
def test_vectors_need_no_labels_to_be_classified(data):
    assert (np.array(unlabelled(data).contents) == X).all()


@pytest.mark.parametrize("image", [PIXELS[0], FLOATS[0]])
def test_one_image_is_not_taken_for_many_grey_ones(image):
    with pytest.raises(BadInput, match=r"Give it as \[image\]"):
        unlabelled(image)
    assert [len(unlabelled(it).entries) for it in ([image], (image, image), list(image))] == [1, 2, len(image)]


def test_paths_in_any_collection_stay_paths():
    paths = ["a.png", "more"]
    assert not any(map(is_in_memory, [np.array(paths), pd.Series(paths), dict.fromkeys(paths).keys()]))
    assert all(map(is_in_memory, [pd.DataFrame({"path": paths}), {"path": paths}, pa.table({"path": paths}), X, Y]))


def test_a_data_set_that_makes_its_own_items_is_asked_for_them(folder):
    from torchvision.datasets import ImageFolder

    class Relabelled:
        def __init__(self):
            self.dataset, self.indices = image_folder(folder), range(12)

        def __len__(self):
            return 12

        def __getitem__(self, row):
            image, label = self.dataset[self.indices[row]]
            return image, "ab"[label]

    class WithDomains(ImageFolder):
        def __getitem__(self, row):
            return *super().__getitem__(row), ("day", "night")[row % 2]

    assert opened(Relabelled()).class_names == ("a", "b")
    assert opened(Subset(WithDomains(folder), range(12))).domain_names == ("day", "night")


def test_grey_images_have_8_or_16_bits_and_any_size():
    grey = PIXELS[..., 0]
    assert (opened((grey[:, None], LABELS)).pixels == grey[..., None]).all()
    assert (opened((grey.astype(np.uint16) * 257, LABELS)).pixels == grey[..., None]).all()
    assert opened(([it[: 5 + row % 4] for row, it in enumerate(grey)], LABELS)).pixels.shape == PIXELS.shape


def test_parts_and_the_names_of_classes_are_kept():
    whole = hugging_face({"image": [Image.fromarray(it) for it in PIXELS], "label": LABELS}, names=["dog", "cat"])
    images = opened({"test": whole.select([7, 0]), "train": whole.select(range(1, 7))})
    assert images.is_test.tolist() == [False] * 6 + [True] * 2
    assert [images.class_names[it] for it in images.labels] == ["dog"] * 5 + ["cat", "cat", "dog"]


def test_any_column_can_hold_the_classes():
    table = pd.DataFrame({"features": list(X), "topic": np.array([*"abcd"])[Y], "tokens": [[1, 2]] * len(X)})
    assert opened(table, class_column="topic").class_names == tuple("abcd")


def test_a_change_is_seen_and_a_damaged_copy_replaced():
    path = Path(as_source((X, Y)))
    content = path.read_bytes()
    assert as_source((X, Y[::-1])) != str(path) != as_source((X[::-1], Y))
    path.write_bytes(content[:-1])
    assert Path(as_source((X, Y))).read_bytes() == content


def with_value(array, place, value):
    changed = np.array(array, dtype=float)
    changed[place] = value
    return changed


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((with_value(X, (300, 2), np.nan), Y), "Row 300 of the data has nan as feature 2"),
        ({"train": (X, Y), "test": (with_value(X, (1, 0), 1e300), Y)}, r"Row 1 of the test data has 1e\+300"),
        ({"train": (X, Y), "test": (X[:, :5], Y)}, "a vector of 5 features, but the first is a vector of 12"),
        (([[1, 2], [1, 2, 3]], [0, 1]), "Row 1 of the data is a vector of 3"),
        ((np.ma.masked_greater(X, 3), Y), "has nan as feature"),
        ((X.astype(complex), Y), "only real numbers"),
        ((X[:, :1], Y), "has 1 features"),
        ((X[:, 0], Y), "neither an image nor a feature vector"),
        ((with_value(FLOATS.numpy(), (3, 0, 0, 0), np.inf), LABELS), "Row 3 of the data has pixels that are NaN"),
        ((FLOATS * 2 - 1, LABELS), "Leave Normalize out"),
        ((PIXELS.astype(float), LABELS), "make them uint8"),
        ((PIXELS.astype(int) * 2, LABELS), "integers from 0 to 255"),
        ((np.zeros((2, 8, 8, 5)), [0, 1]), r"has the shape \(8, 8, 5\)"),
        ((["A good film.", "A bad one."], [0, 1]), "turning into feature vectors"),
        ((X, Y[1:]), "320 inputs, but 319 values of 'label'"),
        ((X, np.eye(4)[Y]), "one-hot"),
        ((X, X[:, 0]), "one name or whole number"),
        ((X, with_value(Y, 4, np.nan)), "row 5.* has no class"),
        ((X, None), "not a value for each row"),
        (X, "has no labels"),
        ((X[:0], Y[:0]), "has no rows"),
        (((X, Y), (X, Y)), '"train": ..., "test"'),
        ((TensorDataset(FLOATS), TensorDataset(FLOATS)), '"train": ..., "test"'),
        (DataLoader(TensorDataset(FLOATS)), "Give its .dataset"),
        (pd.DataFrame({"text": ["a"], "label": [0]}), "no column of images or vectors"),
        (pd.DataFrame({"a": [1.0], "b": [2.0], "label": [0]}), r"\(inputs, labels\)"),
    ],
)
def test_unsound_data_is_refused_with_a_remedy(data, message):
    with pytest.raises(BadInput, match=message):
        opened(data)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1.0, 2.0], [1.0, None]], "row 2. has nan"), ([[1, 2], None], "row 2. is a vector of 0"), ("ab", "hold lists")],
)
def test_unsound_vectors_in_a_file_are_refused(rows, message, tmp_path):
    pq.write_table(pa.table({"features": list(rows), "label": [0, 1]}), tmp_path / "own.parquet")
    with pytest.raises(BadInput, match=message):
        opened(tmp_path / "own.parquet")


def test_labels_that_a_subclass_numbers_anew_do_not_get_the_inherited_names(folder):
    from torchvision.datasets import ImageFolder

    class Merged(ImageFolder):
        def __getitem__(self, row):
            image, label = super().__getitem__(row)
            return image, int(label == 0)

    source = as_source(Merged(image_folder(folder).root))
    assert set(open_source(DataSettings(source=source)).images.class_names) == {"0", "1"}
