"""The baselines from outside the paper: their equations against loops and other libraries, and their edges."""

import copy
import io
import math
from itertools import product
from statistics import fmean

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from scipy import optimize, special, stats

import dail
from dail.testing import write_patterns
from dail_core.augmentations.unnormalised import Unnormalised
from dail_core.backbones.perceptron import Perceptron
from dail_core.backbones.resnet18 import Resnet18
from dail_core.backbones.resnet32 import Resnet32
from dail_core.backbones.small import Small
from dail_core.backbones.whitened import Whitened
from dail_core.config import resolve
from dail_core.config.presets import PRESETS
from dail_core.growth.shared_trunk import SharedTrunk
from dail_core.memory.reservoir import Reservoir, reservoir_exemplars
from dail_core.models import sensitivity
from dail_core.models.extractor import Extractor
from dail_core.models.model import Model
from dail_core.models.top import TopNetwork
from dail_core.runs.plan import plan_run
from dail_core.stages.backend import Backend
from tests.core.sessions import cosine, make_part, make_session, softmax, stored, unit, whole_batch
from tune_spaces.files import load_space

SIDE, OLD = 4, [0, 1, 2, 3]
# The incoming labels, and the old classes' share of the loss.
SESSIONS = {"NC": ([4, 5] * 4, 4 / 6), "ND": (OLD * 2, 1 / 2), "NCD": ([1, 4, 5] * 3, 4 / 7)}
each_split = pytest.mark.parametrize("split", SESSIONS)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def close(value):
    return pytest.approx(value, rel=1e-4, abs=1e-6)


def cross_entropy(logits, label):
    return -math.log(softmax(logits)[label])


def distilled(logits, old_logits, weights=None):
    """At a temperature of 2, over the old model's classes."""
    targets = np.array(softmax([it / 2 for it in old_logits])) * (1 if weights is None else weights)
    return -targets / targets.sum() @ np.log(softmax([it / 2 for it in logits[: len(old_logits)]]))


class Case:
    """The start of a second session, as the fit stage sets it up. It is also the method's source of images."""

    mean = torch.zeros(1)

    def __init__(self, name, incoming, memory=OLD, settings=None, network=None, carried=(), **own):
        self.settings = {"method.name": name, "mixture.enabled": False} | (settings or {})
        self.settings |= {f"method.{name}": value for name, value in own.items()}
        self.labels, self.exemplars = [*incoming, *memory], range(len(incoming), len(incoming) + len(memory))
        self.session = make_session(incoming, memory, old_classes=len(OLD), settings=self.settings)
        self.session.carried.update(carried)
        self.inputs, network = torch.randn(len(self.labels), 3, SIDE, SIDE), network or Perceptron(SIDE)
        self.head = make_part("head", self.session)()
        self.head.grow(make_session(OLD, number=1, settings=self.settings), network.width)
        self.old_features = torch.randn(len(self.labels), network.width)
        self.old_logits = torch.randn(len(self.labels), len(OLD))
        self.head.grow(self.session, network.width)
        self.model = Model(network, self.head, 0, torch.float32)
        self.method = make_part("method", self.session)(self.session)
        self.method.images, self.drawn = self, []
        self.method.start(self.model, None)
        self.phases = iter(self.method.phases(self.model))
        self.phase = next(self.phases)

    def rows(self, places=slice(None)):
        whole = whole_batch(self.session, inputs=self.inputs, old_features=self.old_features)
        return whole._make(it[places] for it in whole._replace(old_logits=self.old_logits))

    def batch(self, places):
        self.drawn.append(places.tolist())
        return self.rows(places)

    def incoming(self, size):
        return map(self.rows, (~self.session.is_exemplar).nonzero()[:, 0].split(3))

    def losses(self, places=slice(None)):
        return {name: loss.item() for name, loss in self.phase.losses(self.rows(places)).items()}

    @property
    def logits(self):
        return self.model.logits(self.rows()).tolist()

    def classification(self):
        return fmean(map(cross_entropy, self.logits, self.labels))

    def distillations(self):
        return [*map(distilled, self.logits, self.old_logits.tolist())]

    def finish(self, features=None):
        """In the next stage."""
        session = make_session(
            self.labels[: self.exemplars.start],
            self.labels[self.exemplars.start :],
            old_classes=len(OLD),
            stage="consolidate",
            settings=self.settings,
        )
        session.carried.update(self.method.carried)
        make_part("method", session)(session).finish(self.head, features, None)


