"""The stages that some runs come to, worked out without training: which they share, and which the store has."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import get_args

from dail_core.hashing import digest
from dail_core.runs.plan import RunPlan
from dail_core.settings import StageKind
from dail_core.store.files import ReadOnlyFiles
from dail_core.store.stages import Manifest, find_stage


@dataclass(frozen=True)
class Missing:
    """A stage that has to be computed."""

    run: RunPlan
    kind: StageKind
    session: int
    images: int


@dataclass
class Forecast:
    counts: Counter[str] = field(default_factory=Counter)
    """Each run's stages, as `cached` in the store, `shared` with an earlier run, or `new`."""
    missing: list[Missing] = field(default_factory=list)

    def __add__(self, other: "Forecast") -> "Forecast":
        return Forecast(self.counts + other.counts, self.missing + other.missing)

    @property
    def images(self) -> int:
        return sum(stage.images for stage in self.missing)


def forecast(runs: Iterable[RunPlan], files: ReadOnlyFiles | None, *, may_share: bool = True) -> Forecast:
    """Without `may_share`, the runs stand in for others that are not known yet, so that each counts in full."""
    outlook = Forecast()
    known: dict[str, Manifest | None] = {}
    for run in runs:
        # A stage's real key needs its parent's weights. The chain of keys without parents tells the same stages apart.
        chain, parent, is_stored = "", None, may_share
        for session, images in enumerate(run.images_to_train(), start=1):
            for kind in get_args(StageKind):
                chain = digest(chain, run.stage(kind, session, None).key)
                is_shared = may_share and chain in known
                if not is_shared:
                    key = run.stage(kind, session, parent).key if is_stored else None
                    known[chain] = find_stage(files, key) if files and key else None
                found = known[chain]
                is_stored, parent = found is not None, found.state if found else None
                outlook.counts["cached" if found else "shared" if is_shared else "new"] += 1
                if not found and not is_shared:
                    outlook.missing.append(Missing(run, kind, session, images if kind == "fit" else 0))
    return outlook
