"""The settings that a part's class declares: its annotated attributes that have a default."""

import functools
import inspect
import json
import traceback
from dataclasses import dataclass
from typing import Any, ClassVar, get_origin

from pydantic import PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo

from dail_core.errors import BadInput
from dail_core.registry.plugins import PACKAGE_PREFIX
from dail_core.settings.section import Section
from dail_core.settings.values import FlagText, explain, from_text, plain


@dataclass(frozen=True)
class Declared:
    setting: str
    """SECTION.NAME if one of dail's classes declares it, and otherwise SECTION.options.NAME."""
    attribute: str
    model: type[Section]
    """Has the one field `value`."""
    description: str

    @property
    def field(self) -> FieldInfo:
        return self.model.model_fields["value"]

    @functools.cached_property
    def default(self) -> Any:
        return self.checked(self.field.get_default(call_default_factory=True))

    def checked(self, value: Any) -> Any:
        """As a JSON value."""
        value = from_text(self.field.annotation, value) if isinstance(value, FlagText) else value
        try:
            valid = self.model.model_validate_json(json.dumps({"value": value}, default=plain))
        except ValidationError as error:
            raise BadInput(explain(self.setting, error.errors()[0])) from None
        return valid.model_dump(mode="json")["value"]

    def typed(self, value: Any) -> Any:
        """From a JSON value, as the class declares it."""
        return vars(self.model.model_validate_json(json.dumps({"value": value})))["value"]


def is_dails(part: type) -> bool:
    return part.__module__.startswith("dail_core.")


def declared_by(part: type, section: str) -> tuple[Declared, ...]:
    """The defaults of a class in a notebook may have been changed since the last call."""
    is_settled = is_dails(part) or part.__module__.startswith(PACKAGE_PREFIX)
    return (_read_once if is_settled else _read)(part, section)


def _read(part: type, section: str) -> tuple[Declared, ...]:
    found: dict[str, Declared] = {}
    constants: set[str] = set()
    try:
        for parent in reversed(part.__mro__):
            is_library = parent.__module__.partition(".")[0] in ("builtins", "torch", "torchvision", "timm")
            prefix = f"{section}." if is_dails(parent) else f"{section}.options."
            for name, kind in ({} if is_library else inspect.get_annotations(parent, eval_str=True)).items():
                is_constant = name in constants or name[0] == "_" or ClassVar in (kind, get_origin(kind))
                if hasattr(parent, name) and not is_constant:
                    description = vars(parent).get("_descriptions", {}).get(name, "")
                    found[name] = Declared(prefix + name, name, _model(parent, name, kind, part), description)
            if is_library or is_dails(parent):
                constants |= vars(parent).keys() - found.keys()
    except NameError as error:  # Python evaluates annotations only when they are asked for
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = (
            f"An annotation of {part.__name__}"
            if frame.filename == "<string>"
            else f"{frame.filename}, line {frame.lineno}"
        )
        raise BadInput(f"{place}: NameError: {error}. Import it, or correct it.") from None
    except PydanticUserError as error:
        raise BadInput(
            f"{part.__name__} has an annotated attribute that cannot be a setting. Settings are numbers, text, "
            f"booleans, Literals or tuples of these; mark anything else as a ClassVar. ({str(error).splitlines()[0]})"
        ) from None
    return tuple(found.values())


_read_once = functools.lru_cache(maxsize=256)(_read)


def _model(parent: type, name: str, kind: Any, part: type) -> type[Section]:
    """dail's own are sound, so only a user's is compiled, and thereby checked, before its first use."""
    return create_model(name, __base__=_Deferred if is_dails(parent) else Section, value=(kind, getattr(part, name)))


class _Deferred(Section, defer_build=True):
    pass
