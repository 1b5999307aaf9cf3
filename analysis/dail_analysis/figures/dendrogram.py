"""How a class's components were merged after a session."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dail_analysis.figures import style
from dail_analysis.figures.style import FAINT, INK, MUTED, Spec, axis, figure
from dail_analysis.lineage import Leaf
from dail_analysis.runs import Run


def trees(merges: pa.Table, most: int | None = None) -> dict[tuple[int, str], pa.Table]:
    """The linkage of each (session, class), the latest sessions first."""
    if not len(merges):
        return {}
    session, classes = merges["session"].to_numpy(), merges["class"]
    new_class = pc.not_equal(classes[1:], classes[:-1]).to_numpy()
    starts = np.flatnonzero(np.r_[True, new_class | (session[1:] != session[:-1])])
    lengths = np.diff(starts, append=len(merges))
    return {
        (int(session[starts[i]]), classes[int(starts[i])].as_py()): merges.slice(starts[i], lengths[i])
        for i in np.argsort(-session[starts], kind="stable")[:most]
    }


def dendrogram(run: Run, linkage: pa.Table, parts: Sequence[Leaf] = ()) -> Spec:
    """`parts` are its leaves. Each takes the colour of the component that it ends in."""
    left, right, distance = (linkage[name].to_numpy().tolist() for name in ("left", "right", "distance"))
    leaves, delta = len(left) + 1, run.delta
    x, heights = [0.0] * leaves, [0.0] * leaves + [round(height, 3) for height in distance]
    waiting, placed = [2 * leaves - 2], 0
    while waiting:
        if (node := waiting.pop()) < leaves:
            x[node] = placed = placed + 1
        else:
            waiting += right[node - leaves], left[node - leaves]

    below: Spec = {"name": "merged", "x": [], "y": [], "line": {"color": MUTED, "width": 1.8}}
    above: Spec = {"name": "kept apart", "x": [], "y": [], "line": {"color": FAINT, "width": 1.2}}
    for step, (a, b) in enumerate(zip(left, right, strict=True)):
        x.append(round((x[a] + x[b]) / 2, 2))
        trace, top = below if distance[step] < delta else above, heights[leaves + step]
        trace["x"] += x[a], x[a], x[b], x[b], None
        trace["y"] += heights[a], top, top, heights[b], None
    kept = 1 + sum(height >= delta for height in distance)
    traces = [trace | {"type": "scatter", "mode": "lines", "hoverinfo": "y"} for trace in (below, above)]
    across = axis(f"{leaves} components in use, reduced to {kept}", showticklabels=False, range=[0.3, leaves + 0.7])
    if len(parts) == leaves:
        traces += (_leaves(number, x, parts) for number in sorted({part.number for part in parts}))
        labels = [
            f"#{it.was}, from session {it.born}: {it.members}" if it.was else f"new: {it.members}" for it in parts
        ]
        across |= {"showticklabels": True, "tickvals": x[:leaves], "ticktext": labels, "tickfont": {"size": 9}}
        across |= {"tickangle": -90}
    top = max(delta, *distance)
    up = axis("Distance between means", range=[-0.05 * top, 1.08 * top])
    cut = style.rule("y", delta, f"δ = {delta:g}", INK, "dash")
    return figure(traces, across, up, shapes=[cut], showlegend=True, height=380)


def _leaves(number: int, x: Sequence[float], parts: Sequence[Leaf]) -> Spec:
    own = [place for place, part in enumerate(parts) if part.number == number]
    hover = [f"{parts[i].members} images, since session {parts[i].born}<br>ends in #{number}" for i in own]
    symbols = ["square" if parts[i].was else "circle" for i in own]
    marker = {"color": style.category_colour(number - 1), "size": 9, "symbol": symbols}
    return style.dots([x[i] for i in own], [0] * len(own), hover, None, marker, name=f"#{number}", showlegend=True)
