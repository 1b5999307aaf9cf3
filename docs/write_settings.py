"""Writes settings.md from the settings' declarations: `python -m docs.write_settings`."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from dail_core.config.help import built_in_choices
from dail_core.registry.built_in import built_in_settings
from dail_core.settings.run import FIELDS

PAGE = Path(__file__).with_name("settings.md")

_OPENING = """<!-- Written by `python -m docs.write_settings`. Edit the declarations in dail_core, not this page. -->
# Settings

A setting has one name everywhere: `mixture.delta` in a [run file](running.md#run-files) or in Python, and
`--mixture.delta` as a flag. A preset, a method, a pretrained backbone or a folder can change its default. One without a
default is unset, and `none` as a flag unsets it. Sections and equations are those of [the paper](method.md).
"""
_KINDS = {"integer": "whole number", "number": "number", "boolean": "true, false", "string": "text"}
_SIGNS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_NO_REAL_LIMIT = 2**32


def page() -> str:
    rows = defaultdict(list)
    for name, field in FIELDS.items():
        rows[name.rpartition(".")[0] or "General"].append(_row(name, field, field.description or ""))
    for name, owners in built_in_settings().items():
        alike = defaultdict(list)
        for owner, declared in owners.items():
            alike[_row(name, declared.field, declared.description)].append(owner)
        section = f"{name.rpartition('.')[0]}, for single parts"
        rows[section] += (row.replace("` |", f"` | {', '.join(names)} |", 1) for row, names in alike.items())
    parts = [_OPENING]
    for section, own in rows.items():
        titles = ["Setting", *["Part"] * ("," in section), "Default", "Values", "Meaning"]
        parts.append("\n".join([f"## {section.capitalize()}\n", _line(titles), _line(["---"] * len(titles)), *own, ""]))
    return "\n".join(parts)


def _row(name: str, field: FieldInfo, meaning: str) -> str:
    default = "" if field.default is None else f"`{json.dumps(field.default).strip('"')}`"
    schema = TypeAdapter(Annotated[(field.annotation, None, *field.metadata)]).json_schema()
    values = ", ".join(f"`{it}`" for it in built_in_choices().get(name, ())) or _values(schema)
    return _line([f"`{name}`", default, values, meaning.replace("*", r"\*")])


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(_values(option) for option in schema["anyOf"] if option.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{it}`" for it in schema["enum"])
    if schema["type"] == "array":
        return f"list, each {_values(schema.get('items') or schema['prefixItems'][0])}"
    bounds = (f"{sign} {schema[key]:,}" for key, sign in _SIGNS.items() if schema.get(key, 2**63) < _NO_REAL_LIMIT)
    return f"{_KINDS[schema['type']]} {' and '.join(bounds)}"


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(' '.join(cell.split()).replace('|', r'\|') for cell in cells)} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
