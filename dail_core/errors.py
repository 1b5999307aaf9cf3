"""The errors that users are meant to read. Anything else is a bug and keeps its traceback."""


class DailError(Exception):
    """Work could not be finished. The command exits with status 1."""


class BadInput(DailError, ValueError):
    """A setting, file or argument was refused before any work. The command exits with status 2."""


class Diverged(DailError):
    """The loss stopped being finite. Trying again would give the same result."""


class DamagedFile(DailError):
    """A stored file is missing or does not match its checksum."""
