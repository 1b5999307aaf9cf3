"""A store's files, in a folder or on an object store."""

import contextlib
import json
import os
import re
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pyarrow import ArrowException, fs

from dail_core.errors import BadInput, DailError

FORMAT_VERSION = 1
MARKER = "dail-store.json"
REQUESTS_AT_ONCE = 16

Location = str | os.PathLike[str]
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class NoStore(BadInput):
    """Nothing has been stored at the place yet."""


class Unwritable(DailError):
    """The store takes no more, so no run of a sweep could keep its work."""


def unique_name() -> str:
    """A name that no other writer picks, and that sorts by time."""
    return f"{time.time_ns():016x}{secrets.token_hex(4)}"


def time_of(name: str) -> float:
    """When a name that starts with a unique one was made, as a POSIX time."""
    return int(name[:16], 16) / 1e9


class Files:
    """Whole-file reads and writes under one root. Opening refuses a store in a newer format."""

    def __init__(self, location: Location, *, create: bool = False) -> None:
        self.location = os.fspath(location)
        self.filesystem: fs.FileSystem
        try:
            if "://" in self.location:
                self.filesystem, self.root = fs.FileSystem.from_uri(self.location)
            else:
                self.location = self.root = Path(location).expanduser().absolute().as_posix()
                self.filesystem = fs.LocalFileSystem()
            self._check_format(create)
        except (OSError, ArrowException) as error:
            raise BadInput(f"The store at {self} cannot be opened: {error}") from None

    def __str__(self) -> str:
        """For messages, which end up in logs and records: without the credentials that a URI may hold."""
        return re.sub(r"(?<=://).*@", "", self.location)

    def _check_format(self, create: bool) -> None:
        # An empty marker is an upload that was cut off.
        if not self.size(MARKER):
            if not create:
                raise NoStore(f"There is no store at {self}. Run `dail run` or `dail sweep`, or use --store.")
            self.write(MARKER, json.dumps({"format": FORMAT_VERSION}).encode())
        try:
            version = int(json.loads(self.read(MARKER))["format"])
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{self.path(MARKER)} is damaged. Restore it: it gives the store's format.") from None
        if version > FORMAT_VERSION:
            raise BadInput(
                f"The store at {self} has format {version}, but this dail reads up to {FORMAT_VERSION}. Upgrade dail."
            )

    def path(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}"

    def for_each(self, visit: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """Threads hide an object store's latency. In a folder they would only fight over the interpreter."""
        if self.filesystem.type_name == "local":
            return list(map(visit, items))
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return list(pool.map(visit, items))

    def size(self, name: str) -> int | None:
        """The file's size in bytes, or None if there is no such file."""
        return self.filesystem.get_file_info(self.path(name)).size

    def sizes(self, folder: str) -> dict[str, int]:
        """The sizes of the files below a folder, by their sorted names relative to it."""
        start = len(self.path(folder)) + 1
        found = self.filesystem.get_file_info(fs.FileSelector(self.path(folder), allow_not_found=True, recursive=True))
        shown = (file for file in found if file.is_file and not file.base_name.startswith("."))
        return dict(sorted((file.path[start:], file.size or 0) for file in shown))

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(self.path(name), compression=None) as stream:
            return stream.read()

    def write(self, name: str, content: bytes) -> None:
        """In a folder the file appears whole or not at all. An object store has no rename, so readers check."""
        target = self.path(name)
        folder = target.rpartition("/")[0]
        is_local = isinstance(self.filesystem, fs.LocalFileSystem)
        draft = f"{folder}/.{unique_name()}" if is_local else target
        try:
            if is_local:
                self.filesystem.create_dir(folder)
            with self.filesystem.open_output_stream(draft, compression=None) as stream:
                stream.write(content)
            if is_local:
                self.filesystem.move(draft, target)
        except OSError as error:
            raise Unwritable(
                f"The store at {self} cannot be written: {error}. Finished work is intact; "
                "fix the cause and run the same command again."
            ) from None
        finally:
            if is_local:
                with contextlib.suppress(OSError):
                    self.filesystem.delete_file(draft)

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))
