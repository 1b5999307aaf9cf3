"""`dail.IncrementalClassifier`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data
from torch.nn import functional as F

from dail_core.config import resolve
from dail_core.data.vectors import MAX_VALUE
from dail_core.errors import BadInput
from dail_core.heads.base import Head
from dail_core.registry.built_in import built_in
from dail_core.registry.loading import part_class
from dail_core.session import Session
from dail_core.settings import Settings, flatten
from dail_core.settings.model import VECTORS
from dail_core.training.weights import fill_module

ROWS_AT_ONCE = 128


class IncrementalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A closed-form learner for scikit-learn. Each call of `partial_fit` is a session, and may bring new classes.

    `method` is mda, simplecil, ranpac or fecam, and `settings` are that method's, such as `{"mixture.delta": 0.6}`.
    `random_state` is a run's `seed`.
    """

    classes_: NDArray[Any]
    sessions_: int
    _settings: Settings
    _head: Head
    _arrived: NDArray[Any]
    """The classes that have been learnt, in the head's order."""

    def __init__(
        self,
        method: str = "mda",
        settings: Mapping[str, Any] | None = None,
        *,
        random_state: int | np.random.RandomState | None = 1993,
    ) -> None:
        self.method, self.settings, self.random_state = method, settings, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forgets what it has learnt, and learns these rows as a first session."""
        return self._learn(X, y, None, is_first=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learns these rows as the next session. `classes` may name ones that are yet to come."""
        return self._learn(X, y, classes, is_first=not hasattr(self, "sessions_"))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each class's score. With two classes, the second's lead over the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @available_if(lambda self: self.method == "mda")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Only MDA's scores are log-probabilities."""
        return softmax(self._scores(X), axis=1)

    def _learn(self, X: ArrayLike, y: ArrayLike, announced: ArrayLike | None, *, is_first: bool) -> Self:
        settings = self._checked_settings()
        rows, y = validate_data(self, X, y, reset=is_first, dtype=[np.float32, np.float64])
        check_classification_targets(y)
        if not is_first and settings.method.name != self._settings.method.name:
            raise BadInput(f"method = {self.method!r}, but it has learnt as {self._settings.method.name!r}. Call fit.")
        coming = [] if announced is None else [np.asarray(announced)]
        classes = unique_labels(y, *coming, *([] if is_first else [self.classes_]))
        # As in a run, a head numbers the classes in order of arrival.
        known = np.unique(y)[:0] if is_first else self._arrived
        arrived = np.concatenate([known, np.setdiff1d(y, known)])
        order = arrived.argsort()
        labels = torch.from_numpy(order[np.searchsorted(arrived[order], y)])

        number, width = 1 if is_first else self.sessions_ + 1, rows.shape[1]
        session = Session(
            number=number,
            settings=settings,
            classes=len(arrived),
            old_classes=len(known),
            labels=labels,
            is_exemplar=torch.zeros_like(labels, dtype=torch.bool),
            arrivals=torch.full_like(labels, number),
            widths=(width,),
            unchanged_width=0 if is_first else width,
        )
        # On a copy, so that a session that is refused or interrupted leaves the earlier ones whole.
        head = _head(settings, None if is_first else self._head.state_dict())
        with torch.random.fork_rng([]):
            session.seed("consolidate")
            head.reduce(session, _tensor(rows))
        self._settings, self._head, self._arrived = settings, head, arrived
        self.classes_, self.sessions_ = classes, number
        return self

    def _checked_settings(self) -> Settings:
        learners = [name for name, method in built_in("method").items() if not method.trains_network]
        if self.method not in learners:
            raise BadInput(f"method = {self.method!r}: choose from {', '.join(learners)}.")
        state, given = self.random_state, flatten(self.settings or {})
        seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))
        settings = resolve(given, {"method.name": self.method, "model.backbone": VECTORS, "seed": seed})
        own = [slot.setting for slot in settings.parts["head"].slots]
        if others := sorted(given.keys() - own):
            raise BadInput(f"{self.method} does not read {others[0]}. Its settings: {', '.join(own) or 'none'}.")
        return settings

    @torch.no_grad()
    def _scores(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self, "sessions_")
        rows = _tensor(validate_data(self, X, reset=False, dtype=[np.float32, np.float64]))
        scores = np.full((len(rows), len(self.classes_)), -np.inf)
        # Batches have one shape, so that a row's scores do not depend on how many others are beside it.
        batches = (F.pad(part, (0, 0, 0, ROWS_AT_ONCE - len(part))) for part in rows.split(ROWS_AT_ONCE))
        learnt = torch.cat([self._head.scores(batch) for batch in batches])[: len(rows)]
        scores[:, np.searchsorted(self.classes_, self._arrived)] = learnt.numpy()
        return scores

    def __getstate__(self) -> dict[str, Any]:
        """A head's class is made for its settings, so only its arrays can be pickled."""
        state = dict(super().__getstate__())
        if "_head" in state:
            state["_head"] = {name: tensor.numpy() for name, tensor in self._head.state_dict().items()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(dict(state))
        if "_head" in state:
            self._head = _head(self._settings, {name: torch.tensor(it) for name, it in state["_head"].items()})


def _head(settings: Settings, learnt: dict[str, torch.Tensor] | None) -> Head:
    head: Head = part_class("head", settings.parts["head"], settings.declared)()
    return (fill_module(head, learnt) if learnt else head).eval()


def _tensor(rows: NDArray[Any]) -> torch.Tensor:
    if (largest := max(rows.max(), -rows.min())) > MAX_VALUE:
        raise BadInput(f"X holds a value of size {largest:g}, and the limit is {MAX_VALUE:g}. Scale it.")
    return torch.from_numpy(np.require(rows, np.float32, ["C_CONTIGUOUS", "WRITEABLE"]))
