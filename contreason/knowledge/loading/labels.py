"""A symbol's labels: read from its domain's tables, and stated as facts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from contreason.diagnostics import Diagnostic, Faults, InputError, warning
from contreason.knowledge.base import Domain, KnowledgeBase, Sort, Symbol
from contreason.knowledge.evidence import columns_in
from contreason.language import syntax as ast
from contreason.tables.conditions import columns_read, doubts
from contreason.tables.labels import UNKNOWN, classes_in, labelled_rows, read_labels
from contreason.tables.table import Table, key
from contreason.tables.types import category


def with_labels(
    symbol: Symbol, domain: Domain, sort: Sort, first: Sequence[Table], notes: list[Diagnostic]
) -> Symbol:
    """The rows of a table that lacks the columns are unlabelled, if another table has them.

    A concept's values are those in the `first` tables: rows taught later cannot widen its network.
    """
    source = symbol.source
    assert source is not None
    if not sort.tables:
        raise InputError(f"'{domain.name}' has no table to take labels from", source.span)
    wanted = columns_read(source)
    having = [t for t in sort.tables if all(t.find(title) is not None for title in wanted)]
    having = having or [sort.tables[0]]
    if symbol.kind == "concept":
        if not isinstance(source, ast.Atom) or source.arguments:
            hint = "a condition gives the labels of a 'predicate'"
            raise InputError("a concept takes its labels from one column", source.span, hint)
        found: dict[str, int | str] = {}
        for table in (table for table in having if table in first and not symbol.values):
            for value in classes_in(table, table.column(source.symbol, source.span)):
                found.setdefault(category(str(value)), value)
        symbol = replace(symbol, values=symbol.values or tuple(found.values()))
    labels = np.concatenate(
        [
            read_labels(table, source, symbol.name, symbol.values)
            if table in having and symbol.values != ()
            else np.full(len(table), UNKNOWN)
            for table in sort.tables
        ]
    )
    labels[~np.isin(np.arange(len(sort)), domain.members)] = UNKNOWN
    if (labels == UNKNOWN).all():
        raise InputError(f"no row has a label for '{symbol.name}'", source.span)
    for title in (title for title in sort.features if key(title) in wanted):
        message = f"'{title}' is a feature of this run, so it gives '{symbol.name}' its labels away"
        hint = "its accuracy will mean little; to leave the column out, train the files anew as one"
        notes.append(warning(message, source.span, hint))
    if not isinstance(source, ast.Atom):
        notes += doubts([t.part(np.flatnonzero(labelled_rows(t, source))) for t in having], source)
    return replace(symbol, labels=labels)


def label_facts(kb: KnowledgeBase, taken: set[str]) -> Iterator[tuple[ast.Statement, Symbol]]:
    """For each value that some row is labelled with: a fact, and the predicate that guards it."""
    row = ast.Variable("x")
    for symbol in kb.labelled:
        assert symbol.labels is not None
        for position in np.unique(symbol.labels[symbol.labels != UNKNOWN]).tolist():
            value = symbol.values[position] if symbol.values else ("false", "true")[position]
            rows = frozenset(zip(np.flatnonzero(symbol.labels == position).tolist()))
            guard = Symbol(
                "predicate", f"{symbol.name} is labelled {value}", symbol.domains, true_for=rows
            )
            atom = ast.Atom(symbol.name, (row,))
            stated: ast.Formula = atom if position else ast.Not(atom)
            if symbol.values:
                stated = ast.Comparison("=", ast.Apply(symbol.name, (row,)), ast.Value(value))
            bindings = (ast.Binding(row.name, symbol.domains[0]),)
            formula = ast.Quantified("forall", bindings, stated, ast.Atom(guard.name, (row,)))
            name = f"{symbol.name}_labelled_{value}"
            while name in taken:
                name += "_"
            yield ast.Statement("fact", name, formula, is_label=True, span=symbol.span), guard


def refuse_labels_as_evidence(
    kb: KnowledgeBase, statements: Sequence[ast.Statement], faults: Faults
) -> None:
    """Held-out rows must not show theirs, and new rows have none. A query may read them."""
    holders = {
        (kb.argument_sorts(symbol.name)[0].name, title): symbol.name
        for symbol in kb.labelled
        for title in columns_read(symbol.source or ast.Truth(True))
    }
    for rule in (rule for rule in statements if holders and rule.kind != "query"):
        for column in columns_in(rule.formula):
            if name := holders.get((column.sort, key(column.name))):
                message = f"'{column.name}' holds the labels of '{name}', so no rule may read it"
                faults.add(message, column.span, f"write the rule about '{name}'")
