"""Finding the run or sweep that a user means."""

from dail_core.errors import BadInput
from dail_core.store.files import ReadOnlyFiles
from dail_core.store.records import read_heads, versions


class NotFound(BadInput):
    """No run and no sweep goes by that name."""


def find_owner(files: ReadOnlyFiles, given: str) -> str:
    """The id of the one run or sweep whose id starts with the text, or of the one sweep with that name."""
    if not isinstance(given, str) or not given:
        raise BadInput(f"{given!r} names no run or sweep. Give an id as `dail status` prints it, or a sweep's name.")
    sweeps = [table.to_pylist()[0] for table in read_heads(files, "sweeps").values()]
    found = {sweep["sweep_id"] for sweep in sweeps if sweep["name"] == given}
    found |= {*versions(files, "runs", given), *versions(files, "sweeps", given)}
    if not found:
        raise NotFound(f"No run or sweep in {files} has the id or name {given!r}. See `dail status --runs`.")
    if len(found) > 1:
        raise BadInput(
            f"{given!r} fits {len(found)} runs or sweeps, such as {min(found)} and {max(found)}. Give one id."
        )
    return str(found.pop())
