"""How results show themselves in a notebook. Every text is escaped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from contreason.diagnostics import printable

_MOST_ROWS = 50


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Nothing, if there are no rows."""
    if not (listed := list(rows)):
        return ""
    shown = listed[:_MOST_ROWS]
    shown += [[f"and {len(listed) - _MOST_ROWS:,} more"]] if listed[_MOST_ROWS:] else []
    lines = [_row("th", header), *(_row("td", row) for row in shown)]
    return "\n".join(["<table>", *lines, "</table>"])


def _row(tag: str, cells: Sequence[object]) -> str:
    texts = ("" if c is None else f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells)
    opening = f'<{tag} style="text-align: left">'
    return f"<tr>{''.join(f'{opening}{escape(printable(text))}</{tag}>' for text in texts)}</tr>"
