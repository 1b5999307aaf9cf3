"""Meta-DR's losses, their second-order gradient, and its transformations."""

import copy
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torchvision.transforms import functional as TF

from dail_core.backbones.small import Small
from dail_core.heads.linear import LinearHead
from dail_core.heads.mixture import MixtureHead
from dail_core.methods import transforms
from dail_core.models.model import Model
from tests.core.sessions import make_part, make_session, whole_batch


class DoubleModel(Model):
    def forward(self, inputs, old_features):
        return self.extractor(inputs)


class Case:
    def __init__(self, mixture=False, images=8, **own):
        torch.manual_seed(0)
        settings = {"method.name": "meta_dr", "mixture.enabled": mixture, "mixture.m": 2}
        settings |= {f"method.{name}": value for name, value in own.items()}
        session = make_session([place % 3 for place in range(images)], number=1, settings=settings)
        self.model = DoubleModel(Small(8), MixtureHead() if mixture else LinearHead(), 0, torch.float32)
        self.model.head.grow(session, self.model.width)
        self.model.double()
        self.images = torch.rand(images, 3, 12, 12, dtype=torch.float64)
        self.batch = whole_batch(session, inputs=2 * self.images - 1)
        self.method = make_part("method", session)(session)
        self.method.images = SimpleNamespace(mean=0.5, std=0.5)

    def losses(self):
        torch.manual_seed(1)
        return self.method.losses(self.model, None, self.batch)

    def stepped_by_hand(self, rate):
        """A copy after a real step on the first half, transformed, and its losses on the second half."""
        torch.manual_seed(1)
        shifted = 2 * transforms.random_domain(self.images, transforms.TRANSFORM_SETS["noise"]) - 1
        assert not torch.allclose(shifted, self.batch.inputs)
        model = copy.deepcopy(self.model)

        def loss(inputs, rows):
            return F.cross_entropy(model.head.scores(model.extractor(inputs[rows]).features), self.batch.labels[rows])

        loss(shifted, slice(4)).backward()
        torch.optim.SGD(model.parameters(), lr=rate).step()
        return model, loss(self.batch.inputs, slice(4, 8)), loss(shifted, slice(4, 8))

    def gradient(self):
        return gradient_of(sum(self.losses().values()), self.model)


def gradient_of(loss, model):
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, [*model.parameters()])])


def test_the_losses_are_those_of_a_network_that_took_the_trial_step():
    case = Case(inner_lr=0.03, recall_weight=0.7, adapt_weight=1.3)
    _, recall, adapt = case.stepped_by_hand(0.03)
    torch.testing.assert_close(case.losses(), {"recall": 0.7 * recall, "adapt": 1.3 * adapt})


@pytest.mark.parametrize("mixture", [False, True])
def test_the_second_order_gradient_equals_finite_differences(mixture):
    case, step = Case(mixture), 1e-8
    gradient, first_order = case.gradient(), Case(mixture, second_order=False).gradient()
    point = parameters_to_vector(case.model.parameters()).detach()

    def loss_at(weights):
        vector_to_parameters(weights, case.model.parameters())
        return sum(case.losses().values()).item()

    for direction in F.normalize(torch.stack([gradient - first_order, *torch.randn(2, len(point))])):
        slope = (loss_at(point + step * direction) - loss_at(point - step * direction)) / (2 * step)
        assert (gradient @ direction).item() == pytest.approx(slope, rel=1e-4, abs=1e-6)
        assert (first_order @ direction).item() != pytest.approx(slope, rel=1e-2)


def test_the_first_order_gradient_is_that_of_the_stepped_network():
    case = Case(second_order=False)
    model, recall, adapt = case.stepped_by_hand(0.1)
    torch.testing.assert_close(case.gradient(), gradient_of(recall + adapt, model))


def test_the_gradient_passes_twice_through_attention():
    def attend(stem, inputs, maps):
        return F.scaled_dot_product_attention(*[maps.contiguous()] * 3)

    case = Case()
    case.model.extractor.stem.register_forward_hook(attend)
    assert case.gradient().isfinite().all()


@pytest.mark.parametrize("images", [2, 3, 5])
def test_the_extra_passes_take_tiny_batches_and_leave_weights_and_statistics_alone(images):
    case = Case(images=images)
    case.batch = case.batch._replace(inputs=case.batch.inputs[..., :8, :8])
    before = copy.deepcopy(case.model.state_dict())
    assert case.gradient().isfinite().all()
    torch.testing.assert_close(case.model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("level", [0.0, 0.3, 1.0])
@pytest.mark.parametrize(
    ("operation", "reference"),
    [
        (transforms.brightness, lambda images, level: TF.adjust_brightness(images, 0.2 + 1.6 * level)),
        (transforms.saturation, lambda images, level: TF.adjust_saturation(images, 0.2 + 1.6 * level)),
        (transforms.contrast, lambda images, level: TF.adjust_contrast(images, 0.2 + 1.6 * level)),
        (transforms.solarise, lambda images, level: TF.solarize(images, (75 + 180 * level) / 255)),
        (transforms.greyscale, lambda images, level: TF.rgb_to_grayscale(images, 3)),
        (transforms.invert, lambda images, level: TF.invert(images)),
        (transforms.rotate, lambda images, level: TF.rotate(images, 120 * level - 60, TF.InterpolationMode.BILINEAR)),
    ],
)
def test_transformations_equal_torchvisions(operation, reference, level):
    images = torch.rand(3, 3, 8, 8, generator=torch.manual_seed(0))
    ours = operation(images, torch.tensor(level)).clamp(0, 1)
    torch.testing.assert_close(ours, reference(images, level), rtol=0, atol=2e-4)


def test_noise_reaches_30_levels_of_255_and_blur_averages_neighbours():
    torch.manual_seed(0)
    noisy = transforms.add_noise(torch.zeros(20, 3, 16, 16), torch.tensor(1.0))
    assert noisy.std().item() == pytest.approx(30 / 255, rel=0.03)
    torch.testing.assert_close(transforms.blur(noisy, None)[..., 5, 5], noisy[..., 4:7, 4:7].mean(dim=(2, 3)))


def test_a_random_domain_treats_all_images_alike_and_is_drawn_afresh():
    twins = torch.rand(1, 3, 8, 8, generator=torch.manual_seed(0)).repeat(2, 1, 1, 1)
    draws = torch.stack([transforms.random_domain(twins, transforms.TRANSFORM_SETS["rotation"]) for _ in range(40)])
    torch.testing.assert_close(draws[:, 0], draws[:, 1])
    assert len(draws.unique(dim=0)) > 30
    assert (draws.min(), draws.max()) == (0, 1)
