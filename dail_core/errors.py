"""The errors that users are meant to read. Anything else is a bug and keeps its traceback."""

import re

# One slash is what pathlib leaves of a URI's two.
_CREDENTIALS = re.compile(r"(\w:/{1,2})[^\s/:@]*:\S*@")


def without_credentials(text: str) -> str:
    """Drops `KEY:SECRET@` from each URI in the text."""
    return _CREDENTIALS.sub(r"\1", text)


class DailError(Exception):
    """Work could not be finished. The command exits with status 1."""

    def __init__(self, message: object = "") -> None:
        # Messages quote what users typed, and end up in logs and records.
        super().__init__(without_credentials(str(message)))


class BadInput(DailError, ValueError):
    """A setting, file or argument was refused before any work. The command exits with status 2."""


class Diverged(DailError):
    """The loss stopped being finite. Trying again would give the same result."""


class DamagedFile(DailError):
    """A stored file is missing or does not match its checksum."""


class StoreFailed(DailError):
    """The store cannot be read or written, so no run of a sweep could keep its work."""
