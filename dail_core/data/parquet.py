"""Parquet image sets in the Hugging Face layout: `train*.parquet` and `test*.parquet`, a folder for each domain."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from dail_core.data.decode import decode
from dail_core.data.images import Listing, Pixels
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings


def read_parquet(paths: list[Path], settings: DataSettings) -> Listing:
    classes: list[str] = []
    domains: list[str] = []
    is_test: list[bool] = []
    for path in paths:
        columns = pq.read_schema(path).names
        class_column = settings.class_column or ("coarse_label" if "coarse_label" in columns else "label")
        domain_column = settings.domain_column or ("fine_label" if class_column == "coarse_label" else "domain")
        if missing := {"image", class_column, settings.domain_column or "image"} - set(columns):
            raise BadInput(f"{path} has no column {missing.pop()!r}. Its columns are {', '.join(columns)}.")
        table = pq.read_table(path, columns=[name for name in (class_column, domain_column) if name in columns])
        classes += map(str, table[class_column].to_pylist())
        domains += (
            map(str, table[domain_column].to_pylist()) if domain_column in columns else [path.parent.name] * len(table)
        )
        is_test += [path.name.startswith("test")] * len(table)
    return Listing(classes, domains, is_test, _batches(paths, settings.image_size))


def _batches(paths: list[Path], size: int) -> Iterator[Pixels]:
    for path in paths:
        for batch in pq.ParquetFile(path).iter_batches(batch_size=1024, columns=["image"]):
            yield np.stack([decode(i["bytes"], size, f"{i['path']} in {path}") for i in batch["image"].to_pylist()])
