"""A table as LaTeX and as Markdown. Whatever its cells hold stays text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from contreason.diagnostics import printable

Rows = Sequence[Sequence[str]]

_LATEX = str.maketrans(
    {
        **{char: f"\\{char}" for char in "#$%&_{}"},
        # After the \\ that ends a row, these would be read as its options.
        **{char: f"{{{char}}}" for char in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "→": r"$\rightarrow$",
    }
)
# In characters of half an em: a line of the class `article`, and the space beside each column.
_LINE, _GAP = 69, 2.4
_WORD_BREAK = re.compile(r"(?<!±) (?!±)")
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def as_latex(rows: Rows, caption: str) -> str:
    """A `table` for a document that uses the package booktabs."""
    widths = _widths(rows)
    header, *body = (" & ".join(map(_wrapped, row, widths)) + r" \\" for row in rows)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(rows: Rows, caption: str) -> str:
    cells = [[*map(_markdown, row)] for row in rows]
    cells.insert(1, ["---"] * len(rows[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in cells) + f"\n{_markdown(caption)}\n"


def _widths(rows: Rows) -> list[int]:
    """The widest columns narrow until the table fits a line, but none below its longest word."""
    columns = list(zip(*rows, strict=True))
    whole = [max(map(len, cells)) for cells in columns]
    least = [max(len(w) for cell in cells for w in _WORD_BREAK.split(cell)) for cells in columns]
    for most in range(_LINE, 0, -1):
        widths = [max(low, min(high, most)) for low, high in zip(least, whole, strict=True)]
        if sum(widths) + _GAP * len(widths) <= _LINE:
            break
    return widths


def _wrapped(cell: str, width: int) -> str:
    if len(cell) <= width:
        return _latex(cell)
    return rf"\parbox[t]{{{width / 2:g}em}}{{\raggedright {_latex(cell)}\strut}}"


def _latex(text: str) -> str:
    escaped = _MINUS.sub("$-$", printable(text).translate(_LATEX))
    return re.sub("-(?=-)", "-{}", escaped)


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))
