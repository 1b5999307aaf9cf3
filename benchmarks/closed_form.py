"""The figures of docs/closed-form.md: python -m benchmarks.closed_form {accuracy,speed,sweep,scale} --help

Accuracy keeps its runs and features in --store, so it resumes. The others time runs in a store of their own.
"""

import argparse
import itertools
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import dail

Flat = dict[str, Any]

BACKBONES: dict[str, Flat] = {
    "resnet18": {"model.backbone": "timm:resnet18.a1_in1k", "model.input_size": 96},
    "dinov2": {"model.backbone": "timm:vit_small_patch14_dinov2.lvd142m", "model.input_size": 112},
}
_CIFAR = {"data.source": "cifar100", "data.image_size": 32, "data.max_per_pair": 100}
# With 4% of the training images, which is DER's memory.
BENCHMARKS: dict[str, tuple[Flat, int]] = {
    "pacs": ({"data.source": "pacs", "data.image_size": 64, "data.split": "ND"}, 38),
    "digits": ({"data.source": "digits", "data.image_size": 32, "data.split": "ND"}, 96),
    "icifar20-nd": (_CIFAR | {"data.split": "ND"}, 400),
    "icifar20-ncd": (_CIFAR | {"data.split": "NCD"}, 400),
    "icifar20-ncd-all": (_CIFAR | {"data.split": "NCD", "data.max_per_pair": None}, 2000),
    "cifar100-nc": (_CIFAR | {"data.split": "NC", "data.class_column": "fine_label"}, 400),
}
DIGITS_OF_A_DOMAIN = {"train": 600, "test": 250}

_DER = {"model.frozen": True, "train.epochs": 20, "train.batch_size": 128, "train.lr_drops": [0.4, 0.6]}
LEARNERS: dict[str, Flat] = {
    "mda": {"method.name": "mda"},
    "simplecil": {"method.name": "simplecil"},
    "ridge": {"method.name": "ranpac", "method.projection": 0},
    "ranpac-2000": {"method.name": "ranpac", "method.projection": 2000},
    "ranpac": {"method.name": "ranpac"},
    "fecam": {"method.name": "fecam"},
    "der": {"method.name": "der"} | _DER,
    "adapter": {"method.name": "adapter"},
}


def accuracy(given: argparse.Namespace) -> None:
    """A tuned comparison for each backbone and benchmark, in which `mda` keeps its defaults."""
    trials = 50 if given.trials is None else given.trials
    for backbone, benchmark in itertools.product(given.backbones, given.benchmarks):
        data, memory = BENCHMARKS[benchmark]
        rows = [
            LEARNERS[learner]
            | {"label": learner}
            | ({"memory.size": memory} if learner == "der" else {})
            | ({"search": ranges} if trials and (ranges := _ranges(learner, backbone, trials)) else {})
            for learner in given.learners
        ]
        name, fixed = f"{backbone} {benchmark}", data | {"data.source": _source(given, data["data.source"])}
        space = {"name": name, "set": BACKBONES[backbone] | fixed, "rows": rows, "search": {"trials": trials or 1}}
        done = dail.sweep(
            space,
            seeds=[1],
            orders=given.orders,
            store=given.store,
            device=given.device,
            ray=False,
            threads=1,
            quiet=True,
        )
        for label, members in itertools.groupby(done.runs, lambda member: member.point.label):
            runs = list(members)
            if errors := [it.result.error for it in runs if it.result.error]:
                print(f"{name} {label} failed: {errors[0]}", flush=True)
                continue
            curves = [it.result.accuracy for it in runs]
            average, final = fmean(map(fmean, curves)), fmean(curve[-1] for curve in curves)
            print(f"{name} {label}: {average:.2f} / {final:.2f} {runs[0].point.params}", flush=True)


def _ranges(learner: str, backbone: str, trials: int) -> Flat:
    """All that a rival can be tuned by. The first trial is the method as published."""
    if learner == "fecam":
        return {
            "method.diagonal_shrinkage": {"low": 0.1, "high": 100.0, "log": True},
            "method.off_diagonal_shrinkage": {"low": 0.0, "high": 2.0},
        } | ({"method.tukey": [False, True]} if backbone == "resnet18" else {})  # the other's features are signed
    if least := {"ridge": 1.0, "ranpac-2000": 1e3, "ranpac": 1e3}.get(learner):
        return {"method.ridge": [None, *np.geomspace(least, least * 1e5, trials - 1).round(2).tolist()]}
    return {}


