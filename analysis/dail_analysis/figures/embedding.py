"""The paper's Fig. 3: held-out features across sessions."""

from collections.abc import Mapping, Sequence

from dail_analysis.embeddings import Projection
from dail_analysis.figures import style
from dail_analysis.figures.style import FAINT, MUTED, Spec, plain
from dail_analysis.lineage import Lineage
from dail_analysis.names import in_order
from dail_analysis.runs import group
from dail_core.errors import BadInput

COLOURINGS = ("class", "domain", "component")
MOST_IN_LEGEND = 40


def tsne_figure(
    projections: Sequence[Projection], by: str, evaluate: str, lineages: Mapping[str, Lineage], only: str | None = None
) -> Spec:
    """Components are numbered within their class. With `only` a class, the others are grey."""
    if by not in COLOURINGS:
        raise BadInput(f"by = {by!r}: choose from {', '.join(COLOURINGS)}.")
    sessions = [projection.images.select(list(COLOURINGS)).to_pylist() for projection in projections]
    for projection, images in zip(projections, sessions, strict=True):
        for image in (image for image in images if image["component"] is not None):
            image["component"] = lineages[image["class"]].number(projection.session, image["component"])
    seen = [image[by] for images in sessions for image in images]
    # Domains keep the order of their arrival, and with it their colours in the run's other figures.
    order = dict.fromkeys(seen) if by == "domain" else in_order(seen)
    positions = {value: value - 1 if isinstance(value, int) else place for place, value in enumerate(order)}
    traces: list[Spec] = []
    listed: set[object] = set()
    layout: Spec = {"grid": {"rows": 1, "columns": len(projections), "pattern": "independent", "xgap": 0.04}}
    for number, (projection, images) in enumerate(zip(projections, sessions, strict=True), 1):
        suffix = str(number) if number > 1 else ""
        axes = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        chosen = [row for row, image in enumerate(images) if only in (None, image["class"])]
        if only is not None:
            x, y = style.numbers(projection.places.T, 1)
            traces.append(style.dots(x, y, None, None, {"color": FAINT, "size": 3}, hoverinfo="skip", **axes))
        for value, rows in group(chosen, [image[by] for image in images].__getitem__).items():
            is_new, position = value not in listed, positions[value]
            listed.add(value)
            x, y = style.numbers(projection.places[rows].T, 2)
            hover = [
                "<br>".join(f"{name} {plain(text)}" for name, text in images[row].items() if text is not None)
                for row in rows
            ]
            symbol = style.SYMBOLS[position // 10 % len(style.SYMBOLS)]
            marker = {"color": style.category_colour(position), "size": 5 if only is None else 7, "symbol": symbol}
            series = {"name": plain(value), "legendgroup": plain(value), "showlegend": is_new, "legendrank": position}
            traces.append(style.dots(x, y, hover, None, marker, **series, **axes))
        frame = {"showticklabels": False, "showgrid": False, "showline": True, "mirror": True, "linecolor": style.GRID}
        layout |= {f"xaxis{suffix}": style.axis(f"Session {projection.session}", **frame), f"yaxis{suffix}": frame}
    has_legend = len(listed) <= MOST_IN_LEGEND
    title = f"{evaluate.capitalize()} images by {by}"
    legend = {"title": {"text": title, "font": {"color": MUTED}, "side": "top"}, "tracegroupgap": 0}
    layout |= {"legend": legend | {"itemsizing": "constant"}, "showlegend": has_legend}
    if not has_legend:
        text = f"{title}: {len(listed)} are too many for a legend. Hover, or choose one class."
        layout |= {"title": {"text": text, "font": {"color": MUTED, "size": 12}, "x": 0}, "margin": {"t": 30}}
    return style.figure(traces, layout.pop("xaxis"), layout.pop("yaxis"), **layout)
