"""Defaults as a tree of exceptions: what it decides, and how many bits it and its errors take.

An exception repeats the conditions of its parent and concludes something else, so System Z ranks
it higher. If each default decides some row, its rank is exactly its depth. If also the defaults of
one rank either agree or exclude each other, lexicographic closure gives every row the conclusion
of the deepest default that applies. The search keeps to such trees, so it needs no reasoner.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import inf, log2
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from contreason.induction.search.conditions import Conditions, RowSet, row_set
from contreason.tables.labels import Positions

_LEAST_SHARE, _SHORT_TABLE = 0.5, 600
"""Many trees say the same, so one pays only a share of its bits, unless the table is short."""
_BITS_OF_A_DEFAULT, _LEAST_BITS_OF_AN_ERROR = 2.0, 2.0
_BITS_TO_READ, _MORE_FOR_AN_ERROR, _LITTLE_NOISE, _MOST_NOISE = 0.5, 0.025, 0.02, 0.15
"""Of each written comparison. Where many errors remain, a few less are not worth a longer file."""
_FEW_ROWS = 60
"""Exceptions to a user's default about fewer rows cost less, since each such row is news."""


@dataclass(eq=False, slots=True)
class Default:
    """`own` are the conditions that it adds to its parent's, and `written` all that it needs.

    It `applies` to the rows that meet them, and `decides` those of them on which no strict rule
    forbids its value. One that the user has stated has its `name`.
    """

    parent: Default | None
    own: tuple[int, ...]
    value: int
    rank: int
    written: list[int]
    applies: RowSet
    decides: RowSet
    region: int
    bits: float = 0
    size: int = 0
    discount: float = 1
    name: str | None = None
    needs_a_row: bool = True


Tree = tuple[Default, ...]
"""A parent comes before its exceptions."""


class Bounds(NamedTuple):
    rules: float = inf
    conditions: float = inf


class Rates(NamedTuple):
    """How many rows a condition must put right: for each of its bits, and besides."""

    for_a_bit: float
    for_a_condition: float

    def prices(self, conditions: Conditions) -> np.ndarray:
        return np.asarray(self.for_a_bit * conditions.bits + self.for_a_condition)


