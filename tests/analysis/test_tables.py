"""Expected intervals use Student's t: 12.7062 for two seeds and 4.3027 for three."""

import csv
import io
import shutil
import subprocess

import pyarrow as pa
import pytest

from dail_analysis import Analysis
from dail_analysis.formats import render
from dail_analysis.tables import Column, Row, Table
from dail_core.errors import BadInput
from dail_core.store.reader import Results
from dail_core.store.records import write_record
from dail_core.store.tags import write_tag
from tests.analysis.stores import AWKWARD, Store, add_rows


def test_sensitivity_has_means_intervals_and_marks(analysis):
    table = analysis.sensitivity_table("mixture.delta")
    rows = [row for row in table.records() if row["memory size"] == 200]
    assert [(row["δ"], row["Final"], row["Avg"], row["Seeds"]) for row in rows] == [
        (0.5, 67, 72, 3),
        (0.7, 78, 83, 3),
        (0.9, 77, 82, 3),
    ]
    assert [row["Avg ci95"] for row in rows] == pytest.approx([4.968, 7.452, 6.572], abs=1e-3)
    # Paired with the best, 0.5 is -11 ± 2.48 and 0.9 is -1 ± 4.97, although all three intervals overlap.
    assert [row["Note"] for row in rows] == ["", "base, best", "≈ best"]
    assert "83.00 ± 7.45" in table.render()
    assert table.constants == {"evaluate": "test", "mixture.e_step": "anchored"}


def test_sensitivity_is_printed_with_a_column_for_each_value(analysis):
    table = analysis.sensitivity_table("mixture.delta", layout="columns")
    latex = table.render("latex")
    assert r"\multicolumn{2}{c}{$\delta$ = 0.7 (base)}" in latex
    assert r"\cmidrule(lr){2-3}\cmidrule(lr){4-5}\cmidrule(lr){6-7}\cmidrule(lr){8-9}" in latex
    assert (
        r"memory size = 200 & 67.00\,{\scriptsize$\pm$4.97} & 72.00\,{\scriptsize$\pm$4.97} & \textbf{78.00}" in latex
    )
    assert r"\textit{82.00}" in latex
    assert "DER w/ ours on digits ND. Measured on test images. E-step: anchored." in latex
    assert "Final, Avg: in \\%." in latex
    assert r"\label{tab:grid-script-sensitivity-to-delta-final-accuracy-average-accuracy}" in latex
    assert "\n% Not compared with the paper's Table 3" in latex
    assert "**83.00 ± 7.45**" in table.render()
    assert [row["δ = 0.9 Avg"] for row in table.records()] == [72, 82]


def test_a_wide_table_sets_intervals_below_the_means_and_a_wider_one_turns_to_rows(store):
    for name, sizes in (("wide", range(4)), ("wider", range(9))):
        trials = [store.trial({"memory.size": 50 + n}, [n + seed], seed) for n in sizes for seed in (1, 3)]
        store.sweep(name, "grid", trials)
    wider, wide = Analysis(store.path).tables(layout="paper")
    assert (len(wide.rows), len(wider.rows)) == (1, 9)
    assert r"\textbf{5.00} \\[-2pt]" + "\n" + r" & {\scriptsize$\pm$12.71} & " in wide.render("latex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles(store, analysis, tmp_path, packages):
    names = (*AWKWARD, r"\input{x} 50% #1 ~^", '[a] *b* "c" -- !`', "α-λ café\n\n\x0c")
    add_rows(store, names[3], names[:2])
    odd = Table(names[4], [Column(name, group=name) for name in names], [Row([n] * 6) for n in names], notes=names)
    tables = [odd, *Analysis(store.path).tables(), *analysis.tables(layout="paper"), analysis.run_table()]
    body = "\\clearpage\n".join(table.render("latex") for table in tables)
    source = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-800:]
    assert "graphicx" not in packages or b"Overfull \\hbox" not in done.stdout


def test_a_value_that_wins_on_the_shared_seeds_is_not_called_worse(store):
    """The best mean owes its lead to a seed that the other value has not finished."""
    results = {50: (60, 61, 99), 51: (70, 71)}
    trials = [store.trial({"memory.size": m}, [v], seed) for m in results for seed, v in enumerate(results[m])]
    store.sweep("running", "grid", trials)
    assert [row["Note"] for row in Analysis(store.path).tables()[0].records()] == ["best", "≈ best"]


