import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dail_core.config import PRESETS, resolve
from dail_core.data.split_files import split_as_csv
from dail_core.data.splits import make_split
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings
from tests.core.data.helpers import make_folders, pairs_of, stream_of


def grid(classes, domains):
    return list(itertools.product(map(str, range(classes)), "abcdef"[:domains]))


@given(
    st.lists(st.sampled_from(grid(7, 4)), min_size=1, unique=True), st.sampled_from(["NC", "ND", "NCD"]), st.integers(0)
)
def test_every_pair_arrives_once_whatever_pairs_are_empty(pairs, kind, seed):
    split = make_split(pairs, DataSettings(split=kind, order_seed=seed))
    assert all(split)
    assert sorted(itertools.chain(*split)) == sorted(pairs)
    classes = [{name for name, _ in session} for session in split]
    if kind == "NC":
        assert sum(map(len, classes)) == len(set().union(*classes))
    if kind == "ND":
        assert list(map(len, classes)) == list(map(len, split))


@pytest.mark.parametrize(
    ("preset", "pairs", "sizes"),
    [
        ("idigits", grid(10, 4), {"NC": [8] * 5, "ND": [10] * 4, "NCD": [4] * 10}),
        ("idomainnet", grid(100, 6), {"NC": [60] * 10, "ND": [100] * 6, "NCD": [60] * 10}),
    ],
)
def test_presets_have_the_papers_sessions(preset, pairs, sizes):
    splits = {kind: make_split(pairs, resolve(PRESETS[preset], {"data.split": kind}).data) for kind in sizes}
    assert {kind: list(map(len, split)) for kind, split in splits.items()} == sizes


@pytest.mark.parametrize(
    ("preset", "values"),
    [
        ("icifar20", ("resnet18", 32, "cifar", 200, [80, 120], 128, 2000)),
        ("idigits", ("resnet32", 32, "none", 70, [48, 63], 128, 500)),
        ("idomainnet", ("resnet18", 112, "domainnet", 200, [80, 120], 256, 2000)),
    ],
)
def test_presets_have_the_papers_settings(preset, values):
    run = resolve(PRESETS[preset])
    data, train = run.data, run.train
    drops = [round(share * train.epochs) for share in train.lr_drops]
    assert (run.model.backbone, data.image_size, data.augment) == values[:3]
    assert (train.epochs, drops, train.batch_size, run.memory.size) == values[3:]


def test_the_order_is_fixed_by_its_seed_or_by_name():
    def order(**settings):
        return "".join(session[0][1] for session in make_split(grid(2, 6), DataSettings(**settings)))

    assert order(order_seed=1) == order(order_seed=1) != order(order_seed=2)
    assert order(domain_order=tuple("fabcde")) == "fabcde"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sessions": 5}, "data.sessions = 5, but an ND split of these images has at most 4"),
        ({"domain_order": ("a", "b", "c", "c")}, "must name each domain once: a, b, c, d"),
        ({"split": "NC", "first_classes": 10}, "data.first_classes = 10"),
        ({"split": "NC", "first_classes": 8, "sessions": 4}, "at most 3"),
    ],
)
def test_a_split_that_the_images_cannot_give_is_refused(settings, cause):
    with pytest.raises(BadInput, match=cause):
        make_split(grid(10, 4), DataSettings(**settings))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    make_folders(folder, "{domain}/{part}/{name}", classes=["=cat, big", "dög"], parts={"train": 4, "test": 2})
    make_folders(folder, "{domain}/{part}/{name}", domains=["art"], classes=["elk"])
    return folder


def with_split_file(source, tmp_path, text, **settings):
    (tmp_path / "split.csv").write_text(text, encoding="utf-8")
    return stream_of(source, split=str(tmp_path / "split.csv"), **settings)


@pytest.mark.parametrize("kind", ["NC", "ND", "NCD"])
def test_a_written_split_gives_the_same_sessions(source, tmp_path, kind):
    def described(stream):
        return [(session.pairs, session.train_digest, session.holdout_digest) for session in stream.sessions]

    first = stream_of(source, split=kind)
    text = split_as_csv([session.pairs for session in first.sessions])
    assert "'=cat" in text
    assert described(with_split_file(source, tmp_path, text)) == described(first)


def test_an_edited_split_may_repeat_omit_and_name_empty_pairs(source, tmp_path):
    text = "\ufeffSession;Class;Domain\r\n2;dög;art\r\n1;dög;art\r\n;;\r\n2;elk;art\r\n2;elk;photo\r\n"
    stream = with_split_file(source, tmp_path, text)
    first, second = stream.sessions
    assert (len(first.train), len(second.train), len(first.holdout), len(second.holdout)) == (2, 5, 2, 4)
    assert not np.intersect1d(first.train, second.train).size
    assert pairs_of(stream, second.train) == set(second.pairs) == {("dög", "art"), ("elk", "art")}
    assert len(with_split_file(source, tmp_path, text.replace("2;dög;art", "")).sessions[1].train) == 3


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,Elk,art", "line 2: .* class 'Elk'. Did you mean 'elk'"),
        ("1,elk,moon", "line 2: .* domain 'moon'"),
        ("1,elk,art\n3,dög,art", "no row for session 2"),
        ("", "no row for session 1"),
        ("0,elk,art", "Number sessions from 1"),
        ("1,elk,art\n1,elk,art", "line 3: session 1 lists .* twice"),
        ("1,elk,photo", "Session 1 has 0 training images"),
    ],
)
def test_a_bad_split_file_gets_its_cause_named(source, tmp_path, rows, cause):
    with pytest.raises(BadInput, match=cause):
        with_split_file(source, tmp_path, f"session,class,domain\n{rows}")


def test_a_split_that_is_neither_name_nor_file(source, tmp_path):
    with pytest.raises(BadInput, match="Choose NC, ND, NCD or a split file"):
        stream_of(source, split="ncd")
    with pytest.raises(BadInput, match=r"data.sessions = 2, but .* lists 1"):
        with_split_file(source, tmp_path, "session,class,domain\n1,elk,art", sessions=2)
