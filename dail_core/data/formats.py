"""Which kind of source `data.source` is."""

import contextlib
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dail_core.data import manifest
from dail_core.data.archives import read_zip
from dail_core.data.benchmarks import cifar, domainnet, idigits, mnist
from dail_core.data.benchmarks.download import fetch, verified
from dail_core.data.digits import read_digits
from dail_core.data.disguised_parts import check_domains
from dail_core.data.folders import read_folders
from dail_core.data.listing import Listing
from dail_core.data.lists import lists_among, read_lists
from dail_core.data.names import some_of
from dail_core.data.parts import Parts, guess_part
from dail_core.data.paths import files_below, is_image, setting_path
from dail_core.data.side_files import with_listed_parts
from dail_core.data.spreadsheet import NoHeader, Sheet
from dail_core.errors import BadInput
from dail_core.machine_cache import cache_folder
from dail_core.settings.data import BUILT_IN_SOURCES, DataSettings

BENCHMARKS = {"cifar100": cifar, "classic_mnist": mnist, "idigits": idigits, "idomainnet": domainnet}

_KINDS = "a folder of images, Parquet files or lists, a .parquet, .csv, .jsonl, .txt or .zip file"


@dataclass(frozen=True)
class Found:
    files: Sequence[Path]
    """All whose content matters. Empty for a source that its name and checksums fix."""
    read: Callable[[Path], Listing]
    """Takes a folder for scratch files, which lasts until the images are decoded."""
    notes: tuple[str, ...] = ()


def find_source(settings: DataSettings, parts: Parts) -> Found:
    if settings.source == "digits":
        return Found([], lambda _: read_digits(settings.image_size))
    if settings.source in BENCHMARKS:
        return Found([], lambda _: _download(settings))
    path = setting_path("data.source", settings.source, f"Give {_KINDS}, or one of {', '.join(BUILT_IN_SOURCES)}.")
    return _in_folder(path, settings, parts) if path.is_dir() else _in_file(path, settings, parts)


def _download(settings: DataSettings) -> Listing:
    benchmark, folder = BENCHMARKS[settings.source], cache_folder() / "downloads" / settings.source
    fetch(benchmark.DOWNLOADS, folder)
    listing: Listing = benchmark.read([verified(folder / file.name, file) for file in benchmark.DOWNLOADS], settings)
    return listing


def _in_file(path: Path, settings: DataSettings, parts: Parts) -> Found:
    def unpacked(folder: Path) -> Listing:
        found = _in_folder(folder, settings, parts)
        listing = found.read(folder)
        return replace(listing, notes=found.notes + listing.notes)

    match path.suffix.lower():
        case ".parquet":
            return _parquet(path, [path], settings, parts)
        case suffix if suffix in manifest.SUFFIXES:
            return _manifests(path, {path: manifest.read_table(path)}, settings, parts)
        case ".txt":
            return _listed([path], read_lists([path], parts))
        case ".zip":
            return Found([path], lambda scratch: read_zip(path, scratch, unpacked))
    if cifar.recognise([path]):
        return Found([path], lambda _: cifar.read([path], settings))
    raise BadInput(f"data.source = {str(path)!r} is no kind of file that dail reads. Give {_KINDS}.")


def _in_folder(root: Path, settings: DataSettings, parts: Parts) -> Found:
    files = list(files_below(root))
    images, others = [path for path in files if is_image(path)], [path for path in files if not is_image(path)]
    lists = lists_among(others, root)
    tables = [path for path in others if path.suffix.lower() == ".parquet"]
    cifar_files, digit_files = cifar.recognise(others), idigits.recognise(files)
    if cifar_files and digit_files:
        raise BadInput(f"{root} holds both {cifar_files[0]} and {digit_files[0]}. Give the folder of one data set.")
    if cifar_files:
        return Found(cifar_files, lambda _: cifar.read(cifar_files, settings))
    if digit_files:
        return Found(digit_files, lambda _: idigits.read(digit_files, settings))
    if lists:
        return _listed(lists, read_lists(lists, parts, root))
    if tables and (not images or _images_in(tables) > len(images)):
        return replace(_parquet(root, tables, settings, parts), notes=_left_out("Image files", images, root))
    if not images:
        raise BadInput(f"data.source = {str(root)!r} holds no images. Give {_KINDS}.")
    found = _labelled_images(root, images, others, settings, parts)
    used = set(found.files)
    unread = [path for path in others if path not in used]
    return replace(found, notes=found.notes + _left_out("Files that are not images", unread, root))