def fisher_by_loop(case, exact=False):
    """Each image's gradient by a backward pass of its own."""
    total = {name: torch.zeros_like(weight) for name, weight in case.model.named_parameters()}
    every = product(range(len(case.labels)), range(case.session.classes))
    for place, label in every if exact else enumerate(case.labels):
        case.model.zero_grad()
        likelihood = case.model.logits(case.rows([place])).softmax(dim=1)[0, label]
        likelihood.log().backward()
        for name, weight in case.model.named_parameters():
            total[name] += likelihood.item() * weight.grad**2 / len(case.labels)
    return total


def test_ewc_adds_up_the_fisher_information_of_single_images_and_leaves_new_rows_free():
    first = Case("ewc", OLD * 2, [], network=Small(SIDE))
    first.method.after_training(first.model.eval())
    old_fisher, anchors = fisher_by_loop(first), dict(first.model.named_parameters())
    second = Case("ewc", [4, 5] * 2, [], None, Small(SIDE), first.method.carried, strength=7.0, fisher_decay=0.5)
    penalty = sum(
        (old_fisher[name] * (weight[: len(anchors[name])] - anchors[name]) ** 2).sum().item()
        for name, weight in second.model.named_parameters()
    )
    assert second.losses() == close({"classification": second.classification(), "elastic": 7 * penalty})

    second.method.after_training(second.model.eval())
    for name, fisher in fisher_by_loop(second).items():
        fisher[: len(old_fisher[name])] += old_fisher[name] / 2
        torch.testing.assert_close(second.method.carried[f"fisher.{name}"], fisher, rtol=1e-3, atol=1e-10)


def test_the_original_ewc_pulls_as_a_penalty_for_each_session_with_the_exact_fisher_information():
    carried, penalties = {}, []
    for _ in range(2):
        case = Case("ewc", OLD * 2, [], carried=carried, form="original")
        case.method.after_training(case.model.eval())
        penalties.append((fisher_by_loop(case, exact=True), case.model.state_dict()))
        carried = case.method.carried
    case = Case("ewc", OLD * 2, [], carried=carried, form="original", strength=3.0)
    case.phase.losses(case.rows())["elastic"].backward()
    for name, weight in case.model.named_parameters():
        pull = sum(2 * 3 * fisher[name] * (weight - anchor[name]) for fisher, anchor in penalties)
        torch.testing.assert_close(weight.grad, pull, rtol=1e-3, atol=1e-6)


class Tied(Perceptron):
    def forward(self, inputs):
        output = super().forward(inputs)
        return output._replace(features=self.stages[1](output.features).relu_())


@pytest.mark.parametrize(("network", "is_quick"), [(Perceptron, True), (Tied, False)])
def test_the_fisher_information_of_linear_layers_takes_one_pass_unless_they_share_weights(
    network, is_quick, monkeypatch
):
    case = Case("ewc", OLD * 2, [], network=network(SIDE), head="all_outputs")
    if is_quick:
        monkeypatch.delattr(sensitivity, "vmap")
    case.method.after_training(case.model.eval())
    for name, fisher in fisher_by_loop(case).items():
        torch.testing.assert_close(case.method.carried[f"fisher.{name}"], fisher, rtol=1e-3, atol=1e-9)


