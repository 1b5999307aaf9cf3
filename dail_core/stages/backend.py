"""The arithmetic that a run's results depend on."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal, Self

from dail_core.errors import BadInput

DeviceChoice = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Backend:
    device: str
    """cpu or cuda."""
    mixed_precision: str
    """What `train.precision = "auto"` comes to."""
    torch_version: str

    @classmethod
    def detect(cls, device: DeviceChoice = "auto") -> Self:
        if device not in ("auto", "cpu", "cuda"):
            raise BadInput(f"device = {device!r}: choose auto, cpu or cuda.")
        if device != "cpu":
            import torch

            if torch.cuda.is_available():
                has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
                return cls("cuda", "bfloat16" if has_bfloat16 else "float16", version("torch"))
            if device == "cuda":
                raise BadInput("device = 'cuda', but torch finds no GPU here. Use cpu or auto.")
        return cls("cpu", "float32", version("torch"))

    @property
    def torch_minor(self) -> str:
        return ".".join(self.torch_version.split(".")[:2])

    def precision(self, wanted: str) -> str:
        return self.mixed_precision if wanted == "auto" or self.device == "cpu" else wanted
