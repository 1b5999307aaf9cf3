"""The view of each run, packed on its own so that the page unpacks only those that are opened."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from dail_analysis.cells import Cells
from dail_analysis.embeddings import project
from dail_analysis.figures import run as of_run
from dail_analysis.figures.dendrogram import dendrogram, trees
from dail_analysis.figures.embedding import COLOURINGS, tsne_figure
from dail_analysis.listing import command, session_table
from dail_analysis.metrics import AVERAGE, COMPONENTS, FINAL, FORGETTING, PURITY
from dail_analysis.names import describe, file_name, value_text, varying
from dail_analysis.page.panels import Panel, pack, single
from dail_analysis.runs import Run, group
from dail_analysis.thumbnails import component_strips
from dail_core.errors import DamagedFile
from dail_core.store.reader import Results

# The runs without details share these, which bounds the file's size.
TREES_IN_ALL = 1000
EPOCHS_IN_ALL = 60_000

_READ_AT_ONCE = 50
_MOST_SEEDS_LINKED = 20


def run_views(results: Results, runs: Sequence[Run], detailed: Collection[Run], *, thumbnails: bool) -> dict[str, str]:
    siblings = group(runs, lambda run: run.identity)
    by_method = group(runs, lambda run: run.method)
    differing = {method: varying([run.settings for run in alike]) for method, alike in by_method.items()}

    def view(run: Run, cells: pa.Table, epochs: pa.Table, merges: pa.Table) -> str:
        sharing = 1 if run in detailed else len(runs)
        panels = _panels(run, Cells.of(cells), epochs, merges, sharing) if run.sessions else []
        if run in detailed:
            panels += _details(results, run, thumbnails=thumbnails)
        elif run.sessions:
            how = f"dail report --details {run.id} adds t-SNE and every dendrogram for this run."
            panels.append(single("t-SNE", {"message": how}, wide=True))
        own = {name: run.settings[name] for name in differing[run.method] if name in run.settings}
        seeds = [[other.row["seed"], other.id] for other in siblings[run.identity][:_MOST_SEEDS_LINKED]]
        return pack(panels, **_heading(run), setting=describe(own), seeds=sorted(seeds))

    def views(batch: Sequence[Run]) -> dict[str, str]:
        tables = [results.by_run(name, (run.id for run in batch)) for name in ("cells", "epochs", "merges")]
        return {run.id: view(run, *(table[run.id] for table in tables)) for run in batch}

    # t-SNE leaves the interpreter free, so it overlaps with the other runs' figures. More threads only contend.
    others = [run for run in runs if run not in detailed]
    with ThreadPoolExecutor(1) as pool:
        with_tsne = pool.submit(views, [run for run in runs if run in detailed])
        batches = [views(others[n : n + _READ_AT_ONCE]) for n in range(0, len(others), _READ_AT_ONCE)]
        return {run_id: packed for batch in (with_tsne.result(), *batches) for run_id, packed in batch.items()}


def _heading(run: Run) -> dict[str, object]:
    row = run.row
    split = f"{run.source} {file_name(run.settings['data.split'])}"
    status = f"{row['status']}, {row['sessions_done']} of {row['sessions_planned']} sessions"
    if absent := row["absent_pairs"]:
        status += f"; {absent} earlier pairs had no images to be tested on"
    provenance = ("device", "hardware", "threads", "dail_version", "torch_version")
    facts = {**run.settings, **{name: row[name] for name in provenance if row[name] is not None}}
    facts |= {"code": row["code"][:12], "images": row["images_digest"][:12]}
    return {
        "method": run.method,
        "seed": row["seed"],
        "evaluate": run.evaluate,
        "about": f"{split} · {status}",
        "error": row["error"],
        "results": [
            [metric.axis(run.evaluate), f"{value:.{metric.digits}f}"]
            for metric in (FINAL, AVERAGE, FORGETTING, COMPONENTS, PURITY)
            if (value := run.value(metric)) is not None
        ],
        "command": command(run),
        "facts": [[name, value_text(value)] for name, value in facts.items()],
    }


def _panels(run: Run, cells: Cells, epochs: pa.Table, merges: pa.Table, sharing: int) -> list[Panel]:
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
        panels += single("Components per class", of_run.components(run)), Panel("Reduction", views)
    return [*panels, single("Sessions", session_table(run), wide=True)]


def _details(results: Results, run: Run, *, thumbnails: bool) -> list[Panel]:
    colourings = COLOURINGS if run.row["mixture.enabled"] else COLOURINGS[:-1]
    projections = project(results.files, results.table("embeddings", [run.id]))
    views = {f"by {by}": tsne_figure(projections, by, run.evaluate) for by in colourings if projections}
    panels = [Panel("t-SNE", views, wide=True, note="Components are numbered within each class.")]
    if thumbnails and run.sessions:
        title = "What each component stands for"
        try:
            memory = results.exemplars(run.id)
        except DamagedFile:
            return [*panels, single(title, {"message": "The store no longer holds this run's memory."}, wide=True)]
        strips = component_strips(memory, results.state(run.id).classes) if memory else {}
        panels.append(Panel(title, {f"class {name}": {"pictures": it} for name, it in strips.items()}, wide=True))
    return panels
