"""The temperature that turns scores into probabilities."""

import numpy as np
import pytest
from scipy.special import softmax

from dail_core.calibration import temperature


@pytest.mark.parametrize("true", [0.003, 1.0, 400.0])
def test_it_finds_the_temperature_that_the_labels_were_drawn_at(true):
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, (5000, 10))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert temperature(((logits - 7) * true).astype(np.float32), labels) == pytest.approx(true, rel=0.06)


@pytest.mark.parametrize("count", [4, 40, 400])
def test_images_that_are_all_right_give_as_much_confidence_as_their_number_allows(count):
    scores = np.tile(np.float32([0.9, 0.8, -np.inf]), (count, 1))
    chances = softmax(scores[0] / temperature(scores, np.zeros(count, int)))
    assert chances[1:] == pytest.approx([0.5 / (count + 2), 0], rel=0.02)


def test_scores_that_tell_nothing_give_equal_chances():
    assert temperature(np.ones((5, 3), np.float32), np.zeros(5, int)) == 1
    wrong = np.tile(np.float32([0, 1]), (50, 1))
    assert softmax(wrong[0] / temperature(wrong, np.zeros(50, int))) == pytest.approx([0.5, 0.5], abs=0.01)
