"""Stores with made-up results, written as the training code writes them."""

import functools
import json
from datetime import UTC, datetime
from itertools import count
from statistics import fmean

import numpy as np
import pyarrow as pa
from scipy.cluster.hierarchy import linkage

from dail_core.config import PRESETS, resolve
from dail_core.hashing import digest
from dail_core.settings.run import FIELDS
from dail_core.store.files import Files
from dail_core.store.records import write_record
from dail_core.store.schema import RUN_TABLES, make_table

AWKWARD = ("</script><b>", "=1+1", "a_b&c")
CIFAR = {"source_train_images": 50_000, "source_classes": 20, "source_domains": 100}


class Store:
    def __init__(self, path, preset="digits", *, classes=AWKWARD, domains=("ink", "<i>$x$"), epochs=3, m=4, embedded=4):
        self.path, self.files, self.preset = path, Files(path, create=True), PRESETS[preset]
        self.shape = classes, domains, epochs, m, embedded
        self._sweeps = count(1)

    def run(self, accuracy, settings=None, status="finished", **columns):
        """Writes a run with the given accuracy after each session, and returns its id."""
        effective = resolve(self.preset, settings or {}).effective()
        run_id, sessions = digest(effective, columns)[:12], len(accuracy)
        row = {
            "run_id": run_id,
            "status": status,
            "sessions_planned": sessions + (status != "finished"),
            "sessions_done": sessions,
            "seconds": 2.0 * sessions,
            "images_digest": "images",
            "source_train_images": 600,
            "source_classes": 3,
            "source_domains": 2,
            "split": effective["data.split"],
            "code": "original",
            "method_code": effective["method.name"],
            "device": "cpu",
            "precision": "float32",
            "torch_version": "2.11.0",
            "updated": datetime.now(UTC),
        }
        if status == "finished":
            row |= {"average_accuracy": fmean(accuracy), "final_accuracy": accuracy[-1]}
            row |= {"forgetting": accuracy[0] - accuracy[-1]}
        delta = effective.get("mixture.delta")
        rows = {
            name: table.set_column(0, "run_id", pa.repeat(run_id, len(table)))
            for name, table in _details(sessions, *self.shape, delta is not None).items()
        }
        rows["sessions"] = make_table("sessions", [_session(run_id, n, accuracy, delta) for n in range(sessions)])
        types = dict.fromkeys(FIELDS, pa.null()) | {name: pa.scalar(value).type for name, value in effective.items()}
        rows["runs"] = make_table("runs", [row | columns | effective], types)
        write_record(self.files, "runs", run_id, rows, final=status == "finished")
        return run_id

    def trial(self, params, accuracy, seed=1, status="finished", fixed=None, columns=None, **fields):
        settings = (fixed or {}) | params | {"seed": seed}
        run_id = self.run(accuracy, settings, status, error=fields.get("error"), **columns or {})
        return {"run_id": run_id, "role": "point", "status": status, "params": params, "seed": seed} | fields

    def sweep(self, name, kind, trials, space=None, objectives=None, status="finished", **columns):
        sweep_id, swept = f"s{next(self._sweeps)}", list(dict.fromkeys(n for t in trials for n in t["params"]))
        row = {"sweep_id": sweep_id, "name": name, "kind": kind, "status": status, "swept": swept}
        row |= {"base": json.dumps(resolve(self.preset).flat()), "space": json.dumps(space or {})}
        planned = sum(trial["role"] in ("point", "trial") for trial in trials)
        row |= {"objectives": json.dumps(objectives or {}), "trials_planned": planned, "started": datetime.now(UTC)}
        row["updated"] = row["started"]
        members = [
            t | {"sweep_id": sweep_id, "trial": n, "params": json.dumps(t["params"])} for n, t in enumerate(trials)
        ]
        write_record(self.files, "trials", sweep_id, {"trials": make_table("trials", members)}, final=False)
        write_record(self.files, "sweeps", sweep_id, {"sweeps": make_table("sweeps", [row | columns])}, final=False)
        return trials


def add_grid(store):
    """`averages` holds each seed's average accuracy with memory 200. Memory 50 gives 10 less."""
    averages = {0.5: (70, 72, 74), 0.7: (80, 83, 86), 0.9: (81, 80, 85)}
    trials = [
        store.trial({"mixture.delta": delta, "memory.size": size}, [value - loss + 5, value - loss - 5], seed)
        for delta, values in averages.items()
        for size, loss in ((50, 10), (200, 0))
        for seed, value in enumerate(values, 1)
    ]
    broken = store.trial({"mixture.delta": 1.1, "memory.size": 50}, [99], status="failed", error="<b>diverged</b>")
    return store.sweep("grid </script>", "grid", [*trials, broken], status="failed")


