import base64
import json
import re
import shlex
import zlib

import pytest

import dail
from dail.cli import main
from dail_analysis import Analysis
from tests.analysis.stores import Store, add_grid
from tests.support import TINY


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    return store, dail.run(
        "digits", TINY | {"data.sessions": 2, "data.split": "NC"}, store=store, threads=1, quiet=True
    )


def packed_in(report):
    found = re.findall(r'data-packed="([^"]+)"', report.read_text())
    return "".join(zlib.decompress(base64.b64decode(packed)).decode() for packed in found)


def test_the_table_holds_the_runs_result(trained, capsys):
    store, result = trained
    assert main(["table", str(store), "--json"]) == 0
    [row] = json.loads(capsys.readouterr().out)["tables"][0]["rows"]
    assert (row["NC Avg"], row["NC Final"]) == (result.average_accuracy, result.final_accuracy)
    assert main(["table", "--store", str(store), "--format", "latex"]) == 0
    assert r"\toprule" in capsys.readouterr().out


def test_latex_has_the_papers_layout_and_other_formats_a_row_for_each_value(tmp_path, capsys):
    add_grid(Store(tmp_path))

    def printed(*flags):
        assert main(["table", str(tmp_path), "--setting", "mixture.delta", *flags]) == 0
        return capsys.readouterr().out

    assert r"\multicolumn{2}{c}{$\delta$ = 0.5}" in printed("--format", "latex")
    assert r"\multicolumn" not in printed("--format", "latex", "--layout", "rows")
    assert printed("--format", "csv").startswith("memory size,δ,Final,Final ci95,Final failed,Avg,")
    printed("--format", "csv", "--output", str(tmp_path / "table.csv"))
    assert (tmp_path / "table.csv").read_bytes().startswith("\ufeffmemory size,δ,".encode())
    assert "δ = 0.5 Final" in printed("--layout", "columns")


def test_differences_can_be_taken_from_any_row(tmp_path, capsys):
    store = Store(tmp_path)
    rows = {"replay": 60, "ucir": 70, "der": 75}
    store.sweep("ours", "rows", [store.trial({"method.name": it}, [rows[it]] * 2, label=it) for it in rows])
    assert main(["table", str(tmp_path), "--reference", "ucir", "--json"]) == 0
    differences = json.loads(capsys.readouterr().out)["tables"][1]["rows"]
    assert {row["Method"]: row["Avg"] for row in differences} == {"replay": -10, "der": 5}


def test_images_enter_the_report_only_on_request(trained, tmp_path, monkeypatch):
    store, result = trained
    monkeypatch.chdir(tmp_path)
    assert main(["report", str(store)]) == 0
    assert "data:image" not in packed_in(tmp_path / "report.html")
    assert main(["report", str(store), "--details", result.run_id[:5], "--thumbnails", "--output", "new/a.html"]) == 0
    assert "data:image/png" in packed_in(tmp_path / "new/a.html")


def test_the_reported_command_makes_the_same_run(trained, capsys):
    store, result = trained
    words = shlex.split(Analysis(store).command(result.run_id))
    assert main([*words[1:], "--store", str(store), "--json"]) == 0
    again = json.loads(capsys.readouterr().out)
    assert (again["run_id"], again["trained_images"]) == (result.run_id, 0)


def test_bad_input_writes_nothing(trained, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert main(["report", str(trained[0]), "--output", str(notes)]) == 2
    assert main(["report", str(trained[0]), "--details", "zzz"]) == 2
    assert main(["report"]) == 2
    assert "There is no store" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]
