"""Where the data and the definitions of a later knowledge base differ from an earlier one's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.definitions.program import cases_in
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.row_rules import ROW
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.tables.features import is_absent
from contreason.tables.table import Mask

Subjects = list[tuple[str, Sequence[int] | np.ndarray]]
"""Individuals, each group with its sort."""


def new_cells(old: Sort, new: Sort, place: int) -> Mask:
    """For each old row, whether this feature has gained a value: in a gap, or in a new column."""
    was_absent = is_absent(old.columns[place]) if place < len(old.columns) else True
    return np.asarray(was_absent & ~is_absent(new.columns[place][: len(old)]))


def with_new_cells(before: KnowledgeBase, after: KnowledgeBase, sort: str) -> Mask:
    new = after.sorts[sort]
    old, gained = before.sorts.get(sort, new), np.zeros(len(new), bool)
    for place in range(len(new.columns)):
        gained[: len(old)] |= new_cells(old, new, place)
    return gained


def with_new_data(before: KnowledgeBase, after: KnowledgeBase, formula: ast.Formula) -> Subjects:
    """The individuals for which a domain, fixed predicate or column that it reads differs."""
    found = Subjects()
    for node in ast.walk(formula):
        domains = [node.domain] if isinstance(node, ast.Member) else []
        if isinstance(node, ast.Binder):
            domains += (after.domain_of(binding).name for binding in node.bindings)
        for old, new in ((before.domains[name], after.domains[name]) for name in domains):
            if old.members != new.members:
                found.append((new.sort, np.setxor1d(old.members, new.members)))
        if not isinstance(node, ast.Atom):
            continue
        if after.symbols[node.symbol].is_defined:
            found += derived_anew(before, after, node.symbol)
        elif (now := after.symbols[node.symbol].true_for) is not None:
            then = before.symbols[node.symbol].true_for if node.symbol in before.symbols else ()
            sorts = (sort.name for sort in after.argument_sorts(node.symbol))
            arguments = zip(*now.symmetric_difference(then or ()), strict=True)
            found += zip(sorts, arguments, strict=False)
    for column in columns_in(formula):
        known = len(before.sorts[column.sort].corrections)
        corrections = after.sorts[column.sort].corrections[known:]
        found += ((column.sort, ids) for t, ids in corrections if t.find(column.name) is not None)
    return [(sort, ids) for sort, ids in found if len(ids)]


def derived_anew(before: KnowledgeBase, after: KnowledgeBase, name: str) -> Subjects:
    """The earlier individuals of whom other data may derive something else."""
    if name not in before.symbols:
        return []
    everyone: Subjects = [(s.name, range(len(s))) for s in before.argument_sorts(name)]
    if len(everyone) == 1 and before.symbols[name].fixed and after.symbols[name].fixed:
        atom, ids = ast.Atom(name, (ROW,)), np.array(everyone[0][1], np.int64)
        then, now = (Crisp(kb).evaluate(atom, {ROW.name: ids}) for kb in (before, after))
        return [(everyone[0][0], ids[np.broadcast_to(then != now, len(ids))])]
    if is_redefined(before, after, {*after.program.behind([name])}):
        return []
    fixed = (n for n in after.program.behind([name]) if not after.symbols[n].is_defined)
    read = [*(ast.Atom(n, ()) for n in fixed), *cases_in(after.program.goals_behind(name))]
    changed = with_new_data(before, after, ast.Connective("and", tuple(read)))
    is_old = any(min(ids) < len(before.sorts[sort]) for sort, ids in changed)
    return everyone if is_old else []


def is_redefined(before: KnowledgeBase, after: KnowledgeBase, symbols: set[str]) -> bool:
    changed = {*before.definitions} ^ {*after.definitions}
    return any(head.symbol in symbols for definition in changed for head in definition.heads)


def can_ask(kb: KnowledgeBase, formula: ast.Formula) -> bool:
    """Whether `kb` has all the symbols, domains and individuals of a later run's formula."""
    for node in ast.walk(formula):
        match node:
            case ast.Atom(symbol) | ast.Apply(symbol) if symbol not in kb.symbols:
                return False
            case ast.Comparison(_, ast.Apply(symbol), ast.Value(str() as value)) if (
                symbol in kb.symbols and value not in kb.symbols[symbol].choices
            ):
                return False
            case ast.Constant(_, sort, index) if index >= len(kb.sorts.get(sort, ())):
                return False
            case ast.Member(_, domain) if domain not in kb.domains:
                return False
            case ast.Quantified() | ast.Aggregate() if any(
                b.domain not in kb.domains for b in node.bindings
            ):
                return False
    return all(kb.sorts[column.sort].find(column.name) for column in columns_in(formula))
