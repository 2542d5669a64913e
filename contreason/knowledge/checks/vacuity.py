"""Warnings for rules and queries that have no groundings."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import MAX_CASES, Crisp, TooManyCasesError, at_most
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.joins import ORIGIN, Sample
from contreason.knowledge.shapes import TRUE, conjuncts, shape_of
from contreason.language import syntax as ast
from contreason.language.printer import show

Bindings = tuple[ast.Binding, ...]


def vacuous_statements(kb: KnowledgeBase, most_tuples: int) -> Iterator[Diagnostic]:
    """A guard gets the benefit of the doubt where it would take over `most_tuples` to tell."""
    crisp = Crisp(kb, at_most(MAX_CASES))
    for statement in (*kb.trainable, *kb.queries):
        if statement.is_label or statement.is_listing or kb.is_crisp(statement.formula):
            continue
        with contextlib.suppress(TooManyCasesError):
            for part, bindings, guard in _guards(kb, statement.formula, (), TRUE):
                if _is_empty(crisp, bindings, guard, most_tuples):
                    yield _no_groundings(kb, statement, part, bindings, guard)
                    break


def _guards(
    kb: KnowledgeBase, formula: ast.Tree, outer: Bindings, known: ast.Formula
) -> Iterator[tuple[ast.Tree, Bindings, ast.Formula]]:
    """Each quantifier, outermost first, with all that the data must satisfy to reach its body."""
    parts = ast.children(formula)
    if isinstance(formula, ast.Aggregate | ast.Each):  # These may well have no cases.
        return
    if isinstance(formula, ast.Quantified):
        if formula.quantifier == "forall":
            shape = shape_of(formula)
            own, condition = shape.bindings, shape.condition
            parts = shape.antecedent, shape.conclusion
        else:
            own, parts = formula.bindings, (formula.body,)
            condition = ast.conjunction(formula.guard, formula.body)
        if not {b.name for b in own}.isdisjoint(b.name for b in outer):
            return
        outer = (*outer, *own)
        if settled := [part for part in conjuncts(condition) if kb.is_crisp(part)]:
            known = ast.conjunction(known, *settled)
            yield formula, outer, known
    for part in parts:
        if not kb.is_crisp(part):
            yield from _guards(kb, part, outer, known)


def _is_empty(crisp: Crisp, bindings: Bindings, guard: ast.Formula, most_tuples: int) -> bool:
    domains = [crisp.kb.domain_of(binding) for binding in bindings]
    # Inputs are bound later, and an empty subdomain has a warning of its own.
    if any(crisp.kb.sorts[d.sort].source == "inputs" or not d.members for d in domains):
        return False
    rows, is_sample = crisp.plan(bindings, guard).join({}, 1, Sample.of(most_tuples))
    return not is_sample and not len(rows[ORIGIN])


def _no_groundings(
    kb: KnowledgeBase,
    statement: ast.Statement,
    part: ast.Tree,
    bindings: Bindings,
    guard: ast.Formula,
) -> Diagnostic:
    is_whole = part is statement.formula
    subject = f"'{statement.name}'" if is_whole else f"this quantifier of '{statement.name}'"
    span = statement.span if is_whole else part.span
    if columns_in(guard):
        message = f"{subject} has no groundings today: no row satisfies {show(guard)}"
        hint = "it teaches nothing, but still applies to new rows that do; check the values"
        return warning(message, span, "check the values" if statement.kind == "query" else hint)
    ranges = listing(f"{b.name} in {b.domain}" for b in bindings)
    message = f"{subject} has no groundings: nothing satisfies {show(guard)}, with {ranges}"
    narrowed = [b.domain for b in bindings if not kb.domain_of(b).is_root]
    if shared := next((name for name in narrowed if narrowed.count(name) > 1), None):
        hint = f"'x, y in {shared}' puts both in {shared}; give each variable its own domain"
        return warning(message, span, hint)
    return warning(message, span, "check the guard, and the facts that it reads")
