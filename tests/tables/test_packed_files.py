"""Parquet files and spreadsheets give what the same table gives as CSV, or say why not."""

import os
import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import contreason
from contreason.tables.files import blocks, frames, parquet, spreadsheets
from contreason.tables.files.pieces import read_pieces
from contreason.tables.files.reading import read_table

ROWS = [["id", "job", "pay"], ["a", "clerk", 41.3], ["b", "clerk", 7], ["c", "cook", 1.604]]
TEXT = [tuple(map(str, row)) for row in ROWS]


def rows_of(source):
    table = read_table(source)
    return [table.header, *map(table.row, range(len(table)))]


def refusal(source):
    with pytest.raises(contreason.InputError) as caught:
        read_table(source)
    return str(caught.value)


def book(rows=ROWS, merged=(), xml=("", ""), **cells):
    """`xml` is a text of the sheet and its replacement, for what only other programs write."""
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    for place, value in cells.items():
        made.active[place] = value
    for cell_range in merged:
        made.active.merge_cells(cell_range)
    hidden = made.create_sheet("Lookup")
    hidden.sheet_state, hidden["A1"], hidden["B2"] = "hidden", 1, 2
    made.save("made.xlsx")
    with zipfile.ZipFile("made.xlsx") as old, zipfile.ZipFile("t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).decode().replace("<v></v>", "<v />").replace(*xml))
    return "t.xlsx"


SAME_SHEETS = {
    "a hidden sheet": {},
    "a merged title": {"rows": [["Staff"], *ROWS], "merged": ["A1:C1"]},
    "an offset": {"rows": [[], *([None, *row] for row in ROWS)]},
    "a cell merged downwards": {"merged": ["B2:B3"]},
    "a header of two rows": {
        "rows": [["id", "Work"], [None, "job", "pay"], *ROWS[1:]],
        "merged": ["A1:A2", "B1:C1"],
    },
    "a calculated formula": {"C3": "=3+4", "xml": ("<v />", "<v>7</v>")},
    "a rounding error": {"xml": ("41.3", "41.300000000000004")},
    "an escaped line end": {"B2": "clerk_x000D_"},
    "a space far away": {"XFD9000": " "},
}


@pytest.mark.parametrize("options", SAME_SHEETS.values(), ids=SAME_SHEETS)
def test_a_sheet_is_read_as_it_looks(options):
    assert rows_of(book(**options)) == TEXT


def test_an_error_cell_is_missing_and_a_point_is_a_decimal_point():
    book([[], ["a", "b"], [1.604, "1,5"], ["#DIV/0!", "2,5"]])
    assert rows_of("t.xlsx")[1:] == [("1.604", "1,5"), ("#N/A", "2,5")]
    assert read_table("t.xlsx").is_typed


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"C3": "=3+4"}, "t.xlsx:3:1: error: the formula in C3 of 'Sheet' has no result"),
        ({"C3": "=3+4", "xml": ("<v />", "<v>0</v>")}, "has no result"),
        ({"A6": "Source: payroll"}, "t.xlsx:6:1: error: this row has 1 cell"),
        ({"XFD3": "check this"}, "delete any note beside the table"),
        ({"xml": ('<row r="4"', '<row r="2000000000"')}, "limit of 1,048,576 rows"),
    ],
)
def test_a_sheet_that_would_be_misread_is_refused(options, says):
    assert says in refusal(book(**options))


def test_parquet_types_give_their_plain_text():
    columns = {
        "single": pa.array([41.3, None], pa.float32()),
        "decimal": [Decimal("1.50"), None],
        "bytes": ["é".encode(), None],
        "who": [{"age": 34, "home": {"town": "Ely"}}, None],
        "day": [datetime(2024, 1, 31), None],
    }
    pq.write_table(pa.table(columns), "t.parquet")
    assert rows_of("t.parquet") == [
        ("single", "decimal", "bytes", "who.age", "who.home.town", "day"),
        ("41.3", "1.50", "é", "34", "Ely", "2024-01-31"),
        ("NaN",) * 6,
    ]


def test_single_precision_has_the_same_digits_in_every_piece(monkeypatch):
    pd.DataFrame({"pay": [41.3] * 50}, dtype="float32").to_parquet("t.parquet")
    monkeypatch.setattr(blocks, "BLOCK", 100)
    pieces = list(read_pieces("t.parquet"))
    assert len(pieces) > 1
    assert {cell for piece in pieces for cell in piece.table.cells(0)} == {"41.3"}


def test_a_folder_of_parts_is_one_table(write):
    write("t.parquet/_SUCCESS", "")
    for number in range(12):
        pq.write_table(pa.table({"n": [number]}), f"t.parquet/part.{number}.parquet")
    assert rows_of("t.parquet") == [("n",), *((str(n),) for n in range(12))]
    assert len(contreason.parse('domain T from "t.parquet"').sorts["T"]) == 12
    pq.write_table(pa.table({"m": [0]}), "t.parquet/part.12.parquet")
    assert "part.12.parquet' has other columns" in refusal("t.parquet")
    os.rename("t.parquet", "parts")
    assert "end the folder's name in .parquet" in refusal("parts")


def test_the_folders_of_a_partitioned_table_are_a_column():
    frame = pd.DataFrame({"n": [1, 2, 3], "town": ["St Ives", "St Ives", None]})
    frame.to_parquet("t.parquet", partition_cols=["town"])
    assert rows_of("t.parquet")[1:] == [("1", "St Ives"), ("2", "St Ives"), ("3", "NaN")]


def test_parquet_that_holds_no_table_is_refused():
    pq.write_table(pa.table({"image": [b"\x89PNG"]}), "t.parquet")
    assert "column 'image' holds bytes that are no text" in refusal("t.parquet")
    pq.write_table(pa.table({"n": [1]}, metadata={"pandas": "{}"}), "t.parquet")
    assert "as Parquet" in refusal("t.parquet")


def test_a_small_file_that_unpacks_hugely_is_refused(monkeypatch):
    pq.write_table(pa.table({"list": [[0] * 200]}), "list.parquet")
    pq.write_table(pa.table({"text": ["x" * 30_000] * 40}), "text.parquet")
    monkeypatch.setattr(frames, "MAX_TABLE_MB", 1)
    monkeypatch.setattr(parquet, "MAX_CELLS", 100)
    monkeypatch.setattr(spreadsheets, "MAX_CELLS", 100)
    assert "limit of 100 cells" in refusal("list.parquet")
    assert "limit of 1 MB" in refusal("text.parquet")
    assert "limit of 100 cells" in refusal(book([[None] * n + [1] for n in range(11)]))
    assert "limit of 1 MB" in refusal(book([["x" * 30_000, n] for n in range(40)], ["A1:A40"]))
