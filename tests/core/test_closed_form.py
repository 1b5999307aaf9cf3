"""The closed-form heads on made-up features, against calculations in float64 that share no code with them."""

import itertools

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

import dail
from dail_core.config import resolve
from dail_core.heads import mda_solving, ranpac, symmetric
from dail_core.registry.loading import part_class
from dail_core.session import Session

CLASSES, DOMAINS, WIDTH = 4, 3, 12
FIXED = {"method.shrinkage": 0.2, "method.component_temperature": 1.0, "method.roots": False}
ONE_A_SESSION = FIXED | {"mixture.m": 1, "mixture.delta": 0}


def draw(domain, count=25, *, seed=0, width=WIDTH, noise=0.5, classes=range(CLASSES)):
    """Features and labels of one domain. A class has `count` images and one more for each class before it."""
    centres = np.random.default_rng(0).normal(size=(DOMAINS, CLASSES, width))
    labels = np.concatenate([np.full(count + label, label) for label in classes])
    spread = np.random.default_rng([seed, domain]).normal(size=(len(labels), width)) * np.linspace(0.3, 1.5, width)
    return np.abs(1 + centres[domain, labels] + noise * spread), labels


def joined(*parts):
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


SESSIONS = [draw(domain) for domain in range(DOMAINS)]
ALL, LABELS = joined(*SESSIONS)
QUERIES = joined(*(draw(domain, 5, seed=1) for domain in range(DOMAINS)))[0]


class Learner:
    def __init__(self, name, settings=None, sessions=()):
        self.settings = resolve({"method.name": name}, settings or {})
        self.make = part_class("head", self.settings.parts["head"], self.settings.flat())
        self.head, self.number, self.classes = self.make(), 0, 0
        for session in sessions:
            self.learn(*session)

    def learn(self, features, labels, *, exemplars=0, widths=None, unchanged=None):
        """The last rows are exemplars from the first session."""
        self.number += 1
        old, self.classes = self.classes, max(self.classes, int(labels.max()) + 1)
        is_exemplar = torch.arange(len(labels)) >= len(labels) - exemplars
        images = torch.tensor(labels), is_exemplar, torch.where(is_exemplar, 1, self.number)
        widths = widths or (features.shape[1],)
        unchanged = sum(widths) if unchanged is None else unchanged
        torch.manual_seed(self.number)
        session = Session(self.number, self.settings, self.classes, old, *images, widths, unchanged)
        return self.head.reduce(session, torch.tensor(features).float())

    def scores(self, features=QUERIES):
        return self.head.scores(torch.tensor(features).float()).double().numpy()


def assert_same_chances(scores, expected, tolerance=2e-3):
    """Scores may differ by a number for each image."""
    ours, theirs = (it - logsumexp(it, axis=1, keepdims=True) for it in (scores, expected))
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def mixture_by_hand(counts, means, scatter, classes, units, shrinkage=0.2, temperature=1.0):
    of_class = np.array([np.average(means[classes == it], axis=0, weights=counts[classes == it]) for it in classes])
    between = (means - of_class).T * counts @ (means - of_class)
    covariance = (scatter + between / 2 + shrinkage * scatter.diagonal().mean() * np.eye(len(scatter))) / counts.sum()
    gaps = units[:, None] - (counts[:, None] * means + 20 * of_class) / (counts[:, None] + 20)
    joint = np.log(counts) - np.einsum("ikd,de,ike->ik", gaps, np.linalg.inv(covariance), gaps) / 2 / temperature
    return np.stack([logsumexp(joint[:, classes == it], axis=1) for it in np.unique(classes)], axis=1)


def sums_by_hand(groups):
    means = np.array([rows.mean(axis=0) for rows in groups])
    return np.array([*map(len, groups)]), means, sum(np.cov(rows.T, bias=True) * len(rows) for rows in groups)


def test_mda_that_merges_everything_is_scikit_learns_discriminant_analysis():
    learner = Learner("mda", FIXED | {"mixture.delta": 2, "method.images_per_component": 5}, SESSIONS)
    # Its shrinkage keeps the trace, and ours adds to it.
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2 / 1.2).fit(normalize(ALL), LABELS)
    priors = np.log(theirs.priors_)
    assert learner.head.components_per_class() == 1
    assert_same_chances(learner.scores(), (theirs.decision_function(normalize(QUERIES)) - priors) / 1.2 + priors)


