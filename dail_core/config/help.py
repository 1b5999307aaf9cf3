"""Each setting's meaning and default, in words."""

import json
from collections import defaultdict

from dail_core.config.parts import NAMED_BY
from dail_core.registry.built_in import built_in, built_in_settings
from dail_core.registry.lookup import shown_name
from dail_core.settings.run import FIELDS


def setting_help() -> dict[str, str]:
    """By section, with the settings that parts declare after each section's own."""
    texts = {name: f"{field.description}{_shown(field.default)}" for name, field in FIELDS.items()}
    for name, choices in built_in_choices().items():
        texts[name] += f" Built in: {', '.join(choices)}."
    for name, owners in built_in_settings().items():
        alike = defaultdict(list)
        for owner, declared in owners.items():
            alike[declared.description + _shown(declared.field.default)].append(owner)
        texts[name] = " ".join(f"{', '.join(names)}: {text}" for text, names in alike.items())
    sections = [name.rpartition(".")[0] for name in FIELDS]
    return dict(sorted(texts.items(), key=lambda item: sections.index(item[0].rpartition(".")[0])))


def built_in_choices() -> dict[str, list[str]]:
    """For each setting that names a part."""
    return {
        name: [
            shown_name(it)
            for it, part in built_in(role).items()
            if getattr(part, "is_closed_form", False) == (role == "read_out")
        ]
        for role, name in NAMED_BY.items()
    }


def _shown(default: object) -> str:
    return "" if default is None else f" [{json.dumps(default)}]"
