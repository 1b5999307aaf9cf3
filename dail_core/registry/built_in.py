"""The built-in parts in outline: their settings and constants, read from the text, since importing takes torch."""

import ast
import functools
import importlib
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from dail_core.code import parsed
from dail_core.registry.declarations import Declared, declared_by
from dail_core.registry.kinds import KINDS, Kind
from dail_core.settings.parts import Role

_NEED_TORCH = tuple(f"dail_core.{package}." for package in ("models", *(kind.package for kind in KINDS.values())))


def built_in(role: Role) -> dict[str, Any]:
    """By name. These classes have no methods: `loading.part_class` gives those that run."""
    return _outlines(KINDS[role])


@functools.cache
def built_in_settings() -> dict[str, dict[str, Declared]]:
    """For each setting that a built-in part declares, the declaration of each such part, by name."""
    found: dict[str, dict[str, Declared]] = defaultdict(dict)
    for kind in dict.fromkeys(KINDS.values()):
        for name, outline in _outlines(kind).items():
            for declared in declared_by(outline, kind.section):
                found[declared.setting][name] = declared
    return dict(found)


@functools.cache
def _outlines(kind: Kind) -> dict[str, Any]:
    names = sorted(path.stem for path in (Path(__file__).parents[1] / kind.package).glob("[a-z]*.py"))
    return {
        name: scope[node.name]
        for name in names
        for scope in [_scope(f"dail_core.{kind.package}.{name}")]
        for node in scope.tree.body
        if isinstance(node, ast.ClassDef) and any(map(_sets_title, node.body))
    }


def _sets_title(line: ast.stmt) -> bool:
    return isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) == "title"


class _Scope(dict[str, Any]):
    """A module's names, each worked out only when a declaration uses it."""

    def __init__(self, module: str) -> None:
        tree = parsed(module)
        assert tree is not None
        self.module, self.tree = module, tree

    def __missing__(self, name: str) -> Any:
        for node in self.tree.body:
            match node:
                case ast.ClassDef() if node.name == name:
                    return self.setdefault(name, self._outline(node))
                case ast.Assign(targets=[ast.Name(id=target)]) if target == name:
                    return self._value(node.value)
                case ast.ImportFrom(module=str(module)) if any(alias.name == name for alias in node.names):
                    if module.startswith(_NEED_TORCH):
                        return _scope(module)[name]
                    return getattr(importlib.import_module(module), name)
        raise KeyError(name)

    def _outline(self, node: ast.ClassDef) -> type:
        attributes: dict[str, Any] = {"__module__": self.module, "__annotations__": {}, "_descriptions": {}}
        for line, following in pairwise([*node.body, None]):
            match line:
                case ast.Assign(targets=[ast.Name(id=name)]):
                    attributes[name] = self._value(line.value)
                case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                    attributes[name] = self._value(value)
                    attributes["__annotations__"][name] = self._value(line.annotation)
                    if isinstance(following, ast.Expr):
                        attributes["_descriptions"][name] = ast.literal_eval(following.value)
        bases = (self[base.id] for base in node.bases if isinstance(base, ast.Name))
        return type(node.name, tuple(bases), attributes)

    def _value(self, expression: ast.expr) -> Any:
        return eval(compile(ast.Expression(expression), self.module, "eval"), {}, self)


_scope = functools.cache(_Scope)
