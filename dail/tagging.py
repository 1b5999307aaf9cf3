"""`dail.tag`."""

from dail_core.errors import BadInput
from dail_core.store.files import Files, Location
from dail_core.store.owners import find_owner
from dail_core.store.tags import checked_tag, read_tags, write_tag


def tag(run_or_sweep: str, *tags: str, remove: bool = False, store: Location = "results") -> list[str]:
    """Adds the tags, or takes them off, and returns those that the run or sweep then has."""
    chosen = set(map(checked_tag, tags))
    files = Files(store, patient=False)
    owner = find_owner(files, run_or_sweep)
    present = set(read_tags(files, owner).get(owner, ()))
    if remove and (not chosen or chosen - present):
        raise BadInput(f"Name tags that {owner} has. Its tags: {', '.join(sorted(present)) or 'none'}.")
    for name in chosen if remove else chosen - present:
        write_tag(files, owner, name, removed=remove)
    return sorted(present - chosen if remove else present | chosen)
