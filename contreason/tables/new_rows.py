"""New rows, held against what the training rows were like."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from contreason.diagnostics import Diagnostic, Span, listing, warning
from contreason.tables.features import MISSING, ColumnValues, Feature
from contreason.tables.numbers import OPEN, decimal_mark, possible_marks, read_numbers
from contreason.tables.table import Mask, Table, key
from contreason.tables.types import category, type_of

Ranges = dict[str, tuple[float, float]]
"""The least and the greatest value of each feature that is a number."""

_MOST_CELLS = 1000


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


def with_types_of(training: Table, table: Table, titles: Iterable[str]) -> Table:
    """A few new rows, or sorted ones, might pass for another type than these columns had."""
    types = {
        new: type_of(training, old)
        for title in titles
        if (new := table.find(title)) is not None and (old := training.find(title)) is not None
    }
    return replace(table, types=types)


@dataclass
class _Tally:
    """Of the rows that one warning is about. `cells` has the first of their distinct cells."""

    first: Span
    rows: int = 0
    cells: dict[str, str] = field(default_factory=dict)

    def have(self) -> str:
        return f"{self.rows:,} row{'s have' if self.rows > 1 else ' has'}"

    def some(self, most: int) -> str:
        cells = list(self.cells.values())
        is_cut = len(cells) == _MOST_CELLS
        return f"{listing(cells[:most])} and many more" if is_cut else listing(cells, most)


class Novelties:
    """Counts the cells that are unlike any in training, over all the pieces of a table.

    Those are categories with no indicator, and numbers further from their range than it is wide.
    """

    def __init__(self, features: Iterable[Feature], ranges: Mapping[str, tuple[float, float]]):
        self._categories = [feature for feature in features if feature.type == "category"]
        self._ranges, self._tallies = ranges, dict[str, _Tally]()

    def add(
        self, table: Table, lead: int = 0, read: Mapping[str, ColumnValues] | None = None
    ) -> Self:
        """The first `lead` rows do not count. `read` has the features' values, if known."""
        for feature in self._categories:
            title, known = feature.title, {MISSING, *(feature.levels or ())}
            values = read[title] if read else feature.read(table, table.column(title))
            if not known.issuperset(values):
                self._count(table, title, np.array([v not in known for v in values]), lead)
        for title, (low, high) in self._ranges.items():
            values = read[title] if read else read_numbers(table, table.column(title))
            width = high - low or max(abs(high), 1)
            self._count(table, title, (values < low - width) | (values > high + width), lead)
        return self

    def warnings(self) -> Iterator[Diagnostic]:
        for title in (feature.title for feature in self._categories):
            if found := self._tallies.get(title):
                yield warning(
                    f"{found.have()} a category of '{title}' that training did not learn: "
                    + found.some(5),
                    found.first,
                    "the networks judge such a row by its other columns",
                )
        for title, (low, high) in self._ranges.items():
            if found := self._tallies.get(title):
                yield warning(
                    f"{found.have()} a value of '{title}' far outside the training range of "
                    f"{low:g} to {high:g}: {found.some(3)}",
                    found.first,
                    "check the unit and the decimal mark; "
                    "the networks can only guess at such a row",
                )

    def _count(self, table: Table, title: str, chosen: Mask, lead: int) -> None:
        if len(rows := lead + np.flatnonzero(chosen[lead:])):
            texts, codes = table.columns[column := table.column(title)]
            tally = self._tallies.setdefault(title, _Tally(table.span(int(rows[0]), column)))
            tally.rows += len(rows)
            for text in dict.fromkeys(texts[codes[rows]]):
                if len(tally.cells) < _MOST_CELLS:
                    tally.cells.setdefault(category(text), text)


def total_row(table: Table) -> Iterator[Diagnostic]:
    if len(table) and key(table.row(-1)[0]).rstrip(":") in ("total", "totals", "grand total"):
        message = "the last row looks like a total, but is read as a row like any other"
        yield warning(message, table.span(len(table) - 1, 0), "delete it if so")


def far_values(ranges: Mapping[str, tuple[float, float]], table: Table) -> Iterator[Diagnostic]:
    return Novelties((), ranges).add(table).warnings()
