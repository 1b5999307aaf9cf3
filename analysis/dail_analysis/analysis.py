"""A store's tables and figures, each by one call."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from dail_analysis import listing, trial_tables
from dail_analysis.cells import Cells
from dail_analysis.comparison import Comparison, comparison_table, comparisons, difference_table, row_names
from dail_analysis.embeddings import project
from dail_analysis.figures import dendrogram, embedding, pairs, style
from dail_analysis.figures import run as of_run
from dail_analysis.figures import search as of_search
from dail_analysis.figures import sweep as of_sweep
from dail_analysis.lineage import lineage
from dail_analysis.metrics import find_metric
from dail_analysis.runs import Point, Run, group, load_runs
from dail_analysis.search import SAMPLED, Search
from dail_analysis.sensitivity import Sensitivity, sensitivities, sensitivity
from dail_analysis.sensitivity_tables import sensitivity_table
from dail_analysis.sweeps import Sweep, gather, load_sweeps
from dail_analysis.tables import Table
from dail_core.errors import BadInput
from dail_core.store.files import Location
from dail_core.store.reader import Results

Figure = Any
"""A `plotly.graph_objects.Figure`."""


class Analysis:
    """`sweep` is a sweep's name or the start of its id; left out, it is the newest sweep that can answer.

    `run` is the start of a run's id. `metric` is one of `dail_analysis.metrics.METRICS`. With a `tag`, only the
    runs and sweeps that have it are read.
    """

    def __init__(self, store: Location = "results", tag: str | None = None) -> None:
        self.results = Results(store, tag)
        self._searches: dict[Sweep, Search] = {}
        self.runs = load_runs(self.results)
        self.sweeps = load_sweeps(self.results, self.runs)
        if not self.sweeps:
            raise BadInput(f"The store at {self.results.files.location} holds no runs. Run `dail run` or `dail sweep`.")

    def find_run(self, run: str) -> Run:
        return self.runs.get(run) or self.runs[self.results.run(run)["run_id"]]

    def find_sweeps(self, sweep: str | None) -> list[Sweep]:
        if sweep is None:
            return self.sweeps
        found = [it for it in self.sweeps if it.name == sweep] or [it for it in self.sweeps if it.id.startswith(sweep)]
        if not found:
            names = "; ".join(dict.fromkeys(it.name for it in self.sweeps))
            raise BadInput(f"sweep = {sweep!r}: the store has no such sweep. Choose from {names}.")
        # A tuned comparison comes with the searches that chose its settings.
        chosen_by = {trial.chosen_by for it in found for trial in it.trials}
        return found + [it for it in self.sweeps if it.id in chosen_by and it not in found]

    def search_of(self, sweep: Sweep) -> Search | None:
        return self._searches.setdefault(sweep, Search(sweep)) if sweep.kind in SAMPLED else None

    def tables(
        self,
        sweep: str | None = None,
        setting: str | None = None,
        metrics: Iterable[str] = (),
        layout: str = "rows",
        reference: str | None = None,
    ) -> list[Table]:
        """What `dail table` prints."""
        chosen = [find_metric(name) for name in metrics]
        if setting:
            return [sensitivity_table(study, chosen, layout) for study in self._studies(setting, sweep)]
        tables: list[Table] = []
        for it in self.find_sweeps(sweep):
            if search := self.search_of(it):
                tables += trial_tables.trial_table(search, search.ranked[:10]), trial_tables.importance_table(search)
                tables += [trial_tables.sobol_table(search, search.indices)] if search.indices else []
            for compared in comparisons(it):
                tables += comparison_table(compared, chosen), difference_table(compared, reference, chosen)
            tables += [trial_tables.winners_table(it, self.sweeps)] if it.kind == "tuned" else []
            tables += (
                sensitivity_table(study, chosen, layout) for study in sensitivities(it) if not study.compares_methods
            )
        return _some([table for table in tables if table.rows], "No run has finished yet. See `dail status`.")

    def run_table(self) -> Table:
        return listing.run_table(list(self.runs.values()), self.sweeps)

    def sensitivity_table(self, setting: str, sweep: str | None = None, layout: str = "rows") -> Table:
        """With `layout="columns"`, a column for each value, as in the paper."""
        return sensitivity_table(self._studies(setting, sweep)[0], layout=layout)

    def sensitivity(self, setting: str, metric: str = "average_accuracy", sweep: str | None = None) -> Figure:
        return _plotly(of_sweep.sensitivity_figure(self._studies(setting, sweep)[0], find_metric(metric)))

    def heat_map(self, x: str, y: str, metric: str = "average_accuracy", sweep: str | None = None) -> Figure:
        studies = [study for study in self._studies(x, sweep) if y in study.sweep.swept and y != x]
        return _plotly(
            of_sweep.heat_map(_some(studies, f"No sweep varies both {x} and {y}.")[0], y, find_metric(metric))
        )

    def comparison_table(self, sweep: str | None = None) -> Table:
        return comparison_table(self._comparison(sweep)[0])

    def difference_table(self, reference: str | None = None, sweep: str | None = None) -> Table:
        return difference_table(self._comparison(sweep)[0], reference)

    def comparison(
        self, split: str | None = None, metric: str = "average_accuracy", sweep: str | None = None
    ) -> Figure:
        return _plotly(of_sweep.comparison_figure(*self._comparison(sweep, split), find_metric(metric)))

    def accuracy_by_session(
        self, split: str | None = None, sweep: str | None = None, *, setting: str | None = None
    ) -> Figure:
        """A curve for each method or, given a `setting`, for each of its values."""
        if setting:
            study = self._studies(setting, sweep)[0]
            return _plotly(of_sweep.line_by_session(study, study.leading[0]))
        compared, task = self._comparison(sweep, split)
        return _plotly(of_sweep.accuracy_by_session(compared.column(task)))

    def overlay(self, *runs: str) -> Figure:
        found = _some([self._started(run) for run in runs], "Give the ids of the runs to overlay.")
        return _plotly(of_sweep.accuracy_by_session({f"{run.id} {run.method}": Point([run], {}) for run in found}))

    def trial_table(self, sweep: str | None = None) -> Table:
        """The finished trials, the best first."""
        return trial_tables.trial_table(self._search(sweep))

    def every_trial_table(self, sweep: str | None = None) -> Table:
        """With when and why each one stopped."""
        return trial_tables.every_trial_table(self._search(sweep))

    def importance_table(self, sweep: str | None = None) -> list[dict[str, object]]:
        """A record for each setting, the most important first.

        `effect` is how many points average accuracy moves over the range of `setting`, `low` and `high` are its 95%
        interval, and `matters` says that this excludes 0.
        """
        return trial_tables.importance_records(self._search(sweep))

    def sobol_table(self, sweep: str | None = None) -> Table:
        designs = [(it, found) for s in self.find_sweeps(sweep) if (it := self.search_of(s)) and (found := it.indices)]
        return trial_tables.sobol_table(*_some(designs, "No [sobol] sweep has 16 points whose results differ.")[0])

    def accuracy_against_cost(self, cost: str = "flops", sweep: str | None = None) -> Figure:
        metric = find_metric(cost)
        costed = (
            (points, row_names(it, points))
            for it in self.find_sweeps(sweep)
            for points in group(it.results, lambda point: point.first.task).values()
            if any(point.score(metric) and point.estimate(metric) and not point.failed for point in points)
        )
        points, names = _some(list(costed), f"No finished run has its {cost}.")[0]
        return _plotly(of_sweep.against_cost(points, names, cost=metric))

    def history(self, sweep: str | None = None) -> Figure:
        return _plotly(of_search.history(self._search(sweep)))

    def importance(self, sweep: str | None = None) -> Figure:
        _some(list((search := self._search(sweep)).importance.effects), "Too few trials have ended. Run more --trials.")
        return _plotly(of_search.importance(search))

    def slice(self, setting: str, sweep: str | None = None) -> Figure:
        return _plotly(of_search.slice_of(self._search(sweep, setting), setting))

    def contour(self, x: str, y: str, sweep: str | None = None) -> Figure:
        return _plotly(of_search.contour(self._search(sweep, x, y), x, y))

    def parallel_coordinates(self, sweep: str | None = None) -> Figure:
        return _plotly(of_search.parallel_coordinates(self._search(sweep)))

    def pruning_curves(self, sweep: str | None = None) -> Figure:
        return _plotly(of_search.pruning_curves(self._search(sweep)))

    def pareto_front(self, sweep: str | None = None) -> Figure:
        if len((search := self._search(sweep)).objectives) < 2:
            raise BadInput(f"The search {search.sweep.name} has one objective, so it has no Pareto front.")
        return _plotly(of_search.pareto_front(search))

    def session_table(self, run: str) -> Table:
        return listing.session_table(self._started(run))

    def command(self, run: str) -> str:
        return listing.command(self.find_run(run))

    def accuracy(self, run: str) -> Figure:
        return _plotly(of_run.accuracy(self._started(run), Cells.of(self._rows("cells", run))))

    def matrix(self, run: str, domain: str | None = None) -> Figure:
        """Beyond 100 pairs, the classes over all domains, or in one `domain`."""
        views = pairs.matrices(self._started(run), Cells.of(self._rows("cells", run)))
        fitting = [view for name, view in views.items() if domain is None or name in ("", f"domain {domain}")]
        return _plotly(_some(fitting, f"Run {run} has no view of the domain {domain!r}.")[0])

    def forgetting_map(self, run: str) -> Figure:
        """By class and domain."""
        return _plotly(pairs.forgetting_map(self._started(run), Cells.of(self._rows("cells", run))))

    def memory(self, run: str) -> Figure:
        return _plotly(of_run.memory(self._started(run), Cells.of(self._rows("cells", run))))

    def forgetting(self, run: str) -> Figure:
        return _plotly(of_run.forgetting(self._started(run)))

    def losses(self, run: str) -> Figure:
        return _plotly(of_run.losses(self._started(run), self._rows("epochs", run)))

    def components(self, run: str) -> Figure:
        return _plotly(of_run.components(self._started(run)))

    def dendrogram(self, run: str, class_name: str | None = None, session: int | None = None) -> Figure:
        """Left out, the first class and the last session."""
        trees = dendrogram.trees(self._rows("merges", run))
        fitting = [(n, name) for n, name in trees if session in (None, n) and class_name in (None, name)]
        n, name = _some(fitting, f"Run {run} merged no components of class {class_name!r} in session {session}.")[0]
        leaves = lineage(self.results.table("components", [self._started(run).id]), name).leaves.get(n, ())
        return _plotly(dendrogram.dendrogram(self._started(run), trees[n, name], leaves))

    def tsne(self, run: str, by: str = "class", class_name: str | None = None) -> Figure:
        """`by` class, domain or component. With a `class_name`, the other classes are grey."""
        found, images = self._started(run), self._rows("embeddings", run)
        components = self.results.table("components", [found.id])
        lineages = {name: lineage(components, name) for name in images["class"].unique().to_pylist()}
        if class_name is not None and class_name not in lineages:
            raise BadInput(f"class_name = {class_name!r}: run {run} has no images of it in its sample.")
        projections = _some(project(images), "There are too few images.")
        return _plotly(embedding.tsne_figure(projections, by, found.evaluate, lineages, class_name))

    @cached_property
    def _everything(self) -> list[Sweep]:
        return gather(self.runs.values(), "All runs")

    def _studies(self, setting: str, sweep: str | None) -> list[Sensitivity]:
        """From the sweeps over the setting; failing those, from any runs that differ in it alone."""
        for sweeps in (self.find_sweeps(sweep), [] if sweep else self._everything):
            if found := [study for it in sweeps if setting in it.swept and (study := sensitivity(it, setting))]:
                return found
        swept = ", ".join(dict.fromkeys(name for it in self.find_sweeps(sweep) for name in it.swept)) or "nothing"
        raise BadInput(f"setting = {setting!r}: no finished runs differ in it alone. The runs vary {swept}.")

    def _comparison(self, sweep: str | None, split: str | None = None) -> tuple[Comparison, str]:
        found = [(it, task) for s in self.find_sweeps(sweep) for it in comparisons(s) for task in it.tasks]
        fitting = [(it, task) for it, task in found if split in (None, task)]
        return _some(fitting, f"No finished runs compare methods{f' on the split {split!r}' if split else ''}.")[0]

    def _search(self, sweep: str | None, *settings: str) -> Search:
        searches = [self.search_of(it) for it in self.find_sweeps(sweep) if {*settings} <= {*it.swept}]
        over = f" over {' and '.join(settings)}" if settings else ""
        return _some([it for it in searches if it and it.finished], f"No search{over} has a finished trial.")[0]

    def _started(self, run: str) -> Run:
        _some(list((found := self.find_run(run)).sessions), f"Run {run} has not finished a session.")
        return found

    def _rows(self, table: str, run: str) -> Any:
        if not len(rows := self.results.table(table, [self._started(run).id])):
            raise BadInput(f"Run {run} has no {table}.")
        return rows


def _some[Found](found: list[Found], otherwise: str) -> list[Found]:
    if not found:
        raise BadInput(otherwise)
    return found


def _plotly(spec: style.Spec) -> Figure:
    from plotly.graph_objects import Figure as PlotlyFigure

    return PlotlyFigure(spec["data"], spec["layout"] | {"template": style.TEMPLATE})
