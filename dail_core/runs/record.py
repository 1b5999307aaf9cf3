"""A run's rows in the result tables."""

import json
import math
import platform
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from statistics import fmean
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pyarrow as pa

from dail_core import __version__
from dail_core.metrics import forgetting_and_transfer
from dail_core.registry.built_in import built_in_settings
from dail_core.runs.plan import RunPlan
from dail_core.settings.run import FIELDS
from dail_core.stages.provenance import Code
from dail_core.store.files import Files, ReadOnlyFiles
from dail_core.store.records import is_final, read_file, run_versions, write_record
from dail_core.store.schema import RUN_TABLES, make_table
from dail_core.store.stages import Manifest, Row, ask_for_weights, has_lost_weights
from dail_core.store.state import State

Status = Literal["running", "finished", "pruned", "failed", "interrupted"]

SECONDS_BETWEEN_RECORDS = 3.0


class RunRecord:
    """Collects a run's sessions and keeps its record in the store up to date."""

    def __init__(self, run: RunPlan, files: Files) -> None:
        self.run, self.files = run, files
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.stages: list[Manifest] = []
        self._shown_at = -math.inf
        for table, rows in run.earlier.tables.items() if run.earlier else ():
            self.rows[table] = [row | {"run_id": run.id} for row in rows]

    @property
    def sessions(self) -> list[Row]:
        return self.rows["sessions"]

    @property
    def last(self) -> Manifest | None:
        return self.stages[-1] if self.stages else None

    @property
    def notes(self) -> list[str]:
        said = [*self.run.notes, *(note for stage in self.stages for note in stage.notes)]
        return list(dict.fromkeys(said))

    def add_session(self, fit: Manifest, consolidated: Manifest) -> None:
        place = {"run_id": self.run.id, "session": len(self.rows["sessions"]) + 1}
        for table, rows in (fit.rows | consolidated.rows).items():
            self.rows[table] += (place | row for row in rows)
        self.rows["sessions"][-1] |= forgetting_and_transfer(self.rows["cells"]) | {
            "trained_images": fit.trained_images,
            "seconds": fit.seconds + consolidated.seconds,
            "flops": total([fit.flops, consolidated.flops]),
            "peak_memory_mb": max(fit.peak_memory_mb, consolidated.peak_memory_mb),
            "fit_key": fit.key,
            "consolidate_key": consolidated.key,
        }
        self.stages += fit, consolidated

    def show_progress(self) -> None:
        """Where nothing trains, a session may take less time than writing the record would."""
        if self.run.settings.traits["trains_network"] or time.monotonic() - self._shown_at > SECONDS_BETWEEN_RECORDS:
            self.write("running")
            self._shown_at = time.monotonic()

    def write(self, status: Status, error: str | None = None) -> None:
        losses = {name: pa.float64() for row in self.rows["epochs"] for name in row if name.startswith("loss.")}
        tables = {name: make_table(name, self.rows[name], losses if name == "epochs" else None) for name in RUN_TABLES}
        settings = self.run.settings.effective()
        types = {name: pa.scalar(value).type for name, value in settings.items() if name not in _known_types()}
        types = _known_types() | types
        tables["runs"] = make_table("runs", [self._summary(status, error) | settings], types)
        older = run_versions(self.files, self.run.id)
        if status == "finished":
            self._keep_damaged(filter(is_final, older))
        write_record(self.files, "runs", self.run.id, tables, final=status == "finished", replaces=older)

    def _keep_damaged(self, names: Iterable[str]) -> None:
        for name in names:
            for table in ("runs", *RUN_TABLES):
                if read_file(self.files, table, name) is None:
                    self.files.set_aside(f"tables/{table}/{name}")

    def _summary(self, status: Status, error: str | None) -> Row:
        run, sessions = self.run, self.rows["sessions"]
        images, code = run.stream.images, Code.of(run.settings)
        split = json.loads(run.earlier.row["split"]) if run.earlier else []
        computed_in = dict.fromkeys(stage.precision for stage in self.stages if stage.precision)
        row: Row = {
            "run_id": run.id,
            "status": status,
            "error": error,
            "sessions_planned": run.numbers[-1],
            "sessions_done": len(sessions),
            "seconds": sum(session["seconds"] for session in sessions),
            "flops": total(session.get("flops") for session in sessions),
            "notes": self.notes,
            "given": json.dumps(run.given),
            "method_title": run.settings.traits["title"] or run.settings.method.name,
            "bound": run.settings.traits["table_bound"],
            "images_digest": images.digest,
            "source_train_images": int(images.is_train.sum()),
            "source_classes": len(images.class_names),
            "source_domains": len(images.domain_names),
            "split": json.dumps(split + [session.pairs for session in run.stream.sessions]),
            "code": code.shared,
            "method_code": code.method,
            "backbone_code": code.backbone or None,
            "device": run.backend.device,
            "precision": ", ".join(computed_in) or run.backend.precision(run.settings.train.precision),
            "dail_version": __version__,
            "torch_version": run.backend.torch_version,
            "python_version": platform.python_version(),
            "updated": datetime.now(UTC),
        }
        if run.earlier:
            row |= {"continues": run.earlier.row["run_id"], "absent_pairs": run.earlier.absent_pairs}
        if last := self.last:
            row |= {"hardware": last.hardware, "threads": last.threads, "state": json.dumps(asdict(last.state))}
            row["temperature"] = sessions[-1].get("temperature")
        if status == "finished":
            for metric in ("accuracy", "pair_accuracy"):
                row |= {
                    f"average_{metric}": fmean(s[metric] for s in sessions),
                    f"final_{metric}": sessions[-1][metric],
                }
            row |= {metric: sessions[-1][metric] for metric in ("forgetting", "backward_transfer")}
        return row


