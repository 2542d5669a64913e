"""Cells as dates, counted in days from 1970."""

from __future__ import annotations

import re
from functools import cache

import numpy as np

from contreason.diagnostics import InputError
from contreason.tables.numbers import Numbers, is_gap
from contreason.tables.table import Table

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([ T]\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m|z|utc|[+-]\d\d:?\d\d)?)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([./-])(\d\d?)\2(\d\d|\d{{4}}){_TIME}", re.IGNORECASE)
_UNAMBIGUOUS = re.compile(
    rf"(\d{{4}}([./-])\d\d?\2\d\d?|(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d{{2,4}}){_TIME}",
    re.IGNORECASE,
)


def looks_like_a_date(cell: str) -> bool:
    return bool(_UNAMBIGUOUS.fullmatch(cell) or _YEAR_LAST.fullmatch(cell))


def read_dates(table: Table, column: int, day_first: bool | None = None) -> Numbers:
    """With NaN for a gap. `day_first` is the order to assume where the column does not show it."""
    cells, title = table.columns[column], table.header[column]
    shown = is_day_first(table, column)
    orders = [day_first] if shown is None else [shown]
    days, *others = (_days(cells.texts, o) for o in ([True, False] if None in orders else orders))
    if (wrong := np.isnan(days) & [not is_gap(text) for text in cells.texts]).any():
        fault, hint = "is not a date", "correct it"
    elif others and (wrong := np.abs(days - others[0]) > 0).any():
        fault, hint = "may have its day or its month first", "write dates as 2024-01-31"
    else:
        return np.take(days, cells.codes)
    row = cells.first(wrong)
    message = f"'{table.row(row)[column]}' in column '{title}' {fault}"
    raise InputError(message, table.span(row, column), hint)


def order_shown(cell: str) -> bool | None:
    """Whether the day is first, if points between the parts or a part above 12 show it."""
    date = _YEAR_LAST.fullmatch(cell)
    if date and (date[2] == "." or max(int(date[1]), int(date[3])) > 12):
        return date[2] == "." or int(date[1]) > 12
    return None


def is_day_first(table: Table, column: int) -> bool | None:
    orders = set(map(order_shown, table.columns[column].texts)) - {None}
    if len(orders) > 1:
        message = (
            f"column '{table.header[column]}' has dates with the day first, and with the month"
        )
        raise InputError(message, table.span(0, column), "write dates as 2024-01-31")
    return orders.pop() if orders else None


@cache
def day_of(text: str) -> float:
    """Of a date in a formula; NaN unless it can be read in only one way."""
    return (
        float(_days(np.array([text], object), False)[0]) if _UNAMBIGUOUS.fullmatch(text) else np.nan
    )


def _days(texts: np.ndarray, day_first: bool | None) -> Numbers:
    import pandas as pd

    days = np.full(len(texts), np.nan)
    # pandas would put the day first in 2024-01-02 too, if it were told to for the others.
    for spelling, first in ((_UNAMBIGUOUS, False), (_YEAR_LAST, bool(day_first))):
        if (chosen := np.array([bool(spelling.fullmatch(text)) for text in texts])).any():
            options = {"format": "mixed", "dayfirst": first, "utc": True, "errors": "coerce"}
            # Nanoseconds do not reach 9999-12-31, which often stands for "still open".
            moments = pd.to_datetime(texts[chosen], **options).to_numpy("datetime64[us]")
            days[chosen] = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return days
