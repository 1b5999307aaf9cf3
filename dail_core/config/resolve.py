"""From layers of given values (preset, file, flags) to checked settings, or to a message with the remedy."""

import difflib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dail_core.config.own_parts import with_own_parts
from dail_core.config.pretrained import for_pretrained
from dail_core.errors import BadInput
from dail_core.settings.run import FIELDS, Flat, Settings, flatten, is_option, marks
from dail_core.settings.section import MayBePath
from dail_core.settings.values import FlagText, explain, from_text, plain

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
    options = {name: value for name, value in given.items() if is_option(name)}
    nested = _nest({name: value for name, value in given.items() if name not in options})
    try:
        # Through JSON, strict checking still takes a list for a tuple.
        return with_own_parts(Settings.model_validate_json(json.dumps(nested, default=plain)), options)
    except ValidationError as error:
        raise BadInput("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def check_name(name: str, value: object) -> None:
    if name in FIELDS or is_option(name):
        return
    siblings = [known for known in FIELDS if known.startswith(f"{name.partition('.')[0]}.")]
    same_ending = [known for known in FIELDS if known.rpartition(".")[2] == name.rpartition(".")[2]]
    if close := same_ending or difflib.get_close_matches(name, FIELDS, n=1, cutoff=0.75):
        remedy = f"Did you mean {close[0]}?"
    else:
        remedy = f"Choose from {', '.join(siblings)}." if siblings else "`dail run --help` lists the settings."
    if name.startswith(("method.", "model.")):
        remedy += f" A class of your own has its settings under {name.partition('.')[0]}.options."
    raise BadInput(f"{name} = {value!r}: there is no such setting. {remedy}")


def parse_flag(name: str, text: str) -> Any:
    """A command-line value in its setting's type. Text that does not fit is left for `resolve` to refuse."""
    check_name(name, text)
    return FlagText(text) if is_option(name) else from_text(FIELDS[name].annotation, text)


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
    return {
        "memory.balance": balance,
        "memory.selection": "herding_by_session" if balance == "component" else "herding",
        "mixture.assign_in_step": given.get("train.recipe") == "fast",
    }


def _check_combination(settings: Settings) -> None:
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


def _explain(error: ErrorDetails) -> str:
    path = ".".join(map(str, error["loc"]))
    name = next((known for known in FIELDS if f"{path}.".startswith(f"{known}.")), path)
    return explain(name, error)
