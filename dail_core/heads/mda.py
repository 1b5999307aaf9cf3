"""Mixture discriminant analysis (Hastie and Tibshirani, 1996) as running sums: the paper's head in closed form."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.errors import BadInput
from dail_core.heads import hard_em, symmetric
from dail_core.heads.base import Grouping
from dail_core.heads.closed_form import ClosedFormHead, Lesson, grown, sums_by
from dail_core.heads.components import ALL, ComponentHead
from dail_core.heads.mda_solving import SHRINKAGES, TEMPERATURES, Sums, directions, solve, widened
from dail_core.heads.reduction import Reduced, reduce_classes
from dail_core.session import Session
from dail_core.settings.section import CONSOLIDATE

EXEMPLAR_WEIGHT = 3.0
"""In the regression that carries the sums into a new network's columns."""


class MdaHead(ClosedFormHead, ComponentHead):
    """Gaussian components with one covariance, on features that have unit length in each network."""

    title = "MDA"
    borrowed_settings = {"mixture.delta": CONSOLIDATE, "mixture.m": CONSOLIDATE}

    shrinkage: Annotated[Annotated[float, Field(ge=1e-4, le=1e4)] | None, CONSOLIDATE] = None
    """Times its mean variance is added to the covariance's diagonal. Unset: chosen by leave-one-out."""
    component_temperature: Annotated[Annotated[float, Field(ge=1e-3, le=1e3)] | None, CONSOLIDATE] = None
    """Components' log-likelihoods are divided by this before a class adds them up. Unset: chosen likewise."""
    roots: Annotated[bool | None, CONSOLIDATE] = None
    """Take the features' square roots, keeping their signs. Unset: if none is negative when the sums begin."""
    images_per_component: Annotated[int, Field(ge=1), CONSOLIDATE] = 30
    """A class is expanded by one component for every so many of its incoming images, and by at most mixture.m."""
    steadying_images: Annotated[float, Field(ge=0), CONSOLIDATE] = 20.0
    """For scoring, a component's mean is drawn towards its class's as if it had so many more images there."""
    between_share: Annotated[float, Field(ge=0, le=1), CONSOLIDATE] = 0.5
    """Of the scatter between a class's components, this much counts as within them, since hard EM cuts up a domain."""

    delta: float
    m: int
    counts: Tensor
    means: Tensor
    scatter: Tensor
    """These three are `Sums`, with the scatter packed."""
    weights: Tensor
    biases: Tensor
    shrinkage_used: Tensor
    temperature_used: Tensor
    network_widths: Tensor
    roots_used: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("counts", "means", "scatter", "weights", "biases", "shrinkage_used", "temperature_used"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("network_widths", torch.empty(0, dtype=torch.int64))
        self.register_buffer("roots_used", torch.tensor(False))
        self.note_form([], False)
        self.register_load_state_dict_post_hook(  # type: ignore[no-untyped-call]
            lambda head, _: head.note_form(head.network_widths.tolist(), bool(head.roots_used))
        )

    def from_stored(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Early stores of format 2 say nothing of roots, and took none."""
        return {"roots_used": torch.tensor(False)} | tensors

    def note_form(self, widths: list[int], takes_roots: bool) -> None:
        """As plain values too, since an exported model cannot take its shapes or branches from a tensor."""
        self.widths, self.network_widths = widths, self.network_widths.new_tensor(widths)
        self.takes_roots, self.roots_used = takes_roots, self.roots_used.new_tensor(takes_roots)

    def units(self, features: Tensor) -> Tensor:
        if self.takes_roots:
            features = features.abs().sqrt() * features.sign()
        blocks = [F.normalize(block, dim=1) for block in features.split_with_sizes(self.widths, dim=1)]
        return torch.cat(blocks, dim=1) if len(blocks) > 1 else blocks[0]

    def component_scores(self, features: Tensor, some: slice = ALL) -> Tensor:
        return F.linear(self.units(features), self.weights[some], self.biases[some])

    def scores(self, features: Tensor) -> Tensor:
        """`vmf.class_logits` with a row for each component, which on a CPU is four times as fast for so many."""
        joint = torch.addmm(self.biases[:, None], self.weights, self.units(features).T)
        lowest = joint.new_full((len(self.slots), features.shape[0]), -torch.inf)
        top = lowest.scatter_reduce(0, self.classes[:, None].expand_as(joint), joint, "amax")
        # Where exp underflows it is slow.
        shares = joint.sub_(top.index_select(0, self.classes)).clamp_(min=-50).exp_()
        return (top + torch.zeros_like(top).index_add(0, self.classes, shares).log()).T.contiguous()

    def parameter_count(self) -> int:
        return self.weights.numel() + self.biases.numel()

    @torch.no_grad()
    def reduce(self, session: Session, features: Tensor) -> Grouping:
        self.note_form([*session.widths] or [features.shape[1]], self._wants_roots(features))
        units = self.units(features)
        lesson = self.take_lesson(session, units, can_widen=True)
        old = self._inherited(session, units, lesson)
        expanded, is_inherited, components = self._expanded(session, old, lesson)
        sums, reduced = self._reduced(expanded, is_inherited)

        solution = solve(
            sums._replace(steadying_images=self.steadying_images, between_share=self.between_share),
            units[: lesson.incoming],
            reduced.merged_into[components[: lesson.incoming]],
            [self.shrinkage] if self.shrinkage else SHRINKAGES,
            [self.component_temperature] if self.component_temperature else TEMPERATURES,
        )
        self.arrange(sums.classes)
        self.counts, self.means, self.scatter = sums.counts, sums.means, symmetric.packed(sums.scatter)
        self.weights, self.biases = solution.weights, solution.biases
        self.shrinkage_used, self.temperature_used = solution.shrinkage, solution.temperature
        of_exemplars = self.nearest_components(features[len(components) :], session.labels[len(components) :])
        return Grouping(torch.cat([reduced.within_class[components], of_exemplars]), reduced.rows)

    def _wants_roots(self, features: Tensor) -> bool:
        """Features that end in a ReLU are skewed, and their roots are nearer to a Gaussian."""
        if not len(self.counts):
            return bool(features.min() >= 0) if self.roots is None else self.roots
        if self.roots not in (None, self.takes_roots):
            raise BadInput("method.roots differs from what the run's sums were made under. Leave it as it was.")
        return self.takes_roots

    def _inherited(self, session: Session, units: Tensor, lesson: Lesson) -> Sums:
        known, width = self.means.shape[-1], units.shape[1]
        if lesson.starts_anew:
            return Sums(self.classes[:0], self.counts[:0], units[:0], units.new_zeros(width, width), session.classes)
        widens = known <= session.unchanged_width and known < width
        size = known if widens else width
        means, scatter = grown(self.means, len(self.means), size), symmetric.unpacked(self.scatter, size)
        sums = Sums(self.classes, self.counts, means, scatter, session.classes)
        return widened(sums, units, torch.where(session.is_exemplar, EXEMPLAR_WEIGHT, 1.0)) if widens else sums

    def _expanded(self, session: Session, old: Sums, lesson: Lesson) -> tuple[Sums, Tensor, Tensor]:
        """With the new components, whether each component is inherited, and each of the lesson's images' component."""
        units, weights, spacing = lesson.features, lesson.weights, session.number + 1
        # Exemplars that start the sums anew are divided apart for each session that brought them.
        keys = lesson.labels * spacing + session.arrivals[: len(units)]
        parts = hard_em.divide(units, keys.unique(return_inverse=True)[1], self.m, self.images_per_component)
        keys, components = (keys * self.m + parts).unique(return_inverse=True)
        counts = sums_by(components, len(keys), weights)
        # The images of one component have the same weight.
        means = sums_by(components, len(keys), units) / torch.bincount(components)[:, None]
        residuals = means.index_select(0, components).sub_(units).mul_(weights.sqrt()[:, None])
        scatter = symmetric.add_outer_products(old.scatter, residuals)

        classes, order = torch.cat([old.classes, keys // (self.m * spacing)]).sort(stable=True)
        counts, means = torch.cat([old.counts, counts])[order], torch.cat([old.means, means])[order]
        sums = Sums(classes, counts, means, scatter, session.classes)
        return sums, order < len(old.classes), order.argsort()[len(old.classes) + components]

    def _reduced(self, sums: Sums, is_inherited: Tensor) -> tuple[Sums, Reduced]:
        """Merging is exact: the scatter gains what lay between the merged means."""
        members, stays = sums.counts.round().long(), torch.ones_like(is_inherited)
        units, noise = directions(sums)
        reduced = reduce_classes(sums.classes, units.double(), members, is_inherited, stays, self.delta, noise)
        counts = reduced.add_up(sums.counts)
        means = reduced.add_up(sums.means * sums.counts[:, None]) / counts[:, None]
        between = (sums.means - means[reduced.merged_into]) * sums.counts.sqrt()[:, None]
        scatter = symmetric.add_outer_products(sums.scatter, between)
        return Sums(reduced.classes, counts, means, scatter, sums.class_count), reduced
