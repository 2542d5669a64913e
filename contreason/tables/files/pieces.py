"""A table of any length, a piece at a time, with every cell read as it is in the whole table.

A decimal mark, a unit or the order of day and month may show in a single row. So a first pass
collects *witnesses*: the first row with each way of writing a cell of each column. They are put
before the rows of every piece. Meanwhile the parsed rows wait in a temporary file.
"""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import InputError
from contreason.tables.dates import looks_like_a_date, order_shown
from contreason.tables.files.blocks import BLOCK, Counting, blocks_of
from contreason.tables.files.folders import holds_images
from contreason.tables.files.reading import (
    TableSource,
    parse_blocks,
    read_table,
    without_blank_columns,
)
from contreason.tables.files.spreadsheets import is_spreadsheet
from contreason.tables.numbers import spelling_of
from contreason.tables.table import Table

ROWS = 25_000
"""The most in a piece, beside the witnesses."""


class Piece(NamedTuple):
    """`table` has `lead` witnesses, and then the rows from number `start` on, of `total` in all."""

    table: Table
    lead: int
    start: int
    total: int

    @property
    def end(self) -> int:
        return self.start + len(self.table) - self.lead

    def titles(self, *otherwise: str) -> list[str]:
        return self.table.titles(*otherwise, first=self.start - self.lead + 1)[self.lead :]


def read_pieces(
    source: TableSource, decimal: str | None = None, on_count: Counting | None = None
) -> Iterator[Piece]:
    """Delimited text and Parquet take bounded memory. Other sources are read whole, and cut."""
    tell = on_count or (lambda *_: None)
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path is None or holds_images(path) or is_spreadsheet(path):
        tables: Iterable[Table] = [read_table(source)]
    else:
        tables = parse_blocks(blocks_of(path, tell), str(path))
    with SpooledTemporaryFile(BLOCK) as spool:
        sizes, witnesses, seen = [], [], set[object]()
        for table in _cut(tables):
            if len(rows := witnesses_in(table, seen)):
                witnesses.append(table.part(rows))
            sizes.append(len(table))
            try:
                pickle.dump(table, spool)
            except OSError as error:
                message = f"cannot keep the rows in '{gettempdir()}': {error.strerror}"
                raise InputError(message, None, "set TMPDIR to a folder with room") from None
        spool.seek(0)
        start, total = 0, sum(sizes)
        lead = [Table.joined(witnesses)] if len(sizes) > 1 and witnesses else []
        for size in sizes:
            table = without_blank_columns(Table.joined([*lead, pickle.load(spool)]))
            if size < total:
                tell(start, total, "rows")
            yield Piece(table.with_decimal(decimal), len(table) - size, start, total)
            start += size
        if len(sizes) > 1:
            tell(total, total, "rows")


def witnesses_in(table: Table, seen: set[object]) -> np.ndarray:
    """Those of its rows that write a cell in a way that is not yet `seen`, and now is."""
    rows = set()
    for column, cells in enumerate(() if table.lists_images else table.columns):
        forms = cells.forms()
        ways = {text: (column, spelling_of(text)) for text in forms}
        orders = cells.texts if any(map(looks_like_a_date, forms)) else ()
        for text, way in (*ways.items(), *((t, (column, order_shown(t))) for t in orders)):
            if way not in seen:
                seen.add(way)
                rows.add(cells.first(cells.texts == text))
    return np.array(sorted(rows), int)


def _cut(tables: Iterable[Table]) -> Iterator[Table]:
    for table in tables:
        if len(table) <= ROWS:
            yield table
        else:
            yield from map(
                table.part, np.array_split(np.arange(len(table)), -(-len(table) // ROWS))
            )
