"""Classes that are given as objects, as from a notebook's cell, where there is no file to read."""

import contextlib
import importlib
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from dail_core.errors import BadInput
from dail_core.hashing import digest, digest_bytes

_MADE_BY_PYTHON = {"__module__", "__qualname__", "__doc__", "__dict__", "__weakref__", "__firstlineno__"}
_MADE_BY_PYTHON |= {"__annotations__", "__annotate_func__", "__annotations_cache__", "__slotnames__"}

_given_here: WeakValueDictionary[bytes, type] = WeakValueDictionary()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Code that names `torch` and any `classes` drags in `torch.classes`, a module of a type of its own."""
        if isinstance(value, ModuleType) and type(value) is not ModuleType:
            return importlib.import_module, (value.__name__,)
        return super().reducer_override(value)


def thaw(pickled: bytes) -> type:
    """The very class, in the process that it was given in."""
    return _given_here.get(pickled) or pickle.loads(pickled)


def freeze(part: type) -> tuple[bytes, str, list[Any]]:
    """The class as workers get it, the digest of its code and of all that this reads, and what it takes from dail."""
    reached: list[Any] = []
    try:
        code = digest(_essence(part, reached))
        names = {it.__name__ if isinstance(it, ModuleType) else it.__module__ for it in reached}
        with contextlib.ExitStack() as by_value:
            for module in (sys.modules[name] for name in names if name in sys.modules and _is_users(name)):
                cloudpickle.register_pickle_by_value(module)
                by_value.callback(cloudpickle.unregister_pickle_by_value, module)
            _Pickler(sink := io.BytesIO()).dump(part)
            _given_here[pickled := sink.getvalue()] = part
    except (pickle.PicklingError, TypeError) as error:
        raise BadInput(f"{part.__name__} uses an object that cannot be sent to a worker: {error}.") from None
    return pickled, code, reached


def _is_users(module: str | None) -> bool:
    """Whether it is neither Python's, dail's nor installed."""
    if not module or module.partition(".")[0] in ("dail", "dail_core", *sys.stdlib_module_names):
        return False
    return not {"site-packages", "dist-packages"} & set(
        Path(getattr(sys.modules.get(module), "__file__", "") or "").parts
    )


def _essence(value: Any, reached: list[Any]) -> Any:
    def inside(values: Any) -> list[Any]:
        return [_essence(item, reached) for item in values]

    def read_from(scope: dict[str, Any], names: set[str], way: tuple[ModuleType, ...] = ()) -> dict[str, Any]:
        """Of the user's own modules, the attributes that the code names."""
        found = {name: scope[name] for name in sorted(names & scope.keys())}
        modules = {name: it for name, it in found.items() if isinstance(it, ModuleType) and _is_users(it.__name__)}
        reached.extend(modules.values())
        return found | {name: read_from(vars(it), names, (*way, it)) for name, it in modules.items() if it not in way}

    if isinstance(value, type | FunctionType):
        if value in reached:
            return value.__name__
        reached.append(value)
        if not _is_users(value.__module__):
            return [value.__module__, value.__qualname__]
    match value:
        case type():
            own = {name: it for name, it in vars(value).items() if name not in _MADE_BY_PYTHON}
            return inside([value.__bases__, own])
        case FunctionType():
            read = read_from(value.__globals__, set(names_in(value.__code__)))
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return inside([value.__code__, value.__defaults__, value.__kwdefaults__, read, cells])
        case CodeType():
            return [value.co_code.hex(), value.co_names, inside(value.co_consts)]
        case ModuleType():
            return value.__name__
        case dict():
            return inside(value.items())
        case list() | tuple():
            return inside(value)
        case set() | frozenset():
            return sorted(map(str, inside(value)))
    if inspect.isdatadescriptor(value) or inspect.ismethoddescriptor(value):
        return inside(getattr(value, name, None) for name in ("fget", "func", "__func__"))
    return digest_bytes(value.numpy(force=True).tobytes() if hasattr(value, "numpy") else cloudpickle.dumps(value))


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
