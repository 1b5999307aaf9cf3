"""How a class's components were merged after a session."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dail_analysis.figures import style
from dail_analysis.figures.style import INK, Spec, axis, figure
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


def dendrogram(run: Run, linkage: pa.Table) -> Spec:
    left, right, distance = (linkage[name].to_numpy().tolist() for name in ("left", "right", "distance"))
    leaves, delta = len(left) + 1, run.settings["mixture.delta"]
    x, heights = [0.0] * leaves, [0.0] * leaves + [round(height, 3) for height in distance]
    waiting, placed = [2 * leaves - 2], 0
    while waiting:
        if (node := waiting.pop()) < leaves:
            x[node] = placed = placed + 1
        else:
            waiting += right[node - leaves], left[node - leaves]

    below: Spec = {"name": "merged", "x": [], "y": [], "line": {"color": style.method_colour(run), "width": 1.8}}
    above: Spec = {"name": "kept apart", "x": [], "y": [], "line": {"color": "#a9b1bc", "width": 1.2}}
    for step, (a, b) in enumerate(zip(left, right, strict=True)):
        x.append(round((x[a] + x[b]) / 2, 2))
        trace, top = below if distance[step] < delta else above, heights[leaves + step]
        trace["x"] += x[a], x[a], x[b], x[b], None
        trace["y"] += heights[a], top, top, heights[b], None
    kept = 1 + sum(height >= delta for height in distance)
    cut = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": delta, "y1": delta, "name": f"δ = {delta:g}"}
    return figure(
        (trace | {"type": "scatter", "mode": "lines", "hoverinfo": "y"} for trace in (below, above)),
        axis(f"{leaves} components in use, reduced to {kept}", showticklabels=False, range=[0.3, leaves + 0.7]),
        axis("Distance between means", range=[0, 1.08 * max(delta, *distance)]),
        shapes=[cut | {"line": {"color": INK, "width": 1, "dash": "dash"}, "showlegend": True}],
        showlegend=True,
    )
