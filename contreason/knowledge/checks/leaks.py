"""Labels are no evidence: held-out rows must hide theirs, and new rows have none.

A query may read them. So may a subdomain's `where`, since decisions leave out the rules about it.
"""

from __future__ import annotations

from collections.abc import Iterator

from contreason.diagnostics import Diagnostic, Faults, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.shapes import literals, shape_of
from contreason.language import syntax as ast
from contreason.tables.conditions import columns_read, comparisons_in
from contreason.tables.table import key


def refuse_labels_as_evidence(kb: KnowledgeBase, faults: Faults) -> None:
    if not (holders := _holders(kb)):
        return
    for formula in (*(rule.formula for rule in kb.rules), *kb.program.conditions()):
        for column in columns_in(formula):
            if name := holders.get((column.sort, key(column.name))):
                message = f"'{column.name}' holds the labels of '{name}', so no rule may read it"
                faults.add(message, column.span, f"write the rule about '{name}'")


def leaked_labels(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    """Warns of each fixed predicate that is made from labels, and that a trainable rule reads."""
    if not (holders := _holders(kb)):
        return
    for predicate, sort, condition in _wheres_behind_fixed_predicates(kb):
        for column, _ in comparisons_in(condition):
            if (name := holders.get((sort, key(column.text)))) and _is_read(kb, predicate):
                yield warning(
                    f"'{column.text}' holds the labels of '{name}', "
                    f"so the rules that read '{predicate}' give them away",
                    condition.span,
                    f"held-out accuracy will mean little; write those rules about '{name}'",
                )


def _holders(kb: KnowledgeBase) -> dict[tuple[str, str], str]:
    """For each column of labels, by its sort and its key, the symbol that they are for."""
    return {
        (kb.argument_sorts(symbol.name)[0].name, title): symbol.name
        for symbol in kb.labelled
        for title in columns_read(symbol.source or ast.Truth(True))
    }


def _wheres_behind_fixed_predicates(kb: KnowledgeBase) -> Iterator[tuple[str, str, ast.Formula]]:
    """Each with its sort: the predicate's own, and that of a subdomain of which it is stated."""
    for name, symbol in kb.symbols.items():
        yield from ((name, kb.argument_sorts(name)[0].name, c) for c in symbol.conditions)
    for shape in (shape_of(rule.formula) for rule in kb.rules):
        for domain in map(kb.domain_of, shape.bindings):
            for atom, sign in literals(shape.conclusion) or ():
                if sign and kb.symbols[atom.symbol].true_for:
                    yield from ((atom.symbol, domain.sort, c) for c in domain.conditions)


def _is_read(kb: KnowledgeBase, predicate: str) -> bool:
    nodes = (node for rule in kb.trainable for node in ast.walk(rule.formula))
    read = {node.symbol for node in nodes if isinstance(node, ast.Atom)}
    return predicate in kb.program.behind([*read, *(symbol.name for symbol in kb.labelled)])
