"""Rules narrowed to the groundings whose premises are known triples, which a join can list.

A rule of three variables has millions of groundings on a small graph, and nearly all of them hold
only because nothing says that their premises do.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.shapes import TRUE, conjuncts, shape_of
from contreason.language import syntax as ast
from contreason.logic.graphs.chaining import SUPPORTED, Chaining, chaining_of
from contreason.logic.graphs.horn import HornClause
from contreason.logic.grounding.groups import rule_groups
from contreason.logic.limits import Limits


def on_known_triples(kb: KnowledgeBase, limits: Limits) -> KnowledgeBase:
    """For training and measuring: each premise that is a triple becomes a guard."""
    if not kb.graphs:
        return kb
    guards = _Guards(chaining_of(kb, limits), SUPPORTED)
    rules = {rule.name: guards.narrowed(rule, keep_premises=False) for rule in kb.trainable}
    return guards.with_rules(rules)


def for_consistency(kb: KnowledgeBase, limits: Limits) -> KnowledgeBase:
    """For finding contradictions: premises stay, and rules that deny nothing are left out."""
    if not kb.graphs:
        return kb
    chaining = chaining_of(kb, limits)
    guards, rules = _Guards(chaining, 0), dict[str, ast.Statement | None]()
    for group in rule_groups(kb, kb.trainable):
        found = (chaining.clauses.get(rule.name) for rule in group)
        is_safe = all(some and all(clause.sign for clause in some) for some in found)
        for rule in group:
            # A rule that trains like a default is no reason to retract a listed triple.
            is_out = is_safe or rule.name in chaining.doubted
            rules[rule.name] = None if is_out else guards.narrowed(rule, keep_premises=True)
    return guards.with_rules(rules)


class _Guards:
    """Makes a fixed predicate of each relation's triples that have at least this weight."""

    def __init__(self, chaining: Chaining, least: float) -> None:
        self._chaining, self._kb, self._least = chaining, chaining.kb, least
        self._symbols: dict[str, Symbol] = {}

    def narrowed(self, rule: ast.Statement, *, keep_premises: bool) -> ast.Statement:
        clauses, shape = self._chaining.clauses.get(rule.name), shape_of(rule.formula)
        if clauses and any(clause.premises and clause.bindings for clause in clauses):
            parts = (self._clause(clause, keep_premises) for clause in clauses)
            return replace(rule, formula=ast.conjunction(*parts))
        premises = [p for p in conjuncts(shape.antecedent) if self._is_triple(p)]
        if rule.kind == "closed" or not (premises and shape.bindings):
            return rule
        others = ast.conjunction(*(p for p in conjuncts(shape.antecedent) if p not in premises))
        body = shape._replace(guard=TRUE, antecedent=others).body
        body = shape.flattened.body if keep_premises or self._kb.is_crisp(body) else body
        guard = ast.conjunction(shape.guard, *map(self._known, premises))
        outer = rule.formula
        assert isinstance(outer, ast.Quantified)
        return replace(
            rule, formula=replace(outer, bindings=shape.bindings, body=body, guard=guard)
        )

    def with_rules(self, rules: Mapping[str, ast.Statement | None]) -> KnowledgeBase:
        statements = (rules.get(s.name, s) for s in self._kb.statements)
        symbols = {**self._kb.symbols, **self._symbols}
        return replace(self._kb, symbols=symbols, statements=tuple(filter(None, statements)))

    def _clause(self, clause: HornClause, keep_premises: bool) -> ast.Formula:
        guard = ast.conjunction(clause.tests, *map(self._known, clause.premises))
        body = (clause if keep_premises else clause._replace(premises=())).body
        if not clause.bindings:
            return ast.Connective("->", (guard, body))
        return ast.Quantified("forall", clause.bindings, body, guard)

    def _is_triple(self, formula: ast.Formula) -> bool:
        return isinstance(formula, ast.Atom) and self._kb.symbols[formula.symbol].in_graph

    def _known(self, atom: ast.Formula) -> ast.Atom:
        assert isinstance(atom, ast.Atom)
        name, pairs = f"{atom.symbol} is known", self._chaining.true[atom.symbol]
        if name not in self._symbols:
            pairs = pairs.part(pairs.weights >= self._least)
            true_for = frozenset(zip(pairs.heads.tolist(), pairs.tails.tolist(), strict=True))
            domains = self._kb.symbols[atom.symbol].domains
            self._symbols[name] = Symbol("predicate", name, domains, true_for=true_for)
        return replace(atom, symbol=name)