def add_rows(store, name="rows", labels=("DER", "DER w/ ours")):
    """Average accuracy on ND, by seed: 60 70 without the mixture and 69 81 with it. On NC, 5 more."""
    trials = [
        store.trial(
            {"mixture.enabled": mixture, "data.split": split},
            [value + gain + 4, value + gain - 4],
            seed,
            fixed={"train.epochs": 7},
            label=label,
        )
        for label, mixture, values in zip(labels, (False, True), ((60, 70), (69, 81)), strict=True)
        for split, gain in (("ND", 0), ("NC", 5))
        for seed, value in enumerate(values, 1)
    ]
    return store.sweep(name, "rows", trials)


def add_search(store, trials=20, with_memory=False):
    """Accuracy peaks at δ 0.8, and η has no effect. Trial 0 was pruned while its accuracy was still 99."""
    random, rows = np.random.default_rng(0), []
    for number in range(trials):
        params = {"mixture.delta": random.uniform(0.4, 1), "mixture.eta": 10 ** random.uniform(-2, 0)}
        params["mixture.lambda_shape"] = ("linear", "cosine")[number % 2]
        value = 80 - 50 * abs(params["mixture.delta"] - 0.8)
        costs = [float(random.integers(10, 500))] if with_memory else []
        params |= {"memory.size": int(costs[0])} if costs else {}
        outcome = {"curve": [value + 2, value], "values": [value, *costs]} if number else {"curve": [99.0]}
        outcome |= {} if number else {"reason": "it fell behind"}
        accuracy, status = ([value + 2, value - 2], "finished") if number else ([99.0], "pruned")
        rows.append(store.trial(params, accuracy, 1, status, {"evaluate": "validation"}, role="trial", **outcome))
    space = {"mixture.delta": {"low": 0.4, "high": 1}, "mixture.eta": {"low": 0.01, "high": 1, "log": True}}
    space["memory.size"] = {"low": 10, "high": 500}
    objectives = {"average_accuracy": "max"} | ({"memory.size": "min"} if with_memory else {})
    return store.sweep("search", "search", rows, space, objectives)


def _session(run_id, position, accuracy, delta):
    row = {"run_id": run_id, "session": position + 1, "accuracy": accuracy[position], "seconds": 2.0}
    row |= {"forgetting": accuracy[0] - accuracy[position]} if position else {}
    return row | ({"components_per_class": 10 - 8 * delta, "expanded_components_per_class": 12} if delta else {})


@functools.cache
def _details(sessions, classes, domains, epochs, m, embedded, mixture):
    """Domain d arrives in session d + 1. Of 20 images, class c gets 20 - (c + session) % 20 right."""
    random, rows = np.random.default_rng(0), {name: [] for name in RUN_TABLES}
    for session in range(1, sessions + 1):
        at = {"run_id": "", "session": session}
        for c, name in enumerate(classes):
            for d, domain in enumerate(domains[:session]):
                pair = at | {"class": name, "domain": domain}
                rows["cells"].append(pair | {"test_images": 20, "correct": 20 - (c + session) % 20, "exemplars": d + 1})
                rows["embeddings"] += (
                    pair | {"component": d, "vector": random.normal(c, 1, 4)} for _ in range(embedded)
                )
            for slot in range(m if mixture else 0):
                # Each session's first two are inherited, and the reduction swaps their places.
                part = {"component": slot, "inherited": session > 1 and slot < 2, "members": 10 + slot}
                rows["components"].append(at | {"class": name, "merged_into": 1 - slot % 2} | part)
            for left, right, distance, size in linkage(random.random((m, 3)), "average") if mixture else ():
                merge = {"left": int(left), "right": int(right), "distance": distance, "size": int(size)}
                rows["merges"].append(at | {"class": name} | merge)
        for epoch in range(1, epochs + 1):
            terms = {f"loss.{term}": random.uniform(1, 2) / epoch**0.5 for term in ("inter", "intra", "distil")}
            rows["epochs"].append(
                at | terms | {"epoch": epoch, "loss": sum(terms.values()), "lambda": min(epoch, 10) / 100}
            )
    losses = {f"loss.{term}": pa.float64() for term in ("inter", "intra", "distil")}
    return {name: make_table(name, rows[name], losses if name == "epochs" else None) for name in RUN_TABLES}
