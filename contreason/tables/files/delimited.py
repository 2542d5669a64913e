"""The delimiter of a table's text, and the slips in such text that would pass for another table."""

from __future__ import annotations

import re
from collections import Counter

from contreason.diagnostics import InputError, Span
from contreason.tables.numbers import looks_like_a_number
from contreason.tables.table import SPACES_HINT, bookkeeping

HEAD = 200
"""The lines that settle the delimiter and the header."""


def delimiter_of(text: str) -> tuple[str, Counter[int]]:
    """With the number of lines that have it once, twice and so on."""
    head = re.sub(r'"[^"]*"', "", text[: 2**22]).split("\n")[:HEAD]
    # No library's sniffer reads both title lines and decimal commas; the steadiest mark does.
    counts = {mark: Counter(line.count(mark) for line in head if mark in line) for mark in ",;\t|"}
    mark = max(counts, key=lambda m: max(((n, c) for c, n in counts[m].items()), default=(0, 0)))
    return mark, counts[mark]


def refuse_slips(text: str, file: str) -> None:
    """Of a file as it is first read. A run's copy of a table keeps the rows that it had."""
    if file.lower().endswith((".json", ".jsonl")):
        raise InputError(f"cannot read JSON as a table: '{file}'", None, "save it as CSV")
    mark, counts = delimiter_of(text)
    if '"' in text:
        refuse_stray_quotes(text, file, mark, counts)
    elif not counts:
        _refuse_spaces(text, file)


def refuse_stray_quotes(
    text: str, file: str, mark: str, counts: Counter[int], lines_before: int = 0
) -> None:
    """`mark` and `counts` are those of `delimiter_of`."""
    if '"' not in text:
        return
    marks_a_row = max(counts, key=counts.__getitem__, default=0)
    quoted = re.compile(rf'(?<![^{mark}\n]) *+"((?:[^"]++|"")*+)("?)')
    for cell in (cell for cell in quoted.finditer(text) if "\n" in cell[1] or not cell[2]):
        opening = cell.start(1) - 1
        before = text[text.rfind("\n", 0, opening) + 1 : opening]
        after = text[cell.end() : text.find("\n", cell.end()) + 1 or None].rstrip("\n")
        lines = (quoted.sub("", before) + cell[1] + quoted.sub("", after)).split("\n")
        # In an address or a remark, unlike in most tables, a space follows a comma.
        is_prose = f"{mark} " in cell[1] and f"{mark} " not in text[: text.find("\n")]
        are_rows = all(line.count(mark) == marks_a_row > 0 for line in lines if line)
        if cell[2] and after.lstrip(" ")[:1] in ("", mark) and (is_prose or not are_rows):
            continue
        line = lines_before + text.count("\n", 0, opening) + 1
        message = "this quote is never closed, so it would swallow the rest of the table"
        if cell[2]:
            last = line + len(lines) - 1
            message = f"this quote is closed only on line {last}, so it would swallow rows"
        shown = f'{before}"' + cell[1].partition("\n")[0]
        hint = 'close it or delete it; in a quoted cell, a quote is written twice: "5"" nail"'
        raise InputError(message, Span(file, line, len(before) + 1, 1, shown), hint)


def _refuse_spaces(text: str, file: str) -> None:
    """One column of names with two words each is a table too, so a number or an `id` must show."""
    lines = [line for line in text[: 2**22].split("\n")[:HEAD] if line.strip()]
    rows = [line.split() for line in lines]
    if len(rows) > 1 and len(set(map(len, rows))) == 1 < len(rows[0]):
        has_numbers = any(all(map(looks_like_a_number, c)) for c in zip(*rows[1:], strict=True))
        if has_numbers or bookkeeping(rows[0][0]):
            span = Span(file, text.count("\n", 0, text.index(lines[0])) + 1, text=lines[0])
            hint = f"{SPACES_HINT}; if it has one column, put the header in double quotes"
            raise InputError("this table seems to be separated by spaces", span, hint)