@pytest.mark.parametrize(
    ("settings", "columns", "names"),
    [
        ({"train.epochs": 5}, {}, ["DER w/ ours (train.epochs = 40)", "Replay (train.epochs = 5)"]),
        ({}, {"code": "edited"}, ["DER w/ ours (code = original)", "Replay (code = edited)"]),
        ({}, {}, ["DER w/ ours", "Replay"]),
    ],
)
def test_a_comparison_names_what_makes_it_unfair(store, settings, columns, names):
    store.run([60])
    store.run([50], {"method.name": "replay", "mixture.enabled": False} | settings, **columns)
    assert sorted(row["Method"] for row in Analysis(store.path).comparison_table().records()) == names


def test_rows_that_differ_late_in_a_long_value_are_both_kept(store):
    trials = [store.trial({}, [50], fixed={"train.lr_drops": [0.25, 0.5, last]}, label="A") for last in (0.7, 0.9)]
    store.sweep("rows", "rows", trials)
    assert [row["Method"] for row in Analysis(store.path).comparison_table().records()] == [
        "A (train.lr_drops = 0.25, 0.5, 0.7)",
        "A (train.lr_drops = 0.25, 0.5, 0.9)",
    ]


def test_a_sweep_over_methods_has_its_table_as_soon_as_one_has_finished(store):
    trials = [store.trial({"method.name": "der"}, [60]), store.trial({"method.name": "ucir"}, [], status="running")]
    store.sweep("young", "grid", trials, status="running")
    [table] = Analysis(store.path).tables()
    assert [(row["Method"], row["ND Avg"]) for row in table.records()] == [("DER w/ ours", 60)]


def test_sweeps_of_one_name_are_told_apart(store):
    for size in (50, 60):
        store.sweep("twin", "grid", [store.trial({"memory.size": size}, [size])])
    analysis = Analysis(store.path)
    assert [table.title[:9] for table in analysis.tables()] == ["twin (s2)", "twin (s1)"]
    assert [row["sweep"] for row in analysis.run_table().records()] == ["twin (s1)", "twin (s2)"]


def test_tables_on_other_images_of_one_source_have_titles_that_say_how_they_differ(store):
    for images, holdout_by in (("old", "resized"), ("new", "original"), ("edited", "original")):
        store.run([50], {"data.holdout_by": holdout_by}, images_digest=images)
    sizes = [{"data.image_size": size, "method.name": "der"} for size in (8, 16)]
    store.sweep("sizes", "rows", [store.trial(it, [50], columns={"images_digest": str(it)}) for it in sizes])
    assert [table.title for table in Analysis(store.path).tables()] == [
        "sizes on digits, data.image_size = 8",
        "sizes on digits, data.image_size = 16",
        "Single runs on digits, data.holdout_by = resized (test)",
        "Single runs on digits, data.holdout_by = original, images new (test)",
        "Single runs on digits, data.holdout_by = original, images edited (test)",
    ]


def test_the_table_of_runs_lists_tags_once_any_run_has_one(store):
    ids = [store.run([50], {"seed": seed}) for seed in (1, 2)]
    assert "tags" not in Analysis(store.path).run_table().records()[0]
    write_tag(store.files, ids[1], "paper")
    assert [row["tags"] == "paper" for row in Analysis(store.path).run_table().records()] == [False, True]


def test_unfinished_runs_give_no_figure(analysis):
    [failed] = (row for row in analysis.sensitivity_table("mixture.delta").records() if row["δ"] == 1.1)
    assert (failed["Avg"], failed["Avg failed"], failed["Note"]) == (None, 1, "failed")
    assert 0 not in [row["Trial"] for row in analysis.trial_table().records()]
    unfinished = [row for row in analysis.run_table().records() if row["Status"] != "finished"]
    assert sorted((row["Status"], row["Avg"]) for row in unfinished) == [("failed", None), ("pruned", None)]


