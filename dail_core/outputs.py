"""Files outside the store. Each is replaced whole or not at all."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from dail_core.errors import BadInput, DailError
from dail_core.user_paths import user_path


def output_path(name: str | os.PathLike[str], *, overwrite: bool = True) -> Path:
    """Refuses a name that cannot take a file. Call it before long work, too."""
    if scheme := re.match(r"(\w{2,}):/", os.fspath(name)):
        raise BadInput(f"An output cannot go to {scheme[1]}://. Give the name of a file on this machine.")
    path = user_path(name).absolute()
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is a folder or a device. Give the name of a file.")
        if path.exists() and not overwrite:
            raise BadInput(f"{path} exists. Give another name.")
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    return path


@contextlib.contextmanager
def whole_file(name: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Yields the path of a draft, which takes the file's place once the block has ended without an error."""
    path = Path(os.path.realpath(output_path(name, overwrite=overwrite)))
    draft = path.with_name(f".dail-{secrets.token_hex(8)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("r+b") as file:
            # A network file system may report a full disk only now.
            os.fsync(file)
        with contextlib.suppress(OSError):
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise DailError(f"{path} cannot be written: {error.strerror or error}. Nothing was replaced.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
