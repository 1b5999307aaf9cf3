"""Which settings have no effect on a run, and which combinations are refused."""

from pydantic.fields import FieldInfo

from dail_core.config.parts import Parts, is_option
from dail_core.errors import BadInput
from dail_core.registry.built_in import built_in_settings
from dail_core.registry.declarations import Declared
from dail_core.settings.run import FIELDS, Settings, marks
from dail_core.settings.section import Needs

_OF_TRAINING = (*(name for name in FIELDS if name.startswith("train.")), "model.hidden", "model.width", "memory.shift")
_ALWAYS_READ = ("train.precision", "train.workers")
_NEEDS = {name: marks(field, Needs) for name, field in FIELDS.items()}


def with_effects(settings: Settings, parts: Parts) -> Settings:
    method = parts["method"].constants
    another = f"another method than {settings.method.name}"
    unread = {name: wording for name, needs in _NEEDS.items() if (wording := _unmet(needs, settings))}
    ignored = (*method.ignored_settings, *(() if method.trains_network else _OF_TRAINING))
    unread |= {name: another for name in ignored if name not in _ALWAYS_READ}
    idle = unread | {name: another for name in method.fixed_settings if name != "train.precision"}

    own: dict[str, Declared] = {it.setting: it for found in parts.values() for it in found.declared}
    slots = {slot.setting for found in parts.values() for slot in found.part.slots}
    idle = {name: wording for name, wording in idle.items() if name not in slots or name in ignored}
    idle |= {name: wording for name, it in own.items() if (wording := _unmet_by(it.field, settings))}
    idle |= {name: _owners(name) for name in (*built_in_settings(), *settings.declared) if name not in slots}
    return settings.model_copy(update={"idle": idle, "withheld": frozenset(unread)})


def check_combination(settings: Settings, parts: Parts) -> None:
    method, name, train = parts["method"].constants, settings.method.name, settings.train
    if settings.mixture.enabled and method.refuses_mixture:
        raise BadInput(f"mixture.enabled = true, but {name} {method.refuses_mixture}. Leave mixture.enabled unset.")
    if settings.mixture.enabled and settings.method.head:
        raise BadInput(f"mixture.enabled = true and method.head = {settings.method.head!r} both name a head. Give one.")
    if "read_out" in parts and not parts["read_out"].constants.is_closed_form:
        raise BadInput(f"method.read_out = {settings.method.read_out!r} needs training. Give it as method.head.")
    if method.trains_network == parts["head"].constants.is_closed_form:
        remedy = "Give it as method.read_out." if method.trains_network else "Leave method.head unset."
        raise BadInput(f"The head {parts['head'].part.name} does not go with the method {name}. {remedy}")
    if method.keeps_extractors and method.growth_type:
        raise BadInput(f"{name} sets both keeps_extractors and growth_type. Choose one way to grow.")
    if method.needs_images and settings.model.frozen:
        raise BadInput(
            f"method.name = {name!r} works on images, but under model.frozen = true training sees "
            "only their features. Fine-tune the backbone, or choose another method."
        )
    if settings.memory.balance == "component" and not parts.get("read_out", parts["head"]).constants.has_components:
        raise BadInput(
            "memory.balance = 'component' needs the mixture, but mixture.enabled = false. "
            "Leave memory.balance unset, or use 'class' or 'session'."
        )
    if train.workers > 1 and not (method.trains_network and method.shares_batches):
        raise BadInput(f"train.workers = {train.workers}, but {name} runs on one worker. Leave train.workers out.")
    if train.batch_size < 2 * train.workers:
        raise BadInput(
            f"train.batch_size = {train.batch_size} leaves each of train.workers = {train.workers} fewer than two "
            f"images. Use a batch of at least {2 * train.workers}."
        )


def _unmet(needs: list[Needs], settings: Settings) -> str | None:
    return next((need.wording for need in needs if not need.holds(settings)), None)


def _unmet_by(field: FieldInfo, settings: Settings) -> str | None:
    return _unmet(marks(field, Needs), settings)


def _owners(name: str) -> str:
    if is_option(name):
        return f"the class in {name.partition('.')[0]}.file that declares it"
    return " or ".join(f'"{owner}"' for owner in built_in_settings()[name]) + " as a part of the run"
