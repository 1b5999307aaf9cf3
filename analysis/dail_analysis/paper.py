"""The paper's value for a run, or what keeps the two from being compared."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from dail_analysis.metrics import AVERAGE, FINAL
from dail_analysis.names import Values, value_text
from dail_analysis.runs import Run, group

PAPER = tomllib.loads(files("dail_analysis").joinpath("paper.toml").read_text(encoding="utf-8"))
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
    differences = dict.fromkeys(difference for reference in found for difference in reference.differences)
    parts = []
    for (name, theirs), alike in group(differences, lambda difference: (difference[0], difference[2])).items():
        ours = [value for _, value, _ in alike]
        listed = " / ".join(ours) if len(ours) <= _MOST_VALUES_LISTED else f"takes {len(ours)} other values"
        parts.append(f"{name} {listed} (paper: {theirs})")
    if parts:
        opening = "Other rows are not" if compared else "Not"
        notes.append(
            f"{opening} compared with the paper's Table {found[0].table}, as these differ: {'; '.join(parts)}."
        )
    return notes


def _benchmark_shaped_like(run: Run) -> str | None:
    shape = run.row["source_classes"], run.row["source_domains"]
    return next((name for name, it in PAPER["benchmarks"].items() if (it["classes"], it["domains"]) == shape), None)


def _reference(table: int, run: Run, benchmark: str, wanted: Values, results: Sequence[float]) -> Reference:
    if differences := _data_differences(run, benchmark) + _setting_differences(run, benchmark, wanted):
        return Reference(table, differences=differences)
    # Table 1 gives the average alone; the others give the final accuracy before it.
    return Reference(table, dict(zip((AVERAGE.name, FINAL.name), reversed(results), strict=False)))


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
    theirs = PAPER["settings"] | facts["settings"]
    theirs |= {"memory.balance": "component"} if ours["mixture.enabled"] else PAPER["plain_memory"]
    if "train.lr_drops" in ours and ours["train.epochs"] == theirs["train.epochs"]:
        ours["epochs of rate drops"] = [round(share * ours["train.epochs"]) for share in ours["train.lr_drops"]]
        theirs["epochs of rate drops"] = facts["drop_epochs"]
    return [
        (name, value_text(ours[name]), value_text(value))
        for name, value in (theirs | dict(wanted)).items()
        if name in ours and ours[name] != value
    ]
