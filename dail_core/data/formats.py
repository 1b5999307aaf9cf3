"""Which kind of source `data.source` is."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dail_core.data.benchmarks import cifar, domainnet, idigits
from dail_core.data.benchmarks.download import fetch
from dail_core.data.cache import cache_folder
from dail_core.data.digits import read_digits
from dail_core.data.folders import IMAGE_SUFFIXES, read_folders
from dail_core.data.listing import Listing
from dail_core.data.lists import LIST_NAME, read_lists
from dail_core.data.manifest import read_manifest
from dail_core.data.names import some_of
from dail_core.data.paths import files_below, setting_path
from dail_core.errors import BadInput
from dail_core.settings.data import BUILT_IN_SOURCES, DataSettings

BENCHMARKS = {"cifar100": cifar, "idigits": idigits, "idomainnet": domainnet}

_KINDS = "a folder of images, Parquet files or lists, a .parquet, .csv or .txt file"


@dataclass(frozen=True)
class Found:
    files: Sequence[Path]
    """All whose content matters. Empty for a source that its name and checksums fix."""
    read: Callable[[], Listing]
    notes: tuple[str, ...] = ()


def find_source(settings: DataSettings) -> Found:
    if settings.source == "digits":
        return Found([], lambda: read_digits(settings.image_size))
    if settings.source in BENCHMARKS:
        return Found([], lambda: _download(settings))
    path = setting_path("data.source", settings.source, f"Give {_KINDS}, or one of {', '.join(BUILT_IN_SOURCES)}.")
    return _in_folder(path, settings) if path.is_dir() else _in_file(path, settings)


def _download(settings: DataSettings) -> Listing:
    benchmark, folder = BENCHMARKS[settings.source], cache_folder() / "downloads" / settings.source
    fetch(benchmark.DOWNLOADS, folder)
    listing: Listing = benchmark.read([folder / download.name for download in benchmark.DOWNLOADS], settings)
    return listing


def _in_file(path: Path, settings: DataSettings) -> Found:
    match path.suffix.lower():
        case ".parquet":
            return _parquet(path, [path], settings)
        case ".csv" | ".tsv":
            return _listed([path], read_manifest(path, settings))
        case ".txt":
            return _listed([path], read_lists([path]))
    if cifar.recognise([path]):
        return Found([path], lambda: cifar.read([path], settings))
    raise BadInput(f"data.source = {str(path)!r} is no kind of file that dail reads. Give {_KINDS}.")


def _in_folder(root: Path, settings: DataSettings) -> Found:
    files = list(files_below(root))
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    lists = [path for path in files if LIST_NAME.fullmatch(path.name) and len(path.parts) - len(root.parts) <= 3]
    tables = [path for path in files if path.suffix.lower() == ".parquet"]
    cifar_files, digit_files = cifar.recognise(files), idigits.recognise(files)
    if cifar_files and digit_files:
        raise BadInput(f"{root} holds both {cifar_files[0]} and {digit_files[0]}. Give the folder of one data set.")
    if cifar_files:
        return Found(cifar_files, lambda: cifar.read(cifar_files, settings))
    if digit_files:
        return Found(digit_files, lambda: idigits.read(digit_files, settings))
    if lists:
        return _listed(lists, read_lists(lists))
    if images:
        others = [str(path.relative_to(root)) for path in files if path.suffix.lower() not in IMAGE_SUFFIXES]
        notes = (f"Files that are not images are left out: {some_of(others, limit=5)}.",) if others else ()
        return replace(_listed([], read_folders(root, images)), notes=notes)
    if tables:
        return _parquet(root, tables, settings)
    raise BadInput(f"data.source = {str(root)!r} holds no images. Give {_KINDS}.")


def _listed(indexes: Sequence[Path], listing: Listing) -> Found:
    """A source whose images are files of their own, or members of zip files."""
    files = [item for item in listing.contents if isinstance(item, Path)]
    archives = {str(item.root.filename) for item in listing.contents if isinstance(item, zipfile.Path)}
    return Found([*indexes, *files, *map(Path, sorted(archives))], lambda: listing)


def _parquet(root: Path, paths: Sequence[Path], settings: DataSettings) -> Found:
    def read() -> Listing:
        from dail_core.data.parquet import read_parquet

        return read_parquet(root, paths, settings)

    return Found(paths, read)
