"""A table for booktabs, ready to be pasted into a paper."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from dail_analysis.tables import Lines, Row, Table

# Omicron looks like an o, and has no command.
_GREEK = {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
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


def latex(table: Table) -> Lines:
    caption = " ".join(filter(None, [f"{table.title}.", table.conditions, *table.notes[:1], table.key]))
    numeric, stacked = table.numeric, table.stacks_intervals
    head = [
        _OPENING,
        f"\\caption{{{_escape(caption)}}}\\smallskip\n",
        *(f"% {_escape(remark)}\n" for remark in table.notes[1:]),
        "\\small\\setlength{\\tabcolsep}{3pt}\n" if stacked else "",
        _SHRINK_TO_FIT,
        f"\\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}\n\\toprule\n",
        *_group_lines(table.groups),
        _line([_escape(column.name) for column in table.columns]),
        "\\midrule\n",
    ]
    rows = [_row(row, texts, stacked=stacked) for row, texts in zip(table.rows, table.texts, strict=True)]
    return Lines("".join(head), rows, "\\bottomrule\n\\end{tabular}}\n\\end{table}\n")


def _group_lines(groups: Sequence[tuple[str, int]]) -> Iterator[str]:
    if groups:
        yield _line([f"\\multicolumn{{{span}}}{{c}}{{{_escape(name)}}}" for name, span in groups])
        end = 0
        for name, span in groups:
            end += span
            yield f"\\cmidrule(lr){{{end - span + 1}-{end}}}" if name else ""
        yield "\n"


def _row(row: Row, texts: Sequence[str], *, stacked: bool) -> str:
    means, intervals = [], []
    for column, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
        mean, _, interval = (_escape(text), "", "") if isinstance(cell, str) else text.partition(" ± ")
        if mean.startswith("-") and not isinstance(cell, str):
            mean = f"$-${mean[1:]}"
        emphasis = "textbf" if column in row.best else "textit" if column in row.like_best else ""
        means.append(f"\\{emphasis}{{{mean}}}" if emphasis else mean)
        intervals.append(interval and f"{{\\scriptsize$\\pm${interval}}}")
    if stacked and any(intervals):
        return _line(means).replace("\n", "[-2pt]\n") + _line(intervals)
    return _line([f"{mean}\\,{rest}" if rest else mean for mean, rest in zip(means, intervals, strict=True)])


def _line(cells: Sequence[str]) -> str:
    return f"{' & '.join(cells)} \\\\\n"


def _escape(text: str) -> str:
    """The braces keep two hyphens from becoming a dash."""
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))
