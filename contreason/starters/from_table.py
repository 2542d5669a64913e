"""A first `.fol` file for the user's own table."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np

from contreason.diagnostics import InputError
from contreason.knowledge.loading.assembly import assemble
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.language.parsing.tokens import needs_quotes
from contreason.language.printer import show_name
from contreason.storage.files import write_files
from contreason.storage.locks import locked
from contreason.tables.files.reading import read_table
from contreason.tables.numbers import is_gap, looks_like_a_number, middle, read_numbers
from contreason.tables.table import Table, bookkeeping
from contreason.tables.types import is_yes_or_no, type_of


def write_knowledge(folder: Path, source: Path, target: str, decimal: str | None = None) -> Path:
    """It learns the column `target` from all others that may tell something about it."""
    table, file = read_table(source, decimal), folder / f"{source.stem}.fol"
    if table.lists_images:
        hint = f'write: domain Photo from "{source}"'
        raise InputError("--from takes a table, not images", None, hint)
    column = table.column(target)
    title = table.header[column]
    name = "_".join(re.findall(r"\w+", title.lower()))
    name = "target" if needs_quotes(name) and name != "label" else name
    others = [(c, show_name(t)) for c, t in enumerate(table.header) if c != column]
    codes = [t for c, t in others if _mixes_words_in(table, c)]
    left_out = [t for c, t in others if t in codes or _counts_rows(table, c)]
    path = Path(os.path.relpath(source.resolve(), folder.resolve())).as_posix()
    mark = f' [decimal = "{decimal}"]' if decimal else ""
    is_predicate = is_yes_or_no(table, column)
    lines = [
        *(
            f"# Left out, since it has words among its numbers: {' '.join(t.split())}"
            for t in codes
        ),
        f"domain Row from {show_name(path)}{mark} features all"
        + f" except ({', '.join(left_out)})" * bool(left_out),
        f"{'predicate' if is_predicate else 'concept'} {name}(Row) from {show_name(title)}",
    ]
    kb = assemble(
        [Reader(Layer(file.as_posix(), {file.as_posix(): "\n".join(lines)}), offline=False)]
    )
    rows, values = kb.sorts["Row"], kb.symbols[name].values or ()
    if not rows.features:
        raise InputError(f"'{source}' has no other column that '{title}' could be learned from")
    row = next(letter for letter in ("X", "R", "Item") if letter not in values)
    conclusion = f"{name}({row})" + (f" = {_spelt(values[0])}" if values else "")
    lines += [
        "",
        "# State what you know. A 'rule' is never broken, and a 'default' may have exceptions:",
    ]
    for feature, cells in zip(rows.encoding, rows.columns, strict=True):
        texts = table.columns[table.column(feature.title)].texts
        filled = [text for text in texts if not is_gap(text) and text != row]
        if filled and feature.type != "date" and feature.title != name:
            test = f"> {middle(cells)}" if feature.type == "number" else f"= {_spelt(filled[0])}"
            example = f"{show_name(feature.title)}({row}) {test} -> {conclusion}"
            lines.append(f"# default example: {example}".replace("\n", " "))
            break
    with locked(folder):
        if file.exists():
            raise InputError(f"'{file}' already exists", None, "choose another folder")
        write_files({file: "\n".join([*lines, ""]).encode()})
    return file


def _spelt(value: int | str) -> str:
    return show_name(value) if isinstance(value, str) else str(value)


def _mixes_words_in(table: Table, column: int) -> bool:
    """In a small table, codes such as 113803 and PC 17599 are too few to make a category."""
    if bookkeeping(table.header[column]) or type_of(table, column) != "number":
        return False
    return not all(looks_like_a_number(t) or is_gap(t) for t in table.columns[column].texts)


def _counts_rows(table: Table, column: int) -> bool:
    """Many tables are sorted by class, which a running number would give away."""
    if bookkeeping(table.header[column]) or type_of(table, column) != "number" or len(table) < 10:
        return False
    return bool((np.diff(read_numbers(table, column)) == 1).mean() > 0.9)
