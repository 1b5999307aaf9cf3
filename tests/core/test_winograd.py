import pytest
import torch
from torch.nn import functional as F

from dail_core import flops
from dail_core.models import winograd


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(winograd, "_pays", lambda *_: True)
    monkeypatch.setattr(winograd, "VALUES_AT_ONCE", 2000)


def plain(inputs, weight, bias=None):
    return F.conv2d(inputs, weight, bias, padding=1)


def operands(*shape, outputs=6):
    torch.manual_seed(0)
    return torch.randn(shape, requires_grad=True), torch.randn(outputs, shape[1], 3, 3, requires_grad=True)


def assert_close(found, expected):
    for own, exact in zip(found, expected, strict=True):
        assert (own - exact).norm() < 2e-5 * exact.norm()


@pytest.mark.parametrize("shape", [(7, 5, 8, 8), (3, 4, 7, 13), (2, 3, 1, 2), (1, 8, 16, 4)])
def test_outputs_and_gradients_are_those_of_a_float64_convolution(shape, always):
    given = (*operands(*shape), torch.randn(6, requires_grad=True))
    found, exact = winograd.convolve(*given), plain(*(it.double() for it in given))
    gradient = torch.randn_like(found)
    expected = torch.autograd.grad(exact, given, gradient.double())
    for _ in range(2):  # a retained graph too
        assert_close([found, *torch.autograd.grad(found, given, gradient, retain_graph=True)], [exact, *expected])


def test_second_derivatives_and_gradients_of_single_images_work(always):
    inputs, weight = operands(3, 4, 8, 8)

    def derivatives(convolve):
        (first,) = torch.autograd.grad(convolve(inputs, weight).square().sum(), weight, create_graph=True)
        of_one = torch.func.grad(lambda it, image: convolve(image[None], it).square().sum())
        return *torch.autograd.grad(first.square().sum(), (inputs, weight)), torch.vmap(of_one, (None, 0))(
            weight, inputs
        )

    assert_close(derivatives(winograd.convolve), derivatives(plain))


def test_a_wide_layer_takes_the_short_way_and_is_counted_as_the_plain_one():
    inputs, weight = operands(64, 64, 8, 8, outputs=64)
    assert "Winograd" in winograd.convolve(inputs, weight).grad_fn.name()

    def counted(convolve, watch=True):
        with flops.apart() as tally, flops.watched(watch):
            convolve(inputs, weight).sum().backward()
        return tally.flops

    assert counted(winograd.convolve) == counted(plain) > 0
    assert counted(winograd.convolve, watch=False) == 0


def test_an_image_gets_the_same_bits_wherever_it_stands_in_the_batch():
    inputs, weight = operands(64, 64, 8, 8, outputs=72)
    assert torch.equal(winograd.convolve(inputs.roll(5, 0), weight), winograd.convolve(inputs, weight).roll(5, 0))


def test_mixed_precision_takes_the_plain_way(always):
    inputs, weight = operands(3, 4, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(winograd.convolve(inputs, weight), plain(inputs, weight))
