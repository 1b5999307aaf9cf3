"""The images that a stored run came from, as far as they are still there."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dail_core.data.formats import BENCHMARKS
from dail_core.data.images import NO_DOMAIN
from dail_core.data.stream import Stream, open_stream
from dail_core.errors import BadInput, DailError
from dail_core.machine_cache import cache_folder
from dail_core.settings import Flat
from dail_core.settings.data import DataSettings
from dail_core.store.reader import Results
from dail_core.store.stages import Row

ONE_SESSION: Flat = {"split": "ND", "sessions": 1, "domain_order": None, "first_classes": None}


def open_whole(data: DataSettings, evaluate: str, *, named: bool) -> Stream:
    """The whole source as one session. If `named`, images without a domain take the source's name for one."""
    stream = open_stream(data.model_copy(update=ONE_SESSION), evaluate, continuing=True)
    if not named or stream.images.domain_names != (NO_DOMAIN,):
        return stream
    (session,), name = stream.sessions, Path(data.source).name
    pairs = tuple((class_name, name) for class_name, _ in session.pairs)
    return replace(
        stream, images=replace(stream.images, domain_names=(name,)), sessions=(replace(session, pairs=pairs),)
    )


def earlier_sources(results: Results, row: Row, domains: list[str]) -> Iterator[tuple[Row, Stream | None]]:
    """The run and those that it continues, each with its source if that is unchanged in the `domains` that it had."""
    while True:
        if stream := _reopen(row):
            images = stream.images
            # New images often arrive in a folder beside the old ones.
            known = np.isin(images.domain_names, domains)[images.domains]
            stream = stream if row["images_digest"] in (images.digest, images.digest_within(known)) else None
        yield row, stream
        if not row.get("continues"):
            return
        try:
            row = results.run(row["continues"])
        except BadInput:
            return


def _reopen(row: Row) -> Stream | None:
    """A benchmark that this machine lacks is not downloaded just for its test images."""
    source = row["data.source"]
    if source in BENCHMARKS and not (cache_folder() / "downloads" / source).is_dir():
        return None
    try:
        return open_whole(DataSettings.of_stored_run(row), row["evaluate"], named=bool(row.get("continues")))
    except DailError:
        return None
