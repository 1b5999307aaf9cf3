"""The numbers that describe a finished run."""

from dataclasses import dataclass

from dail_core.errors import BadInput


@dataclass(frozen=True)
class Metric:
    name: str
    """A column of `runs`, or of `sessions` at the last session."""
    title: str
    short: str
    unit: str = ""
    better: int = 1
    """1 if more is better, -1 if less is, 0 if neither."""
    digits: int = 2
    held_out: bool = True
    """Measured on the test or validation images, so that its label has to say which."""
    scale: float = 1
    """What the stored number is divided by, to be in `unit`."""

    def axis(self, evaluate: str) -> str:
        details = ", ".join(filter(None, [evaluate if self.held_out else "", self.unit]))
        return f"{self.title} ({details})" if details else self.title


FINAL = Metric("final_accuracy", "Final accuracy", "Final", "%")
AVERAGE = Metric("average_accuracy", "Average accuracy", "Avg", "%")
FORGETTING = Metric("forgetting", "Forgetting", "Forgetting", "points", better=-1)
COMPONENTS = Metric("components_per_class", "Components per class", "Components", better=0, digits=1, held_out=False)
PURITY = Metric("purity", "Component purity", "Purity", digits=3)
SECONDS = Metric("seconds", "Training time", "Seconds", "s", better=-1, digits=1, held_out=False)
FLOPS = Metric("flops", "Arithmetic", "TFLOP", "TFLOP", better=-1, digits=3, held_out=False, scale=1e12)

METRICS = {
    metric.name: metric
    for metric in (
        FINAL,
        AVERAGE,
        Metric("final_pair_accuracy", "Final accuracy over pairs", "Final over pairs", "%"),
        Metric("average_pair_accuracy", "Average accuracy over pairs", "Avg over pairs", "%"),
        Metric("worst_domain_accuracy", "Worst-domain accuracy", "Worst domain", "%"),
        FORGETTING,
        Metric("backward_transfer", "Backward transfer", "Transfer", "points"),
        COMPONENTS,
        PURITY,
        Metric("nmi", "NMI of components and domains", "NMI", digits=3),
        SECONDS,
        FLOPS,
    )
}


def find_metric(name: str) -> Metric:
    if name not in METRICS:
        raise BadInput(f"metric = {name!r}: choose from {', '.join(METRICS)}.")
    return METRICS[name]
