"""Choosing a run's parts, and checking the settings that they declare."""

from dataclasses import replace

from dail_core.errors import BadInput
from dail_core.registry.built_in import built_in, built_in_settings
from dail_core.registry.declarations import Declared
from dail_core.registry.kinds import KINDS
from dail_core.registry.lookup import Found, check_hooks, find, in_file, of_class
from dail_core.settings.model import TIMM
from dail_core.settings.parts import Role
from dail_core.settings.run import FIELDS, Flat
from dail_core.settings.values import brief

NAMED_BY: dict[Role, str] = {
    "method": "method.name",
    "head": "method.head",
    "read_out": "method.read_out",
    "backbone": "model.backbone",
    "memory": "memory.selection",
    "augmentation": "data.augment",
}

Parts = dict[Role, Found]


def chosen_part(role: Role, values: Flat) -> Found | None:
    """None if the setting that names it is unset."""
    setting, section = NAMED_BY[role], KINDS[role].section
    if (choice := values.get(setting, FIELDS[setting].default)) is None:
        return None
    if role == "backbone" and isinstance(choice, str) and choice.startswith(TIMM):
        found = of_class(role, built_in(role)["pretrained"])
        return replace(found, part=replace(found.part, name=choice))
    file = values.get(f"{section}.file")
    return find(role, choice, file and str(file), setting)


def choose_parts(values: Flat) -> Parts:
    parts = {role: found for role in NAMED_BY if (found := chosen_part(role, values))}
    method = parts["method"]
    if "head" not in parts:
        head = built_in("head")["mixture"] if values["mixture.enabled"] else method.constants.head_type
        parts["head"] = of_class("head", head, method.part)
    if growth := method.constants.growth_type:
        parts["growth"] = of_class("growth", growth, method.part)
    for role, found in parts.items():
        if found.part.own_code:
            check_hooks(role, found.constants)
    return parts


def is_option(name: str) -> bool:
    """Whether the name has the form of a setting that a user's own class declares."""
    return name.startswith(("method.options.", "model.options."))


def declared_values(parts: Parts, values: Flat) -> Flat:
    """The chosen parts' settings, defaults included, and any that were given for others, as a grid does."""
    own: dict[str, Declared] = {}
    for found in parts.values():
        for it in found.declared:
            if own.setdefault(it.setting, it).default != it.default:
                raise BadInput(f"{found.part.name} and another part of the run both declare {it.setting}. Rename one.")
    for name, value in values.items():
        if name not in FIELDS and name not in own:
            own[name] = _declared_elsewhere(name, value, values, list(own))
    return {name: it.checked(values[name]) if name in values else it.default for name, it in own.items()}


def _declared_elsewhere(name: str, value: object, values: Flat, chosen: list[str]) -> Declared:
    if not is_option(name):
        return next(iter(built_in_settings()[name].values()))
    section = name.partition(".")[0]
    file = values.get(f"{section}.file")
    roles = (role for role, kind in KINDS.items() if kind.section == section)
    in_files = (found for role in roles for found in in_file(role, file and str(file)).values())
    known = {it.setting: it for found in in_files for it in found.declared}
    if name in known:
        return known[name]
    names = sorted({it.rpartition(".")[2] for it in (*known, *chosen) if it.startswith(f"{section}.options.")})
    remedy = f"Choose from {', '.join(names)}." if names else f"No class in {section}.file declares any."
    raise BadInput(f"{name} = {brief(value)}: there is no such setting. {remedy}")
