"""CIFAR-100 (A. Krizhevsky, 2009): the archive `cifar-100-python.tar.gz`, or the folder that it unpacks to."""

import pickle
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dail_core.data.benchmarks.download import Download, verified
from dail_core.data.columns import choose_columns, make_listing
from dail_core.data.listing import Listing
from dail_core.data.names import Part
from dail_core.data.parts import Parts
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

DOWNLOADS = [Download("https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85")]

FOLDER = "cifar-100-python"
PICKLES = ("train", "test", "meta")


def recognise(files: Sequence[Path]) -> list[Path]:
    archives = [path for path in files if path.name == DOWNLOADS[0].name]
    return archives[:1] or [path for path in files if path.name in PICKLES and path.parent.name == FOLDER]


def read(files: Sequence[Path], settings: DataSettings) -> Listing:
    if files[0].name in PICKLES:
        return _read_folder(files[0].parent, settings)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(verified(files[0], DOWNLOADS[0])) as archive:
        archive.extractall(scratch, filter="data")
        return _read_folder(Path(scratch, FOLDER), settings)


def _read_folder(folder: Path, settings: DataSettings) -> Listing:
    return Listing.join([_read_part(folder, "train", settings), _read_part(folder, "test", settings)])


def _read_part(folder: Path, part: Part, settings: DataSettings) -> Listing:
    from torchvision.datasets import CIFAR100

    try:
        images = CIFAR100(folder.parent, train=part == "train").data
    except RuntimeError:
        raise BadInput(
            f"{folder} does not hold the original files {', '.join(PICKLES)}, and others are not unpickled. "
            f"Get them again from {DOWNLOADS[0].url}."
        ) from None
    # torchvision has checked the checksum of all three files, but it keeps no superclasses.
    rows, meta = _unpickle(folder / part), _unpickle(folder / "meta")
    table = {
        f"{level}_label": [meta[f"{level}_label_names"][label] for label in rows[f"{level}_labels"]]
        for level in ("fine", "coarse")
    }
    table["label"] = list(map(str, rows["fine_labels"]))
    values = {role: table[column] for role, column in choose_columns(list(table), settings, folder).items()}
    return make_listing(
        [f"{name} (CIFAR-100 {part})" for name in rows["filenames"]], images, values, Parts(), part=part
    )


def _unpickle(path: Path) -> Any:
    return pickle.loads(path.read_bytes(), encoding="latin1")
