"""Where a store is, in a form that is safe to show."""

import os
import re
from typing import Self

from pyarrow import ArrowException, fs

from dail_core.errors import BadInput
from dail_core.user_paths import user_path

Location = str | os.PathLike[str]

# Left to itself, Google's client tries for 15 minutes without a word.
_GCS_RETRY = "retry_limit_seconds=3"


class Address(str):
    """As text, it holds no credentials and no options. They travel with the object, also to another process."""

    _full: str

    @classmethod
    def of(cls, location: Location) -> Self:
        if isinstance(location, cls):
            return location
        if not isinstance(location, str | os.PathLike) or not (full := os.fspath(location)) or "\0" in full:
            raise BadInput("The store needs the name of a folder, or a URI.")
        if "://" not in full:
            if scheme := re.match(r"(\w{2,}):/", full):
                raise BadInput(f"A store's URI has two slashes, as in {scheme[1]}://bucket. Give it as text.")
            full = user_path(full).absolute().as_posix()
        address = cls(shown(full))
        address._full = full
        return address

    def connect(self) -> tuple[fs.FileSystem, str]:
        """The file system, and the store's path in it."""
        uri = self._full
        if "://" not in uri:
            return fs.LocalFileSystem(), uri
        if uri.startswith(("gs://", "gcs://")) and "retry_limit_seconds=" not in uri:
            uri += ("&" if "?" in uri else "?") + _GCS_RETRY
        try:
            return fs.FileSystem.from_uri(uri)
        except (ArrowException, ValueError) as error:
            # Arrow quotes a URI that it cannot parse, and points at a character.
            cause = "it is no URI of a file system that Arrow knows" if uri in str(error) else str(error).rstrip(".")
            raise BadInput(
                f"The store at {self} cannot be opened: {cause}. In a key or a secret, write / as %2F and @ as %40."
            ) from None


def shown(location: str) -> str:
    """A URI without its credentials and options, even if they are not escaped as they should be."""
    scheme, is_uri, rest = location.partition("://")
    if not is_uri:
        return location
    credentials = re.match(r"[^/?]*:.*@|[^/?]*@", rest, re.DOTALL)
    place = re.split(r"[?#]", rest[credentials.end() if credentials else 0 :])[0]
    # With `?` before the last `@`, or `:` before no port, there is no telling which part is the secret.
    is_unclear = (credentials and "?" in credentials[0]) or re.match(r"[^/]*:(?!\d+(/|$))", place)
    return f"{scheme}://{'...' if is_unclear else place}"
