"""The knowledge base of one batch: its rows as individuals, and what it says of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from contreason.knowledge.base import Domain, KnowledgeBase, Symbol
from contreason.knowledge.loading.rows.labels import label_facts
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.rules.batches.contents import Contents
from contreason.tables.labels import UNKNOWN
from contreason.tables.table import key


def with_batch(
    kb: KnowledgeBase, contents: Contents, kept: Mapping[str, int], columns: Sequence[ast.Column]
) -> KnowledgeBase:
    """The batch's rows take the place of the stored ones, and its labels that of theirs.

    Args:
        kept: For each sort in the batch, how many stored individuals stay, ahead of its rows.
        columns: Those that will be read.
    """
    sorts = {
        name: _sort(sort, contents, kept[name], columns) if name in kept else sort
        for name, sort in kb.sorts.items()
    }
    domains = {
        name: _domain(domain, contents, kept, len(sorts[domain.sort]))
        for name, domain in kb.domains.items()
    }
    symbols = {name: _symbol(kb, symbol, contents, kept) for name, symbol in kb.symbols.items()}
    relabelled = {s.name: symbols[s.name] for s in kb.labelled if symbols[s.name] is not s}
    statements = [
        statement
        for statement in kb.statements
        if not statement.is_label
        or next(kb.learned_atoms(statement.formula)).symbol not in relabelled
    ]
    labelled = replace(kb, symbols={name: symbols[name] for name in contents.labels})
    labels = list(label_facts(labelled, {statement.name for statement in statements}))
    return replace(
        kb,
        sorts=sorts,
        domains=domains,
        symbols=symbols | {guard.name: guard for _, guard in labels},
        statements=(*(fact for fact, _ in labels), *statements),
    )


def feature_columns(sort: Sort, contents: Contents) -> dict[str, np.ndarray]:
    """A table's features are columns too, where the batch has its rows."""
    rows = contents.rows[sort.name]
    if not sort.features or rows.shape[1:] != (len(sort.features),):
        return {}
    return dict(zip(map(key, sort.features), rows.detach().cpu().double().numpy().T, strict=True))


def _sort(sort: Sort, contents: Contents, kept: int, columns: Sequence[ast.Column]) -> Sort:
    cells = {}
    if read := [column for column in columns if column.sort == sort.name]:
        given = feature_columns(sort, contents) | contents.columns.get(sort.name, {})
        for column in read:
            stored = sort.values(column.name, column.type)[0][:kept]
            cells[column.name] = np.concatenate([stored, given[key(column.name)]])
    individuals = sort.individuals[:kept] + ("",) * len(contents.rows[sort.name])
    return replace(sort, individuals=individuals, given=cells, splits=(), points=None)


def _domain(domain: Domain, contents: Contents, kept: Mapping[str, int], size: int) -> Domain:
    if domain.sort not in kept and domain.name not in contents.members:
        return domain
    if domain.is_root:
        return replace(domain, members=range(size))
    first = kept.get(domain.sort, 0)
    stored = [row for row in domain.members[:first] if row < first]
    given = contents.members.get(domain.name, np.zeros(0, int)) + first
    return replace(domain, members=(*stored, *given.tolist()))


def _symbol(
    kb: KnowledgeBase, symbol: Symbol, contents: Contents, kept: Mapping[str, int]
) -> Symbol:
    name, sorts = symbol.name, [sort.name for sort in kb.argument_sorts(symbol.name)]
    firsts = [kept.get(sort, 0) for sort in sorts]
    if name in contents.labels:
        labels = np.concatenate([np.full(firsts[0], UNKNOWN), contents.labels[name]])
        if (targets := contents.targets.get(name)) is not None:
            targets = np.pad(targets, ((firsts[0], 0), (0, 0)), constant_values=np.nan)
        return replace(symbol, source=ast.Atom(name, ()), labels=labels, targets=targets)
    if name not in contents.tuples and kept.keys().isdisjoint(sorts):
        return symbol
    if symbol.true_for is None:
        return replace(symbol, source=None, labels=None, targets=None)
    true_for = set()
    if any(firsts):
        limits = [(place, kept[sort]) for place, sort in enumerate(sorts) if sort in kept]
        true_for = {ids for ids in symbol.true_for if all(ids[at] < end for at, end in limits)}
    if name in contents.tuples:
        true_for.update(map(tuple, (contents.tuples[name] + firsts).tolist()))
    return replace(symbol, true_for=frozenset(true_for))
