"""A run's beliefs about pairs and triples of its individuals, which a table names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from contreason.diagnostics import InputError, suggest
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.relations import Ids
from contreason.rules.asking import measures
from contreason.rules.deciding.decisions import Decisions
from contreason.rules.deciding.prediction import Prediction, Predictions, fields_of
from contreason.rules.deciding.statuses import Statuses
from contreason.rules.interpretation import Interpretation
from contreason.tables.files.folders import holds_images
from contreason.tables.files.names import first_names, parse_names, source_text
from contreason.tables.files.pieces import ROWS
from contreason.tables.files.reading import TableSource
from contreason.tables.files.triples import (
    HEAD,
    RELATION,
    TAIL,
    as_triples,
    has_header,
    with_known_titles,
)
from contreason.tables.table import Table, key

TRIPLE = "truth"
"""The key of a triple's fields, whichever relation it has."""


@dataclass(frozen=True)
class TuplePrediction(Prediction):
    """`arguments` are the individuals. A triple's `predicates` has only its own relation."""

    arguments: list[str] = field(default_factory=list)


class ScoredTuples(NamedTuple):
    """`table` has the columns that name the tuples, and `found` a row for each of its rows."""

    table: Table
    found: Predictions
    are_triples: bool

    def by_row(self) -> list[Prediction]:
        rows: list[Prediction] = []
        for number, row in enumerate(self.found.by_row()):
            names, estimates = list(self.table.row(number)), row.predicates
            if self.are_triples:
                estimates = {names.pop(RELATION): estimates[TRIPLE]}
            rows.append(TuplePrediction(row.name, estimates, [], names))
        return rows


def holds_rows(kb: KnowledgeBase, source: TableSource) -> bool:
    """Whether it is for a domain of features or images. Only its first lines are read."""
    if not (sorts := [sort for sort in kb.sorts.values() if sort.is_observed]):
        return False
    with suppress(InputError):
        if names := first_names(source):
            titles = (re.split(r"[,;|]", title)[0] for sort in sorts for title in sort.features)
            has_features = not names.isdisjoint(map(key, titles))
            known = (name for sort in kb.sorts.values() for name in sort.rows_named)
            return has_features or names.isdisjoint(map(key, known))
    return True


def holds_tuples(kb: KnowledgeBase, source: TableSource) -> bool:
    is_folder = isinstance(source, str | Path) and holds_images(Path(source))
    return bool(_relations(kb)) and not is_folder and not holds_rows(kb, source)


def predict_tuples(
    trained: Interpretation, statuses: Statuses, source: TableSource
) -> Iterator[ScoredTuples]:
    """A table of triples names its relations. Any other is scored by every symbol that fits."""
    kb, (text, file, is_frame) = trained.source, source_text(source)
    lines = parse_names(text, file)
    relations = {symbol.name for symbol in _relations(kb)}
    are_triples = has_header(lines) or (
        len(lines.header) > 2 and not relations.isdisjoint(lines.columns[RELATION].texts)
    )
    if are_triples:
        table = as_triples(parse_names(with_known_titles(text, file), file) if is_frame else lines)
        table = replace(table, header=table.header[:3], columns=table.columns[:3])
        asked = _triples(kb, table)
    else:
        table, symbols = _tuples(kb, lines, is_frame)
        every, places = np.arange(len(table)), range(len(table.header))
        asked = [(s, every, _individuals(kb, s, table, places)) for s in symbols]
    for start in range(0, len(table), ROWS):
        part = table.part(np.arange(start, min(start + ROWS, len(table))))
        fields: dict[str, dict[str, NDArray[Any]]] = {}
        for symbol, rows, ids in asked:
            inside = (rows >= start) & (rows < start + ROWS)
            columns = fields.setdefault(TRIPLE if are_triples else symbol.name, {})
            for name, values in _fields(trained, statuses, symbol, ids[inside]).items():
                column = columns.setdefault(name, np.empty(len(part), values.dtype))
                column[rows[inside] - start] = values
        names = map(", ".join, zip(*map(part.cells, range(len(part.header))), strict=True))
        yield ScoredTuples(part, Predictions(list(names), fields, {}), are_triples)


def _relations(kb: KnowledgeBase) -> list[Symbol]:
    return [s for s in kb.symbols.values() if s.domains[1:] and not (s.fixed or s.is_real)]


