from pathlib import Path

import dail
from dail.testing import check_method
from dail_core.store.reader import Results
from tests.support import TINY

SYNAPTIC = {"method.file": Path(__file__).parents[2] / "examples/synaptic.py", "method.name": "Synaptic"}
TWO_SESSIONS = TINY | {"data.split": "NC", "data.sessions": 2, "train.epochs": 8}


def test_synaptic_intelligence_keeps_the_contract_and_its_penalty_holds_the_weights(tmp_path):
    check_method("Synaptic", SYNAPTIC | {"mixture.enabled": False})

    def drift(strength):
        """The last epoch's penalty without its weight."""
        run = dail.run(
            "digits",
            TWO_SESSIONS | SYNAPTIC | {"method.options.strength": strength},
            store=tmp_path,
            device="cpu",
            quiet=True,
        )
        return Results(tmp_path).table("epochs", [run.run_id]).to_pylist()[-1]["loss.synaptic"] / strength

    weak, strong = drift(0.001), drift(100.0)
    assert 0 < strong < weak / 2
