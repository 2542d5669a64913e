"""The ground literals that facts state, and the fixed predicates that they fill."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from contreason.knowledge.base import Individuals, KnowledgeBase, Symbol
from contreason.knowledge.crisp import MAX_CASES, Crisp, at_most, individuals
from contreason.knowledge.shapes import TRUE, is_fact, is_random, literals, shape_of
from contreason.language import syntax as ast


def stated_literals(
    kb: KnowledgeBase, rule: ast.Statement, limit: int = MAX_CASES
) -> Iterator[tuple[str, Individuals, bool]]:
    """The ground literals that a fact states outright."""
    if not is_fact(kb, rule) or is_random(rule):
        return
    shape = shape_of(rule.formula)
    stated = literals(shape.conclusion, sign=rule.probability != 0)
    if stated and kb.is_crisp(shape.antecedent):
        cases: Iterator[dict[str, int]] = iter([{}])
        if shape.bindings or shape.condition != TRUE:
            cases = Crisp(kb, at_most(limit, rule)).assignments(shape.bindings, shape.condition, {})
        for assignment in cases:
            for atom, sign in stated:
                yield atom.symbol, individuals(atom.arguments, assignment), sign


def with_fixed_facts(kb: KnowledgeBase) -> dict[str, Symbol]:
    """A fixed predicate is true exactly where its table or a fact says so."""
    true_for: dict[str, set[Individuals]] = {
        name: set(symbol.true_for)
        for name, symbol in kb.symbols.items()
        if symbol.true_for is not None and not symbol.is_defined
    }
    for statement in kb.statements if true_for else ():
        shape = shape_of(statement.formula)
        states_fixed = any(
            isinstance(node, ast.Atom) and node.symbol in true_for
            for node in ast.walk(shape.conclusion)
        )
        if states_fixed and shape.condition == TRUE:
            for symbol, arguments, sign in stated_literals(kb, statement):
                if symbol in true_for and sign:
                    true_for[symbol].add(arguments)
    return {
        name: replace(symbol, true_for=frozenset(true_for[name])) if name in true_for else symbol
        for name, symbol in kb.symbols.items()
    }
