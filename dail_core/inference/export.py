"""A model as one file that `torch.export.load` reads without dail, timm or the user's own code."""

import io
import json
from pathlib import Path

import torch

from dail_core.errors import BadInput, DailError
from dail_core.inference.classifier import Classifier
from dail_core.outputs import whole_file

FACTS = "model.json"
LARGEST_BATCH = 1024


def check_target(path: Path, *, overwrite: bool) -> None:
    if path.suffix != ".pt2" or not path.parent.is_dir():
        raise BadInput(f"{path} cannot take the model. Give a file name that ends in .pt2, in a folder that exists.")
    if path.exists() and not overwrite:
        raise BadInput(f"{path} exists. Give another name, or replace it with --overwrite.")


def write_program(classifier: Classifier, run_id: str, path: Path) -> None:
    architecture = classifier.architecture
    example = torch.zeros(2, architecture.image_size, architecture.image_size, 3, dtype=torch.uint8)
    if architecture.vector_width:
        example = torch.zeros(2, architecture.vector_width)
    batch = torch.export.Dim("images", min=1, max=LARGEST_BATCH)
    # The file's format wants each weight in one plain piece.
    classifier.to(memory_format=torch.contiguous_format)
    try:
        program = torch.export.export(classifier, (example,), dynamic_shapes=({0: batch},))
    except Exception as error:  # whatever a backbone's code raises while it is traced
        raise DailError(f"torch.export cannot trace the backbone {architecture.backbone}: {error}") from error
    of_inputs = ("vector_width",) if architecture.vector_width else ("image_size", "resize", "mean", "std")
    facts = {
        "run_id": run_id,
        "classes": classifier.classes,
        **{name: getattr(architecture, name) for name in of_inputs},
        "temperature": classifier.temperature,
        "mixture": classifier.has_components,
    }
    # torch would store the example as a pickle, and the source lines and paths behind each operation.
    program.example_inputs = None
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    content = io.BytesIO()
    torch.export.save(program, content, extra_files={FACTS: json.dumps(facts)})
    with whole_file(path) as draft:
        draft.write_bytes(content.getbuffer())