def _triples(kb: KnowledgeBase, table: Table) -> list[tuple[Symbol, Ids, Ids]]:
    """Each relation, with its rows and their individuals."""
    known = {s.name: s for s in _relations(kb) if len(s.domains) == 2 and s.values is None}
    names, codes = table.columns[RELATION]
    asked = []
    for code, name in enumerate(names):
        rows = np.flatnonzero(codes == code)
        if name not in known:
            message = f"there is no learned predicate '{name}' of two arguments"
            raise InputError(message, table.span(rows[0], RELATION), suggest(name, known))
        ids = _individuals(kb, known[name], table.part(rows), (HEAD, TAIL))
        asked.append((known[name], rows, ids))
    return asked


def _tuples(kb: KnowledgeBase, lines: Table, has_titles: bool) -> tuple[Table, list[Symbol]]:
    """The columns that name individuals, without a header; and the symbols that they fit."""
    body = lines.part(np.arange(min(1, len(lines) - 1), len(lines)))
    shares = [
        {
            sort.name: cells.map(sort.rows_named.__contains__, bool).mean()
            for sort in kb.sorts.values()
        }
        for cells in body.columns
    ]
    places = [place for place, share in enumerate(shares) if max(share.values()) >= 0.5]
    # With so few known names, the others are reported one by one.
    least, places = (0.5, places) if places[1:] else (0, list(range(len(shares))))
    for arity in range(len(places), 1, -1):
        symbols = [
            symbol
            for symbol in _relations(kb)
            if len(sorts := kb.argument_sorts(symbol.name)) == arity
            if min(found := [shares[p][s.name] for p, s in zip(places, sorts, strict=False)])
            >= least
            if max(found) > 0
        ]
        if symbols:
            break
    else:
        hint = "give a column of names for each argument of a predicate; or a head, a relation "
        hint += "and a tail on each line. 'teach' the run about new individuals first"
        message = "this run has no domain with features to score these by, and they are no pairs "
        raise InputError(f"{message}or triples of its individuals", lines.span(0, 0), hint)
    top = [lines.row(0)[place] for place in places[:arity]]
    sorts = kb.argument_sorts(symbols[0].name)
    has_titles |= len(lines) > 1 and not any(
        n in s.rows_named for n, s in zip(top, sorts, strict=True)
    )
    if not has_titles or len({*top} - {""}) < arity:
        top = [f"argument_{place + 1}" for place in range(arity)]
    columns = tuple(lines.columns[place] for place in places[:arity])
    table = Table(lines.file, tuple(top), columns, lines.lines, lines.delimiter)
    return table.part(np.arange(int(has_titles), len(table))), symbols


def _individuals(kb: KnowledgeBase, symbol: Symbol, table: Table, places: Iterable[int]) -> Ids:
    """In the shape (rows, arguments)."""
    columns = []
    for place, domain in zip(places, (kb.domains[name] for name in symbol.domains), strict=True):
        cells, named, found = table.columns[place], kb.sorts[domain.sort].rows_named, []
        for name in cells.texts:
            rows = [
                row for row in named.get(name, ()) if domain.is_root or row in domain.member_set
            ]
            if len(rows) != 1:
                span = table.span(cells.first(cells.texts == name), place)
                if rows:
                    raise InputError(
                        f"{len(rows)} rows of '{domain.name}' are named '{name}'", span
                    )
                hint = suggest(name, named.keys() - {name}) or "'teach' the run about it first"
                message = f"'{domain.name}' has no individual '{name}'"
                raise InputError(message if name else "this cell is empty", span, name and hint)
            found += rows
        columns.append(np.array(found, np.int64)[cells.codes])
    return np.stack(columns, 1)


def _fields(
    trained: Interpretation, statuses: Statuses, symbol: Symbol, ids: Ids
) -> dict[str, NDArray[Any]]:
    """No rule is about one row here, so the decision is the likeliest value."""
    chances = measures.chances(trained, symbol.name, ids.tolist()).double().numpy()
    beliefs, device = {symbol.name: chances}, trained.population.device
    coverages = statuses.coverage(symbol.name, list(torch.as_tensor(ids, device=device).T))
    decisions = Decisions(beliefs, beliefs, {symbol.name: chances.argmax(1)})
    return fields_of(symbol, decisions, coverages.cpu().numpy())
