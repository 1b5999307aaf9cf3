"""The settings that a stored run hands to its continuation."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from dail_core.config.defaults import derive, distil_on
from dail_core.config.parts import is_option
from dail_core.config.resolve import resolve
from dail_core.registry.built_in import built_in_settings
from dail_core.settings.run import FIELDS, Flat

# What runs were trained with before there was a setting for it.
_BEFORE_THE_SETTING: Flat = {"mixture.priors": "equal"}
# Other derived values are built into the model.
_DERIVED_AGAIN = ("method.distil_on", "memory.balance", "memory.selection", "mixture.assign_in_step", "train.schedule")


def carried_over(row: Mapping[str, Any], leaving_out: Collection[str]) -> Flat:
    """What the run was trained with, without the values that were derived and may now come out otherwise."""
    known = {
        name for name in row if is_option(name) or (row[name] is not None and name in (*FIELDS, *built_in_settings()))
    }
    values = {name: value for name, value in _BEFORE_THE_SETTING.items() if name not in row}
    values |= {name: row[name] for name in known if name not in leaving_out}
    given = json.loads(row["given"]) if row.get("given") else _unlike_their_defaults(row)
    return {name: value for name, value in values.items() if name not in _DERIVED_AGAIN or name in given}


def _unlike_their_defaults(row: Mapping[str, Any]) -> set[str]:
    """Format 1 does not say what was given, but a value that differs from the derived one must have been."""
    basis = {name: row[name] for name in ("mixture.enabled", "train.recipe")}
    derived = derive(basis, resolve())[0] | {
        "method.distil_on": distil_on(json.loads(row["split"]), row["memory.size"])
    }
    derived["memory.selection"] = derive(basis | {"memory.balance": row["memory.balance"]}, resolve())[0][
        "memory.selection"
    ]
    return {name for name in _DERIVED_AGAIN if row.get(name) != derived[name]}
