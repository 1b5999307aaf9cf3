"""Running a user's Python file, and taking a method or a backbone from it."""

import ast
import functools
import inspect
import json
import linecache
import sys
import traceback
from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar, TypeVar, get_origin

from pydantic import PydanticUserError, create_model

from dail_core.code import code_digest, imported_by, source_digest
from dail_core.errors import BadInput
from dail_core.hashing import digest
from dail_core.parts import defined_in
from dail_core.settings.pluggable import Plugin
from dail_core.settings.section import Section

Part = TypeVar("Part")


def classes_in(source: str, path: str, base: type[Part]) -> dict[str, type[Part]]:
    return {part.__name__: part for part in defined_in(_run(source, path), base)}


def describe(part: type, source: str, path: str) -> Plugin:
    parents = tuple(parent.__module__ for parent in part.__mro__ if parent.__module__.startswith("dail_core."))
    named = [getattr(part, "head_type", None), *vars(_run(source, path)).values()]
    uses = sorted({it.__module__ for it in named if isinstance(it, type) and it.__module__.startswith("dail_core.")})
    return Plugin(part.__name__, source, path, tuple(options_of(part).model_fields), parents, tuple(uses))


def options_of(part: type) -> type[Section]:
    """A class's settings are its annotated attributes that have a default, except those that override dail's own."""
    own = [parent for parent in reversed(part.__mro__) if parent.__module__ == part.__module__]
    taken = {name for parent in part.__mro__ if parent not in own for name in vars(parent)}
    try:
        fields: dict[str, Any] = {
            name: (kind, getattr(part, name))
            for parent in own
            for name, kind in inspect.get_annotations(parent, eval_str=True).items()
            if hasattr(part, name) and name not in taken and name[0] != "_" and not _is_class_variable(kind)
        }
        return create_model(part.__name__, __base__=Section, **fields)
    except (PydanticUserError, NameError) as error:
        raise BadInput(
            f"{part.__name__} has an annotated attribute that cannot be a setting. Settings are numbers, text, "
            f"booleans, Literals or tuples of these; mark anything else as a ClassVar. ({str(error).splitlines()[0]})"
        ) from None


def load(plugin: Plugin, base: type[Part], options: Mapping[str, Any]) -> type[Part]:
    """The class, with the run's values in place of its defaults."""
    part: type = classes_in(plugin.source, plugin.path, base)[plugin.name]
    return type(plugin.name, (part,), dict(options_of(part).model_validate_json(json.dumps(options))))


@functools.lru_cache(maxsize=64)
def plugin_digest(plugin: Plugin) -> str:
    """Covers the file, without its comments and layout, and the code of dail that it rests on."""
    tree = ast.parse(plugin.source)
    modules = (*plugin.parents, *plugin.uses, *imported_by(tree))
    return digest(source_digest(tree), {name: code_digest(name) for name in modules})


def text_digest(source: str) -> str:
    return source_digest(ast.parse(source))


def _is_class_variable(annotation: object) -> bool:
    return ClassVar in (annotation, get_origin(annotation))


@functools.lru_cache(maxsize=64)
def _run(source: str, path: str) -> ModuleType:
    module = ModuleType(f"dail_plugin_{digest(source, path)}")
    if any(frame.f_globals.get("__name__") == module.__name__ for frame, _ in traceback.walk_stack(None)):
        raise BadInput('it starts a run while it is being loaded. Put that under `if __name__ == "__main__":`.')
    # Tracebacks then show the lines also on a worker, which has no such file.
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno}: {error.msg}.") from None
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        raise BadInput(f"{path}, line {lines[-1]}: {type(error).__name__}: {error}") from None
    return module
