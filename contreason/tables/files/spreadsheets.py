"""The table of an `.xlsx` file as CSV text, with a line for each row of its sheet."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from contreason.diagnostics import InputError, Span, listing
from contreason.tables.files.frames import MAX_TABLE_MB, too_large, within_limit

MAX_CELLS = 20_000_000
"""In the rows and columns that have anything in them."""

Sheet = dict[int, dict[int, Any]]
"""The filled cells, by row and then by column."""

_READABLE, _UNREADABLE = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers")
_LAST_ROW = 2**20
_SAVE = "save it as .xlsx with no password, or as CSV"


def is_spreadsheet(path: str | Path) -> bool:
    return Path(path).suffix.lower() in (*_READABLE, *_UNREADABLE)


def spreadsheet_as_text(path: Path, span: Span | None) -> str:
    """Of the one visible sheet that holds a table. Others may be empty, or a column of notes."""
    if path.suffix.lower() in _UNREADABLE:
        raise InputError(f"cannot read '{path}'", span, _SAVE)
    try:
        # openpyxl warns of every style and extension that it skips.
        with warnings.catch_warnings(action="ignore"):
            sheets = _sheets(path, span)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part raises.
        message = f"cannot read '{path}' as a spreadsheet: {error}"
        hint = f"it may be damaged, locked or of another format: {_SAVE}"
        raise InputError(message, span, None if isinstance(error, OSError) else hint) from None
    tables = {n: s for n, s in sheets.items() if min(len(s), len(_columns(s))) > 1} or sheets
    if len(tables) > 1:
        message = f"'{path}' has a table in each of the sheets {listing(tables)}"
        raise InputError(message, span, "hide the others, or save one as a file of its own")
    return within_limit((line for s in tables.values() for line in _lines(s, path)), path, span)


def _sheets(path: Path, span: Span | None) -> dict[str, Sheet]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_TABLE_MB * 2**20:
            raise too_large(path, span)
        books = (name for name in archive.namelist() if name.endswith("workbook.xml"))
        is_uncalculated = any(b'fullCalcOnLoad="1"' in archive.read(name) for name in books)
    with closing(openpyxl.load_workbook(path, read_only=True, keep_links=False)) as book:
        shown = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        sheets = {s.title: _cells(s, path, is_uncalculated=is_uncalculated) for s in shown}
    return {name: sheet for name, sheet in sheets.items() if sheet}


def _cells(sheet: Any, path: Path, *, is_uncalculated: bool) -> Sheet:
    """openpyxl's public readers make every empty cell of a range, and hide what has no result."""
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):  # type: ignore[misc]
        def parse_cell(self, element: Any) -> Any:
            cell = super().parse_cell(element)
            # A library that writes a formula cannot calculate it, and stores nothing or 0.
            lacks = cell["value"] is None and cell["data_type"] != "str"
            is_doubtful = lacks or (is_uncalculated and cell["value"] == 0)
            if is_doubtful and element.find(FORMULA_TAG) is not None:
                message = f"the formula in {element.get('r')} of '{sheet.title}' has no result"
                hint = "open the file in a spreadsheet program, recalculate it and save it"
                raise InputError(message, Span(str(path), cell["row"]), hint)
            return cell

    book, cells = sheet.parent, Sheet()
    with sheet._get_source() as source:
        formats = book._date_formats, book._timedelta_formats
        parser = Parser(source, sheet._shared_strings, True, book.epoch, *formats)
        for row, found in parser.parse():
            for cell in found:
                value = "#N/A" if cell["data_type"] == "e" else cell["value"]
                value = unescape(value).strip() if isinstance(value, str) else value
                if value is not None and value != "":
                    cells.setdefault(row, {})[cell["column"]] = value
    if cells and parser.merged_cells:
        _fill_merged(cells, parser.merged_cells.mergeCell, path)
    return cells


def _fill_merged(cells: Sheet, ranges: list[Any], path: Path) -> None:
    """A cell that is merged downwards belongs to each of its rows."""
    tall, last = [r for r in ranges if r.max_row > r.min_row], max(cells)
    _require_room(sum(min(r.max_row, last) - r.min_row for r in tall), path)
    for merged in tall:
        if (value := cells.get(merged.min_row, {}).get(merged.min_col)) is not None:
            for row in filter(
                cells.__contains__, range(merged.min_row, min(merged.max_row, last) + 1)
            ):
                cells[row][merged.min_col] = value
    # In a header of two rows, the upper one names groups of the lower one's titles.
    top = min((row for row in cells if len(cells[row]) > 1), default=0)
    has_groups = any(r.min_row == top and r.max_col > r.min_col for r in ranges)
    if has_groups and top + 1 in cells and any(r.min_row == top for r in tall):
        cells[top + 1] = cells.pop(top) | cells[top + 1]


def _columns(sheet: Sheet) -> list[int]:
    return sorted({column for row in sheet.values() for column in row})


def _require_room(cells: int, path: Path) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"'{path}' has more than the limit of {MAX_CELLS:,} cells")


def _lines(sheet: Sheet, path: Path) -> Iterator[str]:
    columns, last = _columns(sheet), max(sheet)
    if last > _LAST_ROW:
        raise InputError(f"'{path}' has more than the limit of {_LAST_ROW:,} rows")
    _require_room(len(columns) * len(sheet), path)
    # Lone cells under an empty row at the end are notes. Unpadded, they are refused as in CSV.
    end = max((row for row in sheet if len(sheet[row]) > 1), default=last)
    end = last if end + 1 in sheet else end
    yield '""' * (1 not in sheet)  # A first quote says that a point is a decimal point.
    for row in range(1, last + 1):
        cells = sheet.get(row, {})
        shown = map(cells.get, columns) if cells and row <= end else cells.values()
        yield ",".join(map(_quoted, shown)) + "\n"


def _quoted(value: Any) -> str:
    """A spreadsheet shows and compares 15 digits, so its 0.1 + 0.2 is 0.3."""
    if isinstance(value, float):
        value = int(value) if value.is_integer() else float(f"{value:.15g}")
    return '"' + str("" if value is None else value).replace('"', '""') + '"'
