"""Tuples of individuals as columns, with the sorted indexes that joins look them up in."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.language.boolean import Truths

Ids = NDArray[np.int64]
Rows = dict[str, Ids]
"""A column of individuals for each variable."""


def take(rows: Rows, chosen: Ids | Truths) -> Rows:
    return {name: column[chosen] for name, column in rows.items()}


class Matches(NamedTuple):
    """Row `i` matches the `counts[i]` tuples of `columns` from `starts[i]` on."""

    columns: Rows
    starts: Ids
    counts: Ids

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def extend(self, rows: Rows, chosen: Ids) -> Rows:
        """The pairs of a row and a match that have these numbers, counted row by row."""
        ends = self.counts.cumsum()
        row = ends.searchsorted(chosen, "right")
        return take(rows, row) | take(
            self.columns, chosen + (self.starts + self.counts - ends)[row]
        )


class Relation:
    """Distinct tuples of individuals, each below `radix`. There is at least one column."""

    def __init__(self, columns: Rows, radix: int) -> None:
        self.columns, self._radix = columns, radix
        self._indexes: dict[tuple[str, ...], tuple[NDArray[Any], Rows]] = {}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def matches(self, rows: Rows) -> Matches:
        """For each row, the tuples that agree with it on the variables that they share."""
        shared = tuple(name for name in self.columns if name in rows)
        codes, columns = self._index(shared)
        wanted = np.broadcast_to(self._codes(rows, shared), len(next(iter(rows.values()))))
        starts = codes.searchsorted(wanted)
        return Matches(columns, starts, codes.searchsorted(wanted, "right") - starts)

    def contains(self, ids: Mapping[str, Any]) -> Truths:
        """`ids` has individuals for every column, in shapes that broadcast together."""
        codes, wanted = self._index(tuple(self.columns))[0], self._codes(ids, self.columns)
        if not len(codes):
            return np.zeros(wanted.shape, bool)
        return np.asarray(codes.take(codes.searchsorted(wanted), mode="clip") == wanted)

    def most_matches(self, bound: Collection[str]) -> int:
        """The most tuples that agree on the `bound` variables."""
        codes, _ = self._index(tuple(name for name in self.columns if name in bound))
        return int(np.unique(codes, return_counts=True)[1].max(initial=0))

    def distinct(self) -> Relation:
        _, firsts = np.unique(self._codes(self.columns, self.columns), return_index=True)
        return Relation(take(self.columns, firsts), self._radix)

    def _index(self, names: tuple[str, ...]) -> tuple[NDArray[Any], Rows]:
        if names not in self._indexes:
            codes = np.broadcast_to(self._codes(self.columns, names), len(self))
            order = codes.argsort(kind="stable")
            others = {name: ids for name, ids in self.columns.items() if name not in names}
            self._indexes[names] = codes[order], take(others, order)
        return self._indexes[names]

    def _codes(self, ids: Mapping[str, Any], names: Iterable[str]) -> NDArray[Any]:
        """One sortable value for each tuple: a number, or its bytes if no number could hold it."""
        columns = [ids[name] for name in names]
        if self._radix ** len(columns) >= 2**63:
            tuples = np.ascontiguousarray(np.stack(np.broadcast_arrays(*columns), -1), np.int64)
            return tuples.view(f"V{8 * len(columns)}")[..., 0]
        numbers = (column * self._radix**place for place, column in enumerate(columns))
        return np.asarray(sum(numbers))