class Trees:
    """Makes and edits the trees for one set of labels.

    Args:
        conditions: With the rows to learn from.
        labels: The position of each such row's value.
        allowed: For each value, the rows on which the strict rules allow it.
        bounds: On what is written.
    """

    def __init__(
        self, conditions: Conditions, labels: Positions, allowed: Sequence[RowSet], bounds: Bounds
    ) -> None:
        self.conditions, self._allowed, self.bounds = conditions, allowed, bounds
        self.having = {value: row_set(labels == value) for value in np.unique(labels).tolist()}
        """For each value that occurs, its rows."""
        count, others = len(labels), max(1, len(self.having) - 1)
        # The steps of log2 of: the ways to choose the wrong rows, and then their labels.
        # The last few errors of a short table are likely noise, so their odds are bounded.
        odds = np.arange(count + 1, 0, -1) / np.arange(1, count + 2)
        odds = odds.clip(max=count**0.5) * others
        self._next_error = np.log2(odds).clip(min=_LEAST_BITS_OF_AN_ERROR).tolist()
        self._errors = np.cumsum([0, *self._next_error]).tolist()
        self._share = float(np.clip((_SHORT_TABLE / max(count, 1)) ** (2 / 3), _LEAST_SHARE, 1))
        self._bits_of_a_value = log2(others)

    def root(self, value: int, own: tuple[int, ...] = (), name: str | None = None) -> Default:
        """The most general default, or one of the user's."""
        root = self.exception(None, own, value)
        root.name, root.bits, root.size = name, 0, 0
        if not name:
            # Other things being equal, the general case is the common one.
            root.bits = _BITS_OF_A_DEFAULT * log2(
                (len(self.conditions.rows) + 1) / (self.having.get(value, 0).bit_count() + 1)
            )
        if own:
            root.discount = min(1, root.applies.bit_count() / _FEW_ROWS) ** 2
        return root

    def exception(self, parent: Default | None, own: tuple[int, ...], value: int) -> Default:
        conditions = self.conditions
        rows = parent.applies if parent else conditions.everyone
        region = parent.region if parent else conditions.anywhere
        for number in own:
            rows, region = rows & conditions.rows_of(number), region & conditions.region_of(number)
        written = conditions.needed([*(parent.written if parent else ()), *own])
        size = sum(conditions.each[number].size for number in written)
        rank, discount = (parent.rank + 1, parent.discount) if parent else (0, 1)
        # Paying for the values above it too keeps many classes from nesting without need.
        spelling = _BITS_OF_A_DEFAULT + rank * self._bits_of_a_value
        spelling += sum(map(conditions.bits.item, own))
        bits = discount * self._share * spelling
        decides = rows & self._allowed[value]
        return Default(
            parent, own, value, rank, written, rows, decides, region, bits, size, discount
        )

    def edited(self, tree: Tree, old: Default, own: Iterable[int] | None) -> Tree:
        """With other conditions for one default; or with `None`, without it and its exceptions."""
        made = {old: None if own is None else self.exception(old.parent, tuple(own), old.value)}
        for one in tree:
            if one.parent in made:
                parent = made[one.parent]
                made[one] = parent and self.exception(parent, one.own, one.value)
        return tuple(new for one in tree if (new := made.get(one, one)))

    def right(self, tree: Tree) -> tuple[RowSet, list[Default]]:
        """The rows that it decides rightly, and the defaults that higher ones leave no row."""
        right = taken = higher = 0
        rank, idle = None, []
        for one in sorted(tree, key=attrgetter("rank"), reverse=True):
            if one.rank != rank:
                rank, higher = one.rank, taken
            if one.needs_a_row and one.decides | higher == higher:
                idle.append(one)
            right |= ((one.decides | taken) ^ taken) & self.having.get(one.value, 0)
            taken |= one.decides
        self.conditions.work += len(tree) * (300 + len(self.conditions.rows) // 20)
        return right, idle

    def rates(self, right: RowSet, parent: Default) -> Rates:
        """For an exception to `parent`. They are rough, so that many trees share them."""
        errors = len(self.conditions.rows) - right.bit_count()
        scale = parent.discount / round(self._next_error[max(0, errors - 1)])
        return Rates(scale * self._share, scale * float(f"{self._reading(errors):.0e}"))

    def bits(self, tree: Tree) -> float:
        """Of the tree and its errors. Infinite past the bounds, or if a default decides no row."""
        right, idle = self.right(tree)
        rules, size = sum(not one.name for one in tree), sum(one.size for one in tree)
        if idle or rules > self.bounds.rules or size > self.bounds.conditions:
            return inf
        errors = len(self.conditions.rows) - right.bit_count()
        reading = self._reading(errors)
        spelling = sum(one.bits + one.discount * reading * one.size for one in tree)
        return float(self._errors[errors] + spelling)

    def _reading(self, errors: int) -> float:
        count = len(self.conditions.rows)
        noise = min(errors, _MOST_NOISE * count) - _LITTLE_NOISE * count
        return _BITS_TO_READ + _MORE_FOR_AN_ERROR * max(0, noise)

    def clash(self, tree: Tree) -> tuple[Default, Default] | None:
        """Two defaults of one rank that could disagree on a row. The user's own may."""
        self.conditions.work += 10 * len(tree) ** 2
        for one, other in combinations(tree, 2):
            are_rivals = one.rank == other.rank and one.value != other.value
            is_ours = are_rivals and not (one.name and other.name)
            if is_ours and not self.conditions.is_empty(one.region & other.region):
                return one, other
        return None
