"""Each baseline's own terms, against loops and other libraries."""

import itertools
import math
from statistics import fmean

import numpy as np
import pytest
import torch
from scipy.integrate import quad_vec
from scipy.linalg import expm, subspace_angles

from dail_core.backbones.small import Small
from dail_core.heads.cosine import CosineHead
from dail_core.heads.linear import LinearHead
from dail_core.heads.local_similarity import LocalSimilarityHead
from dail_core.heads.mixture import MixtureHead
from dail_core.methods.der import Der
from dail_core.methods.geodl import Geodl, kernel_root
from dail_core.methods.podnet import Podnet
from dail_core.methods.ucir import Ucir
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from tests.core.sessions import cosine, make_part, make_session, softmax, unit, whole_batch

WIDTH, OLD_CLASSES = 64, 4
MEMORY = [0, 1, 2, 3]
# For each kind of session: the incoming labels, and how many classes they are of.
SESSIONS = {"NC": ([4, 5, 6] * 3, 3), "ND": ([0, 1, 2, 3] * 2, 4), "NCD": ([1, 4] * 4, 2)}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def close(value):
    return pytest.approx(value, rel=1e-4, abs=1e-6)


def random_output(images):
    return Output(torch.randn(images, WIDTH), (torch.randn(images, 3, 4, 6), torch.randn(images, 8, 4, 4)))


class Case:
    """The start of a second session, as the fit stage sets it up."""

    def __init__(self, method_type, incoming, mixture=False, **own):
        self.settings = {"method.name": method_type.__name__.lower(), "mixture.enabled": mixture, "mixture.m": 2}
        self.settings |= {f"method.{name}": value for name, value in own.items()}
        self.head = MixtureHead() if mixture else method_type.head_type()
        self.head.grow(make_session(MEMORY, number=1, settings=self.settings), WIDTH)
        self.head.end_fit()
        self.session = make_session(incoming, MEMORY, old_classes=OLD_CLASSES, settings=self.settings)
        self.labels = self.session.labels.tolist()
        self.new, self.old = random_output(len(self.labels)), random_output(len(self.labels))
        frozen_width = WIDTH * method_type.keeps_extractors
        self.model = Model(Small(8), self.head, frozen_width, torch.float32)
        self.head.grow(self.session, self.model.width)
        self.method = make_part("method", self.session)(self.session)
        self.method.start(self.model, lambda: self.old.features)
        self.batch = whole_batch(self.session, old_features=self.old.features)
        if method_type.needs_old_summary:
            self.batch = self.batch._replace(old_summary=self.method.summarise(self.old))

    def losses(self):
        return {name: loss.item() for name, loss in self.method.losses(self.model, self.new, self.batch).items()}

    def drifts(self):
        return [1 - cosine(new, old) for new, old in zip(self.new.features, self.old.features, strict=True)]

    def finish(self, features, kept):
        self.head.end_fit()
        incoming = self.labels[: -len(MEMORY)]
        session = make_session(incoming, MEMORY, stage="consolidate", settings=self.settings)
        make_part("method", session)(session).finish(self.head, features, kept)


def test_the_cosine_loss_is_cross_entropy_of_scaled_cosines():
    case = Case(Ucir, SESSIONS["NC"][0])
    case.head.signed_scale.data.fill_(7)
    expected = -fmean(
        math.log(softmax([7 * cosine(weight, feature) for (weight,) in case.head.weight.tolist()])[label])
        for feature, label in zip(case.new.features, case.labels, strict=True)
    )
    assert case.head.losses(case.new.features, case.batch)["classification"].item() == close(expected)


def test_local_similarity_and_the_nca_loss():
    case = Case(Podnet, SESSIONS["NC"][0])
    case.head.signed_scale.data.fill_(7)
    scores, losses = [], []
    for feature, label in zip(case.new.features.tolist(), case.labels, strict=True):
        similarities = [[2 * cosine(proxy, feature) - 2 for proxy in own] for own in case.head.weight.tolist()]
        scores.append([np.dot(softmax(own), own) for own in similarities])
        gaps = [7 * (score - max(scores[-1])) for score in scores[-1]]
        losses.append(-gaps[label] + math.log(1 + sum(math.exp(gap) for c, gap in enumerate(gaps) if c != label)))
    assert case.head.scores(case.new.features).detach().numpy() == close(np.array(scores))
    assert case.head.losses(case.new.features, case.batch)["classification"].item() == close(fmean(losses))


def test_imprinting_points_only_new_classes_at_their_mean_feature():
    case = Case(Ucir, SESSIONS["NCD"][0])
    weights = case.head.weight.detach()[:, 0].numpy()
    means = [np.mean([unit(f) for f in case.old.features[case.session.labels == label]], axis=0) for label in (1, 4)]
    assert weights[4] == close(np.linalg.norm(weights[:4], axis=1).mean() * np.array(unit(means[1])))
    assert cosine(weights[1], means[0]) < 0.5


