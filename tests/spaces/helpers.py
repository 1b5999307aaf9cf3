"""Sweeps over stages that are made up, for tests of what is decided rather than of what is learnt."""

from dail_core.hashing import digest
from dail_core.runs.walk import walk_or_fail
from dail_core.stages.backend import Backend
from dail_core.store.blobs import write_blob
from dail_core.store.files import Files
from dail_core.store.stages import Manifest, publish_stage
from dail_core.store.state import State
from tests.support import TINY
from tune_spaces.files import load_space
from tune_spaces.sweep import SweepPlan


def tiny(**tables):
    return {"base": "digits", "set": TINY} | tables


def scripted_sweep(space, store, score, fitted=None, **options):
    """`score(stage)` gives each consolidated session's accuracy. Returns the result and the stages computed.

    `fitted(settings, head)` sees the settings of training, which a consolidation does not get.
    """
    files, computed = Files(store, create=True), []

    def compute(stage):
        rows = {"epochs": []}
        if stage.kind == "consolidate":
            cell = {"class": "0", "domain": "a", "train_images": 1, "test_images": 2, "correct": 1, "exemplars": 0}
            rows = {"sessions": [{"accuracy": score(stage), "pair_accuracy": 50.0}], "cells": [cell]}
        computed.append(stage)
        blob = write_blob(files, digest(stage.key).encode())
        if fitted and stage.kind == "fit":
            fitted(stage.settings, blob)
        manifest = Manifest(stage.key, State((blob,), blob, None, (), (), {}), rows, 1, 1.0, 0.0, "none", 1)
        return publish_stage(files, manifest), True

    def work(job_queue):
        while job := job_queue.ask():
            results = walk_or_fail(job.run, files, compute)
            while job_queue.tell(job, next(results)):
                pass
            results.close()

    sweep = SweepPlan(load_space(space, **options), Backend.detect("cpu"))
    return sweep.carry_out(files, work, lambda: None), computed
