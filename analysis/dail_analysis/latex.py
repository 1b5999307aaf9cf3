"""A table for booktabs, ready to be pasted into a paper."""

import functools
import re
from collections.abc import Iterator, Sequence

from dail_analysis.names import greek_name, slug
from dail_analysis.sheet import Lines, Row, Sheet

# Omicron looks like an o, and has no command.
_GREEK = {letter: f"$\\{greek_name(letter)}$" for letter in "αβγδεζηθικλμνξπρστυφχψω"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {chr(code): " " for code in (*range(32), 127)}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
    | {"±": r"$\pm$", "−": "$-$", "≈": r"$\approx$", "×": r"$\times$"}
    | _GREEK
)

_OPENING = r"""% Needs \usepackage{booktabs}. With \usepackage{graphicx}, a table that is too wide shrinks to fit.
\begin{table}
\centering
"""
_SHRINK_TO_FIT = r"""\providecommand{\resizebox}[3]{#3}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
"""


def latex(table: Sheet) -> Lines:
    key = table.key or ("Bold: the best of those compared." if any(row.best for row in table.rows) else "")
    sentences = [f"{table.title}.", table.scope, table.units, *table.notes[:1], key, *table.warnings]
    label = slug(" ".join([table.title, *dict.fromkeys(column.key for column in table.columns if column.digits)]))
    numeric, stacked = table.numeric, table.stacks_intervals
    head = [
        _OPENING,
        f"\\caption{{{_escape(' '.join(filter(None, sentences)))}}}\\label{{tab:{label}}}\\smallskip\n",
        *(f"% {_escape(remark)}\n" for remark in table.notes[1:]),
        "\\small\\setlength{\\tabcolsep}{3pt}\n" if stacked else "",
        _SHRINK_TO_FIT,
        f"\\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}\n\\toprule\n",
        *_group_lines(table.groups),
        _line([_escape(column.name) for column in table.columns]),
        "\\midrule\n",
    ]
    rows = [_row(row, parts, stacked=stacked) for row, parts in zip(table.rows, table.parts, strict=True)]
    return Lines("".join(head), rows, "\\bottomrule\n\\end{tabular}}\n\\end{table}\n", _escape(table.scope))


def _group_lines(groups: Sequence[tuple[str, int]]) -> Iterator[str]:
    if groups:
        yield _line([f"\\multicolumn{{{span}}}{{c}}{{{_escape(name)}}}" for name, span in groups])
        end = 0
        for name, span in groups:
            end += span
            yield f"\\cmidrule(lr){{{end - span + 1}-{end}}}" if name else ""
        yield "\n"


def _row(row: Row, parts: Sequence[tuple[str, str]], *, stacked: bool) -> str:
    means, intervals = [], []
    for column, (cell, (text, aside)) in enumerate(zip(row.cells, parts, strict=True)):
        mean = _escape(text) if isinstance(cell, str) else text
        if mean.startswith("-") and not isinstance(cell, str):
            mean = f"$-${mean[1:]}"
        emphasis = "textbf" if column in row.best else "textit" if column in row.like_best else ""
        means.append(f"\\{emphasis}{{{mean}}}" if emphasis else mean)
        intervals.append(aside and f"{{\\scriptsize{_escape(aside.replace('± ', '±'))}}}")
    if stacked and any(intervals):
        return _line(means).replace("\n", "[-2pt]\n") + _line(intervals)
    return _line([f"{mean}\\,{rest}" if rest else mean for mean, rest in zip(means, intervals, strict=True)])


def _line(cells: Sequence[str]) -> str:
    return f"{' & '.join(cells)} \\\\\n"


@functools.lru_cache(4096)
def _escape(text: str) -> str:
    """The braces keep two hyphens from becoming a dash."""
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))
