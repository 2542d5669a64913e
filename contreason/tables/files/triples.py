"""A file of triples: a head, a relation and a tail on each line, with or without a header."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from contreason.diagnostics import Diagnostic, InputError, Span, listing, warning
from contreason.tables.files.names import parse_names, source_text
from contreason.tables.files.reading import TableSource
from contreason.tables.table import Table, key
from contreason.tables.types import is_missing

HEAD, RELATION, TAIL = range(3)
TITLES = ("head", "relation", "tail")
_SYNONYMS = (
    "head subject subj source src from h s e1 entity1 node1",
    "relation relationship predicate pred property rel type edge label r p",
    "tail object obj target destination dst to t o e2 entity2 node2",
)
_PLACES = {title: place for place, titles in enumerate(_SYNONYMS) for title in titles.split()}
_MOST_FAULTS = 10
_ENOUGH_TO_TELL = 20


def read_triples(source: TableSource) -> Table:
    text, file, is_frame = source_text(source)
    return parse_triples(with_known_titles(text, file) if is_frame else text, file)


def parse_triples(text: str, file: str) -> Table:
    """A row for each triple, under `TITLES`. One `InputError` has the first malformed lines."""
    return as_triples(parse_names(text, file))


def as_triples(lines: Table) -> Table:
    """Of `parse_names`. A header may put the columns in any order, and have titles above it.

    The further columns that a header names follow the three, unread.
    """
    filled = np.stack([(texts != "")[codes] for texts, codes in lines.columns])
    top = int((filled.sum(0) > 1).argmax())
    rows, order, unread = np.arange(len(lines)), _places(lines.row(top)), []
    if order:
        # Joined files repeat their header.
        pairs = zip(lines.row(top), lines.columns, strict=True)
        differs = np.any([(texts != title)[codes] for title, (texts, codes) in pairs], 0)
        rows = rows[differs & (rows > top)]
        titled = [column for column, title in enumerate(lines.row(top)) if title]
        unread = [column for column in titled if column not in order]
        filled[unread] = False
    if not len(rows):
        raise InputError("this file has no triples", lines.span(top, 0))
    is_sound = (filled.sum(0) == 3) & filled[order or slice(3)].all(0)
    if len(faulty := rows[~is_sound[rows]]):
        faults = [_malformed(lines, row, order) for row in faulty[:_MOST_FAULTS]]
        if (more := len(faulty) - _MOST_FAULTS) > 0:
            message = f"from here on, {more:,} more line{'s are' if more > 1 else ' is'} no triple"
            faults.append(Diagnostic(message, Span(lines.file, lines.lines[faulty[-more]].item())))
        raise InputError(faults)
    columns = tuple(lines.columns[column] for column in (*(order or range(3)), *unread))
    header = (*TITLES, *(lines.row(top)[column] for column in unread))
    return replace(lines, header=header, columns=columns).part(rows)


def has_header(lines: Table) -> bool:
    return bool(_places(lines.row(0)))


def with_known_titles(text: str, file: str) -> str:
    """A data frame's text. Its titles are no triple, unless it was read from a file with none."""
    lines = parse_names(text, file)
    if len(lines.header) != 3 or has_header(lines):
        return text
    relations, is_numbered = lines.cells(RELATION), lines.row(0) == ("0", "1", "2")
    if relations[0] in relations[1:] and not is_numbered:
        return text
    return ",".join(TITLES) + "\n" + text.partition("\n")[2]


def _places(titles: Sequence[str]) -> list[int] | None:
    """The columns of the head, the relation and the tail, if these titles name all three."""
    words = (key(title).lstrip("#:").replace("_", " ").split() for title in titles)
    found = [_PLACES.get("".join(w), _PLACES.get(w[0]) if w[1:] else None) for w in words]
    if all(place in found for place in range(3)):
        return [found.index(place) for place in range(3)]
    return None


def _malformed(lines: Table, row: int, order: list[int] | None) -> Diagnostic:
    cells = list(lines.row(row))
    while not cells[-1]:
        cells.pop()
    text = lines.delimiter.join(cells)
    for title, column in zip(TITLES, order or range(3 * (len(cells) == 3)), strict=False):
        if not lines.row(row)[column]:
            place = lines.span(row, column)._replace(text=text)
            return Diagnostic(f"this triple has no {title}", place)
    mark = {"\t": "tab", " ": "space"}.get(lines.delimiter, f"'{lines.delimiter}'")
    hint = f"write a head, a relation and a tail, with one {mark} between each two"
    if len(cells) > 3 and all(cells):
        hint = "drop a further column, or name them all in a header: head, relation, tail, ..."
        hint += f"; a name that holds a {mark} needs double quotes" * (mark != "tab")
    message = f"this line has {len(cells)} cell{'s' * (len(cells) > 1)}, but a triple has 3"
    return Diagnostic(message, Span(lines.file, int(lines.lines[row]), 1, len(text), text), hint)


def doubts_about(triples: Table, *, is_whole: bool = True) -> Iterator[Diagnostic]:
    """What reads as triples, but may not be meant so. A part of a graph shows less."""
    heads, relations, tails = (set(cells.texts) for cells in triples.columns[:3])
    if unread := triples.header[3:]:
        message = f"'{triples.file}' has more than triples, and this is not read: {listing(unread)}"
        yield warning(message, None, "every line counts as a triple that holds")
    if is_whole and len(triples) >= _ENOUGH_TO_TELL:
        if len(heads & relations) > 2 * len(heads & tails) and len(relations) > len(tails):
            message = "the second column is read as the relation, but the third looks like one"
            hint = "name the columns in a first line, such as: head, tail, relation"
            yield warning(message, triples.span(0, RELATION), hint)
        names = [name for column in range(3) for name in triples.cells(column)]
        if triples.lines[0] == 1 and all(names.count(name) == 1 for name in triples.row(0)):
            message = "this line is read as a triple, although no other has any of its names"
            hint = "if it is a header, write it as: head, relation, tail"
            yield warning(message, triples.span(0, HEAD), hint)
    for columns in ((HEAD, TAIL), (RELATION,)):
        spellings: dict[str, dict[str, int]] = {}
        for column, name in ((c, name) for c in columns for name in triples.columns[c].texts):
            spellings.setdefault(key(name), {}).setdefault(name, column)
        if twins := [some for some in spellings.values() if len(some) > 1]:
            (first, _), (second, column), *_ = twins[0].items()
            more = f", as are {len(twins) - 1:,} more such pairs" * (len(twins) > 1)
            message = f"'{second}' and '{first}' are read as different names{more}"
            yield warning(message, _first_use(triples, second, column), "if not, spell them alike")
        if gaps := {n: c for some in spellings.values() for n, c in some.items() if is_missing(n)}:
            message = f"{listing(map(repr, gaps))} is read as a name, and not as a missing cell"
            place = _first_use(triples, *next(iter(gaps.items())))
            yield warning(message, place, "leave out the lines that lack a name")


def _first_use(triples: Table, name: str, column: int) -> Span:
    cells = triples.columns[column]
    return triples.span(cells.first(cells.texts == name), column)
