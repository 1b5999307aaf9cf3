"""A quick start for a process of dail's own. It acts on the whole process, so no Python call uses it."""

import sys


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def spare_pandas() -> None:
    """Arrow imports pandas to see whether a list is a data frame. After one failure it does so only when asked to."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([], pyarrow.null())
    finally:
        sys.meta_path.remove(finder)
