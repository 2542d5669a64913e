"""Plain-text tables. No markup is interpreted, and nothing is cut to fit the terminal."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from contreason.diagnostics import display_width, printable


def table(rows: Sequence[Sequence[str]], *, header: bool = True) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]
    if header:
        cells.insert(1, ["-" * width for width in widths])

    def padded(cell: str, width: int) -> str:
        return cell + " " * (width - display_width(cell))

    return "\n".join("  ".join(map(padded, row, widths)).rstrip() for row in cells)


def mean_and_spread(values: Sequence[float], digits: int = 2) -> str:
    spread = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.{digits}f}{spread}"


def quantity(number: float | None) -> str:
    """A number in its own units, to four significant digits."""
    if number is None:
        return ""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
