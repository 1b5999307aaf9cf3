"""How long work tells whoever is watching."""

from collections.abc import Callable

Advance = Callable[[int], None]
"""Called with the number of images trained since the last call."""


def unwatched(images: int) -> None:
    """The `Advance` of work that nobody watches."""