def test_a_reservoir_is_even_over_all_that_it_was_offered_in_two_sessions():
    counts, draws = np.zeros(40), np.zeros(6)
    first, second = make_session([0] * 20, number=1), make_session([1] * 20, [0] * 6)
    for _ in range(500):
        carried, images = {}, torch.empty(0, dtype=torch.int64)
        for session, start in ((first, 0), (second, 20)):
            reservoir = Reservoir(session, carried, 6)
            for places in torch.arange(20).split(10):  # larger than the reservoir, so that offers collide
                reservoir.offer(places)
            images = torch.cat([start + torch.arange(20), images])[reservoir_exemplars(carried)]
        assert len(set(images.tolist())) == 6
        slots = reservoir.draw(3).tolist()
        assert len(set(slots)) == 3
        counts[images.numpy()] += 1
        draws[slots] += 1
    assert stats.chisquare(counts).pvalue > 0.01
    assert stats.chisquare(draws).pvalue > 0.01


def test_a_reservoir_draws_only_what_it_holds():
    reservoir = Reservoir(make_session([0] * 5, number=1), {}, 8)
    reservoir.offer(torch.tensor([4, 2, 3]))
    assert set(reservoir.places[reservoir.draw(6)].tolist()) == {2, 3, 4}


def test_er_takes_one_cross_entropy_over_the_batch_and_a_draw():
    case = Case("er", [4, 5] * 4, settings={"memory.size": 4}, replay_batch=3)
    assert case.phase.places.tolist() == [*range(8)]
    losses, (drawn,) = case.losses([0, 1]), case.drawn
    assert len(set(drawn) & set(case.exemplars)) == 3
    expected = fmean(cross_entropy(case.logits[place], case.labels[place]) for place in [0, 1, *drawn])
    assert losses == close({"classification": expected})


@pytest.mark.parametrize("name", ["er", "dark_replay"])
def test_the_first_step_with_an_empty_reservoir_is_plain(name):
    case = Case(name, OLD, [], {"train.batch_size": 4})
    assert sum(case.losses().values()) == close(case.classification())


def test_dark_replay_matches_the_stored_logits_that_a_row_has_and_stores_those_of_the_step():
    logits = torch.randn(5, 4)
    carried = {"logits": logits, "known": torch.ones(5, 4), "offered": torch.tensor(4)}
    own = {"logit_weight": 0.2, "replay_weight": 0.7, "replay_batch": 3}
    case = Case("dark_replay", [4, 5] * 4, OLD, {"memory.size": 4}, None, carried, **own)
    losses, (drawn,), now = case.losses([*range(8)]), case.drawn, case.logits
    first, second = drawn[:3], drawn[3:]
    squares = [(now[place][label] - logits[place - 8, label].item()) ** 2 for place in first for label in OLD]
    assert losses["logits"] == close(0.2 * fmean(squares))
    assert losses["replay"] == close(0.7 * fmean(cross_entropy(now[place], case.labels[place]) for place in second))

    kept = case.method.choose_exemplars().tolist()
    assert min(kept) < 8
    for slot, place in enumerate(kept):
        row = case.method.carried["logits"][slot][case.method.carried["known"][slot] > 0]
        assert row.tolist() == close(now[place] if place < 8 else logits[slot].tolist())


@each_split
@pytest.mark.parametrize("name", ["bic", "wa"])
def test_bic_and_wa_mix_distillation_in_by_the_old_classes_share(name, split):
    incoming, share = SESSIONS[split]
    case = Case(name, incoming, distil_on="all" if split == "NC" else "memory")
    drifts = case.distillations()[0 if split == "NC" else len(incoming) :]
    expected = {"classification": (1 - share) * case.classification(), "logits": share * sum(drifts) / len(case.labels)}
    assert case.losses() == close(expected)


@pytest.mark.parametrize("incoming", [[4, 5], [1, 4]])
def test_bic_holds_out_evenly_and_finds_the_correction_that_scipy_does(incoming):
    case = Case("bic", incoming * 100, OLD * 80, held_out_share=0.25)
    labels, classes = np.array(case.labels), case.session.classes
    held = np.setdiff1d(np.arange(len(labels)), case.phase.places)
    assert np.bincount(labels[held]).tolist() == [20] * classes

    is_incoming = np.isin(np.arange(classes), incoming)
    logits = (4 * np.eye(classes)[labels] + 2 * torch.randn(len(labels), classes).numpy()) * (1 + is_incoming)
    logits += 3 * is_incoming
    case.head.weight.data = torch.eye(classes)
    case.finish(torch.tensor(logits).float())

    def loss(point):
        corrected = np.where(is_incoming, point[0] * logits + point[1], logits)[held]
        return -special.log_softmax(corrected, axis=1)[np.arange(len(held)), labels[held]].mean() + 0.05 * point[1] ** 2

    scale, shift = optimize.minimize(loss, [1, 0]).x
    assert scale < 0.8
    expected = np.where(is_incoming, scale * logits + shift, logits)
    assert case.head.scores(torch.tensor(logits).float()).detach().numpy() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("incoming", "memory"), [(OLD * 9, OLD * 9), ([4, 5] * 9, OLD), ([4, 5] * 9, [])])
