"""`dail table`."""

import argparse

from dail.commands import Outcome
from dail.commands.tag import add_tag_filter


def add_choice_of_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("location", nargs="?", metavar="STORE", help="the same as --store")
    parser.add_argument("--sweep", metavar="NAME|ID", help="only this sweep (default: all, and the single runs)")
    add_tag_filter(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choice_of_results(parser)
    parser.add_argument("--format", choices=("md", "csv", "latex"), default="md", help="(default: md)")
    parser.add_argument(
        "--layout",
        choices=("rows", "columns"),
        help="where a setting's values go (default: in LaTeX columns, as in the paper, if they fit; otherwise rows)",
    )
    parser.add_argument(
        "--output", metavar="FILE", help="write the tables there; a CSV file then opens in Excel as it is"
    )
    parser.add_argument("--setting", metavar="NAME", help="only the sensitivity to this setting, such as memory.size")
    parser.add_argument("--reference", metavar="ROW", help="the row that paired differences are taken from")
    parser.add_argument(
        "--metric", action="append", default=[], metavar="NAME", help="instead of Final and Avg; may be repeated"
    )


def execute(options: argparse.Namespace) -> Outcome:
    from dail_analysis import Analysis
    from dail_analysis.formats import render
    from dail_core.outputs import whole_file

    layout = options.layout or ("paper" if options.format == "latex" and not options.json else "rows")
    analysis = Analysis(options.location or options.store, options.tag)
    tables = analysis.tables(options.sweep, options.setting, options.metric, layout, options.reference)
    data = [{"title": it.title, "rows": it.records(), "notes": [*it.notes, *it.warnings]} for it in tables]
    text = render(tables, options.format)
    if options.output:
        with whole_file(options.output) as draft:
            draft.write_text(text, encoding="utf-8-sig" if options.format == "csv" else "utf-8")
        text = f"Wrote {options.output}"
    return Outcome(text.removesuffix("\n"), {"tables": data})
