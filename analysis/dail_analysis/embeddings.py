"""t-SNE of a run's sample of held-out features. It is slow, so the machine's cache keeps each result."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dail_core.errors import DailError
from dail_core.hashing import digest_bytes
from dail_core.machine_cache import cache_folder
from dail_core.outputs import whole_file

MOST_SESSIONS = 4
MOST_IMAGES = 400
_FEWEST_IMAGES = 5
_OPTIONS: dict[str, Any] = {"max_iter": 400, "angle": 0.7, "init": "pca", "random_state": 0}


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
            projections.append(Projection(int(session), images, _tsne(np.stack(list(images["vector"].to_numpy())))))
    return projections


def _tsne(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    # t-SNE's start divides by the features' spread, which a collapsed model does not have.
    if vectors.shape[1] < 2 or not np.ptp(vectors, axis=0).any():
        return np.zeros((len(vectors), 2), np.float32)
    path = cache_folder() / "tsne" / digest_bytes(repr((_OPTIONS, vectors.shape)).encode(), vectors.tobytes())
    with contextlib.suppress(OSError):
        if len(kept := path.read_bytes()) == 8 * len(vectors):
            return np.frombuffer(kept, "<f4").reshape(-1, 2)
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    # On a busy machine, threads that wait for each other at every step take ten times as long as one.
    with threadpool_limits(1):
        fitted = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), **_OPTIONS).fit_transform(vectors)
    places = np.ascontiguousarray(fitted, "<f4")
    with contextlib.suppress(DailError), whole_file(path, overwrite=True) as draft:
        draft.write_bytes(places.tobytes())
    return places
