"""Checking the settings that name a user's own method or backbone, and those that such a class declares."""

import ast
import contextlib
import json
import tokenize
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dail_core import plugins
from dail_core.errors import BadInput
from dail_core.settings.method import BUILT_IN_METHODS, MethodSettings
from dail_core.settings.model import BUILT_IN_BACKBONES, ModelSettings
from dail_core.settings.run import Flat, Settings
from dail_core.settings.values import FlagText, explain, from_text, plain

Chooser = TypeVar("Chooser", MethodSettings, ModelSettings)


def with_own_parts(settings: Settings, options: Flat) -> Settings:
    """`options` are the given values whose names have the form SECTION.options.NAME."""
    method, model = settings.method, settings.model
    is_built_in = model.backbone in BUILT_IN_BACKBONES or model.is_pretrained
    method = _plugged(method, "method.name", method.name in BUILT_IN_METHODS, BUILT_IN_METHODS, options)
    model = _plugged(model, "model.backbone", is_built_in, (*BUILT_IN_BACKBONES, "timm:NAME"), options)
    if model.plugin:
        from dail_core.models.trial import try_out

        try_out(model, settings.data.image_size)
    return settings.model_copy(update={"method": method, "model": model})


def read_source(path: str) -> str:
    try:
        with tokenize.open(path) as file:
            source = file.read()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    except (SyntaxError, UnicodeDecodeError):
        raise BadInput(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from None
    with contextlib.suppress(SyntaxError):  # running the text reports it
        _refuse_neighbours(ast.parse(source), Path(path))
    return source


def _plugged(section: Chooser, setting: str, is_built_in: bool, built_in: tuple[str, ...], options: Flat) -> Chooser:
    kind, _, field = setting.partition(".")
    prefix, chosen = f"{kind}.options.", getattr(section, field)
    given = {name.removeprefix(prefix): value for name, value in options.items() if name.startswith(prefix)}
    if is_built_in and not given:
        return section
    source = read_source(section.file) if section.file else ""
    classes: dict[str, type] = plugins.classes_in(source, section.file, _base(kind)) if section.file else {}
    if not is_built_in and chosen not in classes:
        own = "".join(f", {name}" for name in classes) or (
            f"; {section.file} defines no subclass of {_base(kind).__name__}"
            if section.file
            else f", or a class in the file that {kind}.file names"
        )
        raise BadInput(f"{setting} = {chosen!r}: choose from {', '.join(built_in)}{own}.")

    values: Flat = {}
    # A grid sets an option for all its points, also those that use another class.
    for name in given:
        declaring = [part for part in classes.values() if name in plugins.options_of(part).model_fields]
        if not declaring:
            known = sorted({known for part in classes.values() for known in plugins.options_of(part).model_fields})
            remedy = f"Choose from {', '.join(known)}." if known else f"No class in {kind}.file declares any."
            raise BadInput(f"{prefix}{name} = {given[name]!r}: there is no such setting. {remedy}")
        if classes.get(chosen) not in declaring:
            values[name] = _checked(declaring[0], {name: given[name]}, prefix)[name]
    if is_built_in:
        return section.model_copy(update={"options": values})
    _check_class(classes[chosen])
    values |= _checked(classes[chosen], given, prefix)
    plugin = plugins.describe(classes[chosen], source, str(section.file))
    return section.model_copy(update={"options": values, "plugin": plugin})


def _base(kind: str) -> type:
    from dail_core.methods.base import Method
    from dail_core.models.extractor import Extractor

    return Method if kind == "method" else Extractor


def _checked(part: type, given: Flat, prefix: str) -> Flat:
    """All the class's settings, defaults included."""
    declared = plugins.options_of(part)
    values: dict[str, Any] = {}
    for name, field in declared.model_fields.items():
        value = given.get(name, field.get_default(call_default_factory=True))
        values[name] = from_text(field.annotation, value) if isinstance(value, FlagText) else value
    try:
        return declared.model_validate_json(json.dumps(values, default=plain)).model_dump(mode="json")
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(explain(f"{prefix}{first['loc'][0]}", first)) from None


def _check_class(part: type) -> None:
    head = getattr(part, "head_type", None)
    if head and not head.__module__.startswith("dail_core.heads."):
        raise BadInput(f"{part.__name__}.head_type = {head.__name__}: choose one of the heads in dail.parts.")


def _refuse_neighbours(tree: ast.Module, path: Path) -> None:
    """Code in another file of the user's would neither reach the workers nor enter the key."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or ""]
            for name in (module.partition(".")[0] for module in modules if not module.startswith("dail")):
                if (path.parent / f"{name}.py").is_file() or (name and any((path.parent / name).glob("*.py"))):
                    raise BadInput(
                        f"{path}, line {node.lineno}: it imports {name}, which lies beside it. Only this one file is "
                        "sent to workers and checked for changes, so move that code into it."
                    )
