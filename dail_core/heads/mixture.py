"""The paper's head: a von Mises-Fisher mixture for each class."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads import vmf
from dail_core.heads.base import Features, Grouping
from dail_core.heads.components import ALL, ComponentHead
from dail_core.heads.reduction import reduce_classes
from dail_core.optimisation.loop import train_on_features
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.plan import Optimisation
from dail_core.session import Batch, Session
from dail_core.settings.mixture import MixtureSettings

# A normalised vector turns at a rate of 1 / length². Each mean starts a session at one of these lengths.
NIMBLE_LENGTH = 0.2
STEADY_LENGTH = 3.0
BALANCE_LR = 0.3


class MixtureHead(ComponentHead):
    """Within a class, the inherited components come before the new ones."""

    title = "vMF mixture"
    compares_directions = True
    needs_old_features = True

    inherited: Tensor
    tally: Tensor
    """Each component's images, for counted priors. A buffer while fitting, so that checkpoints hold it."""

    def __init__(self) -> None:
        super().__init__()
        self.means = nn.Parameter(torch.empty(0, 0))
        self.signed_kappa = nn.Parameter(torch.ones(()))
        self.kappa_max = math.inf
        self.register_buffer("inherited", torch.empty(0, dtype=torch.bool))

    def from_stored(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Format 1 has a padded row of components for each class."""
        if (alive := tensors.pop("alive", None)) is None:
            return tensors
        return (
            tensors
            | {name: tensors[name][alive] for name in ("means", "inherited")}
            | {"classes": alive.nonzero()[:, 0]}
        )

    @property
    def kappa(self) -> Tensor:
        return self.signed_kappa.abs().clamp(max=self.kappa_max)

    @property
    def unit_means(self) -> Tensor:
        return vmf.unit(self.means)

    def component_scores(self, features: Tensor, some: slice = ALL) -> Tensor:
        return vmf.cosines(features, vmf.unit(self.means[some]))

    def scores(self, features: Tensor) -> Tensor:
        """Eq. 11: the cosine to each class's nearest component."""
        return vmf.class_maxima(self.component_scores(features), self.classes, len(self.slots))

    def logits(self, features: Tensor) -> Tensor:
        joint = self.kappa * self.component_scores(features) + self._equal_priors()
        return vmf.class_logits(joint, self.classes, len(self.slots))

    @torch.no_grad()
    def grow(self, session: Session, width: int) -> None:
        """The expansion. The head as it was stays on as the teacher of Eq. 8."""
        self.settings = mixture = session.settings.mixture
        self.intra_weight = torch.zeros_like(self.kappa)
        self.old_means, self.old_kappa, self.kappa_max = self.unit_means, self.kappa.clone(), mixture.kappa_max
        kept = torch.bincount(self.classes, minlength=session.classes)
        self.old_slots, self.old_alive = vmf.slot_table(kept)

        counts = kept + mixture.m * (session.is_incoming if mixture.expand_reduce else kept == 0)
        self.arrange(torch.arange(session.classes, device=counts.device).repeat_interleave(counts))
        self.inherited = (torch.arange(self.slots.shape[1], device=kept.device) < kept[:, None])[self.alive]
        drawn = torch.randn(*self.slots.shape, width)[self.alive.cpu()]
        means = NIMBLE_LENGTH * F.normalize(drawn, dim=1).to(self.means)
        # Where features only grow longer, a new domain should not undo what a whole session taught its class's old
        # means. Those of other classes have to learn the new features, and all have to follow a shared extractor.
        added = width - self.old_means.shape[1]
        is_steady = session.is_incoming[self.classes[self.inherited], None] & (added > 0)
        means[self.inherited] = F.pad(self.old_means, (0, added)) * torch.where(is_steady, STEADY_LENGTH, NIMBLE_LENGTH)
        self.means = nn.Parameter(means)
        self.log_priors = self._equal_priors()
        # Until an E-step has run, an image counts evenly towards the components that it may choose.
        choices = self._choices(mixture, session.labels, session.is_exemplar).to(means)
        shares = means.new_zeros(self.slots.shape).index_add_(0, session.labels, choices / choices.sum(1, keepdim=True))
        self.register_buffer("tally", shares[self.alive])

    def _equal_priors(self) -> Tensor:
        return -self.alive.sum(dim=1).to(self.means).log()[self.classes]

    def start_epoch(self, session: Session, epoch: int, features: Features) -> Tensor:
        mixture, train = self.settings, session.settings.train
        warmup = 0 if mixture.lambda_shape == "constant" else mixture.lambda_warmup
        weight = mixture.lambda_max * vmf.lambda_share(
            epoch * train.epochs / train.passes, warmup, mixture.lambda_shape
        )
        self.intra_weight.fill_(weight)
        needs_members = weight > 0 or (epoch > 0 and mixture.priors == "counted")
        if mixture.assign_in_step or not needs_members:
            chosen = super().start_epoch(session, epoch, features)
        else:
            chosen = self.nearest(
                features(), session.labels, self._choices(mixture, session.labels, session.is_exemplar)
            )
            self.tally.copy_(self.members(session.labels, chosen))
        if mixture.priors == "counted":
            # Trained with the shares that the data has, the means need not learn that old classes and domains are rare.
            self.log_priors.copy_(self.tally.clamp(min=1).log())
        if mixture.assign_in_step:
            self.tally.zero_()
        return chosen

    def step_counts(self) -> list[Tensor]:
        return [self.tally] if self.settings.assign_in_step else []

    @torch.no_grad()
    def end_fit(self) -> None:
        self.signed_kappa.copy_(self.kappa)
        del self.tally

    def readings(self) -> dict[str, float]:
        return {"lambda": float(self.intra_weight), "kappa": float(self.kappa.detach())}

    def losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Eq. 10, term by term."""
        unit_means, labels, components = self.unit_means, batch.labels, batch.components
        logits = (self.kappa * F.normalize(features, dim=1)) @ unit_means.T
        slots, alive = self.slots[labels], self.alive[labels]
        own = logits.gather(1, slots)
        if self.settings.assign_in_step:
            components = vmf.only(self._choices(self.settings, labels, batch.is_exemplar), own).argmax(dim=1)
            self.tally.index_add_(0, self.slots[labels, components], own.new_ones(len(own)))
        losses = {
            "inter": vmf.inter_class_loss(logits + self.log_priors, slots, alive),
            "intra": self.intra_weight * vmf.intra_class_loss(own, alive, components),
            "regulariser": self.settings.eta * vmf.cluster_regulariser(unit_means, self.classes, self.alive.sum(dim=1)),
        }
        if len(self.old_means):
            old = self.old_kappa * vmf.cosines(batch.old_features, self.old_means).gather(1, self.old_slots[labels])
            drift = vmf.divergence(own[:, : old.shape[1]], old, self.old_alive[labels]) * batch.is_exemplar
            count = batch.is_exemplar.sum().clamp(min=1) if self.settings.distil_over == "memory" else len(labels)
            losses["distillation"] = self.settings.beta * drift.sum() / count
        return losses

    def _choices(self, mixture: MixtureSettings, labels: Tensor, is_exemplar: Tensor) -> Tensor:
        """The slots of its class among which Eq. 4 lets each image choose."""
        if mixture.expand_reduce and mixture.e_step == "anchored":
            return self.alive[labels] & (self.inherited[self.slots[labels]] == is_exemplar[:, None])
        return self.alive[labels]

    @torch.no_grad()
    def reduce(self, session: Session, features: Tensor) -> Grouping:
        """Drops the components that no image or only a few stray ones chose, and merges the others."""
        mixture, labels = session.settings.mixture, session.labels
        choices = self._choices(mixture, labels, session.is_exemplar)
        chosen = self.nearest(features, labels, choices)
        if not mixture.expand_reduce:
            return Grouping(chosen, {})
        # Each component gets an equal share of the memory, so a handful of outliers must not keep one of their own.
        new_members = self.members(labels, chosen) * ~self.inherited
        least = mixture.min_share * (new_members[self.slots] * self.alive).amax(dim=1)[self.classes]
        chosen = self.nearest(features, labels, choices & (self.inherited | (new_members >= least))[self.slots[labels]])
        members = self.members(labels, chosen)
        # A class without exemplars has no evidence against the components that it inherited.
        stays = (members > 0) | (self.inherited & ~session.has_exemplars[self.classes])

        unit_means = self.unit_means.double()
        reduced = reduce_classes(self.classes, unit_means, members, self.inherited, stays, mixture.delta)
        components = reduced.within_class[self.slots[labels, chosen]]
        sums = reduced.add_up(unit_means * members.clamp(min=1)[:, None])
        self.means = nn.Parameter(F.normalize(sums, dim=1).to(self.means))
        self.arrange(reduced.classes)
        self.inherited = torch.ones_like(reduced.classes, dtype=torch.bool)
        return Grouping(components, reduced.rows)

    def balance(self, session: Session, features: Tensor, kept: Tensor) -> None:
        """Tunes the means alone, at half of κ so that exemplars that are already right still pull.

        The loss is Eq. 6 at λ = 1. With its first term alone, all of a class's means would fall together.
        """
        if not session.classes_in(session.labels[kept]).all():
            return  # a class with no exemplar would only be pushed away
        mixture = session.settings.mixture
        if mixture.priors == "counted" and not (session.is_incoming & session.has_exemplars).any():
            return  # the priors have evened out the classes, and none has a new domain to weigh against its old ones
        self.means = nn.Parameter(self.unit_means.detach())
        kappa, log_priors = self.kappa.detach() / 2, self._equal_priors()
        components = torch.zeros_like(session.labels)
        components[kept] = self.nearest_components(features[kept], session.labels[kept])

        def losses(batch: Batch) -> dict[str, Tensor]:
            logits = kappa * self.component_scores(batch.inputs)
            slots, alive = self.slots[batch.labels], self.alive[batch.labels]
            return {
                "inter": vmf.inter_class_loss(logits + log_priors, slots, alive),
                "intra": vmf.intra_class_loss(logits.gather(1, slots), alive, components[batch.places]),
            }

        whole_batches = Optimisation(mixture.balance_steps, BALANCE_LR, batch_size=len(kept), weight_decay=0)
        train_on_features(session, features, Phase(losses, [self.means], whole_batches, kept))
