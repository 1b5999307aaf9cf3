"""A store's files, in a folder or on an object store."""

import contextlib
import errno
import json
import re
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from pyarrow import ArrowException, fs

from dail_core.errors import BadInput, DamagedFile, StoreFailed
from dail_core.hashing import digest_bytes
from dail_core.store.address import Address
from dail_core.store.address import Location as Location
from dail_core.store.outages import Patience

FORMAT_VERSION = 2
MARKER = "dail-store.json"
REQUESTS_AT_ONCE = 16
READS_OF_A_BAD_FILE = 3
BRIEF_WAIT_SECONDS = 20.0
LONG_WAIT_SECONDS = 30 * 60.0


class NoStore(BadInput):
    """Nothing has been stored at the place yet."""


def unique_name() -> str:
    """A name that no other writer picks, and that sorts by time."""
    return f"{time.time_ns():016x}{secrets.token_hex(4)}"


def time_of(name: str) -> float | None:
    """When a name that starts with a unique one was made, as a POSIX time. None for any other name."""
    return int(name[:16], 16) / 1e9 if re.match(r"[0-9a-f]{24}", name) else None


def format_in(marker: bytes) -> int:
    """Raises ValueError unless this dail reads the format."""
    try:
        version = int(json.loads(marker)["format"])
    except (ValueError, KeyError, TypeError, OverflowError):
        raise ValueError(f"{MARKER}, which gives the format, is damaged. Restore it") from None
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, but this dail reads up to {FORMAT_VERSION}. Upgrade dail")
    return version


