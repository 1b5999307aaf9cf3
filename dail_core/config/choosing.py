"""Settings for somebody's own data, chosen by looking at it. Whatever they give themselves stands."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from dail_core.config.parts import chosen_part
from dail_core.config.resolve import resolve
from dail_core.data.survey import Survey, survey
from dail_core.settings.model import TIMM, VECTORS
from dail_core.settings.run import Flat
from dail_core.settings.values import plain

BACKBONE = f"{TIMM}vit_small_patch14_dinov2.lvd142m"
PATCH = 14
SMALLEST_INPUT, LARGEST_INPUT = 154, 224
CLOSED_FORM, TRAINED = "mda", "der"
MEMORY_SHARE = 0.1
SMALLEST_MEMORY, LARGEST_MEMORY = 20, 2000

_ON_FEATURES: Flat = {"train.epochs": 20, "train.lr_drops": [0.4, 0.6]}
_NEED_TRAINING = ("train.", "memory.", "mixture.", "method.head", "method.read_out", "model.hidden", "model.width")


class Choice(NamedTuple):
    settings: Flat
    reason: str


@dataclass(frozen=True)
class Chosen:
    source: str
    found: Survey
    choices: list[Choice]
    given: Flat

    @property
    def layer(self) -> Flat:
        return {"data.source": self.source} | {
            name: it for choice in self.choices for name, it in choice.settings.items()
        }

    def __str__(self) -> str:
        """What was found, and a run file with the reasons as its comments."""
        found, (classes, domains) = self.found, (len(set(names)) for names in zip(*self.found.pairs, strict=True))
        kind = f"vectors of {found.vector_width:,} features" if found.vector_width else "images"
        own = {name: it for name, it in self.given.items() if name != "data.source" and it is not None}
        lines = [_assignment("data.source", self.source)]
        for settings, reason in [*self.choices, *([Choice(own, "As given.")] if own else [])]:
            lines += f"# {reason}", *(_assignment(name, value) for name, value in settings.items())
        return "\n".join(
            [
                f"Found {found.count:,} {kind}, of {classes:,} classes in {domains:,} domain{'s' * (domains > 1)}. "
                "This run file repeats what dail chose:",
                "",
                *(f"  {line}" for line in lines),
                "",
            ]
        )


def choose(source: str, given: Flat, swept: Collection[str]) -> Chosen:
    source = given.get("data.source", source)
    found, named = _look_at(source, given), {*given, *swept}
    choices = [*_split(found, named), *_network(found, given, named), *_method(found, given, named)]
    left = (Choice({name: it for name, it in settings.items() if name not in given}, why) for settings, why in choices)
    return Chosen(source, found, [choice for choice in left if choice.settings], given)


def choose_split(source: str, given: Flat) -> Flat:
    """The sessions that `choose` would make."""
    choices = _split(_look_at(given.get("data.source", source), given), set(given))
    return {name: value for choice in choices for name, value in choice.settings.items()}


def _look_at(source: str, given: Flat) -> Survey:
    reading = {name: value for name, value in given.items() if name.startswith("data.") and name != "data.augment"}
    return survey(resolve(reading, {"data.source": source}).data)


def _split(found: Survey, named: set[str]) -> Iterator[Choice]:
    classes = len({name for name, _ in found.pairs})
    if "data.split" in named:
        return
    if named & {"data.variants", "data.classes_per_domain", "data.domain_order"}:
        yield Choice({"data.split": "ND"}, "Each session brings one of the domains that you asked for.")
    elif found.arrivals > 1 and "data.first_classes" not in named:
        yield Choice({"data.split": "ND"}, f"The data arrived in {found.arrivals:,} batches, so each is a session.")
    elif len(found.pairs) > classes and "data.first_classes" not in named:
        yield Choice({"data.split": "ND"}, "Classes occur in several domains, so each session brings a new domain.")
    elif classes <= 2:
        yield Choice({"data.split": "ND"}, "Two classes in one domain make one session.")
    else:
        # The accuracy of a first session that knows one class would be 100.
        few = {"data.sessions": (classes + 1) // 2} if classes < 10 and "data.first_classes" not in named else {}
        yield Choice({"data.split": "NC"} | few, "No class occurs in several domains, so sessions bring new classes.")


def _network(found: Survey, given: Flat, named: set[str]) -> Iterator[Choice]:
    if found.vector_width:
        yield Choice({"model.backbone": VECTORS}, "These are features already, so no network has to make any.")
    elif str(backbone := given.get("model.backbone", BACKBONE)).startswith(TIMM):
        frozen = {"model.frozen": True} if _can_be_frozen(given) else {}
        reason = "A pretrained network needs few images of yours" + ", and frozen it sees each just once" * bool(frozen)
        yield Choice({"model.backbone": backbone} | frozen, f"{reason}.")
        if backbone == BACKBONE and found.side and "model.backbone" not in named - given.keys():
            size = min(max(round(found.side / PATCH) * PATCH, SMALLEST_INPUT), LARGEST_INPUT)
            reason = (
                f"The size from {SMALLEST_INPUT} to {LARGEST_INPUT} that is nearest the images' own {found.side:,}."
            )
            yield Choice({"model.input_size": size}, reason)


def _method(found: Survey, given: Flat, named: set[str]) -> Iterator[Choice]:
    backbone = given.get("model.backbone", BACKBONE)
    has_features = found.vector_width or (str(backbone).startswith(TIMM) and _can_be_frozen(given))
    if "method.name" not in given:
        asking = sorted(filter(_needs_training, named))
        if has_features and not asking and "method.name" not in named:
            yield Choice({"method.name": CLOSED_FORM}, "The best closed-form learner: no epochs, and no image is kept.")
            return
        reason = f"You name {asking[0]}, which needs" if asking else "These runs need"
        yield Choice({"method.name": TRAINED}, f"{reason} a method that trains. This is the paper's.")
    elif not _method_class(given).trains_network:
        return
    own = _method_class({"method.name": TRAINED} | given)
    decided = {*own.default_settings, *own.fixed_settings}
    if has_features and decided.isdisjoint(_ON_FEATURES):
        yield Choice(_ON_FEATURES, "Two layers on fixed features train quickly.")
    if decided.isdisjoint({"memory.size"}) and "memory.per_class" not in named:
        size = min(max(int(found.training_count * MEMORY_SHARE), SMALLEST_MEMORY), LARGEST_MEMORY)
        yield Choice(
            {"memory.size": size}, f"A tenth of the data, from {SMALLEST_MEMORY} to {LARGEST_MEMORY:,}, is kept."
        )


def _needs_training(name: str) -> bool:
    return name.startswith(_NEED_TRAINING) and name not in (
        "mixture.delta",
        "mixture.m",
        "train.precision",
        "train.workers",
    )


def _can_be_frozen(given: Flat) -> bool:
    return given.get("model.frozen") is not False and not _method_class(given).needs_images


def _method_class(given: Flat) -> Any:
    found = chosen_part("method", given)
    assert found is not None
    return found.constants


def _assignment(name: str, value: object) -> str:
    if isinstance(value, type):
        return f"# {name} is the class {value.__name__}"
    # JSON's values are TOML's, once characters that a terminal would obey are escaped.
    text = json.dumps(value, default=plain, ensure_ascii=False)
    return f"{name} = " + "".join(it if it.isprintable() else f"\\U{ord(it):08x}" for it in text)
