"""From `data.source` to a decoded image set."""

from pathlib import Path

from dail_core.code import code_digest
from dail_core.data.cache import cached_images
from dail_core.data.images import ImageSet, Listing
from dail_core.errors import BadInput
from dail_core.hashing import digest
from dail_core.settings.data import DataSettings


def open_images(settings: DataSettings) -> ImageSet:
    paths = [] if settings.source == "digits" else _find_files(settings.source)
    # A file's change time moves with every edit and cannot be set back, so no edit goes unseen.
    stamps = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in paths]
    reading = settings.model_dump(include={"source", "class_column", "domain_column", "image_size"})
    key = digest(reading, stamps, code_digest(__name__))
    return cached_images(key, settings.image_size, lambda: _read(paths, settings))


def _find_files(source: str) -> list[Path]:
    paths = sorted(Path(source).rglob("[!.]*.parquet"))
    if not paths:
        raise BadInput(f"data.source = {source!r} is not a folder with Parquet files. Give such a folder, or 'digits'.")
    return paths


def _read(paths: list[Path], settings: DataSettings) -> Listing:
    from dail_core.data.digits import read_digits
    from dail_core.data.parquet import read_parquet

    return read_parquet(paths, settings) if paths else read_digits(settings.image_size)
