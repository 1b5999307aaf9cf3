"""t-SNE of a run's sample of held-out features."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dail_analysis.tsne import tsne

MOST_SESSIONS = 4
MOST_IMAGES = 400
_FEWEST_IMAGES = 5


@dataclass(frozen=True)
class Projection:
    session: int
    images: pa.Table
    """Their class, domain and component."""
    places: NDArray[np.float32]


def project(embeddings: pa.Table) -> list[Projection]:
    """Of evenly spaced sessions, the first and the last among them."""
    session_of = embeddings["session"].to_numpy()
    sessions = np.unique(session_of)
    projections = []
    for session in sessions[np.linspace(0, len(sessions) - 1, min(MOST_SESSIONS, len(sessions))).round().astype(int)]:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(session_of == session))[:MOST_IMAGES]
        if len(rows) >= _FEWEST_IMAGES:
            images = embeddings.take(np.sort(rows))
            projections.append(Projection(int(session), images, tsne(np.stack(list(images["vector"].to_numpy())))))
    return projections
