"""`dail.diff`."""

import json
from dataclasses import dataclass
from typing import Any

from dail.commands.text import aligned
from dail_core.hashing import digest
from dail_core.store.files import Location
from dail_core.store.reader import Results
from dail_core.store.schema import COLUMNS
from dail_core.store.stages import Row

Pairs = dict[str, tuple[Any, Any]]

_CIRCUMSTANCES = (
    *("images_digest", "split", "continues", "code", "method_code", "backbone_code"),
    *("device", "precision", "hardware", "threads", "dail_version", "torch_version", "python_version"),
)
_RESULTS = ("status", "final_accuracy", "average_accuracy", "forgetting", "seconds")


@dataclass(frozen=True)
class Difference:
    """Each mapping holds the first run's value and the second's."""

    run_ids: tuple[str, str]
    settings: Pairs
    """Those that differ. None where a setting has no effect on the run."""
    circumstances: Pairs
    """What else differs: digests of the images, the sessions and the code, the hardware, and versions."""
    results: Pairs

    def __str__(self) -> str:
        results = {name: (_rounded(one), _rounded(other)) for name, (one, other) in self.results.items()}
        rows: list[list[str]] = [["", *self.run_ids]]
        for title, pairs in {
            "settings": self.settings,
            "circumstances": self.circumstances,
            "results": results,
        }.items():
            rows.append([title, "" if pairs else "the same", ""])
            rows += ([f"  {name}", *map(_text, both)] for name, both in pairs.items())
        return "\n".join(aligned(rows))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def diff(first: str, second: str, *, store: Location = "results") -> Difference:
    """How two runs differ in their settings, in all else that decides a result, and in their results."""
    results = Results(store)
    one, other = (_with_short_split(results.run(run_id)) for run_id in (first, second))
    pairs = {name: (one.get(name), other.get(name)) for name in one | other}
    differing = {name: both for name, both in pairs.items() if both[0] != both[1]}
    return Difference(
        run_ids=(one["run_id"], other["run_id"]),
        settings={name: differing[name] for name in sorted(differing) if name not in COLUMNS["runs"]},
        circumstances={name: differing[name] for name in _CIRCUMSTANCES if name in differing},
        results={name: pairs[name] for name in _RESULTS},
    )


def _with_short_split(run: Row) -> Row:
    return run | {"split": f"{run['sessions_planned']} sessions, {digest(run['split'])[:8]}"}


def _rounded(value: Any) -> Any:
    return round(value, 2) if isinstance(value, float) else value


def _text(value: object) -> str:
    return "-" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
