"""Classes that are given as objects, as from a notebook's cell, where there is no file to read."""

import inspect
import pickle
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from dail_core.errors import BadInput
from dail_core.hashing import digest, digest_bytes

_MADE_BY_PYTHON = {"__module__", "__qualname__", "__doc__", "__dict__", "__weakref__", "__firstlineno__"}
_MADE_BY_PYTHON |= {"__annotations__", "__annotate_func__", "__annotations_cache__", "__slotnames__"}

_given_here: WeakValueDictionary[bytes, type] = WeakValueDictionary()


def thaw(pickled: bytes) -> type:
    """The very class, in the process that it was given in."""
    return _given_here.get(pickled) or pickle.loads(pickled)


def freeze(part: type) -> tuple[bytes, str, list[Any]]:
    """The class as workers get it, the digest of its code and of all that this reads, and what it takes from dail."""
    reached: list[Any] = []
    module = sys.modules.get(part.__module__)
    try:
        code = digest(_essence(part, part.__module__, reached))
        if module:
            cloudpickle.register_pickle_by_value(module)
        try:
            _given_here[pickled := cloudpickle.dumps(part)] = part
            return pickled, code, reached
        finally:
            if module:
                cloudpickle.unregister_pickle_by_value(module)
    except (pickle.PicklingError, TypeError) as error:
        raise BadInput(f"{part.__name__} uses an object that cannot be sent to a worker: {error}.") from None


def _essence(value: Any, home: str, reached: list[Any]) -> Any:
    def inside(values: Any) -> list[Any]:
        return [_essence(item, home, reached) for item in values]

    if isinstance(value, type | FunctionType):
        if value in reached:
            return value.__name__
        reached.append(value)
        if value.__module__ != home:
            return [value.__module__, value.__qualname__]
    match value:
        case type():
            own = {name: it for name, it in vars(value).items() if name not in _MADE_BY_PYTHON}
            return inside([value.__bases__, own])
        case FunctionType():
            read = {name: value.__globals__[name] for name in names_in(value.__code__) if name in value.__globals__}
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
