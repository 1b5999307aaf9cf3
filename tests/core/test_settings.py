import numpy as np
import pytest

import dail
from dail_core.config import PRESETS, load_layer, parse_flag, resolve
from dail_core.errors import BadInput
from dail_core.runs.plan import plan_run
from dail_core.stages.backend import Backend
from tests.support import TINY


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("mixture.detla", 0.6, "Did you mean mixture.delta?"),
        ("delta", 0.6, "Did you mean mixture.delta?"),
        ("mixture.delta", 2.5, "less than or equal to 2"),
        ("mixture.delta", "0.6", "valid number"),
        ("mixture.delta", float("nan"), "finite"),
        ("memory.size", -1, "greater than or equal to 0"),
        ("memory.size", True, "valid integer"),
        ("train.epochs", 2.5, "valid integer"),
        ("mixture.enabled", "yes", "valid boolean"),
        ("mixture.lambda_shape", "steps", "'linear', 'cosine' or 'constant'"),
    ],
)
def test_a_bad_setting_is_refused_with_its_name_value_and_remedy(name, value, remedy):
    with pytest.raises(BadInput) as refusal:
        resolve({name: value})

    assert f"{name} = {value!r}" in str(refusal.value)
    assert remedy in str(refusal.value)


def test_a_flag_overrides_the_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "run.toml").write_text('base = "digits"\n[memory]\nsize = 77\n[mixture]\ndelta = 0.5\n')

    settings = resolve(load_layer(tmp_path / "run.toml"), {"mixture.delta": parse_flag("mixture.delta", "0.9")})

    assert (settings.mixture.delta, settings.memory.size, settings.model.backbone) == (0.9, 77, "small")


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("mixture.enabled", "false", False),
        ("data.sessions", "none", None),
        ("data.augment", "none", "none"),
        ("data.domain_order", "b, a", ("b", "a")),
        ("train.lr_drops", "[0.5,0.75]", (0.5, 0.75)),
        ("train.lr", "1e-3", 0.001),
    ],
)
def test_flags_take_their_settings_type(name, text, value):
    assert parse_flag(name, text) == value


def test_numpy_values_count_as_numbers():
    assert resolve({"memory.size": np.int64(5), "mixture.delta": np.float32(0.5)}).memory.size == 5


def test_memory_is_balanced_over_components_only_with_the_mixture():
    assert resolve({}).memory.balance == "component"
    assert resolve({"mixture.enabled": False}).memory.balance == "class"
    with pytest.raises(BadInput, match="needs the mixture"):
        resolve({"mixture.enabled": False, "memory.balance": "component"})


@pytest.mark.parametrize(
    ("given", "expected"),
    [({"data.split": "NC"}, "all"), ({}, "memory"), ({"data.split": "NCD"}, "memory"), ({"memory.size": 0}, "all")],
)
def test_distillation_is_as_published_on_new_classes_and_leaves_new_domains_free(given, expected):
    settings = resolve(PRESETS["digits"], TINY, {"method.name": "ucir"}, given)
    assert plan_run(settings, Backend.detect("cpu")).settings.flat()["method.distil_on"] == expected


def test_a_stage_cannot_read_a_setting_outside_its_key():
    settings = resolve(PRESETS["digits"])

    assert settings.for_stage("fit", 2).mixture.beta == 1
    for kind, session, section, name in [
        ("fit", 1, "mixture", "beta"),
        ("fit", 2, "mixture", "delta"),
        ("fit", 2, "memory", "size"),
        ("consolidate", 2, "train", "lr"),
    ]:
        with pytest.raises(AttributeError):
            getattr(getattr(settings.for_stage(kind, session), section), name)


@pytest.mark.parametrize(
    ("name", "text", "bound"), [("data.sessions", "1001", "1000"), ("data.max_per_pair", "0", "1")]
)
def test_a_flag_out_of_range_is_told_the_range(name, text, bound):
    with pytest.raises(BadInput, match=f"{name} = {text}: it should be .* than or equal to {bound}"):
        resolve({name: parse_flag(name, text)})


def test_an_array_in_a_settings_place_gives_a_short_message():
    with pytest.raises(BadInput, match=r"data\.source") as refusal:
        resolve({"data.source": np.zeros((50, 32, 32, 3))})
    assert len(str(refusal.value)) < 400


def test_a_list_flag_can_hold_a_comma():
    assert parse_flag("data.domain_order", '["a, b","c"]') == ("a, b", "c")


def test_a_moved_split_file_gives_the_same_run(tmp_path):
    def run_id(name):
        pairs = plan_run(resolve(PRESETS["digits"], TINY), Backend.detect("cpu")).stream.sessions[0].pairs
        rows = (f"{1 + place % 2},{class_name},{domain}" for place, (class_name, domain) in enumerate(pairs))
        (tmp_path / name).write_text("\n".join(["session,class,domain", *rows]))
        return plan_run(
            resolve(PRESETS["digits"], TINY, {"data.split": str(tmp_path / name)}), Backend.detect("cpu")
        ).id

    assert run_id("here.csv") == run_id("there.csv")


def test_a_memory_that_holds_everything_is_noted():
    def notes(size):
        return plan_run(resolve(PRESETS["digits"], TINY, {"memory.size": size}), Backend.detect("cpu")).notes

    assert "nothing can be forgotten" in notes(360)[-1]
    assert notes(359) == notes(360)[:-1]


@pytest.mark.parametrize(
    ("name", "resize"),
    [("resnet18.a1_in1k", "crop"), ("convnext_tiny.fb_in22k_ft_in1k_384", "stretch")],
)
def test_a_pretrained_network_gets_its_own_way_of_making_images_square(name, resize):
    assert resolve({"model.backbone": f"timm:{name}"}).data.resize == resize


def test_an_unknown_users_home_and_endless_nesting_are_refused_with_a_message(tmp_path):
    (tmp_path / "deep.toml").write_text("seed = " + "[" * 100_000)
    with pytest.raises(BadInput, match="not valid TOML"):
        load_layer(tmp_path / "deep.toml")
    with pytest.raises(BadInput, match="~nobody-at-all"):
        dail.run("digits", {"data.source": "~nobody-at-all/images"}, store=tmp_path / "store")
