"""What the page's script draws: panels, each with one or more views between which a reader can switch."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from dail_analysis.figures.style import Spec, print_size
from dail_analysis.formats import FORMATS
from dail_analysis.sheet import cell_value
from dail_analysis.tables import Table

View = Spec | Table
"""A figure, a table, `{"message": text}` or `{"pictures": {caption: uri}}`."""


@dataclass(frozen=True)
class Panel:
    title: str
    views: Mapping[str, View] | Mapping[tuple[str, str], View]
    """Under their names in the panel's menu, or in its two menus."""
    first: str | None = None
    """The view that is shown at first, if not the first one."""
    wide: bool = False
    note: str = ""


def single(title: str, view: View, *, wide: bool = False, note: str = "") -> Panel:
    return Panel(title, {"": view}, wide=wide, note=note)


def pack(panels: Sequence[Panel], **more: Any) -> str:
    """Compressed JSON in Base64, which no text can break out of. A view that several panels offer is held once."""
    views = {id(view): (view, panel.wide) for panel in panels for view in panel.views.values()}
    places = {key: place for place, key in enumerate(views)}
    document = more | {
        "views": [_packed(view, wide=wide) for view, wide in views.values()],
        "panels": [
            vars(panel)
            | {
                "views": [
                    [[name] if isinstance(name, str) else name, places[id(it)]] for name, it in panel.views.items()
                ]
            }
            for panel in panels
            if panel.views
        ],
    }
    return base64.b64encode(zlib.compress(to_json(document, inf_nan_mode="null"), 3)).decode()


def _packed(view: View, *, wide: bool) -> Spec:
    if isinstance(view, Table):
        return table_view(view)
    return view | {"printSize": print_size(view, wide=wide)} if "layout" in view else view


def table_view(table: Table) -> Spec:
    rows = [
        {
            "parts": parts,
            "values": list(map(cell_value, row.cells)),
            "runs": row.runs,
            "best": sorted(row.best),
            "likeBest": sorted(row.like_best),
            "conditions": {name: row.conditions[name] for name in table.constants if name in row.conditions},
            "lists": row.lists,
        }
        for row, parts in zip(table.rows, table.parts, strict=True)
    ]
    return {
        "title": table.title,
        "groups": table.groups,
        "columns": [{"name": it.name, "title": it.title, "key": it.key} for it in table.columns],
        "numeric": table.numeric,
        "stacked": table.stacks_intervals,
        "rows": rows,
        "scope": table.scope,
        "caption": " ".join([table.units, *table.notes[:1], table.key]),
        "remarks": table.notes[1:],
        "warnings": table.warnings,
        "exports": {name: write(table)._asdict() for name, write in FORMATS.items()},
    }
