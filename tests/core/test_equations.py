"""The paper's equations as plain loops in float64, against the mixture head with a different K for each class."""

import itertools
import math
from collections import Counter
from statistics import fmean

import numpy as np
import pytest
import torch
from scipy.stats import vonmises_fisher
from torch import nn

from dail_core.heads.mixture import MixtureHead
from dail_core.heads.reduction import merge_components
from tests.core.sessions import cosine, make_session, softmax, unit, whole_batch

OLD_COUNTS, OLD_WIDTH, OLD_KAPPA = (3, 1, 5), 5, 4.0
WIDTH, KAPPA, M = 7, 6.5, 3
# Class 0 gets a new domain, classes 1 and 2 are only in the memory, and class 3 is new.
INCOMING, MEMORY = [0, 3] * 8, [0, 1, 2] * 5
COUNTS = (3 + M, 1, 5, M)
WEIGHTS = {"mixture.lambda_max": 0.3, "mixture.lambda_warmup": 4, "mixture.beta": 1.7, "mixture.eta": 0.4}


def head_of(means, kappa):
    head = MixtureHead()
    head.arrange(torch.tensor([label for label, own in enumerate(means) for _ in own]))
    head.inherited = torch.ones_like(head.classes, dtype=torch.bool)
    head.means = nn.Parameter(torch.tensor([mean for own in means for mean in own], dtype=torch.float64))
    head.signed_kappa = nn.Parameter(torch.tensor(kappa, dtype=torch.float64))
    return head


def means_of(head):
    return [own.tolist() for own in head.means.detach().split(head.classes.bincount().tolist())]


class Case:
    """A second session under DER, some steps in: the features have grown longer, and every mean has moved."""

    def __init__(self, settings=None):
        torch.manual_seed(0)
        self.settings = (
            WEIGHTS | {"mixture.m": M, "mixture.kappa_max": 20.0, "mixture.priors": "equal"} | (settings or {})
        )
        self.session = make_session(INCOMING, MEMORY, old_classes=3, settings=self.settings)
        self.old_means = [torch.randn(count, OLD_WIDTH).tolist() for count in OLD_COUNTS]
        self.head = head_of(self.old_means, OLD_KAPPA)
        self.head.grow(self.session, WIDTH)
        self.grown = means_of(self.head)
        self.head.means.data += 0.1 * torch.randn_like(self.head.means)
        self.head.signed_kappa.data.fill_(KAPPA)
        self.means = means_of(self.head)
        self.features = 3 * torch.randn(len(self.session.labels), WIDTH, dtype=torch.float64)
        self.old_features = torch.randn(len(self.session.labels), OLD_WIDTH, dtype=torch.float64)
        self.images = list(zip(self.features.tolist(), self.session.labels.tolist(), strict=True))

    def e_step(self, epoch=2):
        return self.head.start_epoch(self.session, epoch, lambda: self.features)

    def losses(self, epoch=2):
        batch = whole_batch(self.session, components=self.e_step(epoch), old_features=self.old_features)
        return {name: loss.item() for name, loss in self.head.losses(self.features, batch).items()}

    def nearest(self, anchored):
        chosen = []
        for place, (feature, label) in enumerate(self.images):
            slots, inherited = range(len(self.means[label])), (*OLD_COUNTS, 0)[label]
            if anchored:
                slots = slots[inherited:] if place < len(INCOMING) else slots[:inherited]
            chosen.append(max((cosine(self.means[label][slot], feature), slot) for slot in slots)[1])
        return chosen

    def inter(self, priors=None):
        total, priors = 0, priors or [[1 / len(own)] * len(own) for own in self.means]
        for feature, label in self.images:
            densities = [
                sum(prior * math.exp(KAPPA * cosine(mean, feature)) for prior, mean in zip(*own, strict=True))
                for own in zip(priors, self.means, strict=True)
            ]
            total -= math.log(densities[label] / sum(densities))
        return total / len(self.images)

    def intra(self):
        return -fmean(
            math.log(posterior(self.means[label], feature, KAPPA)[component])
            for (feature, label), component in zip(self.images, self.nearest(anchored=True), strict=True)
        )

    def distillation(self):
        total = 0
        for place in range(len(INCOMING), len(self.images)):
            feature, label = self.images[place]
            new = posterior(self.means[label][: OLD_COUNTS[label]], feature, KAPPA)
            old = posterior(self.old_means[label], self.old_features[place], OLD_KAPPA)
            total += sum(p * math.log(p / q) for p, q in zip(new, old, strict=True))
        return total / len(MEMORY)

    def regulariser(self):
        total = 0
        for own in self.means:
            for first, second in itertools.combinations(own, 2):
                total += cosine(first, second) / (len(own) * (len(own) - 1))
        return -total / len(self.means)