@pytest.mark.parametrize("images", [1, 3, 60])
def test_new_proxies_are_k_means_centres_however_few_the_images(images):
    case = Case(Podnet, [4] * images)
    units = np.array([unit(feature) for feature in case.old.features[:images]])
    proxies = np.unique([unit(proxy) for proxy in case.head.weight[4].tolist()], axis=0)
    assert len(proxies) == min(images, 10)
    for proxy in proxies:
        # The centre is a multiple of the proxy, so its members are those that it is the mean of.
        mix = np.linalg.lstsq(units.T, proxy, rcond=None)[0]
        assert unit(units[mix > 1e-3].mean(axis=0)) == pytest.approx(proxy, abs=1e-5)


@pytest.mark.parametrize("head_type", [CosineHead, LocalSimilarityHead])
def test_only_the_weights_of_incoming_classes_train(head_type):
    head = head_type()
    head.grow(make_session(MEMORY, number=1), WIDTH)
    head.end_fit()
    head.grow(session := make_session([1, 4], MEMORY, old_classes=OLD_CLASSES), WIDTH)
    before = head.weight.detach().clone()
    head.losses(torch.randn(6, WIDTH), whole_batch(session))["classification"].backward()
    torch.optim.SGD(head.parameters(), lr=0.1, weight_decay=0.1).step()
    head.end_fit()
    assert [*map(torch.equal, head.weight, before)] == [True, False, True, True, False]


@pytest.mark.parametrize("mixture", [False, True])
@pytest.mark.parametrize("kind", SESSIONS)
def test_ucir_less_forget_and_margin_ranking(kind, mixture):
    incoming, incoming_classes = SESSIONS[kind]
    case = Case(Ucir, incoming, mixture, ranking_margin=0.1, ranking_weight=2.0)
    expected = {"less_forget": 5 * math.sqrt(OLD_CLASSES / incoming_classes) * fmean(case.drifts())}
    directions = case.head.means if mixture else case.head.weight
    if mixture:
        directions = directions.split(case.head.classes.bincount().tolist())
    hinges = []
    for feature, label in zip(case.new.features, case.labels, strict=True):
        cosines = [max(cosine(direction, feature) for direction in own.tolist()) for own in directions]
        if label < OLD_CLASSES:
            hinges += [max(0, 0.1 - cosines[label] + rival) for rival in sorted(cosines[OLD_CLASSES:])[-2:]]
    assert case.losses() == close(expected | ({} if kind == "ND" else {"ranking": 2 * fmean(hinges)}))


def test_distillation_can_leave_incoming_images_free():
    case = Case(Ucir, SESSIONS["ND"][0], distil_on="memory")
    assert case.losses()["less_forget"] == close(5 * sum(case.drifts()[-len(MEMORY) :]) / len(case.labels))


@pytest.mark.parametrize("kind", SESSIONS)
def test_podnet_spatial_and_flat_distillation(kind):
    def pooled(channels):
        lines = [line for channel in channels.tolist() for line in (*channel, *zip(*channel, strict=True))]
        return unit([sum(value**2 for value in line) for line in lines])

    incoming, incoming_classes = SESSIONS[kind]
    case = Case(Podnet, incoming)
    distances = [
        math.dist(pooled(case.new.maps[stage][image]), pooled(case.old.maps[stage][image]))
        for stage, image in itertools.product(range(2), range(len(case.labels)))
    ]
    factor = math.sqrt(len(set(case.labels)) / incoming_classes)
    assert case.losses() == close({"spatial": factor * 3 * fmean(distances), "flat": factor * fmean(case.drifts())})


@pytest.mark.parametrize("method_type", [Ucir, Podnet, Geodl])
def test_an_unchanged_network_has_no_drift_and_a_finite_gradient(method_type):
    case = Case(method_type, SESSIONS["ND"][0])
    parts = [part.clone().requires_grad_() for part in (case.old.features, *case.old.maps)]
    total = sum(case.method.losses(case.model, Output(parts[0], tuple(parts[1:])), case.batch).values())
    assert total.item() == pytest.approx(0, abs=1e-5)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(total, parts, materialize_grads=True))


def test_podnet_tunes_every_proxy_on_the_memory_alone():
    case = Case(Podnet, SESSIONS["NCD"][0])
    kept = torch.tensor([1, *range(8, 12)])
    features = torch.full_like(case.new.features, math.nan).index_copy(0, kept, case.new.features[kept])
    before = case.head.weight.detach().clone()
    case.finish(features, kept)
    assert not any(map(torch.equal, case.head.weight, before))
    assert case.head.scores(features[kept]).argmax(dim=1).tolist() == [4, *MEMORY]


