"""Exact t-SNE (van der Maaten and Hinton, "Visualizing Data using t-SNE") for a few hundred points.

scikit-learn's is made for thousands. At this size its tree, and its import, take several times as long as all pairs do.
"""

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

Floats = NDArray[np.float32]

PERPLEXITY = 30
_EXAGGERATION, _EXAGGERATED_STEPS, _STEPS = 12, 100, 400
_RATE = 50
_HALVINGS = 20


def tsne(vectors: Floats) -> Floats:
    """A place in the plane for each vector. The same vectors give the same places."""
    centred = vectors - vectors.mean(axis=0)
    if vectors.shape[1] < 2 or not np.isfinite(centred).all() or not np.ptp(vectors, axis=0).any():
        return np.zeros((len(vectors), 2), np.float32)
    # On a busy machine, threads that wait for each other at every step take ten times as long as one.
    with threadpool_limits(1):
        centred /= np.abs(centred).max()
        products = centred @ centred.T
        strengths, axes = np.linalg.eigh(products)
        start = axes[:, :-3:-1] * np.sqrt(strengths[:-3:-1].clip(min=0))
        lengths = products.diagonal()
        return _descend(_affinities(lengths[:, None] + lengths - 2 * products), 1e-4 * start / start[:, 0].std())


def _affinities(squared_distances: Floats) -> Floats:
    """Each point's Gaussian is as wide as gives it the perplexity's number of neighbours."""
    count = len(squared_distances)
    is_other = ~np.eye(count, dtype=bool)
    gaps = squared_distances[is_other].reshape(count, -1)
    gaps -= gaps.min(axis=1, keepdims=True)
    log_sharpness = np.zeros((count, 1), np.float32)
    for halving in range(_HALVINGS):
        # The cut keeps clear of subnormal numbers, which are slow.
        energies = (gaps * np.exp(log_sharpness)).clip(max=40)
        weights = np.exp(-energies)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * energies).sum(axis=1, keepdims=True) / total
        log_sharpness += np.sign(entropy - np.log(min(PERPLEXITY, (count - 1) / 3))) * 16 / 2**halving
    conditional = np.zeros_like(squared_distances)
    conditional[is_other] = (weights / total).ravel()
    return (conditional + conditional.T) / np.float32(2 * count)


def _descend(affinities: Floats, places: Floats) -> Floats:
    """Down the Kullback-Leibler divergence, with momentum and a gain for each coordinate."""
    count = len(places)
    ones, velocity, gains = np.ones((count, 1), np.float32), np.zeros_like(places), np.ones_like(places)
    for step in range(_STEPS):
        exaggeration, momentum = (_EXAGGERATION, 0.5) if step < _EXAGGERATED_STEPS else (1, 0.8)
        lengths = (places**2).sum(axis=1, keepdims=True)
        kernel = np.hstack([-2 * places, lengths + 1, ones]) @ np.hstack([places, ones, lengths]).T
        np.reciprocal(kernel, out=kernel)
        np.fill_diagonal(kernel, 0)
        forces = kernel * (-1 / (exaggeration * kernel.sum()))
        forces += affinities
        forces *= kernel
        sums = forces @ np.hstack([places, ones])
        gradient = 4 * exaggeration * (sums[:, 2:] * places - sums[:, :2])
        gains = np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8).clip(min=0.01)
        velocity = momentum * velocity - _RATE * gains * gradient
        places = places + velocity
    return places
