"""A quick start for the commands that only handle a store's files."""

import sys

WITHOUT_DATA_FRAMES = {"status", "table", "data", "tag", "diff", "delete", "track", "pack", "merge", "clean"}


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def spare_pandas() -> None:
    """Arrow imports pandas to see whether a list is a data frame, which doubles these commands' time.

    Once that has failed it stops trying, in the whole process. So this is not for a process of the user's own.
    """
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([], pyarrow.null())
    finally:
        sys.meta_path.remove(finder)
