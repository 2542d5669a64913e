"""CSV output in which a user's text stays text."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from contreason.diagnostics import InputError, printable


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(cell) for cell in row] for row in rows)
    return text.getvalue()


def write_csv(path: Path, rows: Iterable[Sequence[object]], *, overwrite: bool) -> None:
    try:
        with path.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(as_csv(rows))
    except FileExistsError:
        hint = "choose another, or pass --overwrite"
        raise InputError(f"'{path}' already exists", None, hint) from None
    except OSError as error:
        raise InputError(f"cannot write '{path}': {error.strerror}") from None


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)
