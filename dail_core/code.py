"""Digests of source code, so that a result is never reused after the code behind it has changed."""

import ast
import functools
from pathlib import Path

from dail_core.errors import DailError
from dail_core.hashing import digest

_ROOT = Path(__file__).parent.parent

# The time of change and the digest of each file, as this process first read it.
_read: dict[Path, tuple[int, str]] = {}

# Settings enter a key by value and data by content; the others only move bytes.
_NOT_FOLLOWED = tuple(
    f"dail_core.{name}"
    for name in ("settings", "config", "data", "store", "stages", "runs", "code", "errors", "progress")
)


@functools.cache
def code_digest(module: str) -> str:
    """Covers a module and what it imports from dail_core, without comments, docstrings or layout."""
    own_package = module.rpartition(".")[0]
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        followed = name.startswith(own_package) or not name.startswith(_NOT_FOLLOWED)
        if followed and name != "dail_core" and name not in found and (parsed := _parse_module(name)):
            found[name], imports = parsed
            waiting += imports
    return digest(found)


def check_unchanged() -> None:
    """Digests are kept for the life of a process, so code that is edited and reloaded would get the old key."""
    for path, (changed, known) in list(_read.items()):
        if path.stat().st_mtime_ns != changed and source_digest(ast.parse(path.read_bytes())) != known:
            raise DailError(f"The training code in {path} changed while this process ran. Restart Python.")


def imported_by(tree: ast.Module) -> list[str]:
    """What the code takes from dail_core: modules, and names that may be modules."""
    return [
        imported
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("dail_core")
        for imported in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    ]


def source_digest(tree: ast.Module) -> str:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_docstring(line)]
    return digest(ast.unparse(tree))


@functools.cache
def _parse_module(name: str) -> tuple[str, list[str]] | None:
    stem = _ROOT.joinpath(*name.split("."))
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not path.is_file():
        return None
    changed, tree = path.stat().st_mtime_ns, ast.parse(path.read_bytes())
    _read[path] = changed, source_digest(tree)
    return _read[path][1], imported_by(tree)


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
