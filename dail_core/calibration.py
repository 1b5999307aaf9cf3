"""From a head's scores to probabilities, by temperature scaling.

Cosines, distances and ridge outputs have no scale of their own. Dividing them by one number changes no prediction.
"""

import numpy as np
from numpy.typing import NDArray

MOST_IMAGES = 2000
_MOST_STEPS = 40
_PRECISION = 1e-3


def temperature(scores: NDArray[np.float32], labels: NDArray[np.int64]) -> float:
    """The T under which softmax(scores / T) makes the labels likeliest.

    As in Platt scaling, the labels count as wrong once in n + 2, so a few images that are all right claim no certainty.
    """
    stride = -(-len(labels) // MOST_IMAGES)
    scores, labels = scores[::stride], labels[::stride]
    possible = np.isfinite(scores)
    gaps = np.where(possible, scores - scores.max(axis=1, keepdims=True), 0)
    if not (spread := -float(gaps.mean())):
        return 1.0
    gaps /= spread
    own, other = gaps[np.arange(len(labels)), labels].mean(), (gaps.sum(axis=1) / possible.sum(axis=1)).mean()
    wanted = float(own + (other - own) / (len(labels) + 2))

    # The expected gap rises with 1 / T towards 0. Newton's method, kept between the values that were too low and high.
    sharpness, low, high = 4.0, 0.01, 1e4
    for _ in range(_MOST_STEPS):
        shares = np.exp(np.maximum(sharpness * gaps, -60)) * possible
        shares /= shares.sum(axis=1, keepdims=True)
        means = np.einsum("ij,ij->i", shares, gaps)
        excess, slope = (
            float(means.mean()) - wanted,
            float((np.einsum("ij,ij,ij->i", shares, gaps, gaps) - means**2).mean()),
        )
        low, high = (low, sharpness) if excess > 0 else (sharpness, high)
        step = sharpness - excess / max(slope, 1e-20)
        previous, sharpness = sharpness, step if low <= step <= high else (low * high) ** 0.5
        if abs(sharpness - previous) < _PRECISION * sharpness:
            break
    return float(f"{spread / sharpness:.4g}")
