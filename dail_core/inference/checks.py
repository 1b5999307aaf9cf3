"""What must hold before a stored model is used."""

import ast
from collections.abc import Sequence

from dail_core.code import source_digest
from dail_core.errors import BadInput
from dail_core.models.architecture import Architecture
from dail_core.registry.built_in import built_in
from dail_core.registry.lookup import in_file, installed, of_class
from dail_core.settings.parts import MODEL_ROLES, Part, Role
from dail_core.store.blobs import HOW_TO_RETRAIN
from dail_core.store.files import ReadOnlyFiles
from dail_core.store.reader import Results
from dail_core.store.state import State


def stored_state(results: Results, run_id: str) -> State:
    if (status := results.run(run_id)["status"]) != "finished":
        raise BadInput(f"Run {run_id} has the status {status!r}. Finish it first, or choose a finished run.")
    state = results.state(run_id)
    if not all(blob.is_in(results.files) for blob in state.blobs):
        raise BadInput(
            f"{results.files.location} has the results of run {run_id} but not its weights. "
            f"Use the store where it was trained. {HOW_TO_RETRAIN}"
        )
    return state


def model_parts(files: ReadOnlyFiles, architecture: Architecture, named: Sequence[str | type]) -> dict[Role, Part]:
    """The code of a user's own part comes only from the files or classes that they have named, never from a store."""
    parts: dict[Role, Part] = {}
    for role in MODEL_ROLES:
        if (name := getattr(architecture, role)) is None:
            continue
        if code := architecture.own_code.get(role):
            parts[role] = _own_part(files, role, name, code, named)
        else:
            parts[role] = of_class(role, built_in(role)["pretrained" if ":" in name else name]).part
    return parts


def _own_part(files: ReadOnlyFiles, role: Role, name: str, code: str, named: Sequence[str | type]) -> Part:
    sources = [installed(role), *(in_file(role, it) for it in named if isinstance(it, str))]
    sources += ({it.__name__: of_class(role, it)} for it in named if isinstance(it, type) and it.__name__ == name)
    candidates = [source[name].part for source in sources if name in source]
    for part in candidates:
        if part.own_code == code or _is_stored_text(files, part, code):
            return part
    what = f"The {role.replace('_', '-')} {name}"
    if files.size(copy := f"code/{code}.py") is None:
        raise BadInput(f"{what} came from a package or a notebook. Install it as it was, or give it as model_file.")
    where = f"A copy of the text that was trained is at {files.path(copy)}."
    if candidates and candidates[-1].files:
        raise BadInput(
            f"The code in {candidates[-1].files[0].path} is not the code that {name} was trained with. {where}"
        )
    raise BadInput(f"{what} comes from a Python file. Name that file with --model.file. {where}")


def _is_stored_text(files: ReadOnlyFiles, part: Part, code: str) -> bool:
    """Format 1 took its digests in another way, so the texts themselves are compared."""
    if len(part.files) != 1 or files.size(name := f"code/{code}.py") is None or files.sizes(f"code/{code}"):
        return False
    return source_digest(ast.parse(files.read(name))) == source_digest(ast.parse(part.files[0].text))
