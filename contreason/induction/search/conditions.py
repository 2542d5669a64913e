"""The conditions that a default may have, and on which rows each of them holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import combinations
from math import log2
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.relations import Ids
from contreason.language.boolean import Truths

RowSet = int
"""A bit for each row that is learned from."""

_COST_OF_A_CALL = 4000


class Condition(NamedTuple):
    """It holds in the `bins` of its column, or in all others if it `is_negated`.

    `words` describe it in a default's name. `rivals` counts the conditions on its column that are
    no less plain, and `size` its comparisons.
    """

    text: str
    words: str
    bins: range
    is_negated: bool = False
    rivals: int = 2
    size: int = 1


class Column(NamedTuple):
    """Each row's bin, out of `width`. Any value, seen or not, would fall in one of them."""

    name: str
    bins: Ids
    width: int
    conditions: Sequence[Condition]


def row_set(truths: Truths) -> RowSet:
    return int.from_bytes(np.packbits(truths, bitorder="little").tobytes(), "little")


class Conditions:
    """Those of some columns, by number, on the `rows` that are learned from.

    A region has a bit for each bin of each column that some conditions allow. It says what they
    imply and exclude on any row at all, and not just on those at hand.
    """

    def __init__(self, columns: Sequence[Column], rows: Ids) -> None:
        self.columns, self.rows = columns, rows
        self.each = [condition for column in columns for condition in column.conditions]
        lengths = [len(column.conditions) for column in columns]
        self.column_of: list[int] = np.repeat(np.arange(len(columns)), lengths).tolist()
        ends = np.cumsum([0, *lengths]).tolist()
        self.beside = [slice(ends[column], ends[column + 1]) for column in self.column_of]
        """For each condition, those on the same column."""
        self.bits = np.array([log2(len(columns) * max(2, c.rivals)) for c in self.each])
        self.everyone: RowSet = (1 << len(rows)) - 1
        self.work = 0
        """Roughly, the cells that have been counted so far."""
        # A spare bit after each column takes the carry that shows if any of its bits is set.
        starts = np.cumsum([0, *(column.width + 1 for column in columns)])
        self._width = int(starts[-1])
        self._starts: list[int] = starts[self.column_of].tolist()
        self._carries = sum(1 << end - 1 for end in starts[1:].tolist())
        self.anywhere: int = (1 << self._width) - 1 - self._carries
        self._cells = np.empty((len(rows), len(columns)), np.int32)
        for place, column in enumerate(columns):
            self._cells[:, place] = column.bins[rows] + starts[place]
        self._low = np.array([c.bins.start for c in self.each], int) + self._starts
        self._high = np.array([c.bins.stop for c in self.each], int) + self._starts
        self._is_negated = np.array([c.is_negated for c in self.each], bool)
        self.counts = lru_cache(2**23 // max(len(self.each), len(rows) // 16, 1))(self._counts)
        self.rows_of, self.region_of = cache(self._rows_of), cache(self._region_of)
        self.opposites = cache(self._opposites)

    def truths(self, number: int) -> Truths:
        """On all the columns' rows, held-out ones too."""
        condition, bins = self.each[number], self.columns[self.column_of[number]].bins
        inside = (bins >= condition.bins.start) & (bins < condition.bins.stop)
        return np.asarray(inside != condition.is_negated)

    def is_empty(self, region: int) -> bool:
        return (region + self.anywhere) & self._carries != self._carries

    def needed(self, numbers: Iterable[int]) -> list[int]:
        """Without any that another of them implies."""
        regions = {self.region_of(number): number for number in numbers}
        return [
            number
            for region, number in regions.items()
            if not any(other & region == other != region for other in regions)
        ]

    def shortened(self, numbers: list[int]) -> list[int]:
        """With `= 5` in the place of `>= 5 and <= 5`."""
        for one, other in combinations(numbers, 2):
            both = self.region_of(one) & self.region_of(other)
            for same in range(len(self.each))[self.beside[one]]:
                if self.beside[one] == self.beside[other] and self.region_of(same) == both:
                    return self.shortened([same if n == one else n for n in numbers if n != other])
        return numbers

    def _counts(self, rows: RowSet) -> NDArray[np.int32]:
        """For each condition, on how many of these rows it holds."""
        packed = np.frombuffer(rows.to_bytes(len(self.rows) // 8 + 1, "little"), np.uint8)
        cells = self._cells.take(np.unpackbits(packed, bitorder="little").nonzero()[0], 0)
        below = np.zeros(self._width + 1, np.int32)
        np.bincount(cells.ravel(), minlength=self._width).cumsum(out=below[1:])
        inside = below.take(self._high) - below.take(self._low)
        self.work += cells.size + 2 * len(self.each) + _COST_OF_A_CALL
        return np.asarray(np.where(self._is_negated, len(cells) - inside, inside))

    def _rows_of(self, number: int) -> RowSet:
        return row_set(self.truths(number)[self.rows])

    def _region_of(self, number: int) -> int:
        condition, width = self.each[number], self.columns[self.column_of[number]].width
        inside = (1 << condition.bins.stop) - (1 << condition.bins.start)
        outside = inside if condition.is_negated else (1 << width) - 1 - inside
        return self.anywhere - (outside << self._starts[number])

    def _opposites(self, number: int) -> list[int]:
        """The widest condition that cannot hold beside this one, if there is any."""
        region, beside = self.region_of(number), range(len(self.each))[self.beside[number]]
        apart = (other for other in beside if self.is_empty(region & self.region_of(other)))
        return sorted(apart, key=lambda other: -self.region_of(other).bit_count())[:1]
