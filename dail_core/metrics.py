"""Accuracy, forgetting, and how well components match the true domains. Accuracies are in percent."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cell = Mapping[str, Any]
"""A row of the `cells` table."""


def accuracies(cells: Sequence[Cell]) -> dict[str, float]:
    """Of one session's cells. Those without held-out images do not count."""
    tested = [cell for cell in cells if cell["test_images"]]
    by_domain = defaultdict(list)
    for cell in tested:
        by_domain[cell["domain"]].append(cell)
    return {
        "accuracy": _pooled(tested),
        "pair_accuracy": fmean(_pooled([cell]) for cell in tested),
        "worst_domain_accuracy": min(map(_pooled, by_domain.values())),
    }


def forgetting_and_transfer(cells: Sequence[Cell]) -> dict[str, float | None]:
    """At the last session of the cells, which are in session order. Means over the pairs that arrived before it.

    Forgetting is a pair's best earlier accuracy minus its accuracy now. Backward transfer is its accuracy now minus
    that in the session where it arrived.
    """
    history = defaultdict(list)
    for cell in cells:
        if cell["test_images"]:
            history[cell["class"], cell["domain"]].append((cell["session"], _pooled([cell])))
    now = cells[-1]["session"]
    curves = [[value for _, value in seen] for seen in history.values() if len(seen) > 1 and seen[-1][0] == now]
    if not curves:
        return {"forgetting": None, "backward_transfer": None}
    return {
        "forgetting": fmean(max(curve[:-1]) - curve[-1] for curve in curves),
        "backward_transfer": fmean(curve[-1] - curve[0] for curve in curves),
    }


def domain_agreement(
    labels: NDArray[np.int64], components: NDArray[np.int64], domains: NDArray[np.int64]
) -> dict[str, float | None]:
    """Purity over all images, and NMI as a mean over the classes that have several domains."""
    majority, scores = 0, []
    for label in np.unique(labels):
        rows, columns = (np.unique(values[labels == label], return_inverse=True)[1] for values in (components, domains))
        counts = np.zeros((rows.max() + 1, columns.max() + 1))
        np.add.at(counts, (rows, columns), 1)
        majority += int(counts.max(axis=1).sum())
        if counts.shape[1] > 1:
            apart = _entropy(counts.sum(axis=0)) + _entropy(counts.sum(axis=1))
            scores.append(2 * (apart - _entropy(counts)) / apart)
    return {"purity": float(majority / len(labels)), "nmi": fmean(scores) if scores else None}


def _pooled(cells: Iterable[Cell]) -> float:
    correct, total = map(sum, zip(*((cell["correct"], cell["test_images"]) for cell in cells), strict=True))
    return float(100 * correct / total)


def _entropy(counts: NDArray[np.float64]) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
