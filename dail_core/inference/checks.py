"""What must hold before a stored model is used."""

from dail_core import plugins
from dail_core.config.own_parts import read_source
from dail_core.errors import BadInput
from dail_core.settings.pluggable import Plugin
from dail_core.store.files import Files
from dail_core.store.reader import Results
from dail_core.store.state import State


def stored_state(results: Results, run_id: str) -> State:
    if (status := results.run(run_id)["status"]) != "finished":
        raise BadInput(f"Run {run_id} has the status {status!r}. Finish it first, or choose a finished run.")
    state = results.state(run_id)
    if not all(blob.is_in(results.files) for blob in state.blobs):
        raise BadInput(
            f"{results.files.location} has the results of run {run_id} but not its weights. "
            "Use the store where it was trained."
        )
    return state


def own_backbone(files: Files, state: State, path: str | None) -> Plugin | None:
    """The user's own backbone, if the model has one. Its code comes only from a file that the user has named."""
    name, code = state.architecture["backbone"], state.architecture.get("code")
    if code is None:
        return None
    copy = f"A copy of the text that was trained is at {files.path(f'code/{code}.py')}."
    if not path:
        raise BadInput(f"The backbone {name} comes from a Python file. Name that file with --model.file. {copy}")
    from dail_core.models.extractor import Extractor

    source = read_source(path)
    classes = plugins.classes_in(source, path, Extractor)
    if plugins.text_digest(source) != code:
        raise BadInput(f"The code in {path} is not the code that {name} was trained with. {copy}")
    return plugins.describe(classes[name], source, path)
