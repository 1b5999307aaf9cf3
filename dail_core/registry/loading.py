"""From a part to the class that runs."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any, NoReturn

from dail_core.errors import DailError
from dail_core.registry import live, plugins
from dail_core.registry.built_in import built_in
from dail_core.registry.declarations import declared_by
from dail_core.registry.kinds import KINDS
from dail_core.settings.parts import Part, Role
from dail_core.settings.run import Flat


def part_class(role: Role, part: Part, values: Flat) -> Any:
    """The class, with the run's values in place of its defaults. Reading a setting that has none is an error."""
    chosen = plain_class(part)
    declared = {it.setting: it for it in declared_by(chosen, KINDS[role].section)}
    attributes: dict[str, Any] = {"__module__": chosen.__module__}
    for attribute, setting, _ in part.slots:
        if setting not in values:
            attributes[attribute] = _withheld(setting)
        else:
            attributes[attribute] = declared[setting].typed(values[setting]) if setting in declared else values[setting]
    return type(chosen.__name__, (chosen,), attributes) if part.slots else chosen


def plain_class(part: Part) -> Any:
    if part.pickled:
        return live.thaw(part.pickled)
    if part.files:
        module, _, name = part.class_name.partition(":")
        return getattr(sys.modules[f"{plugins.run_files(part.files).__package__}.{module}"], name)
    if part.own_code:
        return _installed_class(part)
    return getattr(importlib.import_module(part.module), part.class_name)


def built_in_class(name: str) -> Any:
    modules = (it.__module__ for role in KINDS for it in built_in(role).values() if it.__name__ == name)
    return next((getattr(importlib.import_module(module), name) for module in modules), None)


def paths_of(part: Part) -> list[str]:
    """The files of the user's that its code lies in."""
    if part.files or not part.own_code:
        return [file.path for file in part.files]
    functions = (it for parent in plain_class(part).__mro__[:1] for it in vars(parent).values())
    return [it.__code__.co_filename for it in functions if inspect.isfunction(it)]


def _installed_class(part: Part) -> Any:
    try:
        module = importlib.import_module(part.module)
    except ImportError as error:
        raise DailError(f"{part.name} needs its package on every node: {error}.") from None
    if plugins.text_digest(plugins.read_files(Path(inspect.getfile(module)), part.module)) != part.own_code:
        raise DailError(f"The code of {part.module} here is not what the run began with. Install the same everywhere.")
    return getattr(module, part.class_name)


def _withheld(setting: str) -> property:
    def refuse(part: object) -> NoReturn:
        raise DailError(f"{setting} was read in a stage where its declaration says that it does not act.")

    return property(refuse)
