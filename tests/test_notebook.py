"""Data, classes and results in a real notebook."""

import pytest

import dail

CELLS = {
    "data": """
import numpy as np, torch, dail
from dail.parts import Extractor, Method, Output
labels, domains = np.divmod(np.arange(120) % 6, 2)
images = np.random.default_rng(0).integers(0, 60, (120, 8, 8, 3), np.uint8)
images[np.arange(120), :, :, labels] += 150
quick = {"train.epochs": 4, "train.batch_size": 16, "mixture.enabled": False}
""",
    "classes": """
class Flat(Extractor):
    hidden: int = 16

    def __init__(self, image_size):
        super().__init__()
        self.layer, self.width = torch.nn.Linear(3 * image_size**2, self.hidden), self.hidden

    def forward(self, inputs):
        return Output(self.layer(inputs.flatten(1)))

class Mine(Method):
    strength: float = 0.1

    def losses(self, model, output, batch):
        return {"small": self.strength * output.features.square().mean()}

own = quick | {"method.name": Mine, "model.backbone": Flat, "data.image_size": 8}
""",
    "run": "dail.run((images, labels, domains), own, quiet=True)",
    "sweep": """
space = {"base": (images, labels, domains), "set": own, "grid": {"method.options.strength": [0.01, 0.02]}}
dail.sweep(space, quiet=True)
""",
    "vectors": """dail.sweep("table3", base=(images.mean(axis=(1, 2)), labels, domains), quiet=True)""",
    "load": "dail.load()",
}
FIGURE = "application/vnd.plotly.v1+json"


@pytest.mark.stress
def test_a_cells_classes_and_arrays_are_swept_on_ray_and_shown(tmp_path):
    import nbclient
    from nbformat import v4

    notebook = v4.new_notebook(cells=[v4.new_code_cell(code) for code in CELLS.values()])
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = {
        name: [it.get("data", {}) for it in cell.outputs] for name, cell in zip(CELLS, notebook.cells, strict=True)
    }
    for name, words in {"run": "Session", "sweep": "strength", "vectors": "δ", "load": "Mine"}.items():
        assert any(words in output.get("text/markdown", "") for output in shown[name]), shown[name]
        assert any(FIGURE in output for output in shown[name]) == (name != "load")
    runs = dail.load(tmp_path / "results").runs.to_pylist()
    assert {run["status"] for run in runs} == {"finished"}
    assert sorted(run["method.options.strength"] for run in runs if run["method.name"] == "Mine") == [0.01, 0.02, 0.1]
