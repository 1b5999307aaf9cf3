"""The view of each run, packed on its own so that the page unpacks only those that are opened."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from dail_analysis.cells import Cells
from dail_analysis.embeddings import project
from dail_analysis.figures import pairs
from dail_analysis.figures import run as of_run
from dail_analysis.figures.dendrogram import dendrogram, trees
from dail_analysis.figures.embedding import COLOURINGS, tsne_figure
from dail_analysis.lineage import Lineage, lineage
from dail_analysis.listing import command, session_table
from dail_analysis.metrics import AVERAGE, COMPONENTS, FINAL, FORGETTING, PURITY
from dail_analysis.names import describe, value_text
from dail_analysis.page.panels import Panel, pack, single
from dail_analysis.runs import Run, group, telling_settings
from dail_analysis.sweeps import Sweep
from dail_analysis.thumbnails import component_strips
from dail_core.errors import DailError
from dail_core.progress import Watch
from dail_core.store.reader import Results

# The runs without details share these, which bounds the file's size.
TREES_IN_ALL = 1000
EPOCHS_IN_ALL = 60_000

MOST_RUNS_WITH_TREES = 200

_MOST_CLASSES_ALONE = 100
_READ_AT_ONCE = 20
_MOST_SEEDS_LINKED = 20


def run_views(
    results: Results, sweeps: Sequence[Sweep], runs: Sequence[Run], detailed: Sequence[Run], *, thumbnails: bool
) -> dict[str, str]:
    siblings, telling, places = group(runs, lambda run: run.identity), telling_settings(runs), _places(sweeps)

    def packed(run: Run, panels: Sequence[Panel]) -> str:
        own = {name: run.settings[name] for name in telling[run.method] if name in run.settings and name != "evaluate"}
        seeds = sorted([other.row["seed"], other.id] for other in siblings[run.identity][:_MOST_SEEDS_LINKED])
        settings = [describe({name: own[name]}) for name in own]
        return pack(panels, **_heading(run), settings=settings, seeds=seeds, places=list(places[run]))

    views, others = {}, [run for run in runs if run not in detailed]
    with Watch(len(runs), "Drawing the runs") as watch:
        for run, panels in panels_of_each(results, others, sharing=len(runs)):
            how = {"message": f"dail report --details {run.id} adds t-SNE and every dendrogram for this run."}
            views[run.id] = packed(run, panels and [*panels, single("t-SNE", how, wide=True)])
            watch.advance(1)
        for run, panels in panels_of_each(results, detailed):
            pictures = [_pictures(results, run)] if thumbnails and run.sessions else []
            views[run.id] = packed(run, [*panels, tsne_panel(results, run), *pictures])
            watch.advance(1)
    return views


def panels_of_each(results: Results, runs: Sequence[Run], sharing: int = 1) -> Iterator[tuple[Run, list[Panel]]]:
    """`sharing` is the number of runs that share the page's dendrograms and epochs."""
    names = ("cells", "epochs", *(("merges", "components") if sharing <= MOST_RUNS_WITH_TREES else ()))
    for start in range(0, len(runs), _READ_AT_ONCE):
        batch = runs[start : start + _READ_AT_ONCE]
        tables = {name: results.by_run(name, (run.id for run in batch)) for name in names}
        for run in batch:
            yield run, _panels(run, {name: tables[name][run.id] for name in names}, sharing) if run.sessions else []


def _places(sweeps: Sequence[Sweep]) -> dict[Run, dict[str, None]]:
    """Each run's trials, in words."""
    places: dict[Run, dict[str, None]] = defaultdict(dict)
    for sweep in (sweep for sweep in sweeps if sweep.kind != "single"):
        for trial in sweep.trials:
            role = f", the {trial.role} retrained" if trial.role in ("winner", "base") else ""
            end = f", pruned {trial.why_it_stopped}" if trial.status == "pruned" else ""
            if trial.run:
                places[trial.run][f"Trial {trial.number} of the sweep {sweep.title}{role}{end}."] = None
    return places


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
        "notes": run.notes,
        "results": [
            [metric.axis(run.evaluate), f"{value:.{metric.digits}f}"]
            for metric in (FINAL, AVERAGE, FORGETTING, COMPONENTS, PURITY)
            if (value := run.value(metric)) is not None
        ],
        "command": command(run),
        "facts": [[name, value_text(value)] for name, value in facts.items()],
    }