def test_mda_is_the_mixture_worked_out_by_hand():
    groups = [normalize(features[labels == it]) for features, labels in SESSIONS for it in range(CLASSES)]
    expected = mixture_by_hand(*sums_by_hand(groups), np.tile(range(CLASSES), DOMAINS), normalize(QUERIES), 0.2, 3)
    assert_same_chances(
        Learner("mda", ONE_A_SESSION | {"method.component_temperature": 3}, SESSIONS).scores(), expected
    )


def test_mda_takes_roots_if_its_first_features_are_not_negative_and_keeps_to_that():
    def signed_roots(features):
        return np.sign(features) * np.sqrt(np.abs(features))

    sessions, unset = [SESSIONS[0], (SESSIONS[1][0] - 1, SESSIONS[1][1])], ONE_A_SESSION | {"method.roots": None}
    by_hand = Learner("mda", ONE_A_SESSION, [(signed_roots(features), labels) for features, labels in sessions])
    chosen = Learner("mda", unset, sessions)
    assert_same_chances(chosen.scores(QUERIES - 1), by_hand.scores(signed_roots(QUERIES - 1)))
    assert_same_chances(*(Learner("mda", it, sessions[::-1]).scores() for it in (unset, ONE_A_SESSION)))

    chosen.head.roots = False
    with pytest.raises(dail.BadInput, match="Leave it as it was"):
        chosen.learn(*SESSIONS[2])


def test_leaving_an_image_out_gives_the_distances_of_a_fit_without_it():
    features, labels = SESSIONS[0]
    counts, means, scatter = sums_by_hand([features[labels == it] for it in range(CLASSES)])
    root = torch.tensor(np.linalg.cholesky(scatter + np.eye(WIDTH)))
    sums = mda_solving.Sums(torch.arange(CLASSES), torch.tensor(counts).double(), torch.tensor(means), None, CLASSES)
    (distances,) = mda_solving.left_out_distances(sums, torch.tensor(features), torch.tensor(labels), [root])
    for image in (0, 30, 99):
        others = np.arange(len(labels)) != image
        _, means, scatter = sums_by_hand([features[others & (labels == it)] for it in range(CLASSES)])
        gaps = features[image] - means
        np.testing.assert_allclose(distances[image], (gaps @ np.linalg.inv(scatter + np.eye(WIDTH)) * gaps).sum(axis=1))


def test_mda_shrinks_more_where_it_has_fewer_images_than_features():
    few, held = (draw(0, count, seed=count, width=60, noise=1.5) for count in (12, 100))
    chosen, barely = (Learner("mda", it, [few]) for it in ({}, {"method.shrinkage": 0.001}))
    right, barely_right = ((it.scores(held[0]).argmax(axis=1) == held[1]).mean() for it in (chosen, barely))
    assert chosen.head.shrinkage_used >= 1
    assert right > barely_right + 0.1
    # Here all that tells classes apart is a direction in which images hardly vary.
    labels = np.arange(2000) % 2
    features = np.random.default_rng(0).normal(size=(2000, WIDTH)) * [0.01, *[1] * (WIDTH - 1)] + 10 * np.eye(WIDTH)[-1]
    features[:, 0] += 0.3 * labels
    assert Learner("mda", {}, [(features, labels)]).head.shrinkage_used == pytest.approx(0.1)


def test_domains_that_arrive_together_part_and_one_that_returns_joins_its_component():
    learner = Learner("mda", {"method.roots": False})  # these features are Gaussian as they are
    first, second = draw(0, 80, noise=0.2), draw(1, 80, noise=0.2)
    together = learner.learn(*joined(first, second)).components.split(len(first[1]))
    assert learner.head.components_per_class() == 2
    assert (together[0] != together[1]).all()

    grouping = learner.learn(*draw(1, 80, noise=0.2, seed=2))
    assert learner.head.components_per_class() == 2
    rows = [row for row in grouping.rows["components"] if row["class"] == 0]
    assert sorted(learner.head.counts[:2].tolist()) == [80, 160]
    assert sum(row["members"] for row in rows) == 240
    assert len([row for row in grouping.rows["merges"] if row["class"] == 0]) == len(rows) - 1

    learner.learn(*draw(2, 80, noise=0.2))
    assert learner.head.components_per_class() == 3


