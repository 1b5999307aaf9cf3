"""What the page's script draws: panels, each with one or more views between which a reader can switch."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from dail_analysis.figures.style import Spec
from dail_analysis.formats import FORMATS
from dail_analysis.statistics import Estimate
from dail_analysis.tables import Table

View = Spec | Table
"""A figure, a table, `{"message": text}` or `{"pictures": {caption: uri}}`."""


@dataclass(frozen=True)
class Panel:
    title: str
    views: Mapping[str, View]
    first: str | None = None
    """The view that is shown at first, if not the first one."""
    wide: bool = False
    note: str = ""


def single(title: str, view: View, *, wide: bool = False, note: str = "") -> Panel:
    return Panel(title, {"": view}, wide=wide, note=note)


def pack(panels: Sequence[Panel], **more: Any) -> str:
    """Compressed JSON in Base64, which no text can break out of. A view that several panels offer is held once."""
    views = {id(view): view for panel in panels for view in panel.views.values()}
    places = {key: place for place, key in enumerate(views)}
    document = more | {
        "views": [_table(view) if isinstance(view, Table) else view for view in views.values()],
        "panels": [
            vars(panel) | {"views": [[name, places[id(view)]] for name, view in panel.views.items()]}
            for panel in panels
            if panel.views
        ],
    }
    return base64.b64encode(zlib.compress(to_json(document, inf_nan_mode="null"), 3)).decode()


def _table(table: Table) -> Spec:
    rows = [
        {
            "texts": texts,
            "values": [cell.mean if isinstance(cell, Estimate) else cell for cell in row.cells],
            "runs": row.runs,
            "best": sorted(row.best),
            "likeBest": sorted(row.like_best),
        }
        for row, texts in zip(table.rows, table.texts, strict=True)
    ]
    return {
        "title": table.title,
        "groups": table.groups,
        "columns": [{"name": it.name, "title": it.title, "setting": it.setting} for it in table.columns],
        "numeric": table.numeric,
        "stacked": table.stacks_intervals,
        "rows": rows,
        "notes": [" ".join([table.conditions, *table.notes[:1], table.key]), *table.notes[1:]],
        "exports": {name: write(table)._asdict() for name, write in FORMATS.items()},
    }
