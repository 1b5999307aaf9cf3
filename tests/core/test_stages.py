"""What is shared, what is resumed and what is never reused."""

import ast

import duckdb
import pytest
import torch

import dail
from dail_core.code import source_digest
from dail_core.errors import BadInput
from dail_core.stages import provenance
from dail_core.store.files import Files
from dail_core.store.packing import merge, pack
from dail_core.store.records import write_record
from dail_core.store.schema import make_table
from tests.support import TINY

SETTINGS = TINY | {"data.sessions": 2}
FIRST_SESSION, SECOND_SESSION = 2 * 240, 2 * (240 + 40)


def run(store, changes=None):
    return dail.run("digits", SETTINGS | (changes or {}), store=store, device="cpu", quiet=True)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    assert run(folder).trained_images == FIRST_SESSION + SECOND_SESSION
    return folder


@pytest.mark.parametrize(
    ("change", "trained"),
    [
        ({}, 0),
        ({"method.temperature": 2.0}, 0),
        ({"mixture.delta": 2.0}, SECOND_SESSION),
        ({"mixture.beta": 3.0}, SECOND_SESSION),
        ({"memory.size": 20}, 2 * (240 + 20)),
        ({"mixture.eta": 0.5}, FIRST_SESSION + SECOND_SESSION),
        ({"seed": 5}, FIRST_SESSION + SECOND_SESSION),
    ],
)
def test_only_the_stages_that_a_change_reaches_are_trained(store, change, trained):
    assert run(store, change).trained_images == trained


def test_a_run_on_shared_stages_equals_one_in_an_empty_store(store, tmp_path):
    shared, alone = run(store, {"mixture.beta": 7.0}), run(tmp_path, {"mixture.beta": 7.0})

    assert shared.trained_images < alone.trained_images
    assert dail.load(store).state(shared.run_id) == dail.load(tmp_path).state(alone.run_id)


def test_other_training_code_reuses_nothing(store, monkeypatch):
    monkeypatch.setattr(provenance, "_ROOTS", dict.fromkeys(provenance._ROOTS, "dail_core.metrics"))

    assert run(store).trained_images == FIRST_SESSION + SECOND_SESSION


def test_code_is_identified_without_its_comments_and_docstrings():
    def digest(text):
        return source_digest(ast.parse(text))

    plain = digest("def f(x):\n    return x + 1")

    assert digest('"""About."""\ndef f( x ):\n    """Adds."""\n    return (x + 1)  # one') == plain
    assert digest("def f(x):\n    return x + 2") != plain


def test_a_run_leaves_the_callers_random_numbers_alone(tmp_path):
    before = torch.get_rng_state()
    run(tmp_path)

    assert torch.equal(torch.get_rng_state(), before)


def test_other_tools_read_the_same_files(store):
    results = dail.load(store)
    query = f"SELECT run_id, \"mixture.delta\" FROM '{store}/tables/runs/*.parquet' ORDER BY run_id"

    assert duckdb.sql(query).fetchall() == [(row["run_id"], row["mixture.delta"]) for row in results.runs.to_pylist()]


def test_packed_results_merge_whole_and_once(store, tmp_path):
    runs = pack(store, tmp_path / "results.zip")

    assert merge(tmp_path / "results.zip", tmp_path / "other") == runs > 0
    assert merge(tmp_path / "results.zip", tmp_path / "other") == 0
    for table in ("runs", "sessions", "cells", "epochs", "components", "embeddings"):
        assert getattr(dail.load(tmp_path / "other"), table) == getattr(dail.load(store), table)
    assert not (tmp_path / "other" / "blobs").exists()


def test_merging_a_later_pack_brings_a_sweep_up_to_date(tmp_path):
    files = Files(tmp_path / "cluster", create=True)
    for status in ("running", "finished"):
        write_record(files, "sweeps", "a1", {"sweeps": make_table("sweeps", [{"status": status}])}, final=False)
        pack(files.location, tmp_path / f"{status}.zip")

    for status in ("running", "finished", "running"):
        merge(tmp_path / f"{status}.zip", tmp_path / "laptop")

    assert dail.load(tmp_path / "laptop").sweeps["status"].to_pylist() == ["finished"]


def test_packing_overwrites_nothing_and_merging_takes_only_a_pack(store, tmp_path):
    (tmp_path / "mine.zip").write_text("mine")

    with pytest.raises(BadInput, match="exists"):
        pack(store, tmp_path / "mine.zip")
    with pytest.raises(BadInput, match="dail pack"):
        merge(tmp_path / "mine.zip", tmp_path / "other")
    assert (tmp_path / "mine.zip").read_text() == "mine"
    assert not (tmp_path / "other").exists()
