"""Digests of source code, so that a result is never reused after the code behind it has changed."""

import ast
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dail_core.errors import DailError
from dail_core.hashing import digest

_ROOT = Path(__file__).parent.parent

# The time of change and the digest of each file, as this process first read it.
_read: dict[Path, tuple[int, str]] = {}

# Settings enter a key by value, data by content and parts by their own code. The others change no result.
_NOT_FOLLOWED = {"settings", "config", "registry", "data", "store", "stages", "code", "errors", "progress"}
_NOT_FOLLOWED |= {"machine_cache", "outputs"}
_SAYS_NOTHING = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx", "msg"}


def code_digest(modules: Iterable[str]) -> str:
    """Covers the modules and what they import from dail_core, whatever the files are called."""
    return _closure_digest(frozenset(modules))


@functools.cache
def _closure_digest(modules: frozenset[str]) -> str:
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name not in found and not _NOT_FOLLOWED.intersection(name.split(".")[1:2]) and (tree := parsed(name)):
            found[name] = _read[_path_of(name)][1]
            waiting += imported_by(tree)
    return digest(sorted(found.values()))


@functools.cache
def parsed(module: str) -> ast.Module | None:
    """None if there is no such file, as for a package or a name inside a module."""
    if not (path := _path_of(module)).is_file():
        return None
    changed, tree = path.stat().st_mtime_ns, ast.parse(path.read_bytes())
    _read[path] = changed, source_digest(tree)
    return tree


def check_unchanged() -> None:
    """Digests are kept for the life of a process, so code that is edited and reloaded would get the old key."""
    for path, (changed, known) in list(_read.items()):
        if path.stat().st_mtime_ns != changed and source_digest(ast.parse(path.read_bytes())) != known:
            raise DailError(f"The training code in {path} changed while this process ran. Restart Python.")


@functools.lru_cache(maxsize=256)
def imported_by(tree: ast.Module) -> list[str]:
    """What the code takes from dail_core: modules, and names that may be modules."""
    return [
        imported
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("dail_core")
        for imported in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    ]


def source_digest(tree: ast.AST) -> str:
    """Without comments, docstrings, layout, type annotations and error messages, and the same in every Python."""
    return digest(_essence(tree))


def _essence(node: Any) -> Any:
    match node:
        case list():
            return [_essence(item) for item in node if not _is_docstring(item)]
        case ast.Raise(exc=ast.Call(func=error)):
            return ["Raise", _essence(error)]
        case ast.ImportFrom(module=str(module)) if module.startswith("dail_core"):
            return _essence(node.names)
        case ast.Constant():
            return ascii(node.value)
        case ast.JoinedStr():  # Pythons differ in the empty pieces that they make
            return ["JoinedStr", *(_essence(it) for it in node.values if getattr(it, "value", None) != "")]
        case ast.AST():
            fields = ((name, value) for name, value in ast.iter_fields(node) if name not in _SAYS_NOTHING)
            return [type(node).__name__, {name: _essence(value) for name, value in fields if value not in (None, [])}]
    return node


def _path_of(module: str) -> Path:
    return _ROOT.joinpath(*module.split(".")).with_suffix(".py")


def _is_docstring(line: object) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
