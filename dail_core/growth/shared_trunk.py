"""MEMO's network: one trunk, and a copy of the backbone's last stage for each session."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn

from dail_core.errors import BadInput
from dail_core.growth.base import Growth
from dail_core.models.extractor import Extractor, Output


class SharedTrunk(Growth):
    """The branches take the last stage's place. What follows it, such as pooling, sees them as one longer batch."""

    title = "shared trunk"

    def __init__(self, backbone: Extractor) -> None:
        super().__init__(backbone)
        self.backbone, self.place, self.width = backbone, _last_stage(backbone), backbone.width
        # The whitened network's features also read its trunk, which must then be as long a batch.
        branches = _OwnCopies if self.place == "upper" else _Branches
        backbone.set_submodule(self.place, branches([backbone.get_submodule(self.place)]))

    @property
    def branches(self) -> Any:
        return self.backbone.get_submodule(self.place)

    def grow(self) -> None:
        self.branches.append(copy.deepcopy(self.branches[-1]))
        self.branches[-2].requires_grad_(False)
        self.width += self.backbone.width
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        """A frozen layer keeps its BatchNorm statistics too."""
        super().train(mode)
        for layer in self.modules():
            if (weights := [*layer.parameters()]) and not any(it.requires_grad for it in weights):
                layer.eval()
        return self

    def freeze_trunk(self) -> None:
        self.pieces()[0].requires_grad_(False)
        self.train(self.training)

    def pieces(self) -> list[nn.Module]:
        # A view of the backbone with the same tensors, and without the branches.
        kept: dict[int, Any] = {id(it): it for it in (*self.parameters(), *self.buffers())}
        return [copy.deepcopy(self.backbone, kept | {id(self.branches): nn.Identity()}), *self.branches]

    def see_first_images(self, inputs: Tensor) -> None:
        self.backbone.see_first_images(inputs)

    def pixels_seen(self, inputs: Tensor) -> int:
        return self.backbone.pixels_seen(inputs)

    def forward(self, inputs: Tensor) -> Output:
        count = len(self.branches)
        copies = torch.cat([inputs] * count) if isinstance(self.branches, _OwnCopies) else inputs
        by_branch = self.backbone(copies).features.unflatten(0, (count, inputs.shape[0]))
        return Output(torch.cat(by_branch.unbind(), dim=1))


class _Branches(nn.ModuleList):
    def forward(self, *inputs: Any, **named: Any) -> Tensor:
        return torch.cat([branch(*inputs, **named) for branch in self])


class _OwnCopies(nn.ModuleList):
    def forward(self, inputs: Tensor) -> Tensor:
        copies = inputs.unflatten(0, (len(self), -1)).unbind()
        return torch.cat([branch(own) for branch, own in zip(self, copies, strict=True)])


def _last_stage(backbone: Extractor) -> str:
    """Its name within the backbone."""
    names = [f"stages.{len(getattr(backbone, 'stages', ())) - 1}", "second", "upper"]
    if levels := getattr(getattr(backbone, "network", None), "feature_info", None):  # timm's
        names = [f"network.{levels[-1]['module']}"]
    layers = dict(backbone.named_modules())
    for name in names:
        if name in layers and any(it.dim() > 1 for it in layers[name].parameters()):
            return name
    raise BadInput(
        "memo copies the last stage of model.backbone, and finds none that has weights. Choose another backbone, or "
        "keep the stages of your own in an nn.ModuleList named `stages`."
    )
