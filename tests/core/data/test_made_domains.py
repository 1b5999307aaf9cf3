import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from dail_core.data.splits import ordered_classes
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings
from tests.core.data.helpers import make_folders, stream_of, trained_rows


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    make_folders(folder, "{part}/{name}", domains=["all"], classes="0123456789")
    return folder


def test_split_mnist_comes_in_ascending_order(digits):
    sessions = stream_of(digits, split="NC", class_order="ascending").sessions
    assert ["".join(name for name, _ in session.pairs) for session in sessions] == ["01", "23", "45", "67", "89"]


def test_the_numpy_order_is_the_published_one():
    order = ordered_classes(map(str, range(100)), DataSettings(class_order="numpy"))
    assert " ".join(order[:10] + order[-3:]) == "68 56 78 8 23 84 90 65 74 76 49 57 33"
    with pytest.raises(BadInput, match="needs one below"):
        ordered_classes("ab", DataSettings(class_order="numpy", order_seed=2**32))


def test_cifars_names_ascend_with_their_numbers(real_data):
    table = pq.read_table(real_data / "cifar100/test-00000-of-00001.parquet", columns=["label", "fine_label"])
    names = dict(zip(*table.to_pydict().values(), strict=True))
    assert ordered_classes(names.values(), DataSettings(class_order="ascending")) == [names[n] for n in range(100)]


@pytest.mark.parametrize("order", ["ascending", "shuffled"])
def test_pairs_of_digits_become_domains_of_two_classes(digits, order):
    plain, by_class = stream_of(digits).images, stream_of(digits, split="NC", class_order=order)
    stream = stream_of(digits, classes_per_domain=2, class_order=order)
    assert [s.train_digest for s in stream.sessions] != [s.train_digest for s in by_class.sessions]
    for session, same in zip(stream.sessions, by_class.sessions, strict=True):
        pair = [name for name, _ in same.pairs]
        assert session.pairs == (("place 1", "+".join(pair)), ("place 2", "+".join(pair)))
        assert np.array_equal(session.holdout, same.holdout)
        assert [pair[label] for label in stream.images.labels[session.train]] == list(
            map(str, plain.labels[same.train])
        )


def test_each_session_is_all_images_under_one_permutation(digits):
    plain, stream = stream_of(digits).images, stream_of(digits, variants="permuted", variant_count=3)
    assert [(len(s.train), len(s.holdout)) for s in stream.sessions] == [(30, 20), (30, 40), (30, 60)]
    assert len(set(stream.images.ids.tolist())) == 150
    columns = [column.tobytes() for column in plain.pixels.reshape(50, 64, 3).swapaxes(0, 1)]
    orders = set()
    for start in (0, 50, 100):
        moved = stream.images.pixels[start : start + 50].reshape(50, 64, 3).swapaxes(0, 1)
        orders.add(tuple(columns.index(column.tobytes()) for column in moved))
    assert [sorted(order) for order in orders] == [list(range(64))] * 3
    assert np.array_equal(stream.images.labels, np.tile(plain.labels, 3))
    assert stream_of(digits, variants="permuted", variant_count=3, order_seed=1).images.digest != stream.images.digest


def test_each_session_is_all_images_at_one_angle(digits):
    plain, stream = stream_of(digits).images, stream_of(digits, variants="rotated")
    angles = [float(name.split()[-1]) for name in stream.images.domain_names]
    assert (len(stream.sessions), min(angles) < 45, 135 < max(angles) < 180) == (20, True, True)
    rows = np.array([999, 3, 512, 3])
    wanted = [Image.fromarray(plain.pixels[row % 50]).rotate(angles[row // 50]) for row in rows]
    assert np.array_equal(stream.images.pixels[rows], np.stack(wanted))
    assert np.array_equal(stream.images.pixels[512], wanted[2])


def test_a_validation_image_is_trained_on_in_no_variant(digits):
    stream = stream_of(digits, "validation", variants="rotated", variant_count=4)
    assert not np.intersect1d(stream.sessions[-1].holdout % 50, trained_rows(stream) % 50).size


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"classes_per_domain": 3}, "does not divide the 10"),
        ({"classes_per_domain": 2, "variants": "rotated"}, "exclude"),
    ],
)
def test_domains_that_cannot_be_made_are_refused(digits, settings, cause):
    with pytest.raises(BadInput, match=cause):
        stream_of(digits, **settings)
