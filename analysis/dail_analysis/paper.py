"""The paper's value for a run, or what keeps the two from being compared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dail_analysis.metrics import AVERAGE, FINAL
from dail_analysis.names import PAPER, Values, value_text
from dail_analysis.runs import Run, group

SPLITS = ("NC", "ND", "NCD")
_CIFAR = "iCIFAR-20"
_MOST_VALUES_LISTED = 4
_UNSET_IN_THE_PAPER = {
    "data.max_per_pair": "no cap",
    "memory.per_class": "no cap",
    "data.first_classes": "an even share",
}

Difference = tuple[str, str, str]
"""What differs, our value, and the paper's."""


@dataclass(frozen=True)
class Reference:
    """Holds values only if nothing differs."""

    table: int
    values: Mapping[str, float] = field(default_factory=dict)
    differences: Sequence[Difference] = ()
    departures: Sequence[Difference] = ()
    """Where our form of the method is not the printed one. They do not stop the comparison."""


def in_sensitivity_table(run: Run, setting: str) -> Reference | None:
    if not (table := PAPER["sensitivity"].get(setting)):
        return None
    value = run.settings.get(setting)
    wanted = {"method.name": "der", "mixture.enabled": True, "data.split": "NCD", setting: value}
    results = next((results for listed, *results in table["rows"] if listed == value), ())
    return _reference(table["table"], run, _CIFAR, wanted, results)


def in_table1(run: Run) -> Reference | None:
    benchmark, split = _benchmark_shaped_like(run), run.settings["data.split"]
    if benchmark is None or split not in SPLITS or run.method not in PAPER["table1"]:
        return None
    return _reference(1, run, benchmark, {}, [PAPER["table1"][run.method][benchmark][SPLITS.index(split)]])


def in_table2(run: Run) -> Reference | None:
    for row in PAPER["table2"]:
        if row["switches"].items() <= run.settings.items() and (results := row["results"].get(run.row["data.split"])):
            wanted = row["switches"] | {"method.name": "der"}
            if row["switches"].get("mixture.expand_reduce") is False:
                wanted["mixture.m"] = run.settings["mixture.m"]  # the paper gives no count for this row
            return _reference(2, run, _CIFAR, wanted, results)
    return None


def notes_on(references: Iterable[Reference | None]) -> list[str]:
    """Says which of the paper's tables was used, and why any rows were not compared with it."""
    found = [reference for reference in references if reference]
    compared = any(reference.values for reference in found)
    notes = [f"Paper: its Table {found[0].table}. Diff: ours minus the paper's."] if compared else []
    if parts := _in_words(difference for reference in found for difference in reference.differences):
        opening = "Other rows are not" if compared else "Not"
        notes.append(f"{opening} compared with the paper's Table {found[0].table}, as these differ: {parts}.")
    return notes


def departures(references: Iterable[Reference | None]) -> list[str]:
    parts = _in_words(departure for reference in references if reference for departure in reference.departures)
    return [f"Our runs depart from the method as printed: {parts}."] if parts else []


def _in_words(differences: Iterable[Difference]) -> str:
    parts = []
    for (name, theirs), alike in group(dict.fromkeys(differences), lambda it: (it[0], it[2])).items():
        ours = [value for _, value, _ in alike]
        listed = " / ".join(ours) if len(ours) <= _MOST_VALUES_LISTED else f"takes {len(ours)} other values"
        parts.append(f"{name} {listed} (paper: {theirs})")
    return "; ".join(parts)


def _benchmark_shaped_like(run: Run) -> str | None:
    shape = run.row["source_classes"], run.row["source_domains"]
    return next((name for name, it in PAPER["benchmarks"].items() if (it["classes"], it["domains"]) == shape), None)


def _reference(table: int, run: Run, benchmark: str, wanted: Values, results: Sequence[float]) -> Reference:
    if differences := _data_differences(run, benchmark) + _setting_differences(run, benchmark, wanted):
        return Reference(table, differences=differences)
    # Table 1 gives the average alone; the others give the final accuracy before it.
    values = dict(zip((AVERAGE.name, FINAL.name), reversed(results), strict=False))
    return Reference(table, values, departures=_unlike(run.settings, PAPER["as_printed"]) if values else ())


def _data_differences(run: Run, benchmark: str) -> list[Difference]:
    facts, images = PAPER["benchmarks"][benchmark], run.row["source_train_images"]
    differences = []
    if _benchmark_shaped_like(run) != benchmark or images not in facts["train_images"]:
        theirs = f"{benchmark} with {facts['train_images'][0]:,}"
        differences.append(("data", f"{run.source} with {images:,} training images", theirs))
    elif (sessions := facts["sessions"].get(run.row["data.split"])) not in (None, run.row["sessions_planned"]):
        differences.append(("sessions", str(run.row["sessions_planned"]), str(sessions)))
    for name, absent in _UNSET_IN_THE_PAPER.items():
        if value := run.settings.get(name):
            differences.append((name, str(value), absent))
    return differences


def _setting_differences(run: Run, benchmark: str, wanted: Values) -> list[Difference]:
    facts, ours = PAPER["benchmarks"][benchmark], dict(run.settings)
    theirs = _published_weights(run.row["method.name"]) | PAPER["settings"] | facts["settings"]
    theirs |= {"memory.balance": "component"} if run.has_mixture else PAPER["plain_memory"]
    if "train.lr_drops" in ours and ours["train.epochs"] == theirs["train.epochs"]:
        ours["epochs of rate drops"] = [round(share * ours["train.epochs"]) for share in ours["train.lr_drops"]]
        theirs["epochs of rate drops"] = facts["drop_epochs"]
    return _unlike(ours, theirs | dict(wanted))


def _published_weights(method: str) -> dict[str, object]:
    """The paper takes its baselines' weights from their publications, as our defaults do."""
    from dail_core.registry.built_in import built_in_settings

    weights = {name: owners for name, owners in built_in_settings().items() if name.endswith("_weight")}
    return {name: owners[method].default for name, owners in weights.items() if method in owners}


def _unlike(ours: Values, theirs: Values) -> list[Difference]:
    return [
        (name, value_text(ours[name]), value_text(value))
        for name, value in theirs.items()
        if name in ours and ours[name] != value
    ]
