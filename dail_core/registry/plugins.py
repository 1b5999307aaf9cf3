"""Reading and running a user's Python file, with the files beside it that it imports."""

import ast
import builtins
import contextlib
import functools
import linecache
import sys
import tokenize
import traceback
from collections.abc import Iterator, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from dail_core.code import source_digest
from dail_core.errors import BadInput
from dail_core.hashing import digest
from dail_core.settings.parts import SourceFile

PACKAGE_PREFIX = "dail_plugin_"


def read_files(path: Path, module: str | None = None) -> tuple[SourceFile, ...]:
    """The file, then all that it imports from its folder. Given its `module`, all from that module's package."""
    root = path.parents[module.count(".") + (path.stem == "__init__")] if module else path.parent
    found: dict[str, SourceFile] = {}
    waiting = [(module or path.stem.replace(".", "_"), path)]
    while waiting:
        name, file = waiting.pop()
        if name not in found:
            found[name] = SourceFile(name, _read_text(file), str(file))
            for imported in _imports(found[name]):
                top, stem = imported.partition(".")[0], root.joinpath(*imported.split("."))
                is_own = top == module.partition(".")[0] if module else top not in _NEVER_BESIDE
                waiting += (
                    (imported, it) for it in (stem / "__init__.py", Path(f"{stem}.py")) if is_own and it.is_file()
                )
    return tuple(found.values())


@functools.lru_cache(maxsize=64)
def text_digest(files: tuple[SourceFile, ...]) -> str:
    """Neither the place nor the name of the first file matters."""
    first, *others = files
    return digest(source_digest(ast.parse(first.text)), {it.module: source_digest(ast.parse(it.text)) for it in others})


@functools.lru_cache(maxsize=64)
def run_files(files: tuple[SourceFile, ...]) -> ModuleType:
    """They run as a package of their own, so that two versions of a file can live in one process."""
    loader = _Loader(files)
    if any(frame.f_globals.get("__package__") == loader.package for frame, _ in traceback.walk_stack(None)):
        raise BadInput('it starts a run while it is being loaded. Put that under `if __name__ == "__main__":`.')
    for file in files:
        # Tracebacks then show the lines also on a worker, which has no such file.
        linecache.cache[file.path] = (len(file.text), None, file.text.splitlines(keepends=True), file.path)
    sys.meta_path.insert(0, loader)
    try:
        builtins.__import__(name := f"{loader.package}.{files[0].module}")
    except SyntaxError as error:
        raise BadInput(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except Exception as error:
        raise BadInput(located(error, [file.path for file in files]) or str(error)) from None
    return sys.modules[name]


def located(error: BaseException, paths: Sequence[str]) -> str | None:
    """The error with the last line of the user's files that it passed through, if it did."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
    if not frames:
        return None
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {type(error).__name__}: {error}\n    {frames[-1].line}"


_NEVER_BESIDE = {"dail", "dail_core", "torch", *sys.stdlib_module_names}


def _read_text(path: Path) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    except (SyntaxError, UnicodeDecodeError):
        raise BadInput(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from None


def _imports(file: SourceFile) -> Iterator[str]:
    """Every dotted name that the file may import as a module."""
    package = [*file.module.split("."), *["__init__"] * file.path.endswith("__init__.py")]
    with contextlib.suppress(SyntaxError):  # running the text reports it
        for node in ast.walk(ast.parse(file.text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start: list[str] = []
                if isinstance(node, ast.ImportFrom):
                    start = (package[: -node.level] if node.level else []) + (node.module or "").split(".")
                for alias in node.names:
                    steps = [*filter(None, start), *alias.name.split(".")]
                    yield from (".".join(steps[: end + 1]) for end in range(len(steps)))


class _Loader(Loader):
    def __init__(self, files: tuple[SourceFile, ...]) -> None:
        self.package = PACKAGE_PREFIX + digest(files)
        self.files = {f"{self.package}.{file.module}": file for file in files}
        self.beside = {file.module.partition(".")[0] for file in files[1:]}

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        holds_files = any(name.startswith(f"{fullname}.") for name in self.files)
        return ModuleSpec(fullname, self, is_package=holds_files) if holds_files or fullname in self.files else None

    def exec_module(self, module: ModuleType) -> None:
        if file := self.files.get(module.__name__):
            vars(module).update(__builtins__=vars(builtins) | {"__import__": self._import}, __file__=file.path)
            exec(compile(file.text, file.path, "exec"), vars(module))

    def _import(self, name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level or (top := name.partition(".")[0]) not in self.beside:
            return builtins.__import__(name, scope, local, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", scope, local, fromlist)
        return module if fromlist else getattr(module, top)
