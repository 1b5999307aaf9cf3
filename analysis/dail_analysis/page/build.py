"""The whole page, from its template, scripts and packed data."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files

import jinja2

from dail_analysis.analysis import Analysis
from dail_analysis.figures import style
from dail_analysis.figures.style import Spec
from dail_analysis.listing import run_table
from dail_analysis.metrics import METRICS
from dail_analysis.names import count, file_name, slug
from dail_analysis.page.panels import Panel, pack
from dail_analysis.page.run_views import panels_of_each, run_views, tsne_panel
from dail_analysis.page.sections import Chapter, chapter
from dail_analysis.runs import Run
from dail_analysis.sheet import CONDITIONS
from dail_core import __version__
from dail_core.errors import BadInput

MOST_DETAILED = 12
DETAILED_BY_DEFAULT = 2


def build_page(
    analysis: Analysis, sweep: str | None, details: Sequence[str], *, thumbnails: bool, follow: float = 0
) -> str:
    """With `follow`, the page loads itself again after so many seconds."""
    sweeps = analysis.find_sweeps(sweep)
    detailed = list(dict.fromkeys(map(analysis.find_run, details)))
    if len(detailed) > MOST_DETAILED:
        raise BadInput(f"details names {len(detailed)} runs, but a report holds at most {MOST_DETAILED}.")
    runs = list(dict.fromkeys([*(analysis.runs[run.id] for it in sweeps for run in it.runs), *detailed]))
    chapters = [chapter(analysis, it) for it in sweeps]
    detailed = detailed or _best_runs(analysis, chapters)
    everything = list(METRICS.values())
    listings = {"Main metrics": run_table(runs, sweeps), "All metrics": run_table(runs, sweeps, everything)}
    views = run_views(analysis.results, sweeps, runs, detailed, thumbnails=thumbnails)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dail_analysis.page", "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template("report.html").render(
        title=sweeps[0].title if len(sweeps) == 1 else file_name(analysis.results.files.location),
        size=count(len(runs), "run"),
        statuses=Counter(run.row["status"] for run in runs).most_common(),
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=__version__,
        chapters=chapters,
        pack=pack,
        listing=pack([Panel("", listings if runs else {}, wide=True)]),
        detailed=detailed,
        run_views=views,
        absent=analysis.results.absent,
        follow=follow,
        shared={
            "template": style.TEMPLATE,
            "printTemplate": style.PRINT_TEMPLATE,
            "dark": style.DARK,
            "colours": style.CATEGORIES,
            "ink": style.INK,
            "pageWidth": style.PAGE_WIDTH,
            "conditions": CONDITIONS,
            "follow": follow,
        },
        plotly=files("plotly").joinpath("package_data", "plotly.min.js").read_text(encoding="utf-8"),
    )


def figures_for_print(analysis: Analysis, sweep: str | None, details: Sequence[str]) -> dict[str, tuple[Spec, Spec]]:
    """The figure that each panel of the page shows first, and those of the runs in `details`, with their sizes."""
    parts = [
        (f"{it.title} {section.title}", section.panels)
        for it in analysis.find_sweeps(sweep)
        for section in chapter(analysis, it).sections
    ]
    for run, panels in panels_of_each(analysis.results, list(map(analysis.find_run, details))):
        parts.append((f"run {run.id}", [*panels, tsne_panel(analysis.results, run)]))
    figures: dict[str, tuple[Spec, Spec]] = {}
    for context, panel in ((context, panel) for context, own in parts for panel in own if panel.views):
        name, view = next(item for item in panel.views.items() if panel.first in (None, item[0]))
        if isinstance(view, dict) and "layout" in view:
            file = slug(f"{context} {panel.title} {name}".removesuffix("as a figure"))[:150]
            file += f"-{len(figures)}" * (file in figures)
            figures[file] = view, style.print_size(view, wide=panel.wide)
    return figures


def _best_runs(analysis: Analysis, chapters: Sequence[Chapter]) -> list[Run]:
    """The run that each summary names first, for the newest sweeps."""
    named = ([s.run_id for s in it.statements if s.run_id and s.topic != "Failed"][:1] for it in chapters)
    return list(dict.fromkeys(analysis.runs[run_id] for first in named for run_id in first))[:DETAILED_BY_DEFAULT]
