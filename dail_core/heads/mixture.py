"""The paper's head: a von Mises-Fisher mixture for each class."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dail_core.heads import vmf
from dail_core.heads.base import Features, Grouping, Head
from dail_core.session import Batch, Session
from dail_core.settings.mixture import MixtureSettings
from dail_core.training.schedule import passes

# A normalised vector turns at a rate of 1 / length². Each mean starts a session at one of these lengths.
NIMBLE_LENGTH = 0.2
STEADY_LENGTH = 3.0
BALANCE_LR = 0.3
IMAGES_AT_ONCE = 1024


class MixtureHead(Head):
    """In each class's row of slots come the inherited components, then the new ones, then padding."""

    alive: Tensor
    inherited: Tensor
    tally: Tensor
    """Each component's images, for counted priors. A buffer while fitting, so that checkpoints hold it."""

    def __init__(self) -> None:
        super().__init__()
        self.means = nn.Parameter(torch.empty(0, 0, 0))
        self.signed_kappa = nn.Parameter(torch.ones(()))
        self.kappa_max = math.inf
        self.register_buffer("alive", torch.empty(0, 0, dtype=torch.bool))
        self.register_buffer("inherited", torch.empty(0, 0, dtype=torch.bool))

    @property
    def kappa(self) -> Tensor:
        return self.signed_kappa.abs().clamp(max=self.kappa_max)

    @property
    def unit_means(self) -> Tensor:
        return F.normalize(self.means, dim=2)

    def scores(self, features: Tensor) -> Tensor:
        """Eq. 11: the cosine to each class's nearest component."""
        return vmf.only(self.alive, vmf.cosines(features, self.unit_means)).amax(dim=2)

    def components_per_class(self) -> float:
        return int(self.alive.sum()) / len(self.alive)

    def parameter_count(self) -> int:
        return int(self.alive.sum()) * self.means.shape[2] + 1

    @torch.no_grad()
    def grow(self, session: Session, width: int) -> None:
        """The expansion. The head as it was stays on as the teacher of Eq. 8."""
        self.settings = mixture = session.settings.mixture
        self.intra_weight = torch.zeros_like(self.kappa)
        new_classes = session.classes - len(self.means)
        self.old_means = F.pad(self.unit_means, (0, 0, 0, 0, 0, new_classes))
        self.old_kappa, self.kappa_max = self.kappa.clone(), mixture.kappa_max

        kept = F.pad(self.alive.sum(dim=1), (0, new_classes))
        counts = kept + mixture.m * (session.is_incoming if mixture.expand_reduce else kept == 0)
        slots = torch.arange(int(counts.max()), device=counts.device)
        self.alive, self.inherited = slots < counts[:, None], slots < kept[:, None]
        old = F.pad(self.old_means, (0, width - self.means.shape[2], 0, len(slots) - self.means.shape[1]))
        random = NIMBLE_LENGTH * F.normalize(torch.randn(old.shape), dim=2).to(old)
        # Where features only grow longer, a new domain should not undo what a whole session taught its class's old
        # means. Those of other classes have to learn the new features, and all have to follow a shared extractor.
        is_steady = session.is_incoming & (width > self.means.shape[2])
        old = old * torch.where(is_steady, STEADY_LENGTH, NIMBLE_LENGTH)[:, None, None]
        self.means = nn.Parameter(torch.where(self.inherited[..., None], old, random))
        self.log_priors = self._equal_priors()
        # Until an E-step has run, an image counts evenly towards the components that it may choose.
        choices = self._choices(mixture, session.labels, session.is_exemplar).to(old)
        shares = choices / choices.sum(dim=1, keepdim=True)
        self.register_buffer("tally", old.new_zeros(self.alive.shape).index_add_(0, session.labels, shares))

    def _equal_priors(self) -> Tensor:
        return vmf.only(self.alive, -self.alive.sum(dim=1, keepdim=True).to(self.means).log())

    def start_epoch(self, session: Session, epoch: int, features: Features) -> Tensor:
        mixture, train = self.settings, session.settings.train
        warmup = 0 if mixture.lambda_shape == "constant" else mixture.lambda_warmup
        weight = mixture.lambda_max * vmf.lambda_share(
            epoch * train.epochs / passes(train), warmup, mixture.lambda_shape
        )
        self.intra_weight.fill_(weight)
        needs_members = weight > 0 or (epoch > 0 and mixture.priors == "counted")
        if mixture.assign_in_step or not needs_members:
            chosen = super().start_epoch(session, epoch, features)
        else:
            chosen = self._e_step(session, features())
            self.tally.copy_(self._members(session.labels, chosen))
        if mixture.priors == "counted":
            # Trained with the shares that the data has, the means need not learn that old classes and domains are rare.
            self.log_priors.copy_(vmf.only(self.alive, self.tally.clamp(min=1).log()))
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
        # Scaling the products costs far less than scaling the means, and its gradient likewise.
        to_unit, labels = torch.linalg.vecdot(self.means, self.means).clamp(min=1e-24).rsqrt(), batch.labels
        logits = self.kappa * to_unit * vmf.cosines(features, self.means)
        own, components = vmf.of_class(logits, labels), batch.components
        if self.settings.assign_in_step:
            components = vmf.only(self._choices(self.settings, labels, batch.is_exemplar), own).argmax(dim=1)
            self.tally.view(-1).index_add_(0, labels * own.shape[1] + components, own.new_ones(len(own)))
        losses = {
            "inter": F.cross_entropy(vmf.class_logits(logits, self.log_priors), labels),
            "intra": self.intra_weight * vmf.intra_class_loss(own, self.alive[labels], components),
            "regulariser": self.settings.eta * vmf.cluster_regulariser(self.means, to_unit, self.alive),
        }
        if old_slots := self.old_means.shape[1]:
            old = self.old_kappa * vmf.of_class(vmf.cosines(batch.old_features, self.old_means), labels)
            drift = vmf.divergence(own[:, :old_slots], old, self.inherited[labels, :old_slots]) * batch.is_exemplar
            count = batch.is_exemplar.sum().clamp(min=1) if self.settings.distil_over == "memory" else len(labels)
            losses["distillation"] = self.settings.beta * drift.sum() / count
        return losses

    def nearest_components(self, features: Tensor, labels: Tensor) -> Tensor:
        return self._nearest(features, labels, self.alive[labels])

    def _e_step(self, session: Session, features: Tensor) -> Tensor:
        choices = self._choices(session.settings.mixture, session.labels, session.is_exemplar)
        return self._nearest(features, session.labels, choices)

    def _choices(self, mixture: MixtureSettings, labels: Tensor, is_exemplar: Tensor) -> Tensor:
        """Under Eq. 4 a trained component is always nearer than a random one, and so swallows a new domain."""
        if mixture.expand_reduce and mixture.e_step == "anchored":
            return self.alive[labels] & (self.inherited[labels] == is_exemplar[:, None])
        return self.alive[labels]

    @torch.no_grad()
    def _nearest(self, features: Tensor, labels: Tensor, choices: Tensor) -> Tensor:
        """Eq. 4, among the given slots of each image's class."""
        unit_means, own = self.unit_means, features.new_empty(choices.shape)
        # In the order of their labels, a part's images meet only a few classes' means.
        for rows in labels.argsort(stable=True).split(IMAGES_AT_ONCE):
            present, places = labels[rows].unique_consecutive(return_inverse=True)
            own[rows] = vmf.of_class(vmf.cosines(features[rows], unit_means[present]), places)
        return vmf.only(choices, own).argmax(dim=1)

    def _members(self, labels: Tensor, chosen: Tensor) -> Tensor:
        return torch.bincount(labels * self.alive.shape[1] + chosen, minlength=self.alive.numel()).view_as(self.alive)

    @torch.no_grad()
    def reduce(self, session: Session, features: Tensor) -> Grouping:
        """Drops the components that no image or only a few stray ones chose, and merges the others."""
        from dail_core.heads.reduction import merge_components

        chosen = self._e_step(session, features)
        if not session.settings.mixture.expand_reduce:
            return Grouping(chosen, {})
        # Each component gets an equal share of the memory, so a handful of outliers must not keep one of their own.
        new_members = self._members(session.labels, chosen) * ~self.inherited
        least = session.settings.mixture.min_share * new_members.amax(dim=1, keepdim=True)
        self.alive = self.alive & (self.inherited | (new_members >= least))
        chosen = self._e_step(session, features)
        members = self._members(session.labels, chosen).cpu()
        unit_means, inherited = self.unit_means.cpu().double(), self.inherited.cpu()

        # A class without exemplars has no evidence against the components that it inherited.
        stays = (members > 0) | (inherited & ~session.has_exemplars.cpu()[:, None])

        means, renumbered = [], torch.zeros_like(members)
        rows: dict[str, list[dict[str, Any]]] = {"components": [], "merges": []}
        for label, counts in enumerate(members):
            slots = stays[label].nonzero()[:, 0]
            merged = merge_components(
                unit_means[label, slots].numpy(), counts[slots].clamp(min=1).numpy(), session.settings.mixture.delta
            )
            means.append(torch.from_numpy(merged.means))
            renumbered[label, slots] = torch.from_numpy(merged.groups)
            rows["components"] += (
                {"class": label, "component": slot, "inherited": is_old, "members": count, "merged_into": group}
                for slot, is_old, count, group in zip(
                    *(values.tolist() for values in (slots, inherited[label, slots], counts[slots], merged.groups)),
                    strict=True,
                )
            )
            rows["merges"] += (
                {"class": label, "left": int(left), "right": int(right), "distance": distance, "size": int(size)}
                for left, right, distance, size in merged.linkage.tolist()
            )
        self.means = nn.Parameter(pad_sequence(means, batch_first=True).to(self.means))
        self.alive = self.means.any(dim=2)
        self.inherited = self.alive.clone()
        return Grouping(renumbered.to(chosen.device)[session.labels, chosen], rows)

    def balance(self, session: Session, features: Tensor, labels: Tensor) -> None:
        """Tunes the means alone, at half of κ so that exemplars that are already right still pull.

        The loss is Eq. 6 at λ = 1. With its first term alone, all of a class's means would fall together.
        """
        if not session.classes_in(labels).all():
            return  # a class with no exemplar would only be pushed away
        mixture = session.settings.mixture
        if mixture.priors == "counted" and not (session.is_incoming & session.has_exemplars).any():
            return  # the priors have evened out the classes, and none has a new domain to weigh against its old ones
        self.means = nn.Parameter(self.unit_means.detach())
        optimiser = torch.optim.SGD([self.means], lr=BALANCE_LR, momentum=0.9)
        kappa, components = self.kappa.detach() / 2, self.nearest_components(features, labels)
        log_priors = self._equal_priors()
        for _ in range(mixture.balance_steps):
            optimiser.zero_grad()
            logits = kappa * vmf.cosines(features, self.unit_means)
            inter = F.cross_entropy(vmf.class_logits(logits, log_priors), labels)
            (inter + vmf.intra_class_loss(vmf.of_class(logits, labels), self.alive[labels], components)).backward()
            optimiser.step()