def posterior(means, feature, kappa):
    return softmax([kappa * cosine(mean, feature) for mean in means])


def exactly(value):
    return pytest.approx(value, rel=1e-10)


def test_expansion_adds_m_components_to_incoming_classes_and_keeps_the_old_directions():
    case = Case()
    assert tuple(map(len, case.grown)) == COUNTS
    for old, grown in zip(case.old_means, case.grown, strict=False):
        for before, after in zip(old, grown, strict=False):
            assert unit(after) == pytest.approx(unit(before) + [0] * (WIDTH - OLD_WIDTH))
    assert all(cosine(*pair) < 0.99 for pair in itertools.combinations(case.grown[3], 2))


def test_without_expansion_only_a_new_class_gets_components():
    assert tuple(map(len, Case({"mixture.expand_reduce": False}).grown)) == (*OLD_COUNTS, M)


def test_eq_2_and_7_are_bayes_rule_over_scipys_vmf_densities():
    case = Case()
    points = np.array([unit(feature) for feature, _ in case.images])
    densities = np.array(
        [np.mean([vonmises_fisher(unit(mean), KAPPA).pdf(points) for mean in own], axis=0) for own in case.means]
    ).T
    expected = densities / densities.sum(axis=1, keepdims=True)
    logits = case.head.logits(case.features)
    assert logits.softmax(dim=1).detach().numpy() == exactly(expected)
    assert case.losses()["inter"] == exactly(-np.log(expected[np.arange(len(points)), case.session.labels]).mean())


def test_eq_3_and_5_the_loss_at_lambda_one_is_minus_the_bound_on_the_likelihood():
    case = Case({"mixture.lambda_max": 1.0, "mixture.lambda_shape": "constant"})
    bounds = []
    for (feature, label), component in zip(case.images, case.nearest(anchored=True), strict=True):
        joint = [[math.exp(KAPPA * cosine(mean, feature)) / len(own) for mean in own] for own in case.means]
        bounds.append(math.log(joint[label][component] / sum(map(sum, joint))))
    losses = case.losses()
    assert losses["inter"] + losses["intra"] == exactly(-fmean(bounds))


@pytest.mark.parametrize("e_step", ["nearest", "anchored"])
def test_eq_4_assigns_each_image_within_its_class(e_step):
    case = Case({"mixture.e_step": e_step})
    assert case.nearest(anchored=True) != case.nearest(anchored=False)
    assert case.e_step().tolist() == case.nearest(anchored=e_step == "anchored")


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_eq_6_to_10_term_by_term(recipe):
    case = Case({"train.recipe": recipe})
    assert case.losses(epoch=4) == exactly(
        {
            "inter": case.inter(),
            "intra": 0.3 * case.intra(),
            "distillation": 1.7 * case.distillation(),
            "regulariser": 0.4 * case.regulariser(),
        }
    )


@pytest.mark.parametrize(("expands", "first"), [(True, [5 / 3] * 3 + [8 / M] * M), (False, [13 / 3] * 3)])
def test_before_any_e_step_counted_priors_share_the_images_between_the_components_open_to_them(expands, first):
    case = Case({"mixture.priors": "counted", "mixture.expand_reduce": expands})
    assert case.losses(epoch=0)["inter"] == exactly(case.inter([first, [5], [5 / 5] * 5, [8 / M] * M]))


