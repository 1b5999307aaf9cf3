"""The paper's Fig. 3: held-out features across sessions."""

from collections.abc import Sequence

from dail_analysis.embeddings import Projection
from dail_analysis.figures import style
from dail_analysis.figures.style import MUTED, Spec, plain
from dail_analysis.names import in_order
from dail_analysis.runs import group
from dail_core.errors import BadInput

COLOURINGS = ("class", "domain", "component")
_MOST_IN_LEGEND = 20


def tsne_figure(projections: Sequence[Projection], by: str, evaluate: str) -> Spec:
    """Components are numbered within their class, so one colour in two classes is two components."""
    if by not in COLOURINGS:
        raise BadInput(f"by = {by!r}: choose from {', '.join(COLOURINGS)}.")
    traces: list[Spec] = []
    seen = [value for projection in projections for value in projection.images[by].to_pylist()]
    # Domains keep the order of their arrival, and with it their colours in the run's other figures.
    order = dict.fromkeys(seen) if by == "domain" else in_order(seen)
    positions, listed = {value: position for position, value in enumerate(order)}, set()
    layout: Spec = {"grid": {"rows": 1, "columns": len(projections), "pattern": "independent", "xgap": 0.04}}
    for number, projection in enumerate(projections, 1):
        suffix = str(number) if number > 1 else ""
        images = projection.images.select(list(COLOURINGS)).to_pylist()
        values = [image[by] for image in images]
        for value, rows in group(range(len(images)), values.__getitem__).items():
            is_new, position = value not in listed, positions[value]
            listed.add(value)
            x, y = style.numbers(projection.places[rows].T, 2)
            hover = [
                "<br>".join(f"{name} {plain(text)}" for name, text in images[row].items() if text is not None)
                for row in rows
            ]
            symbol = style.SYMBOLS[position // 10 % len(style.SYMBOLS)]
            trace = style.dots(
                x, y, hover, None, {"color": style.category_colour(position), "size": 5, "symbol": symbol}
            )
            series = {"name": plain(value), "legendgroup": plain(value), "showlegend": is_new, "legendrank": position}
            traces.append(trace | series | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
        frame = {"showticklabels": False, "showgrid": False, "showline": True, "mirror": True, "linecolor": style.GRID}
        layout |= {f"xaxis{suffix}": style.axis(f"Session {projection.session}", **frame), f"yaxis{suffix}": frame}
    legend = {
        "title": {"text": f"{evaluate.capitalize()} images by {by}", "font": {"color": MUTED}},
        "tracegroupgap": 0,
        "itemsizing": "constant",
    }
    return {"data": traces, "layout": layout | {"legend": legend, "showlegend": len(positions) <= _MOST_IN_LEGEND}}
