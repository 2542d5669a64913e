"""New rows, held against what the training rows were like."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.tables.features import ColumnValues, Feature
from contreason.tables.numbers import OPEN, decimal_mark, possible_marks, read_numbers
from contreason.tables.table import Table

Ranges = dict[str, tuple[float, float]]
"""The least and the greatest value of each feature that is a number."""


@dataclass(frozen=True)
class Convention:
    """How a table writes numbers. Semicolons often mean that it comes from another locale."""

    decimal: str | None = "."
    has_semicolons: bool = False

    @classmethod
    def of(cls, table: Table) -> Convention:
        return cls(decimal_mark(table), table.delimiter == ";")


def settle_numbers(table: Table, training: Convention, *, strict: bool = True) -> Table:
    """Gives a decimal mark to each column of numbers such as `1.450`, which can be read two ways.

    The table's other columns settle it, or else the `training` table. Failing both, it is an error
    to read that column, if `strict`.
    """
    if table.decimals:
        return table
    possible = [possible_marks(table, column) for column in range(len(table.header))]
    shown = {marks for marks in possible if len(marks) == 1}
    is_alike = training.has_semicolons == (table.delimiter == ";")
    mark = shown.pop() if len(shown) == 1 else training.decimal if is_alike and not shown else None
    if mark is None and not strict:
        return table
    decimals = {column: mark or OPEN for column, marks in enumerate(possible) if len(marks) > 1}
    return replace(table, decimals=decimals)


def ranges_of(features: Sequence[Feature], columns: Sequence[ColumnValues]) -> Ranges:
    return {
        feature.title: (float(np.nanmin(values)), float(np.nanmax(values)))
        for feature, values in zip(features, columns, strict=True)
        if feature.type == "number" and not np.isnan(values).all()
    }


def far_values(ranges: Mapping[str, tuple[float, float]], table: Table) -> Iterator[Diagnostic]:
    """Warns of numbers that are further from the training range than it is wide."""
    for title, (low, high) in ranges.items():
        column, width = table.column(title), high - low or max(abs(high), 1)
        values = read_numbers(table, column)
        if len(rows := np.flatnonzero((values < low - width) | (values > high + width))):
            texts, codes = table.columns[column]
            yield warning(
                f"{len(rows):,} row{'s have' if len(rows) > 1 else ' has'} a value of '{title}' "
                f"far outside the training range of {low:g} to {high:g}: "
                + listing(dict.fromkeys(texts[codes[rows]]), 3),
                table.span(int(rows[0]), column),
                "check the unit and the decimal mark; the networks can only guess at such a row",
            )
