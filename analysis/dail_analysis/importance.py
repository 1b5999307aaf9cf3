"""How many points of accuracy each setting of a search or a Sobol' design is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dail_analysis.regression import Numbers, fit
from dail_analysis.samples import Sample, Scale

FEWEST_RESULTS = 6
_SECOND_PRIOR = 0.3
NEGLIGIBLE_POINTS, NEGLIGIBLE_SHARE = 1.0, 0.1


@dataclass(frozen=True)
class Curve:
    """Accuracy along one setting, around its mean."""

    scale: Scale
    draws: Numbers
    mean: Numbers


@dataclass(frozen=True)
class Effect:
    """The span of accuracy over a setting's range, averaged over the other settings, with its 95% interval."""

    setting: str
    points: float
    low: float
    high: float
    trials: int
    sessions: int
    curve: Curve
    interacts: bool
    causes_failures: bool = False

    @property
    def matters(self) -> bool:
        return self.low > 0


@dataclass(frozen=True)
class Importance:
    effects: Sequence[Effect]
    """The largest first."""
    scatter: float | None
    """The standard deviation of what the curves leave unexplained."""

    def verdict(self, effect: Effect) -> str:
        if effect.matters:
            return "makes runs fail" if effect.causes_failures else "matters"
        if effect.interacts:
            return "only with another"
        largest = max((other.points for other in self.effects if other.matters), default=0)
        return "no effect" if effect.high < max(NEGLIGIBLE_POINTS, NEGLIGIBLE_SHARE * largest) else "cannot tell"


def importance(samples: dict[int, Sample], failures: Sample) -> Importance:
    """`samples` holds the average accuracy over so many sessions, and `failures` each point's share of failed runs.

    The sample with the fewest sessions has every trial, and decides. A longer one only adds what first shows later.
    """
    found: dict[str, Effect] = {}
    scatters = []
    for sessions, sample in sorted(samples.items()):
        effects, scatter = _effects(sample, sessions, is_second_look=sessions > min(samples))
        scatters.append(scatter)
        found |= {it.setting: it for it in effects if it.setting not in found or it.matters > found[it.setting].matters}
    if samples and failures.values.any():
        # A run that fails loses all of its accuracy.
        lost = replace(failures, values=-failures.values * samples[min(samples)].values.mean())
        for cost in _effects(lost, min(samples), is_second_look=True)[0]:
            if cost.matters and (cost.setting not in found or cost.points > found[cost.setting].points):
                found[cost.setting] = replace(cost, causes_failures=True)
    ranked = sorted(found.values(), key=lambda effect: (not effect.matters, -effect.points))
    return Importance(ranked, scatters[0] if scatters else None)


def _effects(sample: Sample, sessions: int, *, is_second_look: bool) -> tuple[list[Effect], float | None]:
    if len(sample.values) < FEWEST_RESULTS or not sample.terms:
        return [], None
    # Each look is another chance to take noise for an effect, so a further one needs stronger evidence.
    stricter = [replace(term, prior=_SECOND_PRIOR) for term in sample.terms.values()]
    fitted, effects = fit(stricter, sample.values) if is_second_look else sample.fitted, []
    posteriors = dict(zip(sample.model, fitted.posteriors, strict=False))
    interacting = {name for names, it in posteriors.items() if len(names) > 1 and it.is_shown for name in names}
    for name, term in sample.terms.items():
        posterior = posteriors[name,]
        curve = Curve(sample.scales[name], posterior.coefficients @ term.waves.T, term.waves @ posterior.mean)
        # Each draw's wiggles add to its span, so the lower end is that of the rise between two fixed values.
        rise = curve.draws[:, curve.mean.argmax()] - curve.draws[:, curve.mean.argmin()]
        low, high = posterior.bounds(rise.clip(min=0))[0], posterior.bounds(np.ptp(curve.draws, axis=1))[1]
        points = float(np.clip(np.ptp(curve.mean), low, high))
        effects.append(Effect(name, points, low, high, len(sample.values), sessions, curve, name in interacting))
    return effects, float(np.sqrt(np.median(fitted.noise)))