def test_bic_holds_out_nothing_if_every_class_is_incoming_or_one_would_be_left_without_images(incoming, memory):
    case = Case("bic", incoming, memory)
    case.finish()
    assert len(case.phase.places) == len(case.labels)
    assert set(case.head.scale.tolist()) == {1}


@each_split
@pytest.mark.parametrize(("name", "own"), [("wa", {}), ("memo", {}), ("der", {"balancing": "align"})])
def test_alignment_scales_the_incoming_rows_by_one_factor(name, own, split):
    case = Case(name, incoming := SESSIONS[split][0], network=SharedTrunk(Perceptron(SIDE)), **own)
    before = case.head.weight.data.mul_(torch.rand(case.session.classes, 1)).numpy().copy()
    lengths, rows = np.linalg.norm(before, axis=1), sorted(set(incoming))
    if split != "ND":
        before[rows] *= np.delete(lengths, rows).mean() / lengths[rows].mean()
    case.finish()
    assert case.head.weight.detach().numpy() == close(before)


@pytest.mark.parametrize(
    ("incoming", "among", "weight"), [([4, 5], [4, 5], 3), (OLD, OLD, 1), ([1, 4], [1, 4], 1), ([4], [*OLD, 4], 3)]
)
def test_lwf_classifies_among_the_incoming_classes_and_distils_on_every_image(incoming, among, weight):
    case = Case("lwf", incoming * 3, [])
    rows = zip(case.logits, case.labels, strict=True)
    classification = fmean(cross_entropy([row[it] for it in among], among.index(label)) for row, label in rows)
    assert case.losses() == close({"classification": classification, "logits": weight * fmean(case.distillations())})


def test_lwf_by_session_is_van_de_vens_loss():
    case = Case("lwf", [4, 5] * 3, [], weighting="by_session", head="all_outputs")
    assert len(case.logits[0]) == 10
    assert case.head.scores(case.old_features).shape[1] == 6
    expected = {"classification": case.classification() / 2, "logits": 2**2 * fmean(case.distillations()) / 2}
    assert case.losses() == close(expected)


@each_split
def test_icarl_has_a_sigmoid_for_each_class(split):
    case, total = Case("icarl", incoming := SESSIONS[split][0]), 0
    for place, row in enumerate(case.logits):
        for label, chance in enumerate(special.expit(row)):
            if place not in case.exemplars and label in incoming:
                target = label == case.labels[place]
            else:
                target = special.expit(case.old_logits[place, label].item()) if label in OLD else 0
            total -= target * math.log(chance) + (1 - target) * math.log(1 - chance)
    assert case.losses() == close({"sigmoids": total / len(case.labels)})


def test_icarl_with_softmax_is_pycils_loss():
    case = Case("icarl", [4, 5] * 3, squashing="softmax")
    assert case.losses() == close({"classification": case.classification(), "logits": fmean(case.distillations())})


def test_icarl_scores_a_class_by_the_nearest_of_its_sessions_means_or_without_exemplars_by_its_logit():
    case = Case("icarl", [1, 4, 1, 4, 4], OLD * 2)
    features, probe = case.old_features, torch.randn(1, case.model.width)
    case.head.balance(case.session, features, torch.tensor([0, 1, 5, 6, 7]))
    assert torch.equal(case.head.scores(probe), case.head.logits(probe))

    case.head.balance(case.session, features, torch.tensor([0, 1, 2, 3, *case.exemplars]))
    groups = [[[5, 9]], [[6, 10], [0, 2]], [[7, 11]], [[8, 12]], [[1, 3]]]
    means = [[np.mean([unit(features[place]) for place in group], axis=0) for group in own] for own in groups]
    assert case.head.scores(probe)[0].tolist() == close([max(cosine(probe[0], it) for it in own) for own in means])


