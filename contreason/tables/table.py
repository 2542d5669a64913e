"""A table: named columns of text, which the other modules here give their types."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import InputError, Span, listing, suggest

Mask = NDArray[np.bool_]
ColumnType = Literal["number", "date", "category", "truth"]
"""A column of yes and no is a category, but a formula may read it as a `truth`."""

SPACES_HINT = "separate its cells with commas, semicolons or tabs"
_BOOKKEEPING = {
    "id": "it names the rows",
    "name": "it names the rows",
    "split": "it splits the rows",
}
_LEADING_ZERO = re.compile(r"0(?<![0-9]0)")
_ALIKE = str.maketrans("023456789", "1" * 9)


class Cells(NamedTuple):
    """One column. Its rows' `codes` point into `texts`, so each text is typed only once."""

    texts: NDArray[np.object_]
    codes: NDArray[np.integer]

    @classmethod
    def of(cls, cells: Sequence[str] | NDArray[np.object_]) -> Cells:
        import pandas as pd

        codes, texts = pd.factorize(np.asarray(cells, object))
        return cls(texts, codes)

    def map(self, function: Callable[[str], Any], dtype: type = object) -> NDArray[Any]:
        return np.take(np.array([function(text) for text in self.texts], dtype), self.codes)

    def forms(self) -> list[str]:
        """The first of each set of texts that differ only in their digits, a leading 0 aside.

        A long column of numbers has few, and they show all that it can about its spelling.
        """
        texts = self.texts.tolist()
        shapes = _LEADING_ZERO.sub("\x01", "\0".join(texts)).translate(_ALIKE).split("\0")
        firsts = dict(zip(reversed(shapes), reversed(texts), strict=False))
        return [firsts[shape] for shape in dict.fromkeys(shapes)] if texts else []

    def first(self, texts: Mask) -> int:
        """The first row that has one of the chosen texts."""
        return int(texts[self.codes].argmax())


@dataclass(frozen=True, eq=False)
class Table:
    """`lines` has the line of the file on which each row stands."""

    file: str
    header: tuple[str, ...]
    columns: tuple[Cells, ...]
    lines: NDArray[np.integer]
    delimiter: str = ","
    lists_images: bool = False
    decimals: Mapping[int, str] = field(default_factory=dict)
    """The decimal mark of each column for which something other than its cells settles it."""
    is_typed: bool = False
    """Whether it quotes its text, as a data frame's copy does. A point is then a decimal point."""
    types: Mapping[int, ColumnType] = field(default_factory=dict)
    """The type of each column for which something other than its cells settles it."""

    @classmethod
    def of(cls, file: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
        columns = (Cells.of([row[place] for row in rows]) for place in range(len(header)))
        return cls(file, tuple(header), tuple(columns), np.arange(1, len(rows) + 1))

    @classmethod
    def joined(cls, tables: Sequence[Table]) -> Table:
        """The rows of tables that have the same header."""
        if len(tables) == 1:
            return tables[0]
        columns = []
        for parts in zip(*(table.columns for table in tables), strict=True):
            texts, places = Cells.of(np.concatenate([part.texts for part in parts]))
            starts = np.cumsum([0, *(len(part.texts) for part in parts[:-1])])
            codes = [places[start:][part.codes] for start, part in zip(starts, parts, strict=True)]
            columns.append(Cells(texts, np.concatenate(codes)))
        lines = np.concatenate([table.lines for table in tables])
        return replace(tables[0], columns=tuple(columns), lines=lines)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def inferred(self) -> dict[int, ColumnType]:
        """The types that the cells of some columns have been found to show."""
        return {}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key(title): column for column, title in enumerate(self.header)}

    @cached_property
    def read(self) -> dict[object, tuple[NDArray[Any], Mask]]:
        """What `read_once` has found."""
        return {}

    def find(self, *names: str) -> int | None:
        """The column of the first of `names` that the table has, in any letter case."""
        return next((self._places[key(n)] for n in names if key(n) in self._places), None)

    def column(self, name: str, span: Span | None = None) -> int:
        index = self.find(name)
        if index is None:
            hint = suggest(name, self.header) or f"its columns are {listing(self.header, 20)}"
            raise InputError(f"'{self.file}' has no column '{name}'", span, self.spacing or hint)
        return index

    @property
    def spacing(self) -> str | None:
        """A hint for a table that lacks columns, if spaces may be the cause."""
        if len(self.header) > 1 or " " not in self.header[0]:
            return None
        return f"it seems to be separated by spaces: {SPACES_HINT}"

    def with_decimal(self, mark: str | None) -> Table:
        """As the user declares it, if they do."""
        if mark not in (None, ".", ","):
            raise InputError(f"""'decimal' takes "." or ",", not {mark!r}""")
        return (
            replace(self, decimals=dict.fromkeys(range(len(self.header)), mark)) if mark else self
        )

    def places(self, rows: Sequence[int]) -> str:
        """A few of these rows, for a warning that counts them."""
        return f"line{'s' * (len(rows) > 1)} {listing(map(str, self.lines[list(rows)]), 3)}"

    def cells(self, column: int) -> list[str]:
        texts, codes = self.columns[column]
        return list(texts[codes])

    def row(self, row: int) -> tuple[str, ...]:
        return tuple(texts[codes[row]] for texts, codes in self.columns)

    def names(self, *otherwise: str) -> list[str]:
        """Each row's `id`, or else its `name`; empty where the table names none."""
        column = self.find("id", "name", *otherwise)
        return [""] * len(self) if column is None else self.cells(column)

    def titles(self, *otherwise: str, first: int = 1) -> list[str]:
        """What `predict` calls each row: an image's path, a row's name, or else its number."""
        if self.lists_images:
            return [str(Path(self.file, file)) for file in self.cells(self.column("file"))]
        return [name or f"row {row}" for row, name in enumerate(self.names(*otherwise), first)]

    def part(self, rows: Sequence[int] | NDArray[np.integer]) -> Table:
        import pandas as pd

        rows, columns = np.asarray(rows, int), []
        for texts, codes in self.columns:
            places, used = pd.factorize(codes[rows])
            columns.append(Cells(texts[used], places.astype(np.int32)))
        return replace(self, columns=tuple(columns), lines=self.lines[rows])

    def span(self, row: int, column: int) -> Span:
        cells = self.row(row)
        start = sum(len(cell) + 1 for cell in cells[:column]) + 1
        text = self.delimiter.join(cells)
        return Span(self.file, int(self.lines[row]), start, len(cells[column]), text)


def key(text: str) -> str:
    """What two headers or cells must share to count as the same."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def bookkeeping(title: str) -> str | None:
    """What a column is for, if its title says that it tells nothing about a row."""
    if re.fullmatch(r"|unnamed: ?\d+(\.\d+)?|__index_level_\d+__|\.\.\.1", key(title)):
        return "it is a data frame's index"
    return _BOOKKEEPING.get(key(title))
