import pytest

from dail_analysis import Analysis
from tests.analysis.stores import CIFAR, Store


@pytest.fixture
def cifar(tmp_path):
    return Store(tmp_path, "icifar20")


def table3(store, fixed=None, columns=CIFAR, sessions=10):
    trials = [store.trial({"mixture.delta": d}, [80] * sessions, fixed=fixed, columns=columns) for d in (0.5, 0.72)]
    store.sweep("table3", "vary", trials)
    return Analysis(store.path)


def test_the_papers_value_stands_beside_ours(cifar):
    analysis = table3(cifar)
    listed, unlisted = analysis.sensitivity_table("mixture.delta").records()
    assert (listed["Final paper"], listed["Avg paper"]) == (74.08, 80.70)
    assert (listed["Final diff"], listed["Avg diff"]) == pytest.approx((5.92, -0.70))
    assert (unlisted["Avg paper"], unlisted["Avg diff"]) == (None, None)
    _, theirs, gaps = analysis.sensitivity_table("mixture.delta", layout="columns").texts
    assert (theirs, gaps) == (["Paper", "74.08", "80.70", "", ""], ["Diff", "+5.92", "-0.70", "", ""])
    [paper] = analysis.sensitivity("mixture.delta").select_traces({"name": "paper"})
    assert (paper.x, paper.y) == ((0.5,), (80.70,))


def test_a_comparison_names_where_our_defaults_depart_from_the_printed_method(cifar, tmp_path):
    table = table3(cifar).sensitivity_table("mixture.delta")
    departures = "mixture.e_step anchored (paper: nearest); mixture.priors counted (paper: equal)"
    assert departures in table.render()
    assert departures.replace("_", r"\_") in table.render("latex").partition(r"\label")[0]
    printed = table3(Store(tmp_path / "b", "icifar20"), {"mixture.e_step": "nearest", "mixture.priors": "equal"})
    assert "depart" not in printed.sensitivity_table("mixture.delta").render()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"fixed": {"train.epochs": 40}}, "train.epochs 40 (paper: 200)"),
        ({"fixed": {"train.lr_drops": [0.5]}}, "rate drops 100 (paper: 80, 120)"),
        ({"fixed": {"data.max_per_pair": 50}}, "data.max_per_pair 50 (paper: no cap)"),
        ({"fixed": {"memory.per_class": 1}}, "memory.per_class 1 (paper: no cap)"),
        ({"fixed": {"memory.shift": 2}}, "memory.shift 2 (paper: 0)"),
        ({"fixed": {"method.auxiliary_weight": 0.0}}, "method.auxiliary_weight 0 (paper: 1)"),
        ({"fixed": {"evaluate": "validation"}}, "evaluate validation (paper: test)"),
        ({"fixed": {"method.name": "ucir"}}, "method.name ucir (paper: der)"),
        ({"fixed": {"model.backbone": "small"}}, "model.backbone small (paper: resnet18)"),
        ({"columns": CIFAR | {"source_train_images": 5000}}, "5,000 training images (paper: iCIFAR-20 with 50,000)"),
        ({"sessions": 4}, "sessions 4 (paper: 10)"),
    ],
)
def test_any_difference_is_listed_instead(cifar, change, named):
    table = table3(cifar, **change).sensitivity_table("mixture.delta")
    assert "Avg paper" not in table.records()[0]
    assert named in table.notes[-1]


@pytest.mark.parametrize(("name", "average"), [("table1", 74.87), ("table2", 77.18)])
def test_each_table_is_compared_with_its_own_figure(cifar, name, average):
    """The paper gives two values for DER on ND."""
    params = {"mixture.enabled": False, "data.split": "ND"}
    cifar.sweep(name, "rows", [cifar.trial(params, [75] * 5, columns=CIFAR, label="DER")])
    assert Analysis(cifar.path).comparison_table().records()[0]["ND Avg paper"] == average


@pytest.mark.parametrize(
    ("preset", "shape", "sessions", "average"),
    [("idigits", (671_658, 10, 4), 4, 97.32), ("idomainnet", (132_673, 100, 6), 6, 61.05)],
)
def test_the_presets_have_the_papers_settings(tmp_path, preset, shape, sessions, average):
    Store(tmp_path, preset).run([75] * sessions, {"data.split": "ND"}, **dict(zip(CIFAR, shape, strict=True)))
    assert Analysis(tmp_path).comparison_table().records()[0]["ND Avg paper"] == average