def speed(given: argparse.Namespace) -> None:
    """Ten sessions on one core, once the images are decoded and the machine's cache has their features."""
    settings = _all_of_icifar20(given)
    _run(given.store, settings | {"method.name": "simplecil"})
    for learner in given.learners:
        with tempfile.TemporaryDirectory(dir=given.store) as store:
            _run(store, settings | {"method.name": "simplecil"})
            curve = _timed(learner, lambda: _run(store, settings | LEARNERS[learner]))  # noqa: B023
            print(f"{learner}: {fmean(curve):.2f} / {curve[-1]:.2f}")


def sweep(given: argparse.Namespace) -> None:
    search = {
        "trials": given.trials or 1000,
        "mixture.delta": {"low": 0.4, "high": 1.2},
        "mixture.m": {"low": 1, "high": 8},
        "method.shrinkage": {"low": 0.03, "high": 3.0, "log": True},
    }
    settings = _all_of_icifar20(given) | {"method.name": "mda"}
    _run(given.store, settings | {"evaluate": "validation"})
    space = {"name": "closed-form", "base": "icifar20", "set": settings, "search": search}
    with tempfile.TemporaryDirectory(dir=given.store) as store:
        _timed(f"{search['trials']} trials", lambda: dail.sweep(space, store=store, device="cpu"))


def scale(given: argparse.Namespace) -> None:
    """The head alone, on made-up features of 345 classes, one of six domains a session, of which one is held."""
    import torch

    from dail_core.config import resolve
    from dail_core.registry.loading import part_class
    from dail_core.session import Session

    torch.set_num_threads(1)
    classes, domains, width = 345, 6, 768
    settings = resolve({"method.name": "mda"})
    for images in given.images:
        head, spent = part_class("head", settings.parts["head"], settings.flat())(), 0.0
        torch.manual_seed(0)
        of_classes, labels = torch.randn(classes, width), torch.arange(images // domains) % classes
        for number in range(1, domains + 1):
            features = (of_classes + torch.randn(classes, width))[labels].add_(torch.randn(len(labels), width), alpha=2)
            marks = torch.zeros_like(labels, dtype=torch.bool), torch.full_like(labels, number)
            session = Session(number, settings, classes, classes * (number > 1), labels, *marks, (width,), width)
            started = time.process_time()
            head.reduce(session, features)
            spent += time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{images:,} images: {spent:.1f} CPU s, {head.components_per_class():.1f} components a class, {peak:.2f} GB"
        )


def _run(store: str | Path, settings: Flat) -> list[float]:
    return dail.run("digits", settings, store=store, device="cpu", threads=1, quiet=True).accuracy


def _timed(name: str, work: Callable[[], Any]) -> Any:
    wall, own = time.perf_counter(), time.process_time()
    result = work()
    print(f"{name}: {time.perf_counter() - wall:.2f} s, {time.process_time() - own:.2f} CPU s in this process")
    return result


def _all_of_icifar20(given: argparse.Namespace) -> Flat:
    data = {"data.source": _source(given, "cifar100"), "data.split": "NCD", "data.max_per_pair": given.max_per_pair}
    return BACKBONES[given.backbones[-1]] | _CIFAR | data | {"data.order_seed": given.orders[0]}


def _source(given: argparse.Namespace, name: str) -> str:
    """The digits are cut to the first images of each domain, to keep their feature pass short."""
    if name != "digits":
        return str(given.data / name)
    for file in (given.data / name).glob("*/*.parquet"):
        if not (cut := given.store / "digits" / file.parent.name / file.name).exists():
            cut.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pq.read_table(file).slice(0, DIGITS_OF_A_DOMAIN[file.name.partition("-")[0]]), cut)
    return str(given.store / "digits")


def main() -> None:
    measures = {it.__name__: it for it in (accuracy, speed, sweep, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the folders cifar100, pacs and digits")
    parser.add_argument("--store", type=Path, default=Path("results/closed-form"))
    for name, choices in (("backbones", BACKBONES), ("benchmarks", BENCHMARKS), ("learners", LEARNERS)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--orders", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--device", default="cpu", help="accuracy")
    parser.add_argument("--max-per-pair", type=int, help="speed and sweep")
    parser.add_argument("--trials", type=int, help="accuracy: 50 for each rival, or 0 for no search; sweep: 1,000")
    parser.add_argument("--images", nargs="+", type=int, default=[125_000, 250_000, 500_000], help="scale")
    given = parser.parse_args()
    measures[given.measure](given)


if __name__ == "__main__":
    main()
