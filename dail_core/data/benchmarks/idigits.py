"""iDigits: MNIST (LeCun, Cortes and Burges), SVHN (Netzer et al.), MNIST-M and SynthDigits (Ganin and Lempitsky)."""

import gzip
import io
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dail_core.data.benchmarks import mnist
from dail_core.data.benchmarks.download import Download, missing_files, verified
from dail_core.data.listing import Entry, Listing
from dail_core.data.lists import read_lists
from dail_core.data.names import Part
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

_SVHN = "http://ufldl.stanford.edu/housenumbers"
_MNIST_M = "https://github.com/liyxi/mnist-m/releases/download/data"
_SYNTH = "https://github.com/liyxi/synthetic-digits/releases/download/data"

DOWNLOADS = [
    *mnist.DOWNLOADS,
    Download(f"{_SVHN}/train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"),
    Download(f"{_SVHN}/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"),
    Download(f"{_MNIST_M}/mnist_m_train.pt.tar.gz", "191ed53db9933bd85cc9700558847391"),
    Download(f"{_MNIST_M}/mnist_m_test.pt.tar.gz", "e11cb4d7fff76d7ec588b1134907db59"),
    Download(f"{_SYNTH}/synth_train.pt.gz", "d0e99daf379597e57448a89fc37ae5cf"),
    Download(f"{_SYNTH}/synth_test.pt.gz", "669d94c04d1c91552103e9aded0ee625"),
]

Arrays = tuple[Any, Any]
"""Images, and their digits."""


def _read_mat(path: Path) -> Arrays:
    from torchvision.datasets import SVHN

    class OneFile(SVHN):  # type: ignore[misc]
        """SynthDigits has SVHN's layout under other names."""

        split_list = {"train": ["", path.name, None]}  # noqa: RUF012

    loaded = OneFile(path.parent)
    return loaded.data.transpose(0, 2, 3, 1), loaded.labels


def _read_tensors(path: Path) -> Arrays:
    import torch

    content = _unzipped(path)
    if ".tar" in path.suffixes:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            member = next(m for m in archive if Path(m.name).name == path.name.removesuffix(".tar.gz"))
            content = (archive.extractfile(member) or io.BytesIO()).read()
    images, labels = torch.load(io.BytesIO(content), weights_only=True)
    return images.numpy(), labels.numpy()


def _unzipped(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@dataclass(frozen=True)
class _Format:
    """One way in which a domain is stored: the names of its files, those for training first."""

    names: tuple[str, ...]
    load: Callable[..., Arrays] | None
    """From one part's files. None: they are lists of image files."""


_IDX = tuple(f"{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1"))
_FORMATS = {
    "mnist": [
        _Format(tuple(name.replace("-idx", joint) + suffix for name in _IDX), mnist.read_idx)
        for joint, suffix in (("-idx", ".gz"), ("-idx", ""), (".idx", ""))
    ],
    "mnist_m": [
        _Format(("mnist_m_train.pt.tar.gz", "mnist_m_test.pt.tar.gz"), _read_tensors),
        _Format(("mnist_m_train_labels.txt", "mnist_m_test_labels.txt"), None),
    ],
    "svhn": [_Format(("train_32x32.mat", "test_32x32.mat"), _read_mat)],
    "synth": [
        _Format(("synth_train.pt.gz", "synth_test.pt.gz"), _read_tensors),
        _Format(("synth_train_32x32.mat", "synth_test_32x32.mat"), _read_mat),
    ],
}


def recognise(files: Sequence[Path]) -> list[Path]:
    names = {name for formats in _FORMATS.values() for form in formats for name in form.names}
    found = [path for path in files if path.name in names]
    listed = [path for path in files if path.parent.name in ("mnist_m_train", "mnist_m_test")]
    return found and found + listed


def read(files: Sequence[Path], settings: DataSettings) -> Listing:
    """The domains that have files among the given ones, each in the format of which the fewest are missing."""
    found: dict[str, list[Path]] = {}
    for path in files:
        found.setdefault(path.name, []).append(path)
    listings = []
    for domain, formats in _FORMATS.items():
        form = max(formats, key=lambda form: sum(name in found for name in form.names))
        if present := [found[name][0] for name in form.names if name in found]:
            _check(form, found, present[0].parent)
            listings.append(_read_domain(domain, form, present))
    return Listing.join(listings)


def _check(form: _Format, found: dict[str, list[Path]], folder: Path) -> None:
    known = {download.name: download for download in DOWNLOADS}
    if missing := [name for name in form.names if name not in found]:
        if missing[0] in known:
            raise missing_files("The data set is not complete:", [known[name] for name in missing], folder)
        raise BadInput(f"{' and '.join(missing)} cannot be found. Put the whole set into {folder}.")
    for name in form.names:
        if len(found[name]) > 1:
            raise BadInput(f"Both {found[name][0]} and {found[name][1]} could be meant. Move one out of the source.")
        # Other data sets use MNIST's and SVHN's names, and only a pickle needs to be the original to be safe.
        if form.load is _read_tensors:
            verified(found[name][0], known[name])


def _read_domain(domain: str, form: _Format, files: list[Path]) -> Listing:
    if form.load is None:
        return read_lists(files)
    half = len(files) // 2
    parts: dict[Part, list[Path]] = {"train": files[:half], "test": files[half:]}
    listings = []
    for part, paths in parts.items():
        try:
            images, digits = form.load(*paths)
        except BadInput:
            raise
        except Exception as error:  # The loaders have no common error for a damaged file.
            raise BadInput(
                f"{' or '.join(map(str, paths))} is damaged ({error!r}). Put a whole copy in its place."
            ) from None
        names = (f"image {row} of {paths[0].name}" for row in range(len(images)))
        entries = [Entry(name, str(digit), domain, part) for name, digit in zip(names, digits.tolist(), strict=True)]
        listings.append(Listing(entries, images))
    return Listing.join(listings)
