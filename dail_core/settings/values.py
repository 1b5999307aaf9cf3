"""Single values on their way in: from a flag or a notebook, or into a message."""

from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails


class FlagText(str):
    """A command-line value whose type is not known until the user's file has been read."""


def from_text(annotation: Any, text: str) -> Any:
    """Text that does not fit the type is returned as it is, for the check to refuse."""
    kinds = (annotation, *get_args(annotation))
    if text.lower() == "none" and type(None) in kinds:
        return None
    is_list = any(get_origin(kind) is tuple for kind in kinds)
    value = [item.strip(" \"'") for item in text.strip("[]").split(",") if item.strip()] if is_list else str(text)
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return value


def plain(value: Any) -> Any:
    """NumPy values and paths, as they come from a notebook."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def explain(name: str, error: ErrorDetails) -> str:
    return f"{name} = {error['input']!r}: {error['msg'].removeprefix('Value error, ').replace('Input', 'it', 1)}."
