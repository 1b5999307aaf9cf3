"""From layers of given values (preset, file, flags) to checked settings, or to a message with the remedy."""

import difflib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dail_core.config.defaults import derive
from dail_core.config.effects import check_combination, with_effects
from dail_core.config.parts import NAMED_BY, Parts, choose_parts, chosen_part, declared_values, is_option
from dail_core.data.objects import as_source
from dail_core.errors import BadInput
from dail_core.registry.built_in import built_in_settings
from dail_core.registry.declarations import is_dails
from dail_core.settings.parts import ONLY_IN, Part
from dail_core.settings.run import FIELDS, Flat, Settings, flatten, marks
from dail_core.settings.section import MayBePath
from dail_core.settings.values import FlagText, brief, explain, from_text, plain
from dail_core.user_paths import user_path


def resolve(*layers: Mapping[str, Any]) -> Settings:
    """Checks the given values, later layers over earlier ones. Layers may be nested or use dotted names."""
    given: Flat = {}
    for layer in layers:
        given |= flatten(layer)
    for name, value in given.items():
        check_name(name, value)
    for role, name in NAMED_BY.items():
        if isinstance(given.get(name), type) and (found := chosen_part(role, given)):
            given[name] = found.part if found.part.own_code else found.part.name

    defaults, fixed = derive(given, _validate(given))
    values = defaults | given | fixed
    for name, value in (defaults | fixed).items():
        check_name(name, value)
    settings, parts = _validate(values), choose_parts(values)
    flat, declared = settings.flat(), declared_values(parts, values)
    borrowed = {
        it.setting: flat[it.setting] for found in parts.values() for it in found.part.slots if it.setting in flat
    }
    settings = settings.model_copy(
        update={
            "parts": {role: found.part for role, found in parts.items()},
            "declared": declared | borrowed,
            "given": {name: it if isinstance(it, Part) else (flat | declared)[name] for name, it in given.items()},
            "traits": _traits(parts),
        }
    )
    check_combination(settings, parts)
    if settings.parts["backbone"].own_code:
        from dail_core.config.backbone_trial import try_out

        try_out(settings.parts["backbone"], json.dumps(declared), settings.data.image_size)
    return with_effects(settings, parts)


def _traits(parts: Parts) -> Flat:
    """A subclass does not go by its parent's title, and a user's code is replayed only if it says so itself."""
    method = parts["method"].constants
    in_steps = (found.constants for role, found in parts.items() if role not in ONLY_IN and found.part.own_code)
    own = (next((it for it in part.__mro__ if "replayable" in vars(it)), None) for part in in_steps)
    return {
        "title": vars(method).get("title"),
        "table_bound": vars(method).get("table_bound"),
        "trains_network": method.trains_network,
        "trains_once": method.trains_once,
        "later_phases": method.later_phases,
        "passes_over_memory": method.passes_over_memory,
        "replayable": method.replayable and all(it and not is_dails(it) and it.replayable for it in own),
    }


def _validate(values: Flat) -> Settings:
    known = {name: it.name if isinstance(it, Part) else it for name, it in values.items() if name in FIELDS}
    try:
        # Through JSON, strict checking still takes a list for a tuple.
        return Settings.model_validate_json(json.dumps(_nest(known), default=plain))
    except ValidationError as error:
        raise BadInput("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def check_name(name: str, value: object) -> None:
    if name in FIELDS or is_option(name) or name in built_in_settings():
        return
    names = [*FIELDS, *built_in_settings()]
    siblings = [known for known in names if known.startswith(f"{name.partition('.')[0]}.")]
    same_ending = [known for known in names if known.rpartition(".")[2] == name.rpartition(".")[2]]
    if close := same_ending or difflib.get_close_matches(name, names, n=1, cutoff=0.75):
        remedy = f"Did you mean {close[0]}?"
    else:
        remedy = f"Choose from {', '.join(siblings)}." if siblings else "`dail run --help` lists the settings."
    if name.startswith(("method.", "model.")):
        remedy += f" A class of your own has its settings under {name.partition('.')[0]}.options."
    raise BadInput(f"{name} = {brief(value)}: there is no such setting. {remedy}")


def parse_flag(name: str, text: str) -> Any:
    """A command-line value in its setting's type. Text that does not fit is left for `resolve` to refuse."""
    check_name(name, text)
    return from_text(FIELDS[name].annotation, text) if name in FIELDS else FlagText(text)


def anchor_paths(layer: Mapping[str, Any], folder: Path) -> Flat:
    """Makes the layer's paths absolute, taking relative ones from `folder`. Data in memory gets a path too."""
    anchored = flatten(layer)
    if not isinstance(source := anchored.get("data.source", ""), str | os.PathLike | int | float | None):
        anchored["data.source"] = as_source(source)
    for name, value in anchored.items():
        if name in FIELDS and isinstance(value, str | os.PathLike) and value:
            is_path = isinstance(value, os.PathLike) or any(
                mark.is_path(value) for mark in marks(FIELDS[name], MayBePath)
            )
            if is_path:
                anchored[name] = os.path.normpath(folder.absolute() / user_path(value))
    return anchored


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
