"""Which atoms the facts leave out merely because a row is unlabelled."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import concluded, is_fact
from contreason.language import syntax as ast
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.grounding.groups import kinds_of
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

_Labels = frozenset[tuple[str, int]]


def unlabelled_rows(
    kb: KnowledgeBase, rules: Sequence[ast.Statement], sorts: Collection[str], limits: Limits
) -> dict[str, list[int]]:
    """For each symbol of one argument, the rows on which its network is better evidence.

    Such a row has no fact about the symbol, while the rows that share all its facts have facts
    that differ. What defaults conclude is never guessed.
    """
    if not sorts:
        return {}
    facts = [rule for rule in rules if is_fact(kb, rule) and rule.probability is None]
    contested = {name for rule in rules if rule.kind == "default" for name in concluded(kb, rule)}
    found: dict[str, list[int]] = {}
    for sort, groups in _rows_by_labels(kb, facts, sorts, limits).items():
        having: dict[tuple[str, int], int] = {}
        for number, labels in enumerate(groups):
            for label in labels:
                having[label] = having.get(label, 0) | 1 << number
        for labels, rows in groups.items():
            sharing = reduce(and_, (having[label] for label in labels), -1)
            seen = [symbol for (symbol, _), holders in having.items() if holders & sharing]
            for symbol in dict.fromkeys(seen):
                if seen.count(symbol) > 1 and symbol not in contested.union(dict(labels)):
                    domain = kb.domains[kb.symbols[symbol].domains[0]]
                    assert domain.sort == sort
                    found.setdefault(symbol, []).extend(r for r in rows if r in domain.member_set)
    return dict(sorted(found.items()))


def _rows_by_labels(
    kb: KnowledgeBase, facts: Sequence[ast.Statement], sorts: Collection[str], limits: Limits
) -> dict[str, dict[_Labels, list[int]]]:
    kinds = kinds_of(kb, facts)
    theory = Theory(kb, facts, limits, among=kinds)
    graph = theory.graph
    stated: dict[tuple[str, int], set[tuple[str, int]]] = {}
    for literal in graph.conjuncts(graph.all_of([c.formula for c in theory.strict if c.rule])):
        if test := graph.as_assignment(literal):
            atom = graph.keys[test[0]]
            if isinstance(atom, GroundAtom) and len(atom.individuals) == 1:
                subject = kb.argument_sorts(atom.symbol)[0].name, atom.individuals[0]
                stated.setdefault(subject, set()).add((atom.symbol, test[1]))
    groups: dict[str, dict[_Labels, list[int]]] = {sort: {} for sort in sorts}
    for sort in sorts:
        alike = kinds[sort] if kinds else {row: [row] for row in kb.domains[sort].members}
        for first, rows in alike.items():
            groups[sort].setdefault(frozenset(stated.get((sort, first), ())), []).extend(rows)
    return groups