def test_one_seed_gives_no_interval_and_no_verdict(store):
    store.sweep("one", "grid", [store.trial({"memory.size": size}, [size, size]) for size in (50, 51)])
    table = Analysis(store.path).sensitivity_table("memory.size")
    assert [(row["Avg"], row["Avg ci95"], row["Note"]) for row in table.records()] == [
        (50, None, ""),
        (51, None, "best"),
    ]
    assert "± 0" not in table.render()


@pytest.mark.parametrize(
    ("settings", "columns"),
    [
        ({"train.lr": 0.2}, {}),
        ({"evaluate": "validation"}, {}),
        ({}, {"code": "edited"}),
        ({}, {"method_code": "edited"}),
        ({}, {"backbone_code": "edited"}),
        ({}, {"images_digest": "other"}),
        ({}, {"split": "reordered"}),
        ({}, {"device": "cuda"}),
    ],
)
def test_runs_that_differ_in_more_than_the_seed_are_not_averaged(store, settings, columns):
    for size in (50, 100):
        store.run([size / 2], {"memory.size": size, "seed": 1})
        store.run([size / 2 + 10], {"memory.size": size, "seed": 2} | settings, **columns)
    analysis = Analysis(store.path)
    rows = [row for table in analysis.tables(setting="memory.size") for row in table.records()]
    assert sorted((row["Avg"], row["Seeds"]) for row in rows) == [(25, 1), (35, 1), (50, 1), (60, 1)]
    compared = [row for table in analysis.tables() if table.columns[0].name == "Method" for row in table.records()]
    assert sorted(v for row in compared for name, v in row.items() if name.endswith("Avg") and v) == [25, 35, 50, 60]


def test_the_same_images_in_another_folder_are_averaged(store):
    store.run([50], {"data.source": "/here", "seed": 1})
    store.run([60], {"data.source": "/there", "seed": 2})
    assert [(row["ND Avg"], row["Seeds"]) for row in Analysis(store.path).comparison_table().records()] == [(55, 2)]


def test_vary_shows_each_setting_around_the_base(store):
    points = [("mixture.delta", 0.5, 40), ("mixture.delta", 0.7, 60), ("memory.size", 200, 60), ("memory.size", 20, 30)]
    store.sweep("v", "vary", [store.trial({name: value}, [result], varied=name) for name, value, result in points])
    delta, memory = Analysis(store.path).tables()
    assert [(row["δ"], row["Avg"], row["Seeds"]) for row in delta.records()] == [(0.5, 40, 1), (0.7, 60, 1)]
    assert [(row["memory size"], row["Avg"]) for row in memory.records()] == [(20, 30), (200, 60)]


def test_comparison_and_paired_differences(analysis):
    rows = analysis.comparison_table().records()
    assert [(row["Method"], row["ND Avg"], row["NC Final"]) for row in rows] == [
        ("DER", 65, 66),
        ("DER w/ ours", 75, 76),
    ]
    gap = analysis.difference_table().records()[0]
    assert (gap["Method"], gap["Minus"], gap["Avg"], gap["Verdict"]) == ("DER w/ ours", "DER", 10, "cannot tell")
    assert gap["Avg ci95"] == pytest.approx(12.7062, abs=1e-4)  # the differences are 9 and 11


def test_users_text_stays_text():
    table = Table("50% of a|b", [Column("=name"), Column("Gap", 1)], [Row([name, -1.0]) for name in AWKWARD])
    assert list(csv.reader(io.StringIO(table.render("csv")))) == [
        ["'=name", "Gap"],
        ["</script><b>", "-1"],
        ["'=1+1", "-1"],
        ["a_b&c", "-1"],
    ]
    latex = table.render("latex")
    assert r"a\_b\&c & $-$1.0 \\" in latex
    assert r"\textless{}/script\textgreater{}" in latex
    assert r"\caption{50\% of a\textbar{}b.}" in latex
    assert r"\</script\>\<b\>" in table.render("md")
    assert r"a\|b" in table.render("md")


def test_several_tables_make_one_csv_file(analysis):
    rows = list(csv.DictReader(io.StringIO(render(tables := analysis.tables(), "csv"))))
    assert [row["table"] for row in rows] == [table.title for table in tables for _ in table.rows]
    assert {row["evaluate"] for row in rows} == {"test", "validation"}


