"""The one feature encoder: typed columns to a matrix of numbers, then indicators."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import InputError
from contreason.tables.numbers import Numbers
from contreason.tables.table import ColumnType, Table
from contreason.tables.types import TRUTHS, categories, read_values

MAX_LEVELS = 200
MISSING = ""
"""The level of a missing cell, in a column of any type."""

_LARGEST = 1e30
_FEW_LEVELS = 20
_PERIODS = (365.2425, 7)

ColumnValues = NDArray[Any]
"""Of one column: numbers or days with NaN, or categories with `MISSING`."""


@dataclass(frozen=True)
class Feature:
    """A column that networks see. Each of its `levels` has an indicator; `None` until fitted."""

    title: str
    type: ColumnType = "number"
    levels: tuple[str, ...] | None = None

    def read(self, table: Table, column: int, earlier: Table | None = None) -> ColumnValues:
        values, missing = read_values(table, column, self.type, earlier)
        if self.type == "category":
            if self.levels and TRUTHS.keys() >= {*self.levels} - {MISSING}:
                values = categories(table, column, self.levels)
            return np.where(missing, MISSING, values)
        if (huge := np.abs(values) > _LARGEST).any():
            span = table.span(int(huge.argmax()), column)
            raise InputError(f"a feature is at most {_LARGEST:g} in size", span)
        return values

    def fitted(self, values: ColumnValues) -> Feature:
        """To the training rows. Among many categories, one that occurs once teaches nothing."""
        if self.type != "category":
            return replace(self, levels=(MISSING,) * bool(np.isnan(values).any()))
        counts = Counter(values).most_common(MAX_LEVELS)
        least = 2 if len(counts) > _FEW_LEVELS else 1
        return replace(self, levels=tuple(sorted(level for level, n in counts if n >= least)))

    def grown(self, values: ColumnValues, new: ColumnValues) -> Feature:
        """With a further level for each that the `new` among the training `values` bring."""
        if self.levels is None:
            return self.fitted(values)
        if not len(new):
            return self
        brought = set(new) if self.type == "category" else set(self.fitted(new).levels or ())
        added = sorted(brought.intersection(self.fitted(values).levels or ()) - {*self.levels})
        return replace(self, levels=(*self.levels, *added)[:MAX_LEVELS])

    def absent(self, rows: int) -> ColumnValues:
        """Its values in rows that lack its column."""
        return np.full(rows, MISSING, object) if self.type == "category" else np.full(rows, np.nan)

    def numbers(self, values: ColumnValues) -> list[Numbers]:
        """A date is its day, and its place in the year and in the week."""
        if self.type != "date":
            return [values] if self.type == "number" else []
        angles = [2 * np.pi * values / period for period in _PERIODS]
        return [values, *(wave(angle).round(9) for angle in angles for wave in (np.sin, np.cos))]

    def indicators(self, values: ColumnValues) -> NDArray[np.bool_]:
        """A row for each level."""
        import pandas as pd

        levels = self.levels or ()
        if self.type != "category":
            return np.isnan(values)[None][: len(levels)]
        places = pd.Index(levels, object).get_indexer(pd.Index(values, object))
        return np.asarray(np.arange(len(levels))[:, None] == places)


def is_absent(values: ColumnValues) -> NDArray[np.bool_]:
    return np.asarray(np.isnan(values) if values.dtype == float else values == MISSING)


def encoded_names(features: Sequence[Feature]) -> list[tuple[str, int | str]]:
    """What each column of `encode` is: a feature's title, with a number's place or a level."""
    numbers = [(f.title, n) for f in features for n in range(len(f.numbers(f.absent(0))))]
    return [*numbers, *((f.title, level) for f in features for level in f.levels or ())]


def encode(features: Sequence[Feature], columns: Sequence[ColumnValues]) -> tuple[Numbers, int]:
    """A row for each of the table's, with NaN for a missing number; and how many are numbers."""
    pairs = list(zip(features, columns, strict=True))
    numbers = [part for feature, values in pairs for part in feature.numbers(values)]
    indicators = [feature.indicators(values) for feature, values in pairs]
    return np.vstack([*numbers, *indicators], dtype=float).T, len(numbers)
