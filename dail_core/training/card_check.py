"""Mixed precision and CUDA graphs are used only once a few steps on this very card have agreed with the plain way."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from filelock import FileLock
from torch import Tensor

from dail_core import flops
from dail_core.errors import Diverged
from dail_core.hashing import digest
from dail_core.machine_cache import cache_folder
from dail_core.models.frozen import Frozen
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.process_group import ProcessGroup
from dail_core.outputs import whole_file
from dail_core.training.fit import Fit
from dail_core.training.networks import Networks
from dail_core.training.session_data import SessionData
from dail_core.training.setup import Arithmetic

PLAIN = Arithmetic()
STEPS_IN_AN_EPOCH = 3
"""Of two epochs. The third step is the first replay."""
SLOWDOWN = 0.01
"""At the real rate, rounding would grow from step to step until any two runs disagree."""
# The error that is allowed, as a share of the plain way's length. bfloat16 moves a new ResNet-32's gradients by
# nearly a half, as ReLUs flip. Gradients that are missing or doubled are off by 1, and unrelated ones by 1.4.
TOLERANCES = {"loss": 0.05, "gradients": 0.8, "weights": 0.8, "state": 0.5, "features": 0.1}
SMALL_LOSS = 0.2

Readings = dict[str, Tensor]


class Verdict(NamedTuple):
    agrees: bool
    detail: str
    has_run: bool = True
    """If not, `detail` is the error that stopped the fast way."""


def card_verdict(data: SessionData, networks: Networks, fast: Arithmetic) -> Verdict:
    """Kept on this machine for each card, version of torch and kind of model."""
    stage, path = data.stage, cache_folder() / "card-checks" / f"{_kind(data, fast)}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            return Verdict(*json.loads(path.read_bytes()))
        verdict = compare(lambda way: (_steps if stage.kind == "fit" else _features)(data, networks, way), fast)
        if verdict.has_run or "synchroniz" in verdict.detail:  # any other error may pass
            with whole_file(path, overwrite=True) as draft:
                draft.write_text(json.dumps(verdict))
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return verdict


def compare(trial: Callable[[Arithmetic], Readings], fast: Arithmetic) -> Verdict:
    # Timing cuDNN's float32 kernels would take longer than the whole check.
    with flops.apart():
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=torch.backends.cudnn.allow_tf32):
            expected = trial(PLAIN)
        torch.cuda.empty_cache()
        try:
            found = trial(fast)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, Diverged) as error:
            return Verdict(False, str(error).splitlines()[0], has_run=False)
    if not expected:
        return Verdict(True, "nothing trains")
    errors = {}
    for name, plain in expected.items():
        kind = name.partition(".")[0]
        length = float(plain.norm()) + (SMALL_LOSS if kind == "loss" else 1e-12)
        errors[name] = float((found[name] - plain).norm().nan_to_num(torch.inf)) / length, TOLERANCES[kind]
    worst = max(errors, key=lambda name: errors[name][0] / errors[name][1])
    largest, allowed = errors[worst]
    return Verdict(largest <= allowed, f"{worst} differs by {largest:.1%}, and {allowed:.0%} is allowed")


def _kind(data: SessionData, fast: Arithmetic) -> str:
    stage, settings = data.stage, data.stage.settings
    software = torch.cuda.get_device_name(), torch.__version__, torch.backends.cudnn.version(), stage.code
    # A number changes no kernel, but a switch may.
    switches = {name: value for name, value in settings.flat().items() if isinstance(value, bool | str)}
    return digest(
        software, str(fast), switches, min(stage.session, 2), settings.data.image_size, data.inputs.is_resident
    )


def _features(data: SessionData, networks: Networks, way: Arithmetic) -> Readings:
    assert data.stage.parent is not None
    newest = networks.extractor(networks.side_by_side(data.stage.parent.extractors)[-1])
    places = torch.arange(min(len(data.inputs), 128), device=data.device)
    return {"features": Frozen(newest, way.dtype)(data.inputs.take(places))}


def _steps(data: SessionData, networks: Networks, way: Arithmetic) -> Readings:
    """The start of each of the stage's real phases."""
    fit = Fit(data, networks, way, ProcessGroup(1))
    readings: Readings = {}
    for number, phase in enumerate(fit.phases()):
        loop = fit.loop(_shortened(phase, len(data.inputs), data.device))
        before = _joined(loop.step.parameters)
        rows = [fit.epoch(loop, epoch, 0)[0] for epoch in range(2)]
        losses = (name for name in rows[0] if name.startswith("loss."))
        own = {name: torch.tensor([row[name] for row in rows]) for name in losses}
        # Only an optimiser's first moments are sums of gradients, which Muon's steps would hide.
        moments = [it for name, it in loop.step.state().items() if name.endswith(("momentum", "buffer", "exp_avg"))]
        own |= {"gradients": _joined(moments), "weights": _joined(loop.step.parameters) - before}
        own |= {f"state.{name}": _joined([it]) for name, it in (fit.method.carried | fit.method.per_image).items()}
        readings |= {f"{name}{f'.{number}' * bool(number)}": value for name, value in own.items()}
    return readings


def _shortened(phase: Phase, images: int, device: torch.device) -> Phase:
    plan, places = phase.optimisation, torch.arange(images, device=device) if phase.places is None else phase.places
    size = max(2, plan.batch_size // 2)  # so that float32 fits where 16 bits do
    evenly = torch.linspace(0, len(places) - 1, STEPS_IN_AN_EPOCH * size, device=device).long()
    short = replace(
        plan,
        epochs=2,
        batch_size=size,
        lr=plan.lr * SLOWDOWN,
        sgd_lr=plan.sgd_lr * SLOWDOWN,
        schedule="linear",
        warmup=0.0,
    )
    return replace(phase, optimisation=short, places=places[evenly])


def _joined(tensors: list[Tensor] | list[torch.nn.Parameter]) -> Tensor:
    return torch.cat([torch.zeros(0), *(tensor.detach().float().flatten().cpu() for tensor in tensors)])