def _labelled_images(root: Path, images: list[Path], others: list[Path], settings: DataSettings, parts: Parts) -> Found:
    """Classes come from Hugging Face's metadata files, or else from folders, or else from any table of the images."""
    # A competition's sample submission has made-up classes.
    texts = [
        p for p in others if p.suffix.lower() in (*manifest.SUFFIXES, ".txt") and "submission" not in p.name.lower()
    ]
    tables = [path for path in texts if path.suffix.lower() != ".txt"]

    def labelled(sheets: dict[Path, Sheet]) -> dict[Path, Sheet]:
        return {path: sheet for path, sheet in sheets.items() if manifest.has_classes(path, sheet, settings)}

    def from_tables(sheets: dict[Path, Sheet]) -> Found:
        found = _manifests(root, labelled(sheets) or sheets, settings, parts)
        listed = set(found.files)
        unlisted = [image for image in images if image not in listed]
        return replace(found, notes=found.notes + _left_out("Images that no table gives a class", unlisted, root))

    if sheets := labelled(_readable([path for path in tables if path.stem.lower() == "metadata"])):
        return from_tables(sheets)
    try:
        listing, answer_files = read_folders(root, images, texts, parts)
    except BadInput as as_folders:
        try:
            if sheets := _readable(tables):
                return from_tables(sheets)
        except BadInput as as_tables:
            raise BadInput(f"{as_folders}\nA table there does not give the classes either: {as_tables}") from None
        raise
    if len(classes := {entry.class_name for entry in listing.entries}) == 1:
        sheets = _readable(tables)
        if labelled(sheets) or (sheets and guess_part(*classes)):
            return from_tables(sheets)
    listing, dividing = with_listed_parts(listing, texts, parts)
    listing = replace(listing, notes=listing.notes + check_domains(listing.entries, parts))
    return _listed([*answer_files, *dividing], listing)


def _readable(tables: Sequence[Path]) -> dict[Path, Sheet]:
    """Those that have a column of images."""
    sheets = {}
    for path in tables:
        with contextlib.suppress(NoHeader):
            sheets[path] = manifest.read_table(path)
    return sheets


def _left_out(what: str, paths: Sequence[Path], root: Path) -> tuple[str, ...]:
    names = [path.relative_to(root).as_posix() for path in paths]
    return (f"{what} are left out: {some_of(names, limit=5)}.",) if names else ()


def _manifests(root: Path, sheets: dict[Path, Sheet], settings: DataSettings, parts: Parts) -> Found:
    return _listed(list(sheets), manifest.read_manifests(root, sheets, settings, parts))


def _listed(indexes: Sequence[Path], listing: Listing) -> Found:
    """A source whose images are files of their own, or members of zip files."""
    files = [item for item in listing.contents if isinstance(item, Path)]
    archives = {str(item.root.filename) for item in listing.contents if isinstance(item, zipfile.Path)}
    return Found([*indexes, *files, *map(Path, sorted(archives))], lambda _: replace(listing, notes=()), listing.notes)


def _images_in(tables: Sequence[Path]) -> int:
    from dail_core.data.parquet import count_images

    return sum(map(count_images, tables))


def _parquet(root: Path, paths: Sequence[Path], settings: DataSettings, parts: Parts) -> Found:
    def read(_: Path) -> Listing:
        from dail_core.data.parquet import read_parquet

        return read_parquet(root, paths, settings, parts)

    return Found(paths, read)