def total(amounts: Iterable[float | None]) -> float | None:
    """None unless every amount is known."""
    every = list(amounts)
    return None if not every or None in every else sum(filter(None, every))


def finished_record(files: ReadOnlyFiles, run_id: str) -> tuple[Row, list[Row]] | None:
    """The run's rows of `runs` and `sessions`, if the store holds it finished and has not lost its model."""
    if not (tables := _finished_tables(files, run_id)):
        return None
    sessions = tables["sessions"].to_pylist()
    return (
        None if has_lost_weights(files, sessions[-1]["consolidate_key"]) else (tables["runs"].to_pylist()[0], sessions)
    )


def want_models(files: Files, run_ids: Iterable[str]) -> None:
    """Has each finished run whose model is missing or damaged trained again when it is next walked."""
    is_intact = cache(lambda name: files.read_intact(name) is not None)
    for run_id in set(run_ids):
        if tables := _finished_tables(files, run_id):
            state = State.from_json(json.loads(tables["runs"]["state"][0].as_py()))
            lost = [blob.name for blob in state.blobs if not is_intact(blob.name)]
            for name in lost:
                files.set_aside(name)
            if lost:
                ask_for_weights(files, tables["sessions"]["consolidate_key"][-1].as_py())


def _finished_tables(files: ReadOnlyFiles, run_id: str) -> dict[str, pa.Table] | None:
    return next(
        filter(None, (_read_whole(files, name) for name in run_versions(files, run_id) if is_final(name))), None
    )


def mark_stopped(files: Files, run_id: str, status: Status, error: str | None = None) -> None:
    """Closes the record of a run whose own process could not, or took the end of its sweep for failure or pruning."""
    names = run_versions(files, run_id)
    tables = next(filter(None, (_read_whole(files, name) for name in names)), None)
    if tables and (row := tables["runs"].to_pylist()[0])["status"] not in ("finished", status):
        tables["runs"] = pa.Table.from_pylist([row | {"status": status, "error": error}], tables["runs"].schema)
        write_record(files, "runs", run_id, tables, final=False, replaces=names)


def _read_whole(files: ReadOnlyFiles, name: str) -> dict[str, pa.Table] | None:
    tables = {table: rows for table in ("runs", *RUN_TABLES) if (rows := read_file(files, table, name)) is not None}
    return tables if len(tables) > len(RUN_TABLES) else None


@cache
def _known_types() -> dict[str, Any]:
    declared = {name: next(iter(owners.values())).field for name, owners in built_in_settings().items()}
    return {name: _arrow_type(field.annotation) for name, field in (FIELDS | declared).items()}


def _arrow_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), [kind for kind in get_args(annotation) if kind is not NoneType]
    if origin in (Annotated, Union, UnionType):
        return _arrow_type(arguments[0])
    if origin is tuple:
        return pa.list_(_arrow_type(arguments[0]))
    return {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}.get(annotation, pa.string())
