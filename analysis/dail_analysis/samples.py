"""The points at which a search or a Sobol' design tried its settings, as a regression takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from dail_analysis.names import Values, in_order, is_number
from dail_analysis.regression import STEPS_IN_A_RANGE, Factor, Fit, Numbers, Term, fit
from dail_analysis.sweeps import Sweep

_MOST_SETTINGS_WITH_PAIRS = 12


@dataclass(frozen=True)
class Scale:
    """A swept setting's values, laid out from 0 to 1."""

    choices: Sequence[Any]
    """For a range, its two ends."""
    is_range: bool
    is_log: bool = False

    def places(self, values: Sequence[Any]) -> Numbers:
        if not self.is_range:
            return np.linspace(0, 1, len(self.choices))[list(map(self.choices.index, values))]
        numbers = np.array([*self.choices, *values], float)
        low, high, *taken = np.log(numbers) if self.is_log else numbers
        return np.asarray((np.array(taken) - low) / (high - low), float)

    def steps(self, count: int = STEPS_IN_A_RANGE) -> list[Any]:
        """Evenly spaced values."""
        if not self.is_range:
            return list(self.choices)
        low, high = map(float, self.choices)
        return list((np.geomspace(low, high, count) if self.is_log else np.linspace(low, high, count)).tolist())

    def factor(self, values: Sequence[Any]) -> Factor:
        return Factor(self.places(values), len(self.steps()), all(map(is_number, self.choices)))


def scale_of(sweep: Sweep, setting: str, tried: Sequence[Any]) -> Scale:
    if isinstance(span := sweep.space.get(setting), dict):
        return Scale([span["low"], span["high"]], is_range=True, is_log=bool(span.get("log")))
    return Scale(in_order(tried), is_range=False)


@dataclass(frozen=True, eq=False)
class Sample:
    sweep: Sweep
    params: Sequence[Values]
    values: Numbers

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """Of the settings that took more than one value."""
        tried = {name: [it[name] for it in self.params] for name in self.sweep.swept}
        return {name: scale_of(self.sweep, name, values) for name, values in tried.items() if len(set(values)) > 1}

    @cached_property
    def terms(self) -> dict[str, Term]:
        return {name: Term.of(scale.factor([it[name] for it in self.params])) for name, scale in self.scales.items()}

    @cached_property
    def model(self) -> dict[tuple[str, ...], Term]:
        """The settings' terms and then, for a Sobol' design, each pair's.

        Its points are so regular that an interaction which is left out passes for a wave in a third setting.
        """
        terms = self.terms
        pairs = combinations(terms if self.sweep.kind == "sobol" and len(terms) <= _MOST_SETTINGS_WITH_PAIRS else (), 2)
        own: dict[tuple[str, ...], Term] = {(name,): term for name, term in terms.items()}
        return own | {(a, b): terms[a].times(terms[b]) for a, b in pairs}

    @cached_property
    def fitted(self) -> Fit:
        return fit(list(self.model.values()), self.values)
