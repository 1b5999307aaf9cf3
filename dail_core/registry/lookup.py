"""From a name in the settings to a part."""

import ast
import difflib
import functools
import inspect
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from dail_core.code import imported_by
from dail_core.errors import BadInput
from dail_core.registry import live, plugins
from dail_core.registry.built_in import built_in
from dail_core.registry.declarations import Declared, declared_by, is_dails
from dail_core.registry.kinds import KINDS
from dail_core.registry.loading import plain_class
from dail_core.settings.parts import Part, Role, Slot
from dail_core.settings.run import marks
from dail_core.settings.section import EVERY_STAGE, Acts

ENTRY_POINTS = "dail.parts"
_LIKE_A_HOOK = 0.8


@dataclass(frozen=True)
class Found:
    part: Part
    constants: Any
    """The class, or a built-in one's outline."""
    declared: tuple[Declared, ...]


def find(role: Role, choice: object, file: str | None, setting: str) -> Found:
    """`choice` is a name, a class, or a part that was found before."""
    if isinstance(choice, Part):
        return _found(role, plain_class(choice), choice)
    if isinstance(choice, type):
        if not issubclass(choice, base := KINDS[role].base_class()):
            raise BadInput(f"{setting} = {choice.__name__}: give a subclass of dail.parts.{base.__name__}.")
        return of_class(role, choice)
    if isinstance(choice, str):
        if choice in built_in(role) and shown_name(choice) == choice:
            return of_class(role, built_in(role)[choice])
        if found := in_file(role, file).get(choice) or installed(role).get(choice):
            return found
    raise _no_such_part(role, choice, file, setting)


def of_class(role: Role, chosen: type, beside: Part | None = None) -> Found:
    """`beside` is the part that names the class, as a method names its head."""
    if is_dails(chosen):
        return _built_in(role, chosen.__module__, chosen.__name__)
    if beside and beside.files and chosen.__module__.startswith(plugins.PACKAGE_PREFIX):
        module = chosen.__module__.partition(".")[2]
        return _found(role, chosen, replace(beside, name=chosen.__name__, class_name=f"{module}:{chosen.__name__}"))
    if beside and beside.module:
        return _from_package(role, chosen)
    pickled, code, reached = live.freeze(chosen)
    part = Part(chosen.__name__, chosen.__name__, (), _core_modules(reached), pickled=pickled, own_code=code)
    return _found(role, chosen, part)


def in_file(role: Role, file: str | None) -> dict[str, Found]:
    """The classes of that kind that the file defines, or imports from beside it."""
    if not file:
        return {}
    files = plugins.read_files(Path(file))
    module = plugins.run_files(files)
    loaded = [it for name, it in sys.modules.items() if name.startswith(f"{module.__package__}.")]
    rests_on = {name for it in files for name in imported_by(ast.parse(it.text))}
    rests_on.update(_core_modules(value for it in loaded for value in vars(it).values()))
    whole = Part("", "", (), tuple(sorted(rests_on)), files=files, own_code=plugins.text_digest(files))
    own = (it for it in _classes(module, role) if it.__module__.startswith(plugins.PACKAGE_PREFIX))
    return {it.__name__: of_class(role, it, whole) for it in own}


def shown_name(name: str) -> str:
    return "timm:NAME" if name == "pretrained" else name


def check_hooks(role: Role, part: type) -> None:
    """A misspelt hook would never be called, and the run would silently be another method's."""
    own = [parent for parent in part.__mro__ if not is_dails(parent) and not parent.__module__.startswith("torch")]
    hooks = {name for parent in part.__mro__ if is_dails(parent) for name in vars(parent) if name[0] != "_"}
    values = {name: value for parent in own[:-1] for name, value in vars(parent).items()}
    functions = (getattr(it, "fget", it) for it in values.values())
    used = {name for it in functions if isinstance(it, FunctionType) for name in live.names_in(it.__code__)}
    settings = {it.attribute for it in declared_by(part, KINDS[role].section)}
    for name, own_function in values.items():
        hook = getattr(KINDS[role].base_class(), name, None)
        if name in hooks and isinstance(own_function, FunctionType) and isinstance(hook, FunctionType):
            arguments = list(inspect.signature(hook).parameters)
            try:
                inspect.signature(own_function).bind(*arguments)
            except TypeError:
                raise BadInput(f"{part.__name__}.{name} has to take ({', '.join(arguments)}).") from None
    for name in values.keys() - hooks - used - {name for name in values if name[0] == "_"}:
        close = difflib.get_close_matches(name, hooks - settings, n=1, cutoff=_LIKE_A_HOOK)
        if close and not hasattr(KINDS[role].base_class(), name):
            raise BadInput(f"{part.__name__}.{name} is no hook, and nothing uses it. Did you mean {close[0]}?")


@functools.cache
def _built_in(role: Role, module: str, class_name: str) -> Found:
    name = module.rpartition(".")[2]
    if name not in built_in(role) or built_in(role)[name].__name__ != class_name:
        raise BadInput(f"{class_name} is only there to build on. Give a subclass of it.")
    return _found(role, built_in(role)[name], Part(name, class_name, (), (module,), module))


@functools.cache
def installed(role: Role) -> dict[str, Found]:
    modules = (inspect.getmodule(entry.load()) for entry in entry_points(group=ENTRY_POINTS))
    classes = (it for module in modules if module for it in _classes(module, role) if not is_dails(it))
    return {it.__name__: _from_package(role, it) for it in classes}


def _from_package(role: Role, chosen: type) -> Found:
    files = plugins.read_files(Path(inspect.getfile(chosen)), chosen.__module__)
    named = (value for file in files if file.module in sys.modules for value in vars(sys.modules[file.module]).values())
    part = Part(chosen.__name__, chosen.__name__, (), _core_modules(named), chosen.__module__)
    return _found(role, chosen, replace(part, own_code=plugins.text_digest(files)))


def _found(role: Role, chosen: type, part: Part) -> Found:
    declared = declared_by(chosen, KINDS[role].section)
    slots = [Slot(it.attribute, it.setting, next(iter(marks(it.field, Acts)), EVERY_STAGE)) for it in declared]
    slots += (
        Slot(name.rpartition(".")[2], name, acts) for name, acts in getattr(chosen, "borrowed_settings", {}).items()
    )
    rests_on = tuple(sorted({*part.rests_on, *_core_modules(chosen.__mro__)})) if part.own_code else part.rests_on
    return Found(replace(part, slots=tuple(slots), rests_on=rests_on), chosen, declared)


def _classes(module: ModuleType, role: Role) -> list[type]:
    base = KINDS[role].base_class()
    return [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, base)]


def _core_modules(values: Iterable[Any]) -> tuple[str, ...]:
    named = (value.__module__ for value in values if isinstance(value, type | FunctionType))
    return tuple(sorted({module for module in named if module and module.startswith("dail_core.")}))


def _no_such_part(role: Role, choice: object, file: str | None, setting: str) -> BadInput:
    kind = KINDS[role]
    names = [*map(shown_name, built_in(role)), *installed(role), *(own := in_file(role, file))]
    remedy = f"; {file} defines no subclass of {kind.base_class().__name__}" * (not own)
    remedy = remedy if file else f", or a class in the file that {kind.section}.file names"
    return BadInput(f"{setting} = {choice!r}: choose from {', '.join(names)}{remedy}.")
