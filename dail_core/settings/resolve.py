"""From layers of given values (preset, file, flags) to checked settings, or to a message with the remedy."""

import difflib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from dail_core.errors import BadInput
from dail_core.settings.model import BUILT_IN_BACKBONES
from dail_core.settings.pretrained import for_pretrained
from dail_core.settings.run import FIELDS, Flat, Settings, flatten, marks
from dail_core.settings.section import MayBePath

__all__ = ["anchor_paths", "check_name", "flatten", "parse_flag", "resolve"]


def resolve(*layers: Mapping[str, Any]) -> Settings:
    """Checks the given values, later layers over earlier ones. Layers may be nested or use dotted names."""
    given: Flat = {}
    for layer in layers:
        given |= flatten(layer)
    for name, value in given.items():
        check_name(name, value)
    given = _dependent_defaults(given) | given
    settings = _validate(given)
    if settings.model.is_pretrained:
        settings = _validate(for_pretrained(settings, given))
    _check_combination(settings)
    return settings


def _validate(given: Flat) -> Settings:
    try:
        # Through JSON, strict checking still takes a list for a tuple.
        return Settings.model_validate_json(json.dumps(_nest(given), default=_plain))
    except ValidationError as error:
        raise BadInput("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def check_name(name: str, value: object) -> None:
    if name in FIELDS:
        return
    siblings = [known for known in FIELDS if known.startswith(f"{name.partition('.')[0]}.")]
    same_ending = [known for known in FIELDS if known.rpartition(".")[2] == name.rpartition(".")[2]]
    if close := same_ending or difflib.get_close_matches(name, FIELDS, n=1, cutoff=0.75):
        remedy = f"Did you mean {close[0]}?"
    else:
        remedy = f"Choose from {', '.join(siblings)}." if siblings else "`dail run --help` lists the settings."
    raise BadInput(f"{name} = {value!r}: there is no such setting. {remedy}")


def parse_flag(name: str, text: str) -> Any:
    """A command-line value in its setting's type. Text that does not fit is left for `resolve` to refuse."""
    check_name(name, text)
    annotation = FIELDS[name].annotation
    kinds = (annotation, *get_args(annotation))
    if text.lower() == "none" and type(None) in kinds:
        return None
    is_list = any(get_origin(kind) is tuple for kind in kinds)
    value = [item.strip(" \"'") for item in text.strip("[]").split(",") if item.strip()] if is_list else text
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return value


def anchor_paths(layer: Mapping[str, Any], folder: Path) -> Flat:
    """Makes the layer's paths absolute, taking relative ones from `folder`."""
    anchored = flatten(layer)
    for name, value in anchored.items():
        if name in FIELDS and isinstance(value, str | os.PathLike) and value:
            is_path = isinstance(value, os.PathLike) or any(mark.is_path(value) for mark in marks(name, MayBePath))
            if is_path:
                anchored[name] = os.path.normpath(folder.absolute() / Path(value).expanduser())
    return anchored


def _dependent_defaults(given: Flat) -> Flat:
    balance = given.get("memory.balance", "class" if given.get("mixture.enabled") is False else "component")
    return {"memory.balance": balance, "memory.selection": "random" if balance == "component" else "herding"}


def _check_combination(settings: Settings) -> None:
    if settings.model.backbone not in BUILT_IN_BACKBONES and not settings.model.is_pretrained:
        raise BadInput(
            f"model.backbone = {settings.model.backbone!r}: choose {', '.join(BUILT_IN_BACKBONES)} or timm:NAME."
        )
    if settings.memory.balance == "component" and not settings.mixture.enabled:
        raise BadInput(
            "memory.balance = 'component' needs the mixture, but mixture.enabled = false. "
            "Leave memory.balance unset, or use 'class' or 'session'."
        )
    train = settings.train
    if train.batch_size < 2 * train.workers:
        raise BadInput(
            f"train.batch_size = {train.batch_size} leaves each of train.workers = {train.workers} fewer than two "
            f"images. Use a batch of at least {2 * train.workers}."
        )


def _nest(flat: Flat) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        *sections, field = name.split(".")
        level = nested
        for section in sections:
            level = level.setdefault(section, {})
        level[field] = value
    return nested


def _plain(value: Any) -> Any:
    """NumPy values and paths, as they come from a notebook."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _explain(error: ErrorDetails) -> str:
    path = ".".join(map(str, error["loc"]))
    name = next((known for known in FIELDS if f"{path}.".startswith(f"{known}.")), path)
    return f"{name} = {error['input']!r}: {error['msg'].removeprefix('Value error, ').replace('Input', 'it', 1)}."
