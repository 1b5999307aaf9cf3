"""Times each part of dail on an input and on one ten times as large, to show what grows faster than its job."""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import dail
from dail_core.config import resolve
from dail_core.heads.mixture import MixtureHead
from dail_core.memory.herding_by_session import HerdingBySession
from dail_core.session import Session

Jobs = Iterator[tuple[str, Callable[[], object]]]

CLASSES, DOMAINS, COMPONENTS, WIDTH = 10, 2, 40, 512


def write_images(source: str, count: int) -> None:
    random = np.random.default_rng(count)
    for number in range(count):
        folder = Path(source, f"domain{number % DOMAINS}", f"class{number // DOMAINS % CLASSES}")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(folder / f"{number}.jpg")


def head_jobs(scale: int) -> Jobs:
    """35 or 345 classes of 100 images."""
    classes = -(-345 * scale // 10)
    labels = torch.arange(classes).repeat(100)
    settings = resolve({"mixture.m": COMPONENTS, "mixture.delta": 1.4, "memory.size": 20 * classes})
    session, head = Session(1, settings, classes, 0, labels, labels < 0, torch.ones_like(labels)), MixtureHead()
    features = torch.randn(len(labels), WIDTH)
    head.grow(session, WIDTH)
    yield "E-step", lambda: head.nearest(features, labels, head.alive[labels])
    yield "reduction", lambda: head.reduce(session, features)
    components = head.nearest(features, labels, head.alive[labels])
    yield "herding", lambda: HerdingBySession().select(session, features, components)


def image_jobs(scale: int) -> Jobs:
    """400 or 4,000 JPEG files of noise, in two sessions of two epochs."""
    write_images(source := f"images{scale}", 400 * scale)
    shared = {"data.source": source, "train.epochs": 2, "memory.size": 20 * scale}
    run = functools.partial(dail.run, "digits", device="cpu", quiet=True)
    run(shared | {"seed": 0, "train.epochs": 1})  # pays for the imports
    for name in ("replay", "ucir", "podnet", "geodl", "der", "meta_dr"):
        yield f"`dail.run`, {name}", functools.partial(run, shared | {"method.name": name, "mixture.enabled": False})
    yield "`dail.run`, der with the mixture", lambda: run(shared)
    yield "`dail.run`, the same again from the store", lambda: run(shared)


def main() -> None:
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["DAIL_CACHE"] = folder
        for scale in (1, 10):
            for jobs in (image_jobs, head_jobs):
                for name, job in jobs(scale):
                    started = time.perf_counter()
                    job()
                    times.setdefault(name, []).append(time.perf_counter() - started)
    print("| Work | Seconds | At ten times the size | Growth |\n|---|--:|--:|--:|")
    for name, (small, large) in times.items():
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f}× |")


if __name__ == "__main__":
    main()