def _panels(run: Run, tables: Mapping[str, pa.Table], sharing: int) -> list[Panel]:
    """The overlay takes the first view of the first two."""
    cells = Cells.of(tables["cells"]) if len(tables["cells"]) else None
    curves = {"": of_run.accuracy(run, cells)}
    if cells and len(cells.domains) > of_run.MOST_DOMAIN_LINES:
        curves = {
            "over all domains": curves[""],
            f"in each of {len(cells.domains)} domains": of_run.accuracy_by_domain(run, cells),
        }
    panels = [Panel("Accuracy by session", curves), single("Forgetting", of_run.forgetting(run))]
    if cells:
        blank = "Blank: not yet seen, or not tested."
        panels.append(Panel("Session × class × domain", pairs.matrices(run, cells), wide=True, note=blank))
        if len(cells.correct) > 1:
            note = "A pair's best earlier accuracy minus its last. Blank: not tested in the last session and before."
            panels.append(single("Forgetting by class and domain", pairs.forgetting_map(run, cells), note=note))
        if cells.exemplars.any():
            panels.append(single("Memory by domain", of_run.memory(run, cells)))
    if len(epochs := tables["epochs"]):
        most = min(of_run.MOST_EPOCHS, EPOCHS_IN_ALL // sharing)
        panels.append(single("Loss terms", of_run.losses(run, epochs, most)))
    if run.has_components:
        panels.append(single("Components per class", of_run.components(run)))
    if "merges" in tables:
        lineage_of = functools.cache(functools.partial(lineage, tables["components"]))
        views = {
            f"session {session}, class {name}": dendrogram(run, tree, lineage_of(name).leaves.get(session, ()))
            for (session, name), tree in trees(tables["merges"], TREES_IN_ALL // sharing).items()
        }
        note = "Under each leaf: its number, first session and images. Merged, components keep the oldest one's number."
        panels.append(Panel("Reduction", views, note=note))
    return [*panels, single("Sessions", session_table(run), wide=True)]


def tsne_panel(results: Results, run: Run) -> Panel:
    projections = project(results.table("embeddings", [run.id]))
    classes = list(dict.fromkeys(name for it in projections for name in it.images["class"].to_pylist() if name))
    colourings, lineages = COLOURINGS if run.has_components else COLOURINGS[:-1], _lineages(results, run, classes)
    views = {f"by {by}": tsne_figure(projections, by, run.evaluate, lineages) for by in colourings if projections}
    views |= {
        f"class {name}, by {colourings[-1]}": tsne_figure(projections, colourings[-1], run.evaluate, lineages, name)
        for name in classes[:_MOST_CLASSES_ALONE]
    }
    note = "Components are numbered within each class, as in the reduction." if run.has_components else ""
    return Panel("t-SNE", views, wide=True, note=note)


def _pictures(results: Results, run: Run) -> Panel:
    title = "What each component stands for"
    try:
        memory = results.exemplars(run.id)
    except DailError as error:
        return single(title, {"message": f"This run's memory cannot be read. {error}"}, wide=True)
    lineages = _lineages(results, run, results.state(run.id).classes)
    strips = component_strips(memory, lineages, len(run.sessions)) if memory else {}
    return Panel(title, {f"class {name}": {"pictures": it} for name, it in strips.items()}, wide=True)


def _lineages(results: Results, run: Run, classes: Sequence[str]) -> dict[str, Lineage]:
    components = results.table("components", [run.id])
    return {name: lineage(components, name) for name in classes}
