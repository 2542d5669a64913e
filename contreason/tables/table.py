"""A CSV file as named columns of text."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from contreason.diagnostics import InputError, Span, listing, read_text, suggest
from contreason.language.tokens import normal_name

MAX_CSV_MB = 512
_DELIMITERS = ",;\t|"
_ROWS_TO_JUDGE_BY = 200


@dataclass(frozen=True, eq=False)
class Table:
    file: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    lines: tuple[int, ...]
    delimiter: str = ","
    lists_images: bool = False

    def find(self, *names: str) -> int | None:
        """The column of the first of `names` that the table has, in any letter case."""
        keys = [key(title) for title in self.header]
        return next((keys.index(key(name)) for name in names if key(name) in keys), None)

    def column(self, name: str, span: Span | None) -> int:
        index = self.find(name)
        if index is None:
            hint = suggest(name, self.header) or f"its columns are {listing(self.header, 20)}"
            raise InputError(f"'{self.file}' has no column '{name}'", span, hint)
        return index

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def part(self, rows: Sequence[int]) -> Table:
        kept = tuple(self.rows[row] for row in rows)
        return replace(self, rows=kept, lines=tuple(self.lines[row] for row in rows))

    def span(self, row: int, column: int) -> Span:
        cells = self.rows[row]
        start = sum(len(cell) + 1 for cell in cells[:column]) + 1
        text = self.delimiter.join(cells)
        return Span(self.file, self.lines[row], start, len(cells[column]), text)


def key(text: str) -> str:
    """What two headers or cells must share to count as the same."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def read_table(path: str | Path) -> Table:
    return parse_table(read_text(Path(path), MAX_CSV_MB), str(path))


def parse_table(text: str, file: str) -> Table:
    if "\0" in text:
        raise InputError("this file is not UTF-8 text", Span(file, 1), "save it as UTF-8")
    text = re.sub(r"\Asep=.\n", "\n", normal_name(text))
    delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        records = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"cannot read this row: {error}", Span(file, reader.line_num)) from None
    records = _without_titles([(line, cells) for line, cells in records if any(cells)])
    if len(records) < 2:
        raise InputError("this table has no rows", Span(file, 1), "it needs a header, then rows")
    (header_line, header), *body = records
    width = max(index for index, title in enumerate(header) if title) + 1
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"this row has {len(cells)} cells, but the header has {width}",
                Span(file, line, text=delimiter.join(cells)),
                "complete the row, or delete it if it is a note"
                if len(cells) < width
                else f"a cell that holds '{delimiter}' needs double quotes",
            )
    body = [(line, cells) for line, cells in body if cells != header]
    kept = [i for i in range(width) if header[i] or any(cells[i] for _, cells in body)]
    for title, count in Counter(key(header[index]) for index in kept).items():
        if count > 1:
            span = Span(file, header_line, text=delimiter.join(header))
            raise InputError(f"{count} columns are named '{title}'", span, "rename them")
    rows = tuple(tuple(cells[index] for index in kept) for _, cells in body)
    lines = tuple(line for line, _ in body)
    return Table(file, tuple(header[index] for index in kept), rows, lines, delimiter)


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many rows the delimiter cuts into the same number of cells, and that number."""
    try:
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(rows, _ROWS_TO_JUDGE_BY) if len(row) > 1)
    except csv.Error:
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _without_titles(records: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Drops the lines above the header: those that fill at most half of the columns."""
    filled = [sum(map(bool, cells)) for _, cells in records[:_ROWS_TO_JUDGE_BY]]
    for index, count in enumerate(filled):
        unnamed_index = not records[index][1][0] and count == max(filled) - 1
        if 2 * count > max(filled) or unnamed_index:
            return records[index:]
    return records
