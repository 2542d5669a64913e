"""The kinds of picture that a report has. They know nothing of runs."""

from __future__ import annotations

import io
import statistics
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from contreason.diagnostics import printable

Curve = Mapping[int, Sequence[float]]
"""For each stage, the value in each seed."""

_MOST_ANNOTATED = 15
_MOST_TICKS = 40
_LONGEST_LABEL = 40
# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP"
_NO_DATES: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def house_style() -> AbstractContextManager[None]:
    """A dollar sign in a user's name is no mathematics. Journals ask for TrueType fonts."""
    return matplotlib.rc_context(
        {
            "text.parse_math": False,
            "text.usetex": False,
            "pdf.fonttype": 42,
            "svg.fonttype": "none",
            "svg.hashsalt": "contreason",
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
        }
    )


def encoded(figure: Figure, form: str) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The page's SVG leaves its text to the browser, which has fonts for every script.
        warnings.filterwarnings("ignore", "(Glyph .* missing|Matplotlib currently does not)")
        metadata = _NO_DATES.get(form)
        figure.savefig(file, format=form, dpi=200, bbox_inches="tight", metadata=metadata)
    return file.getvalue()


def curves(lines: Mapping[str, Curve], measure: str) -> Figure:
    """Each line's mean through the stages, in a band from its lowest seed to its highest."""
    figure, axes = _canvas(4.4, 2.6)
    drawn = []
    for number, curve in enumerate(lines.values()):
        colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
        means = [statistics.fmean(values) for values in curve.values()]
        drawn += axes.plot([*curve], means, color=colour, marker=marker, markersize=4)
        low, high = ([*map(extreme, curve.values())] for extreme in (min, max))
        axes.fill_between([*curve], low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="after stage", ylabel=measure, ylim=(-0.04, 1.04))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y", alpha=0.3)
    labels = [*map(_label, lines)]
    axes.legend(drawn, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def heat_map(
    cells: Sequence[Sequence[float | None]],
    rows: Sequence[object],
    columns: Sequence[object],
    down: str,
    across: str,
) -> Figure:
    """Of values from 0 to 1. `None` is left blank."""
    values = np.array(cells, dtype=float)
    side = min(0.38, 7 / max(values.shape))
    figure, axes = _canvas(side * len(columns), side * len(rows))
    axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=side)
    axes.set(xlabel=_label(across), ylabel=_label(down), ylim=(len(rows), 0))
    for axis, names in ((axes.xaxis, columns), (axes.yaxis, rows)):
        shown = range(0, len(names), -(-len(names) // _MOST_TICKS))
        axis.set_ticks([place + 0.5 for place in shown], [_label(names[p]) for p in shown])
    axes.tick_params(length=0)
    axes.tick_params("x", labelrotation=90 * any(len(str(name)) > 3 for name in columns))
    axes.spines[:].set_visible(False)
    if len(columns) <= _MOST_ANNOTATED and len(rows) <= 2 * _MOST_ANNOTATED:
        for (row, column), value in np.ndenumerate(values):
            if value >= 0.005:
                ink, text = "white" if value > 0.6 else "black", f"{value:.2f}".removeprefix("0")
                centre = column + 0.5, row + 0.5
                axes.text(*centre, text, color=ink, size=7, ha="center", va="center")
    else:
        figure.colorbar(axes.collections[0], cax=axes.inset_axes((1.03, 0, 0.04, 1)))
    return figure


def bars(groups: Mapping[str, Sequence[float]], measure: str) -> Figure:
    """Each group's mean and standard deviation, and a dot for each seed."""
    figure, axes = _canvas(3.2, 0.3 * len(groups) + 0.2)
    for place, values in enumerate(groups.values()):
        spread = statistics.stdev(values) if len(values) > 1 else None
        axes.barh(place, statistics.fmean(values), xerr=spread, color="#9ecae1", capsize=3)
        axes.plot(values, [place] * len(values), ".", color=_COLOURS[0], markersize=4)
    axes.set_yticks(range(len(groups)), [*map(_label, groups)])
    axes.set(xlabel=_label(measure), ylim=(len(groups) - 0.4, -0.6))
    return figure


def _canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """The sizes are the plot's own, in inches; the file grows to hold its labels."""
    figure = Figure((width, height))
    return figure, figure.add_axes((0, 0, 1, 1))


def _label(name: object) -> str:
    text = printable(str(name))
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
