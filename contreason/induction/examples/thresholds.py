"""Round numbers and dates at which to cut a column."""

from __future__ import annotations

from decimal import Decimal
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from contreason.tables.numbers import Numbers

_MOST_CUTS = 400
_CALENDAR = {"Y": 365, "M": 30, "D": 1}


class Cut(NamedTuple):
    """`value` is a multiple of `step`. Unless it `is_above`, it lies itself on the lower side."""

    value: float
    text: str
    step: float
    is_above: bool


def cuts_of(values: Numbers, *, are_days: bool = False) -> list[Cut]:
    """The roundest between each two neighbouring values; of too many, in each stretch of them."""
    ordered = np.sort(values[np.isfinite(values)])
    ends = np.unique(ordered)
    if len(ends) > _MOST_CUTS + 1:
        # Half go by rows and half by values, so that a long thin tail is cut as finely.
        shares = np.linspace(0, 1, _MOST_CUTS + 1)
        halves = ((ordered, shares[::2]), (ends, shares[1::2]))
        ends = np.union1d(*(np.quantile(some, at, method="nearest") for some, at in halves))
    roundest = _roundest_day if are_days else _roundest
    pairs = zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True)
    return [cut for low, high in pairs if (cut := roundest(low, high))]


def _roundest(low: float, high: float) -> Cut:
    """Of the multiples of the greatest step, 1 or 5 times a power of ten, the most central one."""
    bottom, top = Decimal(repr(low)), Decimal(repr(high))
    step = Decimal(10) ** ceil(log10(max(abs(low), abs(high))))
    while (first := ceil(bottom / step)) > (last := floor(top / step)):
        step /= 2 if step.normalize().as_tuple().digits == (1,) else 5
    value = ((first + last) // 2 * step).normalize()
    text = f"{value:f}" if abs(value.adjusted()) < 15 else repr(float(value))
    return Cut(float(value), text, float(step), value == top)


def _roundest_day(low: float, high: float) -> Cut | None:
    for unit, step in _CALENDAR.items():
        day = np.datetime64(floor(high), "D").astype(f"M8[{unit}]").astype("M8[D]")
        if (value := float(day.astype(int))) > low:
            return Cut(value, f'"{day}"', step, True)
    return None