def test_a_new_networks_columns_are_filled_in_by_regression():
    def both(features):
        return np.hstack([normalize(features[:, :8]), normalize(features[:, 8:])])

    (first, labels), second = SESSIONS[:2]
    learner = Learner("mda", ONE_A_SESSION, [(first[:, :8], labels)])
    features, all_labels = joined(second, (first[::5], labels[::5]))
    exemplars = len(labels[::5])
    grouping = learner.learn(features, all_labels, exemplars=exemplars, widths=(8, 4), unchanged=8)

    units, weights = both(features), np.repeat([1, 3], [len(labels), exemplars])
    ridge = 0.3 * np.cov(units[:, :8].T, fweights=weights, bias=True).diagonal().mean() * weights.sum()
    regression = Ridge(ridge).fit(units[:, :8], units[:, 8:], weights)
    old = np.hstack([both(first)[:, :8], regression.predict(both(first)[:, :8])])
    counts, means, scatter = sums_by_hand([it[labels == c] for it in (old, both(second[0])) for c in range(CLASSES)])
    residuals = units[:, 8:] - regression.predict(units[:, :8])
    scatter[8:, 8:] += np.cov(residuals.T, fweights=weights, bias=True) * len(first)
    expected = mixture_by_hand(counts, means, scatter, np.tile(range(CLASSES), 2), both(QUERIES))
    assert_same_chances(learner.scores(), expected)
    assert all(
        set(grouping.components[-exemplars:][labels[::5] == it].tolist()).isdisjoint(
            grouping.components[:-exemplars][labels == it].tolist()
        )
        for it in range(CLASSES)
    )


def test_simplecil_is_the_cosine_to_the_mean_of_raw_features():
    means = [ALL[it == LABELS].mean(axis=0) for it in range(CLASSES)]
    np.testing.assert_allclose(
        Learner("simplecil", {}, SESSIONS).scores(), normalize(QUERIES) @ normalize(means).T, atol=1e-6
    )


@pytest.mark.parametrize("projection", [0, 400])
def test_ranpac_is_scikit_learns_ridge_regression(projection):
    learner = Learner("ranpac", {"method.projection": projection, "method.ridge": 30}, SESSIONS)
    directions = learner.head.directions.double().numpy()
    train, queries = (np.maximum(it @ directions, 0) if projection else it for it in (ALL, QUERIES))
    theirs = Ridge(30, fit_intercept=False).fit(train, np.eye(CLASSES)[LABELS])
    np.testing.assert_allclose(learner.scores(), theirs.predict(queries), atol=2e-3)
    assert not projection or directions.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("width", [20, 200])
def test_ranpac_picks_the_ridge_with_the_least_held_out_error(width):
    features, labels = draw(0, width=width, noise=3)
    targets = np.eye(CLASSES)[labels]
    torch.manual_seed(0)
    fitted, held = np.split(torch.randperm(len(labels)).numpy(), [int(0.8 * len(labels))])
    fits = (Ridge(it, fit_intercept=False).fit(features[fitted], targets[fitted]) for it in ranpac.RIDGES)
    errors = [np.square(fit.predict(features[held]) - targets[held]).sum() for fit in fits]
    torch.manual_seed(0)
    assert ranpac.best_ridge(torch.tensor(features).float(), torch.tensor(targets)) == ranpac.RIDGES[np.argmin(errors)]


@pytest.mark.parametrize(("tukey", "off_diagonal"), [(False, 0), (True, 1)])
def test_fecam_is_the_distance_under_each_classes_shrunk_correlations(tukey, off_diagonal):
    learner = Learner("fecam", {"method.tukey": tukey, "method.off_diagonal_shrinkage": off_diagonal}, SESSIONS)
    eye = np.eye(WIDTH)
    for label in range(CLASSES):
        own = ALL[label == LABELS]
        covariance = np.cov((np.sqrt(own) if tukey else normalize(own)).T)
        for _ in range(1 + tukey):
            covariance += covariance.diagonal().mean() * eye + off_diagonal * covariance[eye == 0].mean() * (1 - eye)
        correlations = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        mean = normalize(np.sqrt(own.mean(axis=0))[None]) if tukey else normalize(own).mean(axis=0)
        gaps = normalize(np.sqrt(QUERIES) if tukey else QUERIES) - mean
        expected = -(gaps @ np.linalg.inv(correlations) * gaps).sum(axis=1)
        np.testing.assert_allclose(learner.scores()[:, label], expected, rtol=1e-3)


