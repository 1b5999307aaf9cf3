"""What timm says about a network, kept on this machine. Importing it takes seconds that most runs can then save."""

import contextlib
import functools
import json
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from dail_core.code import code_digest
from dail_core.errors import DailError
from dail_core.hashing import digest
from dail_core.machine_cache import cache_folder
from dail_core.outputs import whole_file


def remembered[Answer](kind: type[Answer], ask: Callable[..., Answer], *question: object) -> Answer:
    """`kind` is the answer's dataclass, whose fields are JSON values."""
    return kind(**_fields(kind.__module__, kind.__name__, ask, question))


@functools.cache
def _fields(module: str, name: str, ask: Callable[..., object], question: tuple[object, ...]) -> dict[str, Any]:
    key = digest(name, question, code_digest([module]), version("timm"))
    path = cache_folder() / "timm" / f"{key}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        fields, checksum = json.loads(path.read_bytes())
        if checksum == digest(fields):
            return dict(fields)
    fields = vars(ask(*question))
    with contextlib.suppress(DailError), whole_file(path) as draft:
        draft.write_text(json.dumps([fields, digest(fields)]))
    return dict(fields)