@pytest.mark.parametrize("settings", [{}, {"mixture.assign_in_step": True}, {"mixture.lambda_max": 0.0}])
def test_counted_priors_are_the_members_of_the_last_e_step(settings):
    case = Case({"mixture.priors": "counted"} | settings)
    members = Counter(zip(INCOMING + MEMORY, case.nearest(anchored=True), strict=True))
    priors = [[max(1, members[label, slot]) for slot in range(count)] for label, count in enumerate(COUNTS)]
    case.losses(epoch=1)
    assert case.losses(epoch=2)["inter"] == case.losses(epoch=3)["inter"] == exactly(case.inter(priors))


def test_kappa_is_used_and_stored_within_its_bound():
    case = Case({"mixture.kappa_max": 5.0})
    case.head.end_fit()
    assert case.head.readings()["kappa"] == case.head.state_dict()["signed_kappa"] == 5


def test_eq_8_can_be_divided_by_the_whole_batch():
    case = Case({"mixture.distil_over": "batch"})
    assert case.losses()["distillation"] == exactly(1.7 * case.distillation() * len(MEMORY) / len(case.images))


def test_a_batch_without_exemplars_has_no_distillation_and_a_finite_gradient():
    case = Case()
    batch = whole_batch(case.session, components=case.e_step(), old_features=case.old_features)
    incoming = type(batch)(*(tensor[: len(INCOMING)] for tensor in batch))
    losses = case.head.losses(case.features[: len(INCOMING)], incoming)
    sum(losses.values()).backward()
    assert losses["distillation"] == 0
    assert case.head.means.grad.isfinite().all()


def test_eq_11_scores_each_class_by_its_nearest_component():
    case = Case()
    expected = [[max(cosine(mean, feature) for mean in own) for own in case.means] for feature, _ in case.images]
    assert case.head.scores(case.features).detach().numpy() == exactly(np.array(expected))
    assert case.head.nearest_components(case.features, case.session.labels).tolist() == case.nearest(anchored=False)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, [0, 0.25, 0.5, 0.75, 1, 1]),
        ({"mixture.lambda_shape": "cosine"}, [0, (2 - 2**0.5) / 4, 0.5, (2 + 2**0.5) / 4, 1, 1]),
        ({"mixture.lambda_shape": "constant"}, [1, 1]),
        ({"mixture.lambda_warmup": 0}, [1, 1]),
        ({"train.recipe": "fast", "mixture.lambda_warmup": 8}, [0, 0.5, 1, 1]),
    ],
)
def test_the_lambda_schedule(settings, shares):
    case = Case(settings)
    for epoch, share in enumerate(shares):
        assert case.losses(epoch)["intra"] == exactly(0.3 * share * case.intra())
        assert case.head.readings() == exactly({"lambda": 0.3 * share, "kappa": KAPPA})


def merged_by_hand(means, members, delta):
    """Each group of components, with its mean."""
    groups = [[place] for place in range(len(means))]
    while len(groups) > 1:
        distance, first, second = min(
            (fmean(math.dist(unit(means[a]), unit(means[b])) for a in first for b in second), first, second)
            for first, second in itertools.combinations(groups, 2)
        )
        if distance >= delta:
            break
        groups = [group for group in groups if group not in (first, second)] + [first + second]
    return [(group, unit(sum(members[place] * np.array(unit(means[place])) for place in group))) for group in groups]