POOLING = {
    "mda": FIXED | {"mixture.delta": 2},
    "simplecil": {},
    "ranpac": {"method.projection": 60, "method.ridge": 10},
    "fecam": {},
}


@pytest.mark.parametrize("name", POOLING)
def test_neither_the_order_nor_the_split_of_the_images_matters(name):
    expected = Learner(name, POOLING[name], [(ALL, LABELS)]).scores()
    by_class = [(ALL[np.isin(LABELS, it)], LABELS[np.isin(LABELS, it)]) for it in ([0, 1], [2], [3])]
    for sessions in (*itertools.permutations(SESSIONS), by_class):
        assert_same_chances(Learner(name, POOLING[name], sessions).scores(), expected)


def test_the_order_of_sessions_does_not_matter_to_components_that_stay_apart():
    forwards, backwards = (Learner("mda", ONE_A_SESSION, it).scores() for it in (SESSIONS, SESSIONS[::-1]))
    assert_same_chances(forwards, backwards)


@pytest.mark.parametrize("name", POOLING)
def test_exemplars_count_only_once_the_network_has_changed_and_then_for_the_images_they_replace(name):
    features, labels = SESSIONS[0]
    few = np.concatenate([np.flatnonzero(labels == it)[:5] for it in range(CLASSES)])
    with_memory = joined(SESSIONS[1], (features[few], labels[few]))
    unchanged = Learner(name, POOLING[name], SESSIONS[:1])
    unchanged.learn(*with_memory, exemplars=len(few))
    assert_same_chances(unchanged.scores(), Learner(name, POOLING[name], SESSIONS[:2]).scores())

    repeated = features[few].repeat(4, axis=0), labels[few].repeat(4)
    changed = Learner(name, POOLING[name], [(repeated[0][:, ::-1].copy(), repeated[1])])
    changed.learn(*with_memory, exemplars=len(few), unchanged=0)
    assert_same_chances(changed.scores(), Learner(name, POOLING[name], [repeated, SESSIONS[1]]).scores())


@pytest.mark.parametrize("name", POOLING)
def test_a_class_without_exemplars_keeps_its_sums_under_a_changed_and_wider_network(name):
    first = draw(0, classes=[0, 1])
    learner = Learner(name, POOLING[name], [(first[0][:, :-1], first[1])])
    learner.learn(*draw(0, classes=[2, 3]), unchanged=0)
    assert learner.head.seen.tolist() == [25, 26, 27, 28]
    assert np.isfinite(learner.scores()).all()


@pytest.mark.parametrize("name", POOLING)
@pytest.mark.parametrize("copies", [1, 40])
def test_classes_of_one_image_or_of_its_copies_are_learned(name, copies):
    features, labels = np.eye(CLASSES, WIDTH).repeat(copies, axis=0), np.arange(CLASSES).repeat(copies)
    learner = Learner(name, {"method.projection": 60} if name == "ranpac" else {}, [(features, labels)])
    assert (learner.scores(features).argmax(axis=1) == labels).all()


def test_roots_of_negative_features_are_refused():
    with pytest.raises(dail.BadInput, match="negative features"):
        Learner("fecam", {"method.tukey": True}, [(ALL - 1, LABELS)])


def test_a_triangle_holds_a_matrix_wider_than_one_band():
    rows = torch.randn(20, 300, generator=torch.Generator().manual_seed(0))
    stored = symmetric.packed(symmetric.add_outer_products(torch.zeros(300, 300), rows))
    assert len(stored) == 300 * 301 // 2
    torch.testing.assert_close(symmetric.whole(symmetric.unpacked(stored, 300)), rows.T @ rows)
