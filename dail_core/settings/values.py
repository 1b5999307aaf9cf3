"""Single values on their way in: from a flag or a notebook, or into a message."""

import contextlib
import json
import reprlib
from collections.abc import Sequence
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

_BOUNDS = {"greater_than", "greater_than_equal", "less_than", "less_than_equal"}
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 200


class FlagText(str):
    """A command-line value whose type is not known until the class that declares it has been found."""


def from_text(annotation: Any, text: str) -> Any:
    """Text that does not fit the type is returned as it is, for the check to refuse."""
    kinds = (annotation, *get_args(annotation))
    if text.lower() == "none" and type(None) in kinds:
        return None
    value = _items(text) if any(get_origin(kind) is tuple for kind in kinds) else str(text)
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        # A number out of range stays a number, so that the check names the range.
        with contextlib.suppress(ValueError):
            return json.loads(text) if isinstance(value, str) and error.errors()[0]["type"] in _BOUNDS else value
        return value


def _items(text: str) -> Sequence[object]:
    """As JSON, an item may hold a comma."""
    with contextlib.suppress(ValueError):
        if text.startswith('["'):
            return list(json.loads(text))
    return [item.strip(" \"'") for item in text.strip("[]").split(",") if item.strip()]


def plain(value: Any) -> Any:
    """NumPy values and paths, as they come from a notebook."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def brief(value: object) -> str:
    return _BRIEF.repr(value)[: _BRIEF.maxstring]


def explain(name: str, error: ErrorDetails) -> str:
    problem = error["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
    return f"{name} = {brief(error['input'])}: {problem}."
