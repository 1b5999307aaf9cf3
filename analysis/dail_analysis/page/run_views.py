"""The view of each run, packed on its own so that the page unpacks only those that are opened."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from joblib import Parallel, delayed  # type: ignore[import-untyped]

from dail_analysis.cells import Cells
from dail_analysis.embeddings import Projection, project
from dail_analysis.figures import run as of_run
from dail_analysis.figures.dendrogram import dendrogram, trees
from dail_analysis.figures.embedding import COLOURINGS, tsne_figure
from dail_analysis.listing import command, session_table
from dail_analysis.metrics import AVERAGE, COMPONENTS, FINAL, FORGETTING, PURITY
from dail_analysis.names import describe, value_text
from dail_analysis.page.panels import Panel, pack, single
from dail_analysis.runs import Run, group, telling_settings
from dail_analysis.thumbnails import component_strips
from dail_core.errors import DamagedFile
from dail_core.store.reader import Results

# The runs without details share these, which bounds the file's size.
TREES_IN_ALL = 1000
EPOCHS_IN_ALL = 60_000

RUNS_WORTH_A_PROCESS = 200
_READ_AT_ONCE = 20
_MOST_SEEDS_LINKED = 20


def run_views(results: Results, runs: Sequence[Run], detailed: Sequence[Run], *, thumbnails: bool) -> dict[str, str]:
    siblings = group(runs, lambda run: run.identity)
    telling = telling_settings(runs)

    def packed(run: Run, panels: Sequence[Panel]) -> str:
        own = {name: run.settings[name] for name in telling[run.method] if name in run.settings and name != "evaluate"}
        seeds = [[other.row["seed"], other.id] for other in siblings[run.identity][:_MOST_SEEDS_LINKED]]
        return pack(
            panels, **_heading(run), settings=[describe({name: own[name]}) for name in own], seeds=sorted(seeds)
        )

    # In a large report t-SNE runs beside the other figures. It takes processes: a thread starves for the interpreter.
    projections = Parallel(n_jobs=2 if len(runs) >= RUNS_WORTH_A_PROCESS else 1, return_as="generator")(
        [delayed(project)(results.table("embeddings", [run.id])) for run in detailed]
    )
    views, others = {}, [run for run in runs if run not in detailed]
    for run, panels in _panels_of_each(results, others, sharing=len(runs)):
        how = {"message": f"dail report --details {run.id} adds t-SNE and every dendrogram for this run."}
        views[run.id] = packed(run, panels and [*panels, single("t-SNE", how, wide=True)])
    for (run, panels), projected in zip(_panels_of_each(results, detailed, sharing=1), projections, strict=True):
        pictures = [_pictures(results, run)] if thumbnails and run.sessions else []
        views[run.id] = packed(run, [*panels, _tsne(run, projected), *pictures])
    return views


def _panels_of_each(results: Results, runs: Sequence[Run], sharing: int) -> Iterator[tuple[Run, list[Panel]]]:
    """`sharing` is the number of runs that share the page's dendrograms and epochs."""
    for start in range(0, len(runs), _READ_AT_ONCE):
        batch = runs[start : start + _READ_AT_ONCE]
        cells, epochs, merges = (results.by_run(name, (r.id for r in batch)) for name in ("cells", "epochs", "merges"))
        for run in batch:
            yield run, _panels(run, cells[run.id], epochs[run.id], merges[run.id], sharing) if run.sessions else []


def _heading(run: Run) -> dict[str, object]:
    row = run.row
    status = f"{row['status']}, {row['sessions_done']} of {row['sessions_planned']} sessions"
    if absent := row["absent_pairs"]:
        status += f"; {absent} earlier pairs had no images to be tested on"
    provenance = ("device", "hardware", "threads", "dail_version", "torch_version")
    facts = {**run.settings, **{name: row[name] for name in provenance if row[name] is not None}}
    facts |= {"code": row["code"][:12], "images": row["images_digest"][:12]}
    return {
        "method": run.method,
        "status": row["status"],
        "seed": row["seed"],
        "evaluate": run.evaluate,
        "about": f"{run.data} · {status}",
        "error": row["error"],
        "results": [
            [metric.axis(run.evaluate), f"{value:.{metric.digits}f}"]
            for metric in (FINAL, AVERAGE, FORGETTING, COMPONENTS, PURITY)
            if (value := run.value(metric)) is not None
        ],
        "command": command(run),
        "facts": [[name, value_text(value)] for name, value in facts.items()],
    }


def _panels(run: Run, counts: pa.Table, epochs: pa.Table, merges: pa.Table, sharing: int) -> list[Panel]:
    cells = Cells.of(counts)
    panels = [
        single("Accuracy by session", of_run.accuracy(run, cells)),
        single("Forgetting", of_run.forgetting(run)),
        single(
            "Session × class × domain", of_run.matrix(run, cells), wide=True, note="Blank: not yet seen, or not tested."
        ),
        single("Memory by domain", of_run.memory(run, cells)),
    ]
    if len(epochs):
        panels.append(
            single("Loss terms", of_run.losses(run, epochs, min(of_run.MOST_EPOCHS, EPOCHS_IN_ALL // sharing)))
        )
    if run.row["mixture.enabled"]:
        linkages = trees(merges, max(1, TREES_IN_ALL // sharing))
        views = {
            f"session {session}, class {name}": dendrogram(run, tree) for (session, name), tree in linkages.items()
        }
        dropped = "Components that no image chose are dropped before the merging."
        panels += single("Components per class", of_run.components(run)), Panel("Reduction", views, note=dropped)
    return [*panels, single("Sessions", session_table(run), wide=True)]


def _tsne(run: Run, projections: Sequence[Projection]) -> Panel:
    colourings = COLOURINGS if run.row["mixture.enabled"] else COLOURINGS[:-1]
    views = {f"by {by}": tsne_figure(projections, by, run.evaluate) for by in colourings if projections}
    note = "Components are numbered within each class." if "component" in colourings else ""
    return Panel("t-SNE", views, wide=True, note=note)


def _pictures(results: Results, run: Run) -> Panel:
    title = "What each component stands for"
    try:
        memory = results.exemplars(run.id)
    except DamagedFile:
        return single(title, {"message": "The store no longer holds this run's memory."}, wide=True)
    strips = component_strips(memory, results.state(run.id).classes) if memory else {}
    return Panel(title, {f"class {name}": {"pictures": it} for name, it in strips.items()}, wide=True)
