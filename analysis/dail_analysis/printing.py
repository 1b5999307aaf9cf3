"""Figures as files for a paper."""

import asyncio
import socket
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dail_analysis.figures.style import PRINT_TEMPLATE, Spec
from dail_core.errors import BadInput, DailError
from dail_core.outputs import whole_file

FORMATS = ("svg", "pdf")


def write_figures(figures: Mapping[str, tuple[Spec, Spec]], folder: Path) -> list[Path]:
    """Each named figure, at the size that stands beside it, in every format."""
    try:
        import kaleido
    except ImportError:
        raise BadInput("Figures as files need Kaleido and Chrome or Chromium: pip install 'dail[figures]'.") from None

    async def draw(proxy: str) -> dict[Path, bytes]:
        async with kaleido.Kaleido(mathjax=False, proxy_server=proxy) as browser:
            return {
                folder / f"{name}.{format}": await browser.calc_fig(
                    spec | {"layout": spec["layout"] | size | {"template": PRINT_TEMPLATE}},
                    opts=size | {"format": format},
                )
                for name, (spec, size) in figures.items()
                for format in FORMATS
            }

    try:
        with socket.socket() as closed, ThreadPoolExecutor(1) as pool:
            # Chrome calls home when it starts. A proxy that refuses every connection keeps it on this machine.
            closed.bind(("127.0.0.1", 0))
            # In a thread, since a notebook's own has an event loop already.
            drawn = pool.submit(asyncio.run, draw(f"127.0.0.1:{closed.getsockname()[1]}")).result()
    except kaleido.errors.ChromeNotFoundError:
        raise DailError("Figures as files need Chrome or Chromium. Install one, or name it in BROWSER_PATH.") from None
    for path, content in drawn.items():
        with whole_file(path) as draft:
            draft.write_bytes(content)
    return list(drawn)
