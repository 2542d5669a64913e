"""A root domain's individuals, and the cells that its tables and their corrections give them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import Span
from contreason.language import syntax as ast
from contreason.tables.features import ColumnValues, Feature
from contreason.tables.files.folders import Picture
from contreason.tables.table import ColumnType, Mask, Table
from contreason.tables.types import filled_cells, read_once

RowIds = NDArray[np.int64]


class Correction(NamedTuple):
    """Taught rows that are the stored rows `ids`. Their filled cells replace the stored ones."""

    table: Table
    ids: RowIds


@dataclass(frozen=True, eq=False)
class Sort:
    """A root domain. Its individuals are rows of tables, listed names, or inputs bound later."""

    name: str
    source: Literal["table", "names", "inputs"]
    individuals: tuple[str, ...]
    encoding: tuple[Feature, ...] = ()
    columns: tuple[ColumnValues, ...] = ()
    splits: tuple[str | None, ...] = ()
    tables: tuple[Table, ...] = ()
    span: Span | None = None
    images: tuple[Picture, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why each further column is no feature."""
    corrections: tuple[Correction, ...] = ()
    """Oldest first. They lie over the `tables`, so read cells with `read`, `cells` or `text`."""
    points: NDArray[Any] | None = None
    """The rows of the tensor that Python has given for it, each flattened."""
    given: Mapping[str, ColumnValues] = field(default_factory=dict)
    """Columns of numbers that a batch from Python has brought, in place of its tables'."""
    is_graph: bool = False

    def __len__(self) -> int:
        return len(self.individuals)

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(feature.title for feature in self.encoding)

    @property
    def all_tables(self) -> tuple[Table, ...]:
        """Those that brought rows, and then those that correct them."""
        return (*self.tables, *(correction.table for correction in self.corrections))

    def find(self, title: str) -> tuple[Table, int] | None:
        """The first of its tables that has this column, and the column."""
        return next(
            ((t, column) for t in self.all_tables if (column := t.find(title)) is not None), None
        )

    def model(self, title: str) -> Table | None:
        """The table that settles how a later one's dates, or its yes and no, are read."""
        return found[0] if (found := self.find(title)) else None

    def has(self, title: str) -> Mask:
        """The rows for which some table has this column."""
        return self._origins(title)[1] >= 0

    def read(
        self, title: str, reader: Callable[[Table, int], NDArray[Any]], absent: object
    ) -> NDArray[Any]:
        """What `reader` makes of each row's cell; `absent` where no table has one for it."""
        tables, places = self._origins(title)
        parts = [reader(table, table.column(title)) for table in tables]
        return np.take(np.concatenate([*parts, np.array([absent])]), places)

    def cells(self, title: str, among: Mask) -> Iterator[tuple[Table, RowIds]]:
        """The part of each table that has the cells of these rows, and whose cells they are."""
        (tables, places), start = self._origins(title), 0
        for table in tables:
            ids = np.flatnonzero(among & (places >= start) & (places < start + len(table)))
            ids = ids[places[ids].argsort()]
            if len(ids):
                yield table if len(ids) == len(table) else table.part(places[ids] - start), ids
            start += len(table)

    def text(self, title: str, row: int) -> str | None:
        """A row's cell as it is written, if some table has one."""
        tables, places = self._origins(title)
        place = places[row]
        for table in tables:
            if 0 <= place < len(table):
                texts, codes = table.columns[table.column(title)]
                return str(texts[codes[place]])
            place -= len(table)
        return None

    def values(self, title: str, column_type: ColumnType) -> tuple[ColumnValues, Mask]:
        """A column's value for each row, and where it is missing, as in a table that lacks it."""
        if title in self.given:
            return self.given[title], np.isnan(self.given[title])
        if (title, column_type) not in self._values:
            tables, places = self._origins(title)
            parts = [read_once(t, t.column(title), column_type, tables[0]) for t in tables]
            both = zip(*parts, ([np.nan], [True]), strict=True)
            values, missing = (np.concatenate(some)[places] for some in both)
            self._values[title, column_type] = values, missing
        return self._values[title, column_type]

    def _origins(self, title: str) -> tuple[list[Table], RowIds]:
        """The tables with this column, and where each row's cell is among all theirs, or −1."""
        if title not in self._places:
            tables, places, start, first = [], np.full(len(self), -1), 0, 0
            for table in self.tables:
                if table.find(title) is not None:
                    places[first : first + len(table)] = np.arange(start, start + len(table))
                    tables.append(table)
                    start += len(table)
                first += len(table)
            for table, ids in self.corrections:
                if (column := table.find(title)) is not None:
                    rows = np.flatnonzero(filled_cells(table, column) | (places[ids] < 0))
                    places[ids[rows]] = start + rows
                    tables.append(table)
                    start += len(table)
            self._places[title] = tables, places
        return self._places[title]

    @cached_property
    def _places(self) -> dict[str, tuple[list[Table], RowIds]]:
        return {}

    @cached_property
    def _values(self) -> dict[tuple[str, ColumnType], tuple[ColumnValues, Mask]]:
        return {}

    @property
    def is_observed(self) -> bool:
        """Whether networks see features or images of it, and so can judge new individuals."""
        return bool(self.features or self.images)

    @cached_property
    def rows_named(self) -> Mapping[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for index, name in enumerate(self.individuals):
            if name:
                rows.setdefault(name, []).append(index)
        return rows

    def is_for_testing(self, row: int) -> bool:
        """Whether its table says so."""
        return bool(self.splits) and self.splits[row] in ("test", "ood")

    def constant(self, index: int) -> ast.Constant:
        return ast.Constant(self.individuals[index] or f"row {index + 1}", self.name, index)
