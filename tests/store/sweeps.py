"""A small sweep for the store's tests."""

import pytest

import dail
from dail_core.config import load_layer, resolve
from dail_core.runs.plan import plan_run
from dail_core.runs.walk import compute_here, walk
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from dail_core.training import features
from tests.support import TINY, as_flags

SPACE = {"set": TINY, "grid": {"memory.size": [20, 40]}}
FLAGS = as_flags({name: value for name, value in TINY.items() if name != "memory.size"})


def sweep(store, space=SPACE, **options):
    features.forget()  # as in a new process, which has to read every network
    return dail.sweep(space, store=store, ray=False, device="cpu", threads=1, quiet=True, **options)


def begin(store, sessions):
    """The first of SPACE's runs, paused after some sessions."""
    run = plan_run(resolve(load_layer("digits"), TINY, {"memory.size": 20}), Backend.detect("cpu"))
    files = Files(store, create=True)
    results = walk(run, files, compute_here(files, threads=1))
    for _ in range(sessions):
        next(results)
    return run, results


def interrupt(results):
    with pytest.raises(KeyboardInterrupt):
        results.throw(KeyboardInterrupt)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flipped(content, place=None):
    place = len(content) // 2 if place is None else place
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