def test_labels_name_the_rows(store):
    add_rows(store, labels=AWKWARD[:2])
    assert [row["Method"] for row in Analysis(store.path).comparison_table().records()] == list(AWKWARD[:2])


def test_questions_without_an_answer_are_refused(analysis, tmp_path):
    with pytest.raises(BadInput, match="holds no runs"):
        Analysis((empty := Store(tmp_path)).path)
    empty.run([], status="running")
    with pytest.raises(BadInput, match="No run has finished"):
        Analysis(tmp_path).tables()
    with pytest.raises(BadInput, match=r"'delta'.*mixture\.delta"):
        analysis.tables(setting="delta")
    with pytest.raises(BadInput, match=r"'nope'.*rows"):
        analysis.tables(sweep="nope")
    with pytest.raises(BadInput, match=r"'speed'.*seconds"):
        analysis.tables(metrics=["speed"])


def test_a_setting_that_changed_its_type_leaves_the_store_readable(store):
    for run_id, value in (("a", True), ("b", "soft")):
        row = pa.table({"run_id": [run_id], "method.options.x": [value]})
        write_record(store.files, "runs", run_id, {"runs": row}, final=True)
    assert Results(store.path).runs["method.options.x"].to_pylist() == ["true", "soft"]


def test_a_damaged_record_gives_way_to_its_predecessor(store):
    for number in range(30):
        write_record(store.files, "runs", f"r{number:02}", {"runs": pa.table({"seconds": [1.0 * number]})}, final=False)
    newer = write_record(store.files, "runs", "r07", {"runs": pa.table({"seconds": [99.0]})}, final=True)
    assert Results(store.path).runs["seconds"][7].as_py() == 99
    store.files.write(f"tables/runs/{newer}", b"cut off")
    assert Results(store.path).runs["seconds"].to_pylist() == list(range(30))


def test_the_mixture_is_paired_with_its_own_baseline(store):
    results = {(False, 20): 40, (False, 80): 60, (True, 20): 47, (True, 80): 62}
    trials = [
        store.trial({"mixture.enabled": on, "memory.size": size}, [value]) for (on, size), value in results.items()
    ]
    store.sweep("grid", "grid", trials)
    assert [(row["Minus"], row["Avg"]) for row in Analysis(store.path).difference_table().records()[1:]] == [
        ("DER (memory size = 20)", 7),
        ("DER (memory size = 80)", 2),
    ]


def test_a_runs_notes_stay_with_its_numbers(store):
    note = "The memory holds every training image."
    large = store.trial({"memory.size": 900}, [90], columns={"notes": [note]})
    store.sweep("sizes", "grid", [store.trial({"memory.size": 50}, [60]), large])
    [table] = Analysis(store.path).tables()
    assert f"{note} (Runs: {large['run_id']}.)" in table.render()
    assert note in table.render("latex").partition(r"\label")[0]
    assert [row["notes"] for row in table.records()] == [None, note]


def test_a_split_file_that_has_moved_is_the_same_split(store):
    for seed, folder in enumerate(("/here", "/there")):
        store.run([50], {"data.split": f"{folder}/mine.csv", "seed": seed}, split="its content")
    assert [row["Seeds"] for row in Analysis(store.path).comparison_table().records()] == [2]


def test_methods_go_by_their_stored_titles_and_bounds_frame_them_without_winning(store):
    results = {"der": ("Joint", "upper", 90), "ucir": ("Mine", None, 70), "replay": ("Fine-tuning", "lower", 20)}
    for name, (title, bound, value) in results.items():
        store.run([value], {"method.name": name, "mixture.enabled": False}, method_title=title, bound=bound)
    analysis = Analysis(store.path)
    assert [(row.cells[0], bool(row.best)) for row in analysis.comparison_table().rows] == [
        ("Fine-tuning (lower bound)", False),
        ("Mine", True),
        ("Joint (upper bound)", False),
    ]
    assert {row["Minus"] for row in analysis.difference_table().records()} == {"Mine"}
    assert [line.x0 for line in analysis.comparison().layout.shapes] == [20, 90]
