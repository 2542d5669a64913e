"""A symbol's labels: read from its domain's tables, and stated as facts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from contreason.diagnostics import (
    Diagnostic,
    InputError,
    counted,
    listing,
    suggest,
    warning,
)
from contreason.knowledge.base import Domain, KnowledgeBase, Symbol
from contreason.knowledge.loading.functions import with_targets
from contreason.knowledge.loading.rows.where import (
    doubts_about,
    having_columns,
    labelled_by,
    meeting,
)
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.tables.conditions import columns_read
from contreason.tables.labels import UNKNOWN, classes_in, read_positions
from contreason.tables.table import key
from contreason.tables.types import category, is_missing


def with_classes(symbol: Symbol, sort: Sort, notes: list[Diagnostic]) -> Symbol:
    """A concept whose values are its column's, with those that are new in the sort at the end."""
    source = symbol.source
    if symbol.kind != "concept" or source is None or not sort.tables:
        return symbol
    if not isinstance(source, ast.Atom) or source.arguments:
        hint = "a condition gives the labels of a 'predicate'"
        raise InputError("a concept takes its labels from one column", source.span, hint)
    if symbol.is_listed:
        return symbol
    known = {category(str(value)): value for value in symbol.values or ()}
    found, having = dict(known), (t for t in sort.all_tables if t.find(source.symbol) is not None)
    for table in having:
        column = table.column(source.symbol)
        cells = table.columns[column]
        if known:
            is_new = cells.map(lambda cell: not (is_missing(cell) or category(cell) in found), bool)
            if not is_new.any():
                continue
            table = table.part(np.flatnonzero(is_new))
        for value in classes_in(table, column):
            is_text = bool(known) and not symbol.numeric
            found.setdefault(category(str(value)), str(value) if is_text else value)
            if known:
                rows = table.columns[column].map(category) == category(str(value))
                count = counted(int(rows.sum()), "row")
                message = f"'{value}' is a new value of '{symbol.name}', in {count}"
                names = [*map(str, known.values())]
                hint = suggest(str(value), names) or f"so far it had {listing(names, 20)}"
                notes.append(warning(message, table.span(int(rows.argmax()), column), hint))
    return replace(symbol, values=tuple(found.values()))


def with_labels(symbol: Symbol, domain: Domain, sort: Sort, notes: list[Diagnostic]) -> Symbol:
    """The rows of a table that lacks the columns are unlabelled, if another table has them."""
    source = symbol.source
    assert source is not None
    if not sort.tables:
        raise InputError(f"'{domain.name}' has no table to take labels from", source.span)
    labels = np.full(len(sort), UNKNOWN)
    if symbol.kind == "function":
        symbol = with_targets(symbol, domain, sort)
        labels = np.array(symbol.labels)
    elif symbol.kind != "concept":
        labelled = labelled_by(sort, source)
        labels[labelled] = meeting(sort, source, labelled)[labelled]
        notes += () if isinstance(source, ast.Atom) else doubts_about(sort, source, labelled)
    elif having_columns(sort, source).any() and symbol.values:
        assert isinstance(source, ast.Atom)
        read = partial(read_positions, name=symbol.name, values=symbol.values)
        labels = sort.read(source.symbol, read, UNKNOWN)
    labels[~np.isin(np.arange(len(sort)), domain.members)] = UNKNOWN
    if (labels == UNKNOWN).all():
        raise InputError(f"no row has a label for '{symbol.name}'", source.span)
    for title in (title for title in sort.features if key(title) in columns_read(source)):
        message = f"'{title}' is a feature of this run, so it gives '{symbol.name}' its labels away"
        hint = "its accuracy will mean little; to leave the column out, train the files anew as one"
        notes.append(warning(message, source.span, hint))
    return replace(symbol, labels=labels)


def label_facts(kb: KnowledgeBase, taken: set[str]) -> Iterator[tuple[ast.Statement, Symbol]]:
    """For each value that some row is labelled with: a fact, and the predicate that guards it."""
    row = ast.Variable("x")
    for symbol in kb.labelled:
        assert symbol.labels is not None
        for position in np.unique(symbol.labels[symbol.labels != UNKNOWN]).tolist():
            value = symbol.values[position] if symbol.values else ("false", "true")[position]
            suffix = "" if symbol.width else f" {value}"
            rows = frozenset(zip(np.flatnonzero(symbol.labels == position).tolist()))
            guard = Symbol(
                "predicate", f"{symbol.name} is labelled{suffix}", symbol.domains, true_for=rows
            )
            stated = symbol.having(position, row)
            if symbol.width:
                sides = ast.Apply(symbol.name, (row,)), ast.Target(symbol.name, (row,))
                stated = ast.SmoothComparison("~=", *sides, span=symbol.span)
            bindings = (ast.Binding(row.name, symbol.domains[0]),)
            formula = ast.Quantified("forall", bindings, stated, ast.Atom(guard.name, (row,)))
            name = f"{symbol.name}_labelled" + ("" if symbol.width else f"_{value}")
            name = ast.fresh_name(name, taken)
            yield ast.Statement("fact", name, formula, is_label=True, span=symbol.span), guard
