"""How settings, values and methods are written for readers."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import PurePath
from typing import Any

Values = Mapping[str, Any]
"""Settings, or facts about a run, under their names."""

PAPER = tomllib.loads(files("dail_analysis").joinpath("paper.toml").read_text(encoding="utf-8"))

MOST_LISTED = 9

_SHORT = {
    "mixture.delta": "δ",
    "mixture.m": "m",
    "mixture.beta": "β",
    "mixture.eta": "η",
    "mixture.lambda_max": "λ height",
    "mixture.lambda_warmup": "λ warm-up",
    "mixture.lambda_shape": "λ shape",
    "memory.size": "memory size",
    "data.order_seed": "order",
}


def short_name(setting: str) -> str:
    return _SHORT.get(setting, setting)


def full_name(setting: str) -> str:
    """A symbol is followed by the setting that it stands for."""
    short = short_name(setting)
    return short if short.replace(" ", ".") == setting else f"{short} ({setting})"


def value_text(value: object) -> str:
    match value:
        case None:
            return "unset"
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.6g}"
        case tuple() | list():
            return ", ".join(map(value_text, value)) or "none"
    return str(value)


def describe(values: Values) -> str:
    return ", ".join(f"{short_name(name)} = {value_text(value)}" for name, value in values.items())


def method_name(row: Values) -> str:
    """A run that was stored without its method's title gets the paper's spelling, if the paper has the method."""
    name = row["method.name"]
    spelt = (title for title in PAPER["table1"] if title.lower().replace("-", "_") == name)
    title = row.get("method_title") or next(spelt, name)
    read_out = f" + {head} read-out" if (head := row.get("method.read_out")) else ""
    return f"{title}{' w/ ours' if row.get('mixture.enabled') else ''}{read_out}"


def file_name(path: str) -> str:
    return PurePath(path).name or path


def listed(words: Iterable[str]) -> str:
    *first, last = dict.fromkeys(words)
    if len(first) >= MOST_LISTED:
        first, last = first[: MOST_LISTED - 1], f"{len(first) - MOST_LISTED + 2} more"
    return f"{', '.join(first)} and {last}" if first else last


def slug(text: str) -> str:
    """For a file's name or a label: plain letters, digits and hyphens."""
    for setting, symbol in _SHORT.items():
        text = text.replace(f"{symbol} ({setting})", symbol)
    spelt = re.sub("[α-ω]", lambda letter: f" {greek_name(letter[0])} ", text)
    return "-".join(re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", spelt).lower()))


def greek_name(letter: str) -> str:
    return unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def varying(rows: Sequence[Values]) -> list[str]:
    """The names whose value is not the same in every row."""
    names = dict.fromkeys(name for row in rows for name in row)
    return [name for name in names if len({row.get(name) for row in rows}) > 1]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def value_order(value: Any) -> tuple[int, Any]:
    """A sort key: numbers by size, then everything else by its text."""
    return (0, value) if is_number(value) else (1, value_text(value))


def in_order(values: Iterable[Any]) -> list[Any]:
    return sorted(set(values), key=value_order)


def hashable(values: Values) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