@each_split
def test_foster_boosts_the_old_network_and_then_compresses_the_two(split):
    case = Case("foster", SESSIONS[split][0], [0, *OLD], {"train.epochs": 170})
    method, width, counts = case.method, case.model.width, np.bincount(case.labels)
    divisors, factors = ((it := (1 - beta) / (1 - beta**counts)) / it.mean() for beta in (0.96, 0.97))
    assert torch.equal(method.boosted.head.weight[:4, :width], case.head.weight[:4])
    assert not {*case.phase.parameters} & {*case.model.parameters()}
    for weight in method.boosted.extractor.parameters():
        weight.data += 0.05 * torch.randn_like(weight)

    own = method.boosted.extractor(case.inputs).features
    logits = (torch.cat([case.old_features, own], dim=1) @ method.boosted.head.weight.T).detach().numpy()
    expected = {
        "classification": fmean(map(cross_entropy, logits / divisors, case.labels)),
        "auxiliary": fmean(map(cross_entropy, (own @ method.auxiliary.weight.T).tolist(), case.labels)),
        "logits": fmean(map(distilled, logits, case.old_logits.tolist())),
    }
    assert case.losses() == close(expected)

    case.phase = next(case.phases)
    assert (case.phase.optimisation.epochs, case.phase.optimisation.weight_decay) == (130, 0)
    assert {*case.phase.parameters} == {*case.model.parameters()}
    assert not method.boosted.training
    compression = fmean(distilled(*pair, factors) for pair in zip(case.logits, logits, strict=True))
    assert case.losses() == close({"compression": compression})


@each_split
def test_memos_auxiliary_head_tells_the_incoming_classes_from_exemplars_by_the_newest_branch(split):
    (network := SharedTrunk(Perceptron(SIDE))).grow()
    network.branches[1].reset_parameters()
    case = Case("memo", incoming := SESSIONS[split][0], network=network, auxiliary_weight=2.0)
    logits = (network(case.inputs).features[:, 100:] @ case.method.auxiliary.weight.T).tolist()
    targets = [sorted(set(incoming)).index(label) + 1 for label in incoming] + [0] * len(OLD)
    assert len(logits[0]) == len(set(incoming)) + 1
    auxiliary = 2 * fmean(map(cross_entropy, logits, targets))
    assert case.losses() == close({"classification": case.classification(), "auxiliary": auxiliary})


def timm_network(name):
    pytest.importorskip("timm")
    from dail_core.backbones.pretrained import Recipe, TimmNetwork

    return TimmNetwork(Recipe(name, {"img_size": 32} if "vit" in name else {}, 32, 32, "bilinear"))


@pytest.mark.parametrize("freezes_trunk", [False, True])
@pytest.mark.parametrize(
    "backbone", [Small, Perceptron, Resnet32, Resnet18, Whitened, TopNetwork, "test_vit", "test_resnet"]
)
def test_a_shared_trunk_runs_each_branch_as_its_own_network_and_trains_only_the_newest(backbone, freezes_trunk):
    if backbone is TopNetwork:
        plain, inputs = TopNetwork(5, 6, 7), torch.randn(3, 5)
    else:
        plain, inputs = timm_network(backbone) if isinstance(backbone, str) else backbone(8), torch.randn(3, 3, 8, 8)
    plain.see_first_images(inputs)
    network = SharedTrunk(copy.deepcopy(plain))
    network.grow()
    if freezes_trunk:
        network.freeze_trunk()
    before = copy.deepcopy([piece.state_dict() for piece in network.pieces()])
    assert sum(map(len, before)) == len(network.state_dict())
    network(inputs).features.square().mean().backward()
    torch.optim.SGD(network.parameters(), 0.01).step()
    pieces = zip(network.pieces(), before, strict=True)
    is_same = [all(map(torch.equal, piece.state_dict().values(), old.values())) for piece, old in pieces]
    assert is_same == [freezes_trunk, True, False]

    plain.load_state_dict(network.pieces()[0].state_dict(), strict=False)
    for branch, features in zip(network.branches, network.eval()(inputs).features.chunk(2, dim=1), strict=True):
        plain.set_submodule(network.place, branch)
        torch.testing.assert_close(features, plain.eval()(inputs).features, rtol=1e-3, atol=1e-4)


