"""What a method can do beyond adding a loss."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load
from torch.nn import functional as F

import dail
from dail.parts import Method
from dail.testing import check_method, write_patterns
from dail_core.store.blobs import read_blob
from tests.core.sessions import stored

SMALL = {"data.split": "NC", "data.sessions": 2, "memory.size": 12, "train.epochs": 2, "train.batch_size": 24}
SMALL |= {"mixture.enabled": False}


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return write_patterns(tmp_path_factory.mktemp("patterns"), domains=1) | SMALL


@pytest.fixture
def run(patterns, tmp_path):
    def run(method, settings=None):
        given = patterns | {"method.name": method} | (settings or {})
        result = dail.run("digits", given, store=tmp_path, device="cpu", quiet=True)
        results = dail.load(tmp_path)
        result.epochs, blob = stored(tmp_path, "epochs", result), results.state(result.run_id).carried
        result.carried = load(read_blob(results.files, blob)) if blob else {}
        result.exemplars = results.exemplars(result.run_id)
        return result

    return run


class Remembers(Method):
    def start(self, model, features):
        session = self.session
        notes = self.per_image.setdefault("note", torch.zeros(len(session.labels)))
        assert not notes[~session.is_exemplar].any()
        notes[~session.is_exemplar] = (100 * session.number + session.labels[~session.is_exemplar]).float()

    def finish(self, head, features, kept):
        self.carried[f"old_classes{self.session.number}"] = torch.tensor(self.session.old_classes)


def test_state_and_data_for_each_exemplar_reach_later_sessions(run):
    result = run(Remembers)
    expected = 100 * result.exemplars["arrivals"] + result.exemplars["labels"]

    assert result.carried["per_image.note"].tolist() == expected.tolist()
    assert [int(result.carried[f"carried.old_classes{session}"]) for session in (1, 2)] == [0, 2]


class Twice(Method):
    def losses(self, model, output, batch):
        return model.head.losses(output.features, batch)


def test_a_loss_with_the_name_of_the_heads_counts_too(run):
    one_step = {"train.epochs": 1, "data.sessions": 1, "train.batch_size": 48}
    assert run(Twice, one_step).epochs[0]["loss"] == pytest.approx(2 * run("replay", one_step).epochs[0]["loss"])


class SeesOldLogits(Method):
    needs_old_logits = True

    def after_training(self, model):
        if self.session.number == 1:
            self.per_image["logits"] = torch.cat([model.logits(it).detach() for it in self.images.incoming(7)])

    def losses(self, model, output, batch):
        if self.session.number == 1:
            return {}
        gaps = (batch.old_logits - self.per_image["logits"][batch.places]).abs().amax(dim=1)
        return {"gap": gaps[batch.is_exemplar].sum(), "incoming_gap": gaps[~batch.is_exemplar].sum()}


def test_old_logits_are_those_of_the_model_that_the_last_session_left(run):
    last = run(SeesOldLogits).epochs[-1]
    assert last["loss.gap"] < 1e-3 < last["loss.incoming_gap"]


class TwoPhases(Method):
    """The second phase distils from a teacher that the first one makes, with an optimiser that dail does not have."""

    def make_optimiser(self, model, parameters, plan):
        return torch.optim.RMSprop(parameters, plan.lr / 30, momentum=0.5)

    def phases(self, model):
        yield (first := self.main_phase(model))
        teacher = model.head.weight.detach().clone()

        def losses(batch):
            features = model(batch.inputs, batch.old_features).features
            return {
                "distilled": F.cross_entropy(model.head.logits(features), (features.detach() @ teacher.T).softmax(1))
            }

        yield replace(first, losses=losses, optimisation=replace(first.optimisation, epochs=3, lr=0.01))


def test_phases_with_an_own_optimiser_train_in_turn_and_resume(run):
    epochs = run(TwoPhases).epochs[:5]

    assert [(row["epoch"], row["loss.distilled"] is not None) for row in epochs] == [(n, n > 2) for n in range(1, 6)]
    assert len(check_method(TwoPhases, {"mixture.enabled": False})) == 3


class Sometimes(Method):
    def losses(self, model, output, batch):
        self.carried["steps"] = self.carried.get("steps", torch.tensor(0)) + 1
        return {"one": torch.ones(())} if self.carried["steps"] % 2 else {}


def test_a_term_that_only_some_steps_have_counts_only_there(run):
    assert [row["loss.one"] for row in run(Sometimes, {"data.sessions": 1}).epochs] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"losses": lambda self, model, output, batch: None}, "Return a dict"),
        ({"losses": lambda self, model, output, batch: {"each": output.features.sum(1)}}, "'each' has the shape"),
        ({"losses": lambda self, output: {}}, r"has to take \(self, model, output, batch\)"),
        ({"needs_old_summary": True}, "needs a method summarise"),
        ({"default_settings": {"memory.sise": 0}}, "Did you mean memory.size"),
        ({"choose_exemplars": lambda self: self.session.is_exemplar}, "choose_exemplars"),
        ({"start": lambda self, model, features: self.carried.update(count=3)}, "Keep a tensor"),
    ],
)
def test_a_slip_in_a_method_is_named(body, message, run):
    with pytest.raises(dail.BadInput, match=message):
        run(type("Slipped", (Method,), body))
