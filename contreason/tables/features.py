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
from contreason.tables.types import categories, read_values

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
            values = categories(table, column, self.levels) if self.levels else values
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
        return np.asarray(np.arange(len(levels))[:, None] == pd.Index(levels).get_indexer(values))


def encode(features: Sequence[Feature], columns: Sequence[ColumnValues]) -> tuple[Numbers, int]:
    """A row for each of the table's, with NaN for a missing number; and how many are numbers."""
    pairs = list(zip(features, columns, strict=True))
    numbers = [part for feature, values in pairs for part in feature.numbers(values)]
    indicators = [feature.indicators(values) for feature, values in pairs]
    return np.vstack([*numbers, *indicators], dtype=float).T, len(numbers)
