"""Runs as tables, and a run as the command that makes it."""

import shlex
from collections.abc import Sequence

from dail_analysis.metrics import AVERAGE, COMPONENTS, FINAL, FORGETTING, PURITY, SECONDS, Metric
from dail_analysis.names import short_name, varying
from dail_analysis.runs import Run
from dail_analysis.tables import Column, Row, Table, constants_of, setting_cell

_SESSION_COLUMNS = {
    "session": Column("Session"),
    "classes": Column("Classes"),
    "accuracy": Column("Accuracy", 2),
    "worst_domain_accuracy": Column("Worst domain", 2),
    "forgetting": Column("Forgetting", 2),
    "components_per_class": Column("Components", 1),
    "purity": Column("Purity", 3),
    "exemplars": Column("Exemplars"),
    "seconds": Column("Seconds", 1),
}


def run_table(
    runs: Sequence[Run], metrics: Sequence[Metric] = (FINAL, AVERAGE, FORGETTING, COMPONENTS, PURITY, SECONDS)
) -> Table:
    """Every run, with the settings in which they differ. Unfinished runs have no metrics."""
    facts = [{**run.settings, "code": run.row["code"][:8], "device": run.row["device"]} for run in runs]
    # A setting that is merely without effect in some runs follows from the method's name.
    shown = [
        name
        for name in varying(facts)
        if name not in ("method.name", "mixture.enabled", "evaluate")
        and (name.startswith("data.") or len({fact[name] for fact in facts if name in fact}) > 1)
    ]
    metrics = [metric for metric in metrics if any(run.value(metric) is not None for run in runs)]
    columns = [Column(name) for name in ("Run", "Status", "Method", *map(short_name, shown), "Seed", "On")]
    rows = [
        Row(
            [
                *(run.id, run.row["status"], run.method),
                *(setting_cell(fact.get(name)) for name in shown),
                *(run.row["seed"], run.evaluate),
                *map(run.value, metrics),
            ],
            {0: run.id},
        )
        for run, fact in zip(runs, facts, strict=True)
    ]
    return Table("Runs", columns + [Column(m.short, m.digits) for m in metrics], rows, constants_of(runs))


def session_table(run: Run) -> Table:
    names = [name for name in _SESSION_COLUMNS if any(session[name] is not None for session in run.sessions)]
    rows = [Row([session[name] for name in names]) for session in run.sessions]
    return Table(f"Run {run.id}", [_SESSION_COLUMNS[name] for name in names], rows, constants_of([run]))


def command(run: Run) -> str:
    """Gives every setting as a flag, so that it does not depend on the preset or on any file."""
    flags = {"seed": run.row["seed"], **run.settings, "device": run.row["device"], "threads": run.row["threads"]}
    start = ["digits"]
    if earlier := run.row["continues"]:
        start = [flags.pop("data.source"), "--after", earlier]
    words = (f"--{name}={_flag_value(value)}" for name, value in flags.items() if value is not None)
    return shlex.join(["dail", "run", *start, *words])


def _flag_value(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "[]"
    return str(value).lower() if isinstance(value, bool) else str(value)
