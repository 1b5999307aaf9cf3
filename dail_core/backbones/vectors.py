"""No network at all, for a source of ready-made feature vectors."""

from dail_core.models.top import Unchanged


class Vectors(Unchanged):
    """The vectors take the place of a frozen network's features."""

    title = "vectors"