@pytest.mark.parametrize("delta", [0.0, 1.1, 1.3, 1.45, 2.0])
def test_the_reduction_drops_empty_components_and_merges_the_rest(delta):
    case = Case({"mixture.delta": delta, "mixture.min_share": 0.0})
    session = make_session(INCOMING, MEMORY, old_classes=4, stage="consolidate", settings=case.settings)
    chosen, labels = np.array(case.nearest(anchored=True)), session.labels.numpy()
    components = case.head.reduce(session, case.features).components.numpy()

    assert len({*zip(labels, chosen, strict=True)}) < sum(COUNTS), "no component is empty in this case"
    for label, reduced in enumerate(means_of(case.head)):
        used, members = np.unique(chosen[labels == label], return_counts=True)
        expected = merged_by_hand([case.means[label][slot] for slot in used], members, delta)
        assert len(reduced) == len(expected)
        for group, mean in expected:
            (component,) = set(components[(labels == label) & np.isin(chosen, used[group])])
            assert unit(reduced[component]) == exactly(mean)


@pytest.mark.parametrize(("min_share", "components"), [(0.2, 2), (0.1, 3)])
def test_a_new_component_with_only_stray_members_is_dropped_but_an_inherited_one_stays(min_share, components):
    head = head_of([[[1, 0], [0, 1], [-1, 0]]], KAPPA)
    head.inherited[1:] = False
    session = make_session([0] * 11, [0], old_classes=1, stage="consolidate", settings={"mixture.min_share": min_share})
    features = torch.tensor([[0, 1]] * 10 + [[-1, 0], [1, 0]]).double()

    assert len(head.reduce(session, features).components.unique()) == len(means_of(head)[0]) == components


def test_balancing_keeps_a_classs_components_apart():
    means = [[[1, 0, 1, 0], [1, 0, 0, 1]], [[0, 1, 1, 0], [0, 1, 0, 1]]]
    head, features = head_of(means, KAPPA), torch.tensor(means).double().flatten(0, 1)
    session = make_session([0], [0, 1, 1], old_classes=2, stage="consolidate", settings={"mixture.balance_steps": 50})
    head.balance(session, features, torch.arange(4))

    assert means_of(head)[0][0] != pytest.approx(unit(means[0][0]))
    assert all(math.dist(*map(unit, own)) > 0.7 for own in means_of(head))


@pytest.mark.parametrize(("priors", "moves"), [("counted", False), ("equal", True)])
def test_after_only_new_classes_counted_priors_leave_nothing_to_balance(priors, moves):
    means = [[[1.0, 0.0]], [[0.0, 1.0]]]
    head = head_of(means, KAPPA)
    session = make_session([1], [0], old_classes=2, stage="consolidate", settings={"mixture.priors": priors})
    head.balance(session, torch.tensor([[0.6, 0.8], [0.8, 0.6]]).double(), torch.arange(2))

    assert (means_of(head) != means) == moves


def test_components_exactly_delta_apart_stay_apart():
    assert merge_components(np.eye(2), math.sqrt(2))[0].tolist() == [0, 1]
    assert merge_components(np.eye(2), math.sqrt(2) + 1e-9)[0].tolist() == [0, 0]


def test_a_class_without_images_keeps_its_components():
    head = head_of([[[1, 0], [0, 1]], [[-1, 0], [0, -1]]], KAPPA)
    head.inherited[2:] = False
    head.reduce(make_session([1], old_classes=2, stage="consolidate"), torch.tensor([[-1.0, 0.1]]).double())
    assert [*map(len, means_of(head))] == [2, 1]


def test_without_a_memory_an_incoming_class_keeps_its_inherited_components():
    head = head_of([[[1, 0], [0, 1], [-1, 0]]], KAPPA)
    head.inherited[1:] = False
    head.reduce(make_session([0], old_classes=1, stage="consolidate"), torch.tensor([[-1.0, 0.1]]).double())
    assert sorted(means_of(head)[0]) == [[-1, 0], [1, 0]]


def test_balancing_fits_the_means_to_the_memory_and_leaves_kappa():
    case = Case()
    session = make_session(INCOMING, MEMORY, old_classes=4, stage="consolidate", settings=case.settings)
    before = case.losses()
    case.head.balance(session, case.features, torch.arange(len(session.labels)))
    assert case.losses()["inter"] < 0.8 * before["inter"]
    assert case.head.kappa == KAPPA
