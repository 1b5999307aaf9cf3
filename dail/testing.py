"""The contract that every built-in method passes, to run on your own."""

import contextlib
import io
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from dail_core.config import PRESETS, anchor_paths, resolve
from dail_core.config.parts import chosen_part
from dail_core.progress import Advance, unwatched
from dail_core.runs.plan import RunPlan, plan_run
from dail_core.runs.walk import compute_here, walk
from dail_core.settings import Flat
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from dail_core.store.reader import Results
from dail_core.training import checkpoints, features

__all__ = ["check_method", "write_patterns"]

SPLITS = ("NC", "ND", "NCD")
MEMORY = 49
SMALL: Flat = {
    "data.image_size": 12,  # so that the last feature map has several pixels
    "data.sessions": 2,
    "memory.size": MEMORY,
    "mixture.m": 3,
    "mixture.lambda_warmup": 2,
    "train.epochs": 6,
    "train.batch_size": 24,
    "train.lr_drops": [0.8],
}
FIRST_ACCURACY = 90.0
FINAL_ACCURACY = 80.0
"""Knowing one session's pairs and guessing at the other's gives about 56%."""
WITHOUT_MEMORY = 45.0


def check_method(
    method: type | str, settings: Mapping[str, Any] | None = None, *, final_accuracy: float | None = None
) -> dict[str, float]:
    """Trains a method on made-up images under NC, ND and NCD, with and without the mixture where it takes one.

    Raises AssertionError unless it learns, keeps to the memory's size, resumes exactly, and leaves nothing behind that
    changes another run. Returns each case's final accuracy. `final_accuracy` replaces the least that is accepted.
    """
    given = {"method.name": method} | anchor_paths(settings or {}, Path())
    found = chosen_part("method", given)
    takes_both = found and not found.constants.refuses_mixture and not {"mixture.enabled", "method.head"} & set(given)
    heads: list[Flat] = [{"mixture.enabled": False}, {"mixture.enabled": True}] if takes_both else [{}]
    with tempfile.TemporaryDirectory(prefix="dail-") as temporary:
        folder = Path(temporary)
        base = PRESETS["digits"] | write_patterns(folder / "images", classes=8, domains=2, train=15) | SMALL
        cases = {}
        for head in heads:
            for split in SPLITS:
                run = plan_run(resolve(base, {"data.split": split}, head, given), Backend.detect("cpu"))
                name = split + " with the mixture" * run.settings.mixture.enabled
                cases[name] = _Case(f"{run.settings.method.name} on {name}", run, folder / name)
        accuracy = {name: case.check_learning(final_accuracy) for name, case in cases.items()}
        # The other cases run between one's interruption and its end, as other trials do in a sweep's worker.
        for case in cases.values():
            case.interrupt()
        for case in cases.values():
            case.check_resuming()
    return accuracy


class _Case:
    def __init__(self, name: str, run: RunPlan, folder: Path) -> None:
        self.name, self.run, self.whole, self.broken = name, run, folder / "whole", folder / "broken"

    def check_learning(self, least: float | None) -> float:
        self._train(self.whole)
        sessions, size = self._rows(self.whole, "sessions"), self.run.settings.memory.size
        learns = self.run.settings.traits["trains_network"]
        least = (FINAL_ACCURACY if size or not learns else WITHOUT_MEMORY) if least is None else least
        first, final = sessions[0]["accuracy"], sessions[-1]["accuracy"]
        self._expect(first >= FIRST_ACCURACY, f"has {first:.1f}% after its first session, below {FIRST_ACCURACY:g}%")
        self._expect(final >= least, f"ends with {final:.1f}%, below {least:g}%")
        kept, seen = (
            [row["exemplars"] for row in sessions],
            np.cumsum([len(it.train) for it in self.run.stream.sessions]),
        )
        self._expect(kept == np.minimum(seen, size).tolist(), f"keeps {kept} exemplars in a memory of {size}")
        return float(final)

    def interrupt(self) -> None:
        """Two epochs before the end, or else between the sessions."""
        self.epochs_left = len(self._rows(self.whole, "epochs")) - 1 if self._rows(self.whole, "epochs", 2) else 0

        def advance(images: int) -> None:
            self.epochs_left -= 1
            if not self.epochs_left:
                raise _Interrupted

        with mock.patch.object(checkpoints, "SECONDS_BETWEEN_SAVES", 0), contextlib.suppress(_Interrupted):
            self._train(self.broken, advance, sessions=None if self.epochs_left > 0 else 1)
        self._expect(
            self._rows(self.broken, "epochs", 1) == self._rows(self.whole, "epochs", 1),
            "gave another first session when it was run again. Keep no state in a module or a class, and draw random "
            "numbers from torch",
        )

    def check_resuming(self) -> None:
        self._train(self.broken)
        same_model = Results(self.broken).state(self.run.id) == Results(self.whole).state(self.run.id)
        self._expect(
            same_model and self._rows(self.broken, "epochs") == self._rows(self.whole, "epochs"),
            "ended otherwise when it was interrupted and resumed after other runs. Keep what steps change, and what a "
            "later session needs, in self.carried",
        )

    def _train(self, store: Path, advance: Advance = unwatched, sessions: int | None = None) -> None:
        features.forget()  # as in a new process
        files = Files(store, create=True)
        with contextlib.closing(walk(self.run, files, compute_here(files, 1, advance))) as results:
            for result in results:
                if len(result.accuracy) == sessions:
                    break

    def _rows(self, store: Path, table: str, session: int | None = None) -> list[dict[str, Any]]:
        rows = Results(store).table(table).to_pylist()
        chosen = (row for row in rows if session in (None, row["session"]))
        return [{name: it for name, it in row.items() if it is not None and name != "seconds"} for row in chosen]

    def _expect(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise AssertionError(f"{self.name} {otherwise}.")


class _Interrupted(BaseException):
    pass


def write_patterns(
    folder: Path, classes: int = 4, domains: int = 3, train: int | Sequence[int] = 12, test: int = 6
) -> Flat:
    """8-pixel images that a small network learns in a few steps: each (class, domain) pair is a pattern of its own.

    `train` is the count for each pair, or a list with one for each class. Returns the settings that read them.
    """
    random = np.random.default_rng(0)
    for domain in range(domains):
        patterns = random.integers(2, size=(classes, 4, 4)).repeat(2, axis=1).repeat(2, axis=2)
        tint = random.uniform(120, 220, size=3)
        (folder / f"domain{domain}").mkdir(parents=True)
        for part, counts in (("train", train), ("test", test)):
            rows: list[dict[str, Any]] = []
            for label in np.arange(classes).repeat(counts):
                pixels = patterns[label, ..., None] * tint + random.uniform(0, 35, size=(8, 8, 3))
                Image.fromarray(pixels.astype(np.uint8)).save(encoded := io.BytesIO(), "PNG")
                rows.append({"image": {"bytes": encoded.getvalue(), "path": f"{len(rows)}.png"}, "label": f"c{label}"})
            pq.write_table(pa.Table.from_pylist(rows), folder / f"domain{domain}" / f"{part}.parquet")
    return {"data.source": str(folder), "data.image_size": 8}
