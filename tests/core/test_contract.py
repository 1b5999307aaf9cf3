"""What every method must do at its own defaults, and that the kit for authors notices when one does not."""

import pytest
import torch

from dail.parts import Method
from dail.testing import check_method
from dail_core.registry.built_in import built_in

PLAIN = {"mixture.enabled": False}


@pytest.mark.parametrize("method", [name for name, method in built_in("method").items() if method.trains_network])
def test_it_learns_keeps_to_the_budget_and_resumes_exactly(method):
    assert len(check_method(method)) == (3 if built_in("method")[method].refuses_mixture else 6)


def test_assignments_counted_in_the_steps_survive_an_interruption():
    assert len(check_method("der", {"mixture.enabled": True, "mixture.assign_in_step": True})) == 3


class Forgetful(Method):
    def head_losses(self, model, output, batch):
        losses = torch.nn.functional.cross_entropy(model.head.logits(output.features), batch.labels, reduction="none")
        return {"incoming": (losses * ~batch.is_exemplar).mean()}


class Leaky(Method):
    def losses(self, model, output, batch):
        torch.runs_so_far = getattr(torch, "runs_so_far", 0) + 1
        return {"leak": 1e-6 * torch.runs_so_far * output.features.mean()}


class Unsaved(Method):
    steps = 0

    def losses(self, model, output, batch):
        self.steps += 1
        return {"counted": 1e-4 * self.steps * output.features.mean()}


@pytest.mark.parametrize(
    ("method", "message"),
    [(Forgetful, "Forgetful on NC ends with"), (Leaky, "another first session"), (Unsaved, "interrupted and resumed")],
)
def test_a_faulty_method_fails_with_the_cause(method, message, monkeypatch):
    monkeypatch.setattr(torch, "runs_so_far", 0, raising=False)
    with pytest.raises(AssertionError, match=message):
        check_method(method, PLAIN)