def test_memo_refuses_a_backbone_without_stages():
    with pytest.raises(dail.BadInput, match="named `stages`"):
        SharedTrunk(Extractor())


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    settings = write_patterns(tmp_path_factory.mktemp("patterns"), domains=2, train=4, test=2)
    return settings | {"data.split": "NCD", "data.sessions": 3, "memory.size": 8, "train.epochs": 1}


def run(settings, store):
    return dail.run("digits", {"mixture.enabled": False} | settings, store=store, device="cpu", quiet=True)


@pytest.mark.parametrize(("name", "size", "bound"), [("finetune", 0, "lower"), ("joint", 99, "upper")])
def test_a_bound_is_replay_with_no_memory_or_all_whatever_the_size(name, size, bound, brief, tmp_path):
    own, same = (run(brief | {"method.name": name, "memory.size": given}, tmp_path) for given in (8, 3))
    replay = run(brief | {"method.name": "replay", "memory.size": size}, tmp_path)
    assert own.run_id == same.run_id
    assert dail.load(tmp_path).run(own.run_id)["bound"] == bound
    for table, column in (("sessions", "exemplars"), ("epochs", "loss")):
        ours, theirs = ([row[column] for row in stored(tmp_path, table, it)] for it in (own, replay))
        assert ours == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize("name", ["foster", "er"])
def test_the_work_that_is_foretold_is_the_work_done(name, brief, tmp_path):
    settings = brief | {"method.name": name, "mixture.enabled": False, "train.epochs": 2, "data.sessions": 2}
    plan = plan_run(resolve(PRESETS["digits"], settings), Backend.detect("cpu"))
    assert sum(plan.images_to_train()) == run(settings, tmp_path).trained_images


@pytest.mark.parametrize("name", ["er", "dark_replay"])
def test_a_grey_perceptron_learns_the_same_from_one_prepared_channel_as_from_three(name, tmp_path, monkeypatch):
    settings = {"model.backbone": "perceptron", "model.grey": True, "method.name": name, "train.epochs": 1}
    settings |= write_patterns(tmp_path / "images", domains=1, train=4, test=2)
    settings |= {"data.variants": "rotated", "data.variant_count": 2, "memory.size": 8, "data.augment": "unnormalised"}
    one = run(settings, tmp_path / "one")
    assert dail.load(tmp_path / "one").state(one.run_id).architecture["channels"] == 1
    monkeypatch.setattr(Unnormalised, "changes_images", True)
    three = run(settings, tmp_path / "three")
    assert dail.load(tmp_path / "three").state(three.run_id).architecture["channels"] == 3
    losses = (
        [row["loss"] for row in stored(tmp_path / at, "epochs", it)] for at, it in (("one", one), ("three", three))
    )
    assert next(losses) == pytest.approx(next(losses), rel=1e-4)


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("name", ["er", "dark_replay", "icarl", "bic", "wa", "foster", "memo"])
def test_a_memory_that_lacks_classes_still_trains(name, size, brief, tmp_path):
    result = run(brief | {"method.name": name, "memory.size": size, "data.split": "NC"}, tmp_path)
    assert [row["exemplars"] for row in stored(tmp_path, "sessions", result)] == [size] * 3


