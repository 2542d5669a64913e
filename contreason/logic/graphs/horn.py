"""Rules about a graph's relations as Horn clauses: some triples, and one that follows from them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import TRUE, is_random
from contreason.language import syntax as ast

_MOST_CLAUSES = 64


class HornClause(NamedTuple):
    """`forall bindings where tests: premises -> head`, whose head is false unless `sign`.

    The premises and the head are atoms of a graph. The data alone settles the tests.
    """

    rule: ast.Statement
    bindings: tuple[ast.Binding, ...]
    tests: ast.Formula
    premises: tuple[ast.Atom, ...]
    head: ast.Atom
    sign: bool

    @property
    def body(self) -> ast.Formula:
        conclusion = self.head if self.sign else ast.Not(self.head)
        premises = ast.conjunction(*self.premises)
        return ast.Connective("->", (premises, conclusion)) if self.premises else conclusion


class _Case(NamedTuple):
    """Some individuals for the `bindings` make all `parts` true: literals and crisp formulas."""

    bindings: tuple[ast.Binding, ...]
    parts: tuple[ast.Formula, ...]


class _NotHornError(Exception):
    pass


def is_about_graphs(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """Whether every learned symbol that a trainable rule mentions is a graph's relation."""
    return all(kb.symbols[atom.symbol].in_graph for atom in kb.learned_atoms(rule.formula))


def reads_a_graph(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    atoms = kb.learned_atoms(rule.formula) if kb.graphs else ()
    return any(kb.symbols[atom.symbol].in_graph for atom in atoms)


def graph_rules(kb: KnowledgeBase) -> list[ast.Statement]:
    return [rule for rule in kb.trainable if is_about_graphs(kb, rule)] if kb.graphs else []


def horn_clauses(kb: KnowledgeBase, rule: ast.Statement) -> list[HornClause] | None:
    """Clauses that say what the rule says, or `None` if there are none such.

    A strict rule that only forbids some triples together gives a clause for each of them.
    """
    if rule.kind == "closed" or is_random(rule):
        return None
    try:
        breaches = _cases(kb, rule.formula, rule.probability == 0, set())
        return [clause for breach in breaches for clause in _against(kb, rule, breach)]
    except _NotHornError:
        return None


def _against(kb: KnowledgeBase, rule: ast.Statement, breach: _Case) -> Iterator[HornClause]:
    """The clauses that rule out one way of breaking a rule. Its parts are in the order written."""
    tests = ast.conjunction(*filter(kb.is_crisp, breach.parts))
    learned = [part for part in breach.parts if not kb.is_crisp(part)]
    atoms = [next(kb.learned_atoms(part)) for part in learned]
    denied = [place for place, part in enumerate(learned) if isinstance(part, ast.Not)]
    places = denied or range(len(learned))
    if rule.kind == "default":
        places = [place for place in places if place == len(learned) - 1]
    if len(denied) > 1 or (learned and not places):
        raise _NotHornError
    for place in places:
        head, premises = atoms[place], (*atoms[:place], *atoms[place + 1 :])
        yield HornClause(rule, breach.bindings, tests, premises, head, bool(denied))  # type: ignore[arg-type]


def _cases(kb: KnowledgeBase, formula: ast.Formula, truth: bool, taken: set[str]) -> list[_Case]:
    """The ways for a formula to have this truth: its disjunctive normal form.

    `taken` collects the names of the variables, which are renamed apart.
    """

    def each(*parts: tuple[ast.Formula, bool]) -> list[list[_Case]]:
        return [_cases(kb, part, wanted, taken) for part, wanted in parts]

    def every(*parts: tuple[ast.Formula, bool]) -> list[_Case]:
        if prod(map(len, ways := each(*parts))) > _MOST_CLAUSES:
            raise _NotHornError
        return [
            _Case(sum((c.bindings for c in cases), ()), sum((c.parts for c in cases), ()))
            for cases in product(*ways)
        ]

    def some(*parts: tuple[ast.Formula, bool]) -> list[_Case]:
        return [case for cases in each(*parts) for case in cases]

    if isinstance(formula, ast.Atom) or kb.is_crisp(formula):
        return [_Case((), (formula if truth else ast.negation(formula),))]
    match formula:
        case ast.Not(operand):
            return some((operand, not truth))
        case ast.Connective("and" | "or" as operator, operands):
            joined = every if (operator == "and") == truth else some
            return joined(*((operand, truth) for operand in operands))
        case ast.Connective("->", (left, right)):
            return (some if truth else every)((left, not truth), (right, truth))
        case ast.Connective("<->", (left, right)) if not truth:
            return every((left, True), (right, False)) + every((right, True), (left, False))
        case ast.Quantified(quantifier, bindings, body, guard) if (quantifier == "exists") == truth:
            names = {}
            for binding in bindings:
                taken.add(name := ast.fresh_name(binding.name, taken, "'"))
                names[binding.name] = ast.Variable(name)
            apart = tuple(replace(b, name=names[b.name].name) for b in bindings)
            guard, body = (ast.substitute(part, names) for part in (guard or TRUE, body))
            cases = every((guard, True), (body, truth))
            return [case._replace(bindings=apart + case.bindings) for case in cases]
    raise _NotHornError