def integrated_kernel(start, end):
    """∫ Φ Φᵀ dt along the geodesic that the Grassmann logarithm and a matrix exponential give."""
    left, tangents, right = np.linalg.svd((end - start @ start.T @ end) @ np.linalg.inv(start.T @ end), False)
    velocity = left * np.arctan(tangents) @ right

    def projector(t):
        basis = expm(t * (velocity @ start.T - start @ velocity.T)) @ start
        return basis @ basis.T

    assert projector(1) == pytest.approx(end @ end.T, abs=1e-9)
    return quad_vec(projector, 0, 1, epsabs=1e-11)[0]


@pytest.mark.parametrize("turn", [0, 1e-9, 1e-5, 0.05, 10])
def test_the_geodesic_flow_kernel_equals_its_integral(turn):
    start = torch.linalg.qr(torch.randn(12, 5, dtype=torch.float64)).Q
    end = torch.linalg.qr(start + turn * torch.randn_like(start)).Q
    root = kernel_root(start, end)
    assert turn < 1 or subspace_angles(start, end).max() > 1.2
    assert (root @ root.T).numpy() == pytest.approx(integrated_kernel(start.numpy(), end.numpy()), abs=1e-8)


@pytest.mark.parametrize(("repeats", "rank"), [(2, 8), (7, 16)])
def test_geodl_is_the_cosine_under_the_kernel_of_the_batchs_subspaces(repeats, rank):
    case = Case(Geodl, [4, 5, 6] * repeats)
    new, old = (
        np.array([unit(image.reshape(8, 2, 2, 2, 2).mean(axis=(2, 4)).flat) for image in output.maps[-1].numpy()])
        for output in (case.new, case.old)
    )
    kernel = integrated_kernel(*(np.linalg.svd(z - z.mean(axis=1, keepdims=True))[2][:rank].T for z in (old, new)))
    drifts = [
        1 - a @ kernel @ b / math.sqrt((a @ kernel @ a) * (b @ kernel @ b)) for a, b in zip(new, old, strict=True)
    ]
    assert case.losses() == close({"geodesic": 6 * math.sqrt(OLD_CLASSES / 3) * fmean(drifts)})


@pytest.mark.parametrize("rows", [[0, 1], [0, 1, 2], [0, 0, 0, 0, 1]])
def test_geodl_takes_tiny_batches_and_repeated_images(rows):
    case = Case(Geodl, SESSIONS["ND"][0])
    case.new = Output(case.new.features[rows], (case.new.maps[-1][rows],))
    case.batch = type(case.batch)(*(tensor[rows] for tensor in case.batch))
    assert 0 <= case.losses()["geodesic"] <= (12 if len(rows) > 2 else 0)


@pytest.mark.parametrize(
    ("kind", "targets"), [("NC", [0, 0, 0, 0, 1, 2, 3]), ("ND", [1, 2, 3, 4]), ("NCD", [0, 1, 0, 0, 2])]
)
def test_ders_auxiliary_head_tells_incoming_classes_from_the_rest_by_the_new_features(kind, targets):
    case = Case(Der, SESSIONS[kind][0], auxiliary_weight=0.5)
    weights = case.method.auxiliary.weight.tolist()
    expected = -fmean(
        math.log(softmax(np.dot(weights, feature))[targets[label]])
        for feature, label in zip(case.new.features.tolist(), case.labels, strict=True)
    )
    case.new = Output(torch.cat([case.old.features, case.new.features], dim=1))
    assert len(weights) == max(targets) + 1
    assert case.losses() == close({"auxiliary": 0.5 * expected})


def test_with_the_mixture_ders_auxiliary_head_calls_exemplars_other():
    session = make_session([0, 1], [0, 1], old_classes=2, settings={"method.name": "der", "mixture.enabled": True})
    method, features = Der(session), torch.randn(4, 64)
    model = Model(Small(8), MixtureHead(), 0, torch.float32)
    method.start(model, None)

    loss = method.losses(model, Output(features), whole_batch(session))["auxiliary"]
    assert loss == torch.nn.functional.cross_entropy(method.auxiliary(features), torch.tensor([1, 2, 0, 0]))


def test_der_retrains_its_classifier_without_the_bias_towards_large_classes():
    case = Case(Der, [4] * 200)
    features = torch.ones(204, 2 * WIDTH)
    case.head.weight.data[4] = 1
    case.finish(features, torch.arange(200, 204))
    assert isinstance(case.head, LinearHead)
    assert (case.head.scores(features[0]) / 5).softmax(dim=0).tolist() == pytest.approx([0.2] * 5, abs=0.02)


def test_der_with_a_memory_by_session_retrains_its_classifier_on_that_memory():
    """Class 4's incoming images mostly look like class 0, but its exemplar does not."""
    case = Case(Der, [4] * 200)
    case.settings["memory.balance"] = "session"
    features = 10 * torch.eye(5, 2 * WIDTH)[[4] + [0] * 199 + MEMORY]
    case.finish(features, torch.tensor([0, 200, 201, 202, 203]))
    assert case.head.scores(features[[0, 200]]).argmax(dim=1).tolist() == [4, 0]
