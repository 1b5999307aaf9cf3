"""Bi-level memory (Sec. 3.4) and herding."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dail_core.memory.herding import herd
from tests.core.sessions import make_part, make_session, unit


def select(incoming, memory=(), groups=None, features=None, arrivals=None, **settings):
    settings, count = {f"memory.{name}": value for name, value in settings.items()}, len(incoming) + len(memory)
    session = make_session(incoming, memory, stage="consolidate", settings=settings, arrivals=arrivals or [0] * count)
    features = torch.randn(count, 4) if features is None else features
    return make_part("memory", session)().select(session, features, torch.tensor(groups or [0] * count)).tolist()


def dealt_by_hand(budget, sizes):
    """One place at a time, round the table, to whoever can still use one."""
    shares = [0] * len(sizes)
    for _ in range(max(sizes)):
        for holder, size in enumerate(sizes):
            shares[holder] += sum(shares) < budget and shares[holder] < size
    return shares


def herded_by_hand(features, count):
    units = np.array([unit(feature) for feature in features])
    picks = []
    for _ in range(count):
        gaps = {
            place: np.linalg.norm(units.mean(axis=0) - units[[*picks, place]].mean(axis=0))
            for place in range(len(units))
            if place not in picks
        }
        picks.append(min(gaps, key=gaps.get))
    return picks


def test_each_class_gets_an_even_share_and_splits_it_between_its_components():
    pairs = [(0, 0)] * 90 + [(0, 1)] * 10 + [(1, 0)] * 30 + [(1, 1)] * 20 + [(1, 2)] * 7 + [(2, 0)] * 15
    labels, groups = zip(*pairs, strict=True)
    kept = Counter(pairs[place] for place in select(labels, groups=groups, size=36))
    assert kept == {(0, 0): 6, (0, 1): 6, (1, 0): 4, (1, 1): 4, (1, 2): 4, (2, 0): 12}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {(0, 1): 3, (0, 3): 3, (1, 2): 6}),
        ({"balance": "session"}, {(0, 1): 4, (0, 3): 4, (1, 2): 4}),
    ],
)
def test_an_old_domain_keeps_its_share_after_its_component_has_merged_with_a_new_one(settings, expected):
    images = [(0, 3)] * 200 + [(0, 1)] * 6 + [(1, 2)] * 6
    components, arrivals = zip(*images, strict=True)
    kept = select([0] * 200, [0] * 12, groups=components, arrivals=arrivals, size=12, **settings)
    assert Counter(images[place] for place in kept) == expected


@given(
    sizes=st.lists(st.lists(st.integers(1, 12), min_size=1, max_size=4), min_size=1, max_size=4),
    budget=st.integers(0, 80),
    selection=st.sampled_from(["random", "herding", "herding_by_session"]),
)
def test_both_levels_pass_on_what_a_small_holder_cannot_use(sizes, budget, selection):
    pairs = [(label, group) for label, own in enumerate(sizes) for group, size in enumerate(own) for _ in range(size)]
    labels, groups = zip(*pairs, strict=True)
    places = select(labels, groups=groups, size=budget, selection=selection)
    assert len(set(places)) == len(places) == min(budget, len(pairs))

    kept = Counter(pairs[place] for place in places)
    for label, quota in enumerate(dealt_by_hand(budget, [*map(sum, sizes)])):
        shares = sorted((kept[label, group] for group in range(len(sizes[label]))), reverse=True)
        assert shares == dealt_by_hand(quota, sorted(sizes[label], reverse=True))


@pytest.mark.parametrize(("budget", "expected"), [(0, [0, 0]), (1, [1, 0]), (50, [3, 47]), (180, [3, 100])])
def test_classes_of_3_and_100_images(budget, expected):
    labels = np.repeat([0, 1], [3, 100])
    assert np.bincount(labels[select(labels.tolist(), size=budget)], minlength=2).tolist() == expected


def test_herding_keeps_the_mean_of_the_picks_nearest_to_the_mean_of_all():
    torch.manual_seed(0)
    features = (torch.randn(40, 6, dtype=torch.float64) + 0.5) * torch.rand(40, 1)
    assert herd(features, 40).tolist() == herded_by_hand(features, 40)


def test_an_incoming_class_is_herded_again_with_its_exemplars_and_another_keeps_its_first_picks():
    torch.manual_seed(0)
    features = torch.randn(30, 6, dtype=torch.float64) + 0.5
    kept = select([0] * 10, [0] * 10 + [1] * 10, features=features, size=12, selection="herding")
    assert kept == herded_by_hand(features[:20], 6) + list(range(20, 26))
