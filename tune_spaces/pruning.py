"""When a search gives a trial up."""

from collections.abc import Sequence
from math import ceil, hypot, sqrt
from statistics import fmean

FIRST_SESSION = 2
"""Session 1 says little about a setting, since nothing can be forgotten yet."""
FEWEST_RIVALS = 3
KEEP_ONE_IN = 3
_Z = 1.96


def reason_to_prune(curve: Sequence[float], rivals: Sequence[Sequence[float]], images: Sequence[int]) -> str | None:
    """A trial stops if it is behind the best third by more than its validation images could give by chance.

    A curve holds the running mean of accuracy. `rivals` are those of the trials that have come as far or were pruned
    before, and `images` counts each session's validation images.
    """
    session = len(curve)
    reached = sorted((rival[session - 1] for rival in rivals if len(rival) >= session), reverse=True)
    if session < FIRST_SESSION or len(reached) < FEWEST_RIVALS:
        return None
    mark = reached[min(ceil(len(rivals) / KEEP_ONE_IN), len(reached)) - 1]
    margin = _Z * hypot(*(_standard_error(value, images[:session]) for value in (curve[-1], mark)))
    if mark - curve[-1] <= margin:
        return None
    return (
        f"{mark - curve[-1]:.1f} points behind the best third of the trials, "
        f"where {images[session - 1]:,} validation images can show {margin:.1f}"
    )


def _standard_error(percent: float, images: Sequence[int]) -> float:
    """Agresti and Coull's. Sessions share their images, so their errors are taken to add up and not to cancel."""
    shares = [((percent / 100 * count + 2) / (count + 4), count + 4) for count in images]
    return 100 * fmean(sqrt(max(0, share * (1 - share)) / count) for share, count in shares)
