"""Getting pretrained weights before any work, in the process that the user is watching."""

import contextlib
import json
import shlex
from collections.abc import Iterable

from dail_core.errors import DailError
from dail_core.models.download import NoWeights, local_weights
from dail_core.settings import Settings
from dail_core.settings.model import TIMM
from dail_core.store.files import ReadOnlyFiles

_OF_THE_NETWORK = ("data.image_size", "data.augment")


def fetch_weights(runs: Iterable[Settings], files: ReadOnlyFiles | None) -> None:
    needed = {run.model.backbone.removeprefix(TIMM): run for run in runs if run.model.is_pretrained}
    for name in sorted(needed.keys() - (_names_in(files) if needed and files else set())):
        try:
            local_weights(name)
        except NoWeights as error:
            raise NoWeights(f"{error} Or train from scratch:\n  {from_scratch(needed[name])}") from None


def from_scratch(run: Settings) -> str:
    """The command for the same images and sessions."""
    data = {name: it for name, it in run.given.items() if name.startswith("data.") and name not in _OF_THE_NETWORK}
    words = ["dail", "run", "icifar20_quick"]
    for name, value in ({"data.source": run.data.source, "data.split": run.data.split} | data).items():
        words += f"--{name}", "none" if value is None else value if isinstance(value, str) else json.dumps(value)
    return shlex.join(words)


def _names_in(files: ReadOnlyFiles) -> set[str]:
    """Of the networks that the store has a copy of."""
    names = set()
    for record in files.sizes("pretrained"):
        with contextlib.suppress(DailError, KeyError, TypeError):
            names.add(files.read_checked(f"pretrained/{record}", json.loads)["name"])
    return names
