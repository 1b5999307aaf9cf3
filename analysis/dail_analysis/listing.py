"""Runs as tables, and a run as the command that makes it."""

import json
import re
import shlex
from collections.abc import Sequence

from dail_analysis.metrics import AVERAGE, COMPONENTS, FINAL, FORGETTING, PURITY, SECONDS, Metric
from dail_analysis.names import varying
from dail_analysis.runs import Run, all_telling_settings
from dail_analysis.sweeps import Sweep
from dail_analysis.tables import (
    Column,
    Row,
    Table,
    conditions_of,
    metric_column,
    setting_cell,
    setting_column,
    warnings_of,
)

_MAIN_METRICS = (FINAL, AVERAGE, FORGETTING, COMPONENTS, PURITY, SECONDS)
_SESSION_COLUMNS = {
    "session": Column("Session"),
    "classes": Column("Classes"),
    "accuracy": Column("Accuracy", 2, unit="%"),
    "worst_domain_accuracy": Column("Worst domain", 2, unit="%"),
    "forgetting": Column("Forgetting", 2, unit="points"),
    "components_per_class": Column("Components", 1),
    "purity": Column("Purity", 3),
    "exemplars": Column("Exemplars"),
    "seconds": Column("Seconds", 1),
}


def run_table(runs: Sequence[Run], sweeps: Sequence[Sweep], metrics: Sequence[Metric] = _MAIN_METRICS) -> Table:
    """Every run, with the settings in which they differ. Unfinished runs have no metrics."""
    titles: dict[Run, tuple[str, ...]] = dict.fromkeys(runs, ())
    for sweep in (sweep for sweep in sweeps if sweep.kind != "single"):
        titles |= {run: (*titles.get(run, ()), sweep.title) for run in sweep.runs}
    lists = {run: {"sweep": titles[run], "tags": tuple(run.row["tags"])} for run in runs}
    facts = [{**run.settings, **lists[run], "code": run.row["code"][:8], "device": run.row["device"]} for run in runs]
    shown = [name for name in all_telling_settings(runs) if name != "evaluate"]
    shown += (name for name in varying(facts) if name in ("sweep", "code", "device"))
    shown += ["tags"] * any(run.row["tags"] for run in runs)
    metrics = [metric for metric in metrics if any(run.value(metric) is not None for run in runs)]
    # The accuracies come before the settings, which can be more than a screen holds.
    accuracies, further = metrics[:2], metrics[2:]
    columns = [
        *map(Column, ("Run", "Status", "Method", "Seed")),
        Column("On", key="evaluate"),
        *map(metric_column, accuracies),
        *map(setting_column, shown),
        *map(metric_column, further),
    ]
    listing = {place: column.key for place, column in enumerate(columns) if column.key in ("sweep", "tags")}
    rows = [
        Row(
            [
                *(run.id, run.row["status"], run.method, run.row["seed"], run.evaluate),
                *map(run.value, accuracies),
                *(setting_cell(fact.get(name)) for name in shown),
                *map(run.value, further),
            ],
            {0: run.id},
            conditions=conditions_of([run]),
            lists={place: lists[run][name] for place, name in listing.items()},
        )
        for run, fact in zip(runs, facts, strict=True)
    ]
    return Table("Runs", columns, rows, warnings=warnings_of(runs))


def session_table(run: Run) -> Table:
    names = [name for name in _SESSION_COLUMNS if any(session[name] is not None for session in run.sessions)]
    conditions = conditions_of([run])
    rows = [Row([session[name] for name in names], conditions=conditions) for session in run.sessions]
    return Table(f"Run {run.id}", [_SESSION_COLUMNS[name] for name in names], rows, warnings=run.notes)


def command(run: Run) -> str:
    """Gives every setting as a flag, so that it does not depend on the preset or on any file."""
    flags = {"seed": run.row["seed"], **run.settings, "device": run.row["device"], "threads": run.row["threads"]}
    flags |= {"data.split": run.row["data.split"], "data.holdout_by": run.holdout_by}
    start = ["digits"]
    if earlier := run.row["continues"]:
        start = [flags.pop("data.source"), "--after", earlier]
    words = (f"--{name}={_flag_value(value)}" for name, value in flags.items() if value is not None)
    return shlex.join(["dail", "run", *start, *words])


def _flag_value(value: object) -> str:
    if isinstance(value, tuple):
        is_plain = all(re.fullmatch(r"[\w.+-]+( [\w.+-]+)*", str(item)) for item in value)
        return ",".join(map(str, value)) if value and is_plain else json.dumps(value, ensure_ascii=False)
    return str(value).lower() if isinstance(value, bool) else str(value)
