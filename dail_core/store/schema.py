"""The columns of the result tables. Sessions and epochs count from 1; accuracies are in percent."""

from typing import Any

import pyarrow as pa

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
_OF_SESSION = {"run_id": _TEXT, "session": _COUNT}

COLUMNS: dict[str, dict[str, Any]] = {
    # Also one column for each setting, under its dotted name; null where the setting has no effect on the run.
    "runs": {
        "run_id": _TEXT,
        "status": _TEXT,  # running, finished, pruned, failed or interrupted
        "error": _TEXT,
        "sessions_planned": _COUNT,
        "sessions_done": _COUNT,
        "average_accuracy": _NUMBER,  # this and the next five are null until the run is finished
        "final_accuracy": _NUMBER,
        "average_pair_accuracy": _NUMBER,
        "final_pair_accuracy": _NUMBER,
        "forgetting": _NUMBER,
        "backward_transfer": _NUMBER,
        "seconds": _NUMBER,  # of all its stages, shared ones included
        "flops": _NUMBER,  # likewise; null if a stage did not count them
        "notes": pa.list_(_TEXT),  # what was said about its images and its training
        "given": _TEXT,  # JSON: the settings that were given, as opposed to derived
        "images_digest": _TEXT,  # the content of the whole image set
        "source_train_images": _COUNT,
        "source_classes": _COUNT,
        "source_domains": _COUNT,
        "split": _TEXT,  # JSON: each session's [class, domain] pairs
        "continues": _TEXT,  # the finished run that this one adds a session to
        "absent_pairs": _COUNT,  # of that run's pairs, those that could not be tested any more
        "code": _TEXT,  # digest of the training code that all methods share
        "method_code": _TEXT,
        "method_title": _TEXT,
        "bound": _TEXT,
        "backbone_code": _TEXT,  # of the user's own backbone, or timm's version
        "device": _TEXT,
        "precision": _TEXT,
        "hardware": _TEXT,
        "threads": _COUNT,
        "dail_version": _TEXT,
        "torch_version": _TEXT,
        "python_version": _TEXT,
        "state": _TEXT,  # JSON: the model and memory after the last finished session
        "temperature": _NUMBER,  # of that model
        "updated": pa.timestamp("ms", tz="UTC"),
    },
    "sessions": {
        **_OF_SESSION,
        "accuracy": _NUMBER,  # over all held-out images of the pairs seen so far
        "top5_accuracy": _NUMBER,
        "task_accuracy": _NUMBER,
        "pair_accuracy": _NUMBER,  # each (class, domain) pair counts the same
        "worst_domain_accuracy": _NUMBER,
        "forgetting": _NUMBER,
        "backward_transfer": _NUMBER,
        "temperature": _NUMBER,  # softmax(scores / temperature) gives probabilities
        "classes": _COUNT,
        "expanded_components_per_class": _NUMBER,  # before the reduction
        "components_per_class": _NUMBER,
        "purity": _NUMBER,
        "nmi": _NUMBER,
        "exemplars": _COUNT,
        "parameters": _COUNT,
        "trained_images": _COUNT,
        "seconds": _NUMBER,
        "flops": _NUMBER,
        "kept_bytes": _COUNT,
        "peak_memory_mb": _NUMBER,
        "fit_key": _TEXT,
        "consolidate_key": _TEXT,
    },
    "cells": {
        **_OF_SESSION,
        "class": _TEXT,
        "domain": _TEXT,
        "train_images": _COUNT,  # that arrived in this session
        "test_images": _COUNT,
        "correct": _COUNT,
        "exemplars": _COUNT,
    },
    # Also `loss.NAME` for each named loss, weighted as it enters the total.
    "epochs": {
        **_OF_SESSION,
        "epoch": _COUNT,
        "loss": _NUMBER,
        "lambda": _NUMBER,
        "kappa": _NUMBER,
        "lr": _NUMBER,
        "seconds": _NUMBER,
    },
    # The components that entered the reduction. Those that no image chose were dropped before it.
    "components": {
        **_OF_SESSION,
        "class": _TEXT,
        "component": _COUNT,
        "inherited": pa.bool_(),
        "members": _COUNT,
        "merged_into": _COUNT,
    },
    # scipy's linkage matrix over a class's `components` rows, in their order.
    "merges": {**_OF_SESSION, "class": _TEXT, "left": _COUNT, "right": _COUNT, "distance": _NUMBER, "size": _COUNT},
    # A sample of held-out images: their unit features, on the sample's leading principal axes.
    "embeddings": {
        **_OF_SESSION,
        "class": _TEXT,
        "domain": _TEXT,
        "component": _COUNT,
        "vector": pa.list_(pa.float32()),
    },
    "sweeps": {
        "sweep_id": _TEXT,
        "name": _TEXT,  # the built-in space's name, or the file's
        # grid, vary, search, sobol, rows (named settings, as in Tables 1 and 2), or tuned (rows that won searches)
        "kind": _TEXT,
        "status": _TEXT,  # running, finished, failed or interrupted
        "evaluate": _TEXT,
        "seeds": pa.list_(_COUNT),
        "orders": pa.list_(_COUNT),  # the values of data.order_seed that results are averaged over
        "swept": pa.list_(_TEXT),
        "base": _TEXT,  # JSON: every setting of the base run
        "space": _TEXT,  # JSON: for each swept setting a list of values, or {low, high, log}
        "objectives": _TEXT,  # JSON, searches only: {name: "max" | "min"}, in the order of a trial's `values`
        "trials_planned": _COUNT,
        "started": pa.timestamp("ms", tz="UTC"),
        "first_started": pa.timestamp("ms", tz="UTC"),  # of the sweep that it has extended and replaced
        "updated": pa.timestamp("ms", tz="UTC"),
    },
    # A sweep's members. Under [vary] the base run is a member once for each setting that is varied.
    "trials": {
        "sweep_id": _TEXT,
        "trial": _COUNT,
        "run_id": _TEXT,
        "role": _TEXT,  # point (of a grid), trial (of a search), or winner and base (a search's final retraining)
        "status": _TEXT,  # queued, running, finished, pruned or failed
        "error": _TEXT,
        "reason": _TEXT,  # why a trial was pruned
        "chosen_by": _TEXT,  # in a tuned comparison, the search whose winner this is
        "label": _TEXT,  # a row's name, such as "DER w/ ours"
        "varied": _TEXT,  # under [vary], the setting that this point varies
        "params": _TEXT,  # JSON: the swept settings' values
        "seed": _COUNT,
        "curve": pa.list_(_NUMBER),  # searches only: the running mean of accuracy after each session
        "values": pa.list_(_NUMBER),  # searches only: the objectives of a finished trial
    },
    # `dail.load` gives them as the column `tags` of `runs` and `sweeps`.
    "tags": {"id": _TEXT, "tag": _TEXT},  # of a run or a sweep; null once it has been taken off
}

RUN_TABLES = ("sessions", "cells", "epochs", "components", "merges", "embeddings")
"""The tables whose rows belong to a row of `runs`."""


def make_table(name: str, rows: list[dict[str, Any]], more_columns: dict[str, Any] | None = None) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema(COLUMNS[name] | (more_columns or {})))
