"""The rows of a table that a run has not stored, as further individuals of one of its sorts."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import Diagnostic, Faults, InputError, listing, suggest, warning
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.checks.definedness import is_partial, require_defined
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.loading.rows.taught_tables import with_rows
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import is_bound, row_rules
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.decisions import Decider
from contreason.tables.conditions import Where, columns_read
from contreason.tables.labels import read_labels
from contreason.tables.new_rows import (
    Convention,
    Novelties,
    ranges_of,
    settle_numbers,
    with_types_of,
)
from contreason.tables.table import Mask, Table, key

_MOST_NAMESAKES = 16
"""So many stored rows of one name are compared with a new one, to keep the time linear."""


class NewRows(NamedTuple):
    """`decider` leaves out the rules whose `where` the table cannot answer, as `notes` say."""

    rows: Rows
    decider: Decider
    notes: list[Diagnostic]


class _NewWhere(Where):
    """As on stored rows, except that any missing cell of a yes-or-no column is a no."""

    def crisp(self, leaf: ast.Formula, context: Table) -> Mask:
        if isinstance(leaf, ast.Atom):
            return np.asarray(read_labels(context, leaf, leaf.symbol, None) == 1)
        return super().crisp(leaf, context)


def settled(sort: Sort, table: Table) -> Table:
    """With the decimal marks that it leaves open taken from the training table."""
    return settle_numbers(table, Convention.of(sort.tables[0]))


def novelties_for(sort: Sort) -> Novelties:
    return Novelties(sort.encoding, ranges_of(sort.encoding, sort.columns))


def new_rows(kb: KnowledgeBase, table: Table, decider: Decider) -> NewRows:
    """Only the features, the names and the columns that rules read are read."""
    old, grown = kb.sorts[decider.sort], with_table(kb, decider.sort, table)
    formulas = [*(rule.formula for rule in kb.trainable), *kb.program.conditions()]
    for column in (c for formula in formulas for c in columns_in(formula)):
        if column.sort == old.name:
            table.column(column.name, column.span)
    ids, symbols = np.arange(len(old), len(old) + len(table)), dict(kb.symbols)
    tested = {n for rules in decider.theories for t in rules.tests for n in _predicates_in(t)}
    tested |= {n for r in kb.trainable if is_bound(kb, r) for n in _predicates_in(r.formula)}
    lacking: dict[str, list[str]] = {}
    derived_from = kb.program.behind(name for name in symbols if symbols[name].is_defined)
    for name in dict.fromkeys([*(n for f in formulas for n in _predicates_in(f)), *derived_from]):
        for condition in symbols[name].conditions:
            if kb.argument_sorts(name)[0].name != old.name:
                continue
            if absent := _absent(table, condition):
                lacking |= {name: absent} if name in tested else {}
                if name in derived_from and name not in tested:
                    table.column(absent[0], symbols[name].span)
                continue
            typed = with_types_of(old.tables[0], table, columns_read(condition))
            picked = ids[_NewWhere().evaluate(condition, typed)].tolist()
            symbols[name] = replace(
                symbols[name], true_for=frozenset([*(symbols[name].true_for or ()), *zip(picked)])
            )
    notes = [
        warning(
            f"'{table.file}' has no column {listing(sorted(absent))}, "
            f"so decisions leave out the rules that read '{name}'",
            kb.symbols[name].span,
        )
        for name, absent in lacking.items()
    ]
    rows = Rows(replace(grown, symbols=symbols), ids, _identities(old, grown.sorts[old.name], ids))
    if lacking:
        decider = decider.among(
            lambda rule: lacking.keys().isdisjoint(_predicates_in(rule.formula))
        )
    _require_defined(rows, decider)
    return NewRows(rows, decider, notes)


def _require_defined(rows: Rows, decider: Decider) -> None:
    """In the rules that decisions obey."""
    kb, faults = rows.kb, Faults()
    if dividing := [rule for rule in decider.statements if is_partial(rule.formula)]:
        present = {name: np.zeros(len(sort), bool) for name, sort in kb.sorts.items()}
        present[decider.sort][rows.ids] = True
        obeyed = (r for r in dividing if is_bound(kb, r) or row_rules(kb, [r], decider.sort))
        require_defined(kb, (rule.formula for rule in obeyed), faults, present)
    faults.raise_any()


def unanswerable(kb: KnowledgeBase, table: Table) -> set[str]:
    """The rules that read a `where` whose columns the table lacks."""
    return {
        rule.name
        for rule in kb.trainable
        for name in _predicates_in(rule.formula)
        if any(_absent(table, condition) for condition in kb.symbols[name].conditions)
    }


def _absent(table: Table, condition: ast.Formula) -> list[str]:
    return [title for title in columns_read(condition) if table.find(title) is None]


def with_table(kb: KnowledgeBase, sort: str, table: Table) -> KnowledgeBase:
    """The table's own split says nothing about this run."""
    header = tuple("" if key(title) == "split" else title for title in table.header)
    grown = with_rows(kb.sorts[sort], replace(table, header=header), None)
    domain = Domain(sort, sort, range(len(grown)))
    return replace(kb, sorts={**kb.sorts, sort: grown}, domains={**kb.domains, sort: domain})


def sort_for(kb: KnowledgeBase, table: Table, name: str | None) -> Sort:
    wanted = "images" if table.lists_images else "features"
    sorts = {sort.name: sort for sort in kb.sorts.values() if getattr(sort, wanted)}
    if not sorts:
        hint = "'teach' it about new individuals instead"
        if any(sort.is_observed for sort in kb.sorts.values()):
            hint = "give it a CSV file" if table.lists_images else "give it a folder of images"
        raise InputError(f"this run has no domain with {wanted} to score these by", None, hint)
    if name is not None:
        if name not in sorts:
            raise InputError(f"'{name}' is no domain with {wanted}", None, suggest(name, sorts))
        return sorts[name]
    lacking = {n: sum(table.find(f) is None for f in sort.features) for n, sort in sorts.items()}
    if len(fitting := [n for n, count in lacking.items() if not count]) > 1:
        raise InputError(f"these rows could be of {listing(fitting)}", None, "say which: --domain")
    return sorts[min(lacking, key=lambda n: lacking[n] / max(1, len(sorts[n].features)))]


def _predicates_in(formula: ast.Formula) -> list[str]:
    return [node.symbol for node in ast.walk(formula) if isinstance(node, ast.Atom)]


def _identities(old: Sort, grown: Sort, ids: Ids) -> Ids:
    """A row is a stored one again if it has that one's name and features. Tables reuse names."""
    named = old.rows_named
    pairs = [
        (n, stored)
        for n, name in enumerate(grown.individuals[len(old) :])
        for stored in reversed(named.get(name, ())[:_MOST_NAMESAKES])
    ]
    places, stored = np.array(pairs, np.int64).reshape(-1, 2).T
    checksums = [np.array([image.checksum for image in grown.images])] if grown.images else []
    for values in (*grown.columns, *checksums):
        new, known = values[ids[places]], values[stored]
        same = (new == known) | ((new != new) & (known != known))
        places, stored = places[same], stored[same]
    identities = ids.copy()
    identities[places] = stored
    return identities
