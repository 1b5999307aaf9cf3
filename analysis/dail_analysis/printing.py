"""Figures as files for a paper."""

from collections.abc import Mapping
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
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def draw() -> dict[Path, bytes]:
        async with kaleido.Kaleido(mathjax=False) as browser:
            return {
                folder / f"{name}.{format}": await browser.calc_fig(
                    spec | {"layout": spec["layout"] | size | {"template": PRINT_TEMPLATE}},
                    opts=size | {"format": format},
                )
                for name, (spec, size) in figures.items()
                for format in FORMATS
            }

    try:
        # In a thread, since a notebook's own has an event loop already.
        with ThreadPoolExecutor(1) as pool:
            drawn = pool.submit(asyncio.run, draw()).result()
    except kaleido.errors.ChromeNotFoundError:
        raise DailError("Figures as files need Chrome or Chromium. Install one, or name it in BROWSER_PATH.") from None
    for path, content in drawn.items():
        with whole_file(path) as draft:
            draft.write_bytes(content)
    return list(drawn)
