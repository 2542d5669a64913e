"""A real table gives the same knowledge, however it was saved."""

import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import contreason

CLASSES = dict.fromkeys(
    ("adult", "breastw", "cars", "credit", "heart", "kidney", "mushroom", "voting", "wine"), "label"
)
CLASSES |= dict.fromkeys(("iris", "penguins", "penguins_raw"), "species")
CLASSES |= {"crabs": "sp", "titanic": "Survived"}
MOST_LINES = 2000
NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)")


def knowledge(file, target):
    kb = contreason.parse(f'domain Row from "{file}" features all\nconcept y(Row) from "{target}"')
    rows, y = kb.sorts["Row"], kb.symbols["y"]
    return rows.encoding, rows.columns, rows.individuals, rows.splits, y.values, y.labels


def with_decimal_commas(rows):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(
        [cell.replace(".", ",") if NUMBER.fullmatch(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def as_typed(cell):
    if re.fullmatch(r"\d{4}-\d\d-\d\d", cell):
        return pd.Timestamp(cell).to_pydatetime()
    return float(cell) if NUMBER.fullmatch(cell) else cell or None


@pytest.mark.parametrize(("name", "target"), CLASSES.items())
def test_a_real_table_is_the_same_however_it_is_saved(data, write, name, target):
    text = "".join((data / "tables" / f"{name}.csv").read_text().splitlines(True)[:MOST_LINES])
    rows = list(csv.reader(io.StringIO(text)))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        sheet.append([*map(as_typed, row)])
    book.save("sheet.xlsx")
    expected = knowledge(write("plain.csv", text), target)
    for file in (
        write("commas.csv", with_decimal_commas(rows)),
        write("title.csv", f"The {name} table, as of 2024\n{text}"),
        write("mark.csv", f"\ufeff{text}"),
        "sheet.xlsx",
    ):
        np.testing.assert_equal(knowledge(file, target), expected, file)
