from collections import Counter

import numpy as np
import pytest

from dail_core.errors import BadInput
from tune_spaces.files import load_space
from tune_spaces.space import Range


def params(space):
    return [point.params for point in space.points()]


def test_a_grid_has_each_combination_once_for_each_seed():
    grid = {"mixture.delta": [0.4, 0.7, 1, 0.7], "memory": {"size": np.array([10, 20, 30])}}
    points = load_space({"seeds": [1, 2], "grid": grid}).points()
    found = Counter((p.settings.mixture.delta, p.settings.memory.size, p.settings.seed) for p in points)
    assert found == {(delta, size, seed): 1 for delta in (0.4, 0.7, 1) for size in (10, 20, 30) for seed in (1, 2)}


def test_each_order_is_trained_with_each_seed_and_a_flag_fixes_it():
    sweep = {"seeds": [1, 2], "orders": [7, 8, 7], "grid": {"mixture.m": [2]}}

    def repeats(*flags, **options):
        return [(p.settings.data.order_seed, p.settings.seed) for p in load_space(sweep, *flags, **options).points()]

    assert repeats() == [(7, 1), (7, 2), (8, 1), (8, 2)]
    assert repeats(orders=[3]) == repeats({"data.order_seed": 3}) == [(3, 1), (3, 2)]


def test_sobol_points_cover_each_range_evenly_and_more_trials_extend_them():
    axes = {"mixture.m": {"low": 1, "high": 16}, "mixture.eta": {"low": 1e-4, "high": 1, "log": True}}
    few, more = (params(load_space({"sobol": axes}, trials=trials)) for trials in (16, 24))
    assert sorted(it["mixture.m"] for it in few) == list(range(1, 17))
    assert Counter(np.floor(np.log10([it["mixture.eta"] for it in few]))) == dict.fromkeys(range(-4, 0), 4)
    assert more[:16] == few


def test_vary_moves_one_setting_at_a_time_around_a_base_that_flags_move():
    space = load_space({"vary": {"mixture.delta": [0.5, 0.9], "memory.size": [50]}}, {"memory.size": 80})
    found = [(p.varied, p.settings.mixture.delta, p.settings.memory.size) for p in space.points()]
    assert found == [("mixture.delta", 0.5, 80), ("mixture.delta", 0.9, 80), ("memory.size", 0.7, 50)]


def test_a_flag_ends_a_grids_axis():
    space = load_space({"grid": {"mixture.delta": [0.5, 0.9], "memory.size": [1, 2]}}, {"memory.size": 80})
    assert [(p.settings.mixture.delta, p.settings.memory.size) for p in space.points()] == [(0.5, 80), (0.9, 80)]


def test_defaults_that_depend_on_a_swept_setting_follow_it():
    points = load_space({"grid": {"mixture.enabled": [True, False]}}).points()
    assert [point.settings.memory.balance for point in points] == ["component", "class"]


def test_a_files_paths_are_taken_from_its_own_folder(tmp_path):
    (tmp_path / "run.toml").write_text('base = "digits"\n[train]\nepochs = 3\n')
    (tmp_path / "mine.toml").write_bytes(
        b'\xef\xbb\xbfbase = "run.toml"\r\n[[rows]]\r\nlabel = "A"\r\nmixture.m = 2\r\n'
        b'[grid]\r\ndata.source = ["x"]\r\n'
    )
    space = load_space(tmp_path / "mine.toml")
    (point,) = space.points()
    assert (space.name, point.label, point.settings.train.epochs) == ("mine", "A", 3)
    assert point.params == {"mixture.m": 2, "data.source": str(tmp_path / "x")}