@pytest.mark.parametrize(
    "settings",
    [
        {"method.name": "memo"},
        {"method.name": "icarl"},
        {"method.name": "bic"},
        {"method.name": "der", "method.head": "all_outputs", "model.backbone": "perceptron", "model.layers": [9, 7]},
    ],
    ids=str,
)
def test_a_stored_model_and_its_export_score_as_the_run_did(settings, brief, tmp_path):
    result = run(brief | settings | {"train.epochs": 3}, tmp_path)
    dail.export(result.run_id, path := tmp_path / "model.pt2", store=tmp_path)
    rows = pq.read_table([f"{brief['data.source']}/domain{it}/test.parquet" for it in (0, 1)]).to_pylist()
    pixels = torch.tensor(np.array([Image.open(io.BytesIO(row["image"]["bytes"])) for row in rows]))
    scores, _ = torch.export.load(path).module()(pixels)
    classes = dail.load(tmp_path).state(result.run_id).classes
    is_right = [classes[best] == row["label"] for best, row in zip(scores.argmax(dim=1), rows, strict=True)]
    assert 100 * fmean(is_right) == pytest.approx(result.final_accuracy)


@pytest.mark.parametrize("backbone", ["perceptron", "whitened"])
@pytest.mark.parametrize("name", ["ewc", "lwf", "icarl", "bic", "wa", "er", "dark_replay", "foster", "memo"])
def test_it_runs_on_a_backbone_that_is_not_in_stages(name, backbone, brief, tmp_path):
    result = run(brief | {"method.name": name, "model.backbone": backbone, "data.sessions": 2}, tmp_path)
    assert (result.status, len(result.accuracy)) == ("finished", 2)


@pytest.mark.stress
@pytest.mark.parametrize("backbone", ["resnet18", "resnet32"])
@pytest.mark.parametrize("name", ["ewc", "lwf", "icarl", "bic", "wa", "er", "dark_replay", "foster", "memo"])
def test_it_runs_on_a_resnet(name, backbone, brief, tmp_path):
    settings = {"method.name": name, "model.backbone": backbone, "model.form": "original", "data.image_size": 9}
    result = run(brief | settings | {"data.sessions": 2}, tmp_path)
    assert (result.status, len(result.accuracy)) == ("finished", 2)


def test_the_original_resnet32_has_the_weights_that_he_et_al_count_and_a_last_relu():
    network = type("Original", (Resnet32,), {"form": "original"})(SIDE)
    convolutions = 9 * (3 * 16 + 10 * 16**2 + 16 * 32 + 9 * 32**2 + 32 * 64 + 9 * 64**2)
    assert sum(it.numel() for it in network.parameters() if it.dim() == 4) == convolutions
    images = torch.randn(4, 3, SIDE, SIDE)
    assert network(images).features.min() >= 0 > Resnet32(SIDE)(images).features.min()


@pytest.mark.parametrize("name", ["ewc", "dark_replay", "icarl", "bic", "wa", "foster"])
def test_the_mixture_is_refused_with_the_reason(name):
    assert not resolve({"method.name": name}).mixture.enabled
    with pytest.raises(dail.BadInput, match=f"{name} .+, .*the mixture"):
        resolve({"method.name": name, "mixture.enabled": True})


@pytest.mark.parametrize(
    ("name", "setting", "values"),
    [
        ("finetune", "memory.size", [1, 2]),
        ("joint", "memory.size", [1, 2]),
        ("icarl", "method.temperature", [1, 2]),
        ("lwf", "method.distil_on", ["all", "memory"]),
        ("er", "memory.selection", ["random", "herding"]),
    ],
)
def test_a_setting_without_effect_cannot_be_swept(name, setting, values):
    with pytest.raises(dail.BadInput, match="has no effect"):
        load_space({"set": {"method.name": name}, "grid": {setting: values}})


@pytest.mark.parametrize("base", ["digits", "cifar100_b50", "permuted_mnist"])
def test_the_space_baselines_has_every_method_between_the_bounds(base):
    space = load_space("baselines", base=base)
    labels = [row.label for row in space.rows]
    assert (labels[0], labels[1], labels[-1]) == ("Finetune", "Replay", "Joint")
    assert {"Replay", "DER", "DER w/ ours", "DER++", "LwF", "iCaRL", "WA", "ER", "FOSTER", "MEMO"} < set(labels)
    assert bool(space.axes) != ("mnist" in base or "cifar100" in base)