class ReadOnlyFiles:
    """Whole-file reads under one root, and no way to change it. Opening refuses a store in a newer format."""

    def __init__(self, location: Location) -> None:
        self._open(location, BRIEF_WAIT_SECONDS, self._refuse_absent)

    def _open(self, location: Location, seconds_to_wait: float, if_absent: Callable[[], None]) -> None:
        self.location = Address.of(location)
        self._is_local = "://" not in self.location or self.location.startswith("file://")
        self._patience = Patience(self.location, seconds_to_wait, is_remote=not self._is_local)
        try:
            self._filesystem, self._root = self._request("opened", self.location.connect)
            # An empty marker is an upload that was cut off.
            if not self.size(MARKER):
                if_absent()
            self._format = self.read_checked(MARKER, format_in)
        except DamagedFile as error:
            raise BadInput(f"The store at {self} cannot be opened: {error.__cause__}.") from None
        except StoreFailed as error:
            # An address comes from a store that was open, so it is no mistake of the user's.
            raise error if isinstance(location, Address) else BadInput(error) from None

    def _refuse_absent(self) -> None:
        raise NoStore(f"There is no store at {self}. Run `dail run` or `dail sweep`, or use --store.")

    def __str__(self) -> str:
        return str(self.location)

    def path(self, name: str) -> str:
        """Where users find a file."""
        return f"{self.location.rstrip('/')}/{name}"

    def stop_waiting(self) -> None:
        """For work that is being interrupted: no thread waits out an outage any more."""
        self._patience.give_up()

    def for_each[Item, Answer](self, visit: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """Threads hide an object store's latency. In a folder they would only fight over the interpreter."""
        if self._is_local:
            return list(map(visit, items))
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            try:
                return list(pool.map(visit, items))
            except KeyboardInterrupt:
                self.stop_waiting()
                raise

    def size(self, name: str) -> int | None:
        """The file's size in bytes, or None if there is no such file."""
        return self._request("read", lambda: self._filesystem.get_file_info(self._inner(name))).size

    def sizes(self, folder: str) -> dict[str, int]:
        """The sizes of the files below a folder, by their sorted names relative to it."""
        below = fs.FileSelector(self._inner(folder), allow_not_found=True, recursive=True)
        found = self._request("read", lambda: self._filesystem.get_file_info(below))
        shown = (file for file in found if file.is_file and not file.base_name.startswith("."))
        return dict(sorted((file.path[len(below.base_dir) + 1 :], file.size or 0) for file in shown))

    def read(self, name: str) -> bytes:
        return self._request("read", lambda: self._download(self._inner(name)))

    def read_checked[Answer](self, name: str, parse: Callable[[bytes], Answer]) -> Answer:
        """`parse` raises ValueError on bad content. The fault may lie in the reading, so the file is read again."""
        for _ in range(READS_OF_A_BAD_FILE):
            try:
                return parse(self.read(name))
            except ValueError as error:
                cause = error
        raise DamagedFile(f"{self.path(name)} is damaged.") from cause

    def read_intact(self, name: str) -> bytes | None:
        """A file that has its digest in its name. None if it is gone or damaged."""

        def checked(content: bytes) -> bytes:
            if digest_bytes(content) not in name.rpartition("/")[2]:
                raise ValueError(name)
            return content

        with contextlib.suppress(FileNotFoundError, DamagedFile):
            return self.read_checked(name, checked)
        return None

    def _inner(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    def _download(self, path: str) -> bytes:
        with self._filesystem.open_input_stream(path, compression=None) as stream:
            return stream.read()

    def _request[Answer](self, verb: str, request: Callable[[], Answer]) -> Answer:
        try:
            return self._patience.call(request)
        except (OSError, ArrowException, UnicodeError) as error:
            if isinstance(error, FileNotFoundError) and verb == "read":
                raise
            raise StoreFailed(
                f"The store at {self} cannot be {verb}: {str(error).rstrip('.')}. Finished work is intact; "
                "fix the cause and run the same command again."
            ) from None


class Files(ReadOnlyFiles):
    """A store that may be changed. It waits out a long outage, unless it is not `patient`."""

    def __init__(self, location: Location, *, create: bool = False, patient: bool = True) -> None:
        wait = LONG_WAIT_SECONDS if patient else BRIEF_WAIT_SECONDS
        # A place that has never answered is more likely mistyped than down.
        first_wait = wait if isinstance(location, Address) else BRIEF_WAIT_SECONDS
        self._open(location, first_wait, self._mark if create else self._refuse_absent)
        self._patience.seconds = wait

    def _mark(self) -> None:
        self._put(MARKER, json.dumps({"format": FORMAT_VERSION}).encode())
        self._format = FORMAT_VERSION

    def write(self, name: str, content: bytes) -> None:
        """In a folder the file appears whole or not at all. An object store has no rename, so readers check."""
        if self._format < FORMAT_VERSION:
            # What is there stays as it is. An older dail must refuse the store, since it cannot read what is added.
            self._mark()
        self._put(name, content)

    def delete(self, name: str) -> None:
        def remove() -> None:
            with contextlib.suppress(FileNotFoundError):
                self._filesystem.delete_file(self._inner(name))

        self._request("changed", remove)

    def set_aside(self, name: str) -> None:
        """Moves a damaged file to `damaged/`, where nothing reads or deletes it."""
        target = self._inner(f"damaged/{unique_name()}.{name.replace('/', '.')}")

        def move() -> None:
            if self._is_local:
                self._filesystem.create_dir(self._inner("damaged"))
            with contextlib.suppress(FileNotFoundError):
                self._filesystem.move(self._inner(name), target)

        if self.size(name) is not None:
            self._request("changed", move)

    def _put(self, name: str, content: bytes) -> None:
        put = self._put_by_renaming if self._is_local else self._upload
        self._request("written", lambda: put(self._inner(name), content))

    def _upload(self, path: str, content: bytes) -> None:
        with self._filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)

    def _put_by_renaming(self, path: str, content: bytes) -> None:
        folder = path.rpartition("/")[0]
        draft = f"{folder}/.{unique_name()}"
        self._filesystem.create_dir(folder)
        try:
            self._upload(draft, content)
            # An object store's client checks its uploads. Nothing does that for a mounted folder.
            if self._download(draft) != content:
                raise OSError(errno.EIO, f"{path} does not read back as it was written")
            self._filesystem.move(draft, path)
        except BaseException:
            with contextlib.suppress(OSError):
                self._filesystem.delete_file(draft)
            raise