def test_a_search_over_memory_makes_it_an_objective_and_does_not_prune():
    space = load_space({"search": {"memory.size": {"low": 10, "high": 99}}})
    assert (space.objectives, space.prune) == (("average_accuracy", "memory.size"), False)
    assert space.base_settings.evaluate == "validation"


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"grid": {"mixture.delt": [1]}}, "Did you mean mixture.delta"),
        ({"grid": {"mixture.delta": [0.5, 7]}}, "mixture.delta = 7: it should be less than"),
        ({"grid": {"mixture.delta": 0.5}}, "list the values"),
        ({"grid": {"mixture.delta": []}}, "list the values"),
        ({"grid": {"mixture.delta": {"low": 0, "high": 1}}}, "Ranges are for"),
        ({"grid": {"seed": [1, 2]}}, r"seeds = \[1, 2, 3\]"),
        ({"set": {"mixture.enabled": False}, "vary": {"mixture.delta": [0.5]}}, "needs mixture.enabled = true"),
        ({"grid": {"mixture.m": [1]}, "vary": {"mixture.m": [2]}}, "exactly one of"),
        ({"set": {"mixture.m": 1}}, "exactly one of"),
        ({"train": {"epochs": 2}, "grid": {"mixture.m": [1]}}, r"go under \[set\]"),
        ({"seeds": 3, "grid": {"mixture.m": [1]}}, "seeds = 3: it should be a valid list"),
        ({"rows": [{"mixture.m": 1}]}, "label"),
        ({"search": {"mixture.m": {"low": 1.5, "high": 4}}}, "mixture.m = 1.5"),
        ({"search": {"mixture.eta": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        ({"search": {"mixture.eta": {"min": 0, "max": 1}}}, "mixture.eta"),
        ({"search": {"trials": 0, "mixture.m": [1, 2]}}, "search.trials = 0"),
        ({"search": {"objectives": ["speed"], "mixture.m": [1, 2]}}, "Choose from average_accuracy"),
        ({"evaluate": "test", "search": {"mixture.m": [1, 2]}}, "never sees test images"),
        ({"grid": {"mixture.m": list(range(1, 201)), "memory.size": list(range(200))}}, "40,000 runs, over 20,000"),
        ({"orders": [1], "grid": {"data.order_seed": [1, 2]}}, "Keep only orders"),
        ({"orders": [1, 2], "set": {"data.domain_order": ["a"]}, "grid": {"mixture.m": [1]}}, "order_seed.*no effect"),
        ({"rows": [{"label": "A", "search": {"trials": 9, "mixture.m": [1, 2]}}]}, "Every row gets the same"),
        ({"rows": [{"label": "A", "mixture.enabled": False}], "search": {"mixture.m": [1, 2]}}, "no effect"),
        ({"rows": [{"label": "A"}], "search": {"mixture.m": [1]}, "grid": {"mixture.m": [1]}}, "both searched"),
        ({"rows": [{"label": "A"}], "sobol": {"mixture.m": [1, 2]}}, "exactly one of"),
        ({"sobol": {"trials": 30_000, "mixture.m": [1, 2]}}, "over 20,000"),
        ("tabel1", "The spaces are table1"),
    ],
)
def test_a_bad_space_is_refused_with_its_remedy(space, message):
    with pytest.raises(BadInput, match=message):
        load_space(space)


def test_table_1_has_every_cell_of_the_papers():
    points = load_space("table1").points()
    cells = {(p.label, p.settings.data.source, p.settings.data.split): p.settings for p in points}
    assert len(points) == len(cells) == 8 * 3 * 3
    ours, plain = cells["UCIR w/ ours", "idigits", "ND"], cells["Meta-DR", "idomainnet", "NC"]
    assert (ours.method.name, ours.mixture.enabled, ours.memory.size, ours.train.epochs) == ("ucir", True, 500, 70)
    assert (plain.method.name, plain.mixture.enabled, plain.train.batch_size) == ("meta_dr", False, 256)


def test_flags_shrink_table_1_to_one_benchmark_and_pick_its_rows(tmp_path):
    points = load_space("table1", {"data.source": str(tmp_path), "train.epochs": 2}).points()
    assert len(points) == 8 * 3
    assert {(p.settings.data.source, p.settings.train.epochs) for p in points} == {(str(tmp_path), 2)}
    picked = load_space("table1", {"method.name": "der", "data.split": "ND"}, base="digits").points()
    assert [point.label for point in picked] == ["DER", "DER w/ ours"]


def test_table_2_adds_one_part_in_each_row():
    settings = [point.settings.effective() for point in load_space("table2", {"data.split": "NC"}).points()]
    assert [(s["mixture.enabled"], s.get("mixture.expand_reduce"), s["memory.balance"]) for s in settings] == [
        (False, None, "class"),
        (True, False, "class"),
        (True, True, "class"),
        (True, True, "component"),
    ]
    assert {s["memory.selection"] for s in settings} == {"herding"}


def test_tables_3_and_4_have_the_papers_values():
    assert params(load_space("table3")) == [{"mixture.delta": n / 100} for n in range(50, 85, 5)]
    assert params(load_space("table4")) == [{"memory.size": size} for size in range(500, 3500, 500)]
    assert params(load_space("table4", {"memory.size": 200}))[-1] == {"memory.size": 300}


def test_beyond_adds_the_session_baseline_the_printed_method_and_the_variant():
    rows = {point.label: point.settings for point in load_space("beyond", {"data.split": "ND"}).points()}
    baseline, variant = rows["DER, memory by session"], rows["DER w/ ours, shifted rehearsal"]
    assert (baseline.mixture.enabled, baseline.memory.balance) == (False, "session")
    assert rows["DER w/ ours, as printed"].mixture.e_step == "nearest"
    assert (variant.memory.shift, variant.mixture.assign_in_step) == (2, True)
    assert len({(settings.memory.size, settings.train) for settings in rows.values()}) == 1


@pytest.mark.parametrize(("space", "rows"), [("table1", 7), ("beyond", 4)])
def test_on_frozen_features_the_rows_that_need_images_are_left_out(space, rows):
    frozen = {"model.backbone": "timm:resnet18.a1_in1k", "model.frozen": True, "data.split": "ND"}
    assert len(load_space(space, frozen, base="icifar20").points()) == rows


def test_full_size_starts_with_the_papers_headline_and_ends_with_tables_3_and_4():
    runs = [point.settings for point in load_space("full_size").points()]
    assert [(run.mixture.enabled, run.data.split, run.train.recipe) for run in runs[:4]] == [
        (ours, split, "paper") for ours in (True, False) for split in ("ND", "NCD")
    ]
    assert (runs[6].data.class_column, runs[6].data.split, runs[6].mixture.enabled) == ("fine_label", "NC", False)
    assert [(run.mixture.delta, run.memory.size) for run in runs if run.train.recipe == "fast"] == [
        *((n / 100, 2000) for n in range(50, 85, 5)),
        *((0.7, size) for size in (500, 1000, 1500, 2500, 3000)),
    ]


def test_our_ranges_hold_the_papers_setting():
    sensitivity, search = load_space("sensitivity"), load_space("search")
    paper = search.base_settings.flat()
    assert all(paper[name] in values for name, values in sensitivity.axes.items())
    assert all(it.low <= paper[name] <= it.high for name, it in search.axes.items() if isinstance(it, Range))
    assert search.axes["mixture.lambda_warmup"].high == 50
