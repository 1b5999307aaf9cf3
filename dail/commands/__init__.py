"""The subcommands. Each is a thin shell over a Python function, and imports heavy things only in `execute`."""

from dataclasses import dataclass

COMMANDS = {
    "demo": "Run a small offline sweep on Ray and write its report.",
    "run": "Train one run, or resume it.",
    "sweep": "Train many runs: a grid, one setting at a time, or a search.",
    "reproduce": "Run published settings, and set the results beside the published figures.",
    "doctor": "Tell whether a sweep will work on this machine or a cluster, and with a store.",
    "status": "Show the sweeps and runs of a store, live or ended.",
    "table": "Print a store's result tables.",
    "report": "Write a store's interactive report as one HTML file.",
    "data": "Check an image set and its planned sessions, or write out a split.",
    "predict": "Classify images with a finished run.",
    "evaluate": "Score a finished run on other labelled images.",
    "export": "Write a run's model for plain PyTorch.",
    "diff": "Show how two runs' settings differ.",
    "tag": "Give a run or a sweep tags, or take them off.",
    "track": "Send stored curves to TensorBoard, Weights & Biases or MLflow.",
    "pack": "Pack a store's results, without weights, into one file.",
    "merge": "Add packed results to a store.",
    "delete": "Delete runs or sweeps, after showing what goes.",
    "clean": "Free the weights that no result and no unfinished run needs.",
}


@dataclass(frozen=True)
class Outcome:
    text: str
    """Printed on standard output."""
    data: dict[str, object]
    """Printed instead under --json."""
    status: int = 0
