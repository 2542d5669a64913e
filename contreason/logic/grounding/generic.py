"""Rules as schemas: grounded over a few generic individuals, about whom nothing is known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations, product
from math import prod
from typing import NamedTuple

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignment, individuals
from contreason.knowledge.shapes import is_fact, is_ground, named_individuals
from contreason.language import syntax as ast
from contreason.language.evaluation import Leaf
from contreason.logic.grounding.grounder import GroundAtom, Grounder
from contreason.logic.grounding.propositions import TRUE
from contreason.logic.limits import Limits

Signature = tuple[str, ...]
"""The sort of each generic individual. Number `i` has the index `-1 - i`."""


class Membership(NamedTuple):
    """The key of the variable that a generic individual is in a subdomain."""

    domain: str
    individual: int


class Others(NamedTuple):
    """The key of the variable that stands for a quantifier's cases outside the generic world."""

    formula: ast.Quantified


def is_schema(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """Whether the rule is general. A rule over propositions alone is; a ground fact is not."""
    if rule.probability not in (None, 1):
        return False
    if not is_ground(rule.formula):
        return True
    return not is_fact(kb, rule) and not named_individuals(rule.formula)


def signature_of(kb: KnowledgeBase, bindings: Sequence[ast.Binding]) -> Signature:
    return tuple(kb.domain_of(binding).sort for binding in bindings)


def generic_assignment(bindings: Sequence[ast.Binding]) -> dict[str, int]:
    return {binding.name: -1 - number for number, binding in enumerate(bindings)}


class GenericWorld(Grounder):
    """Quantifiers range over the generic individuals and those that `rules` name."""

    def __init__(
        self,
        kb: KnowledgeBase,
        limits: Limits,
        signature: Signature,
        rules: Iterable[ast.Statement],
    ) -> None:
        super().__init__(kb, limits)
        self.signature = signature
        self.universe: dict[str, list[int]] = {sort: [] for sort in kb.sorts}
        for number, sort in enumerate(signature):
            self.universe[sort].append(-1 - number)
        for named in dict.fromkeys(c for rule in rules for c in named_individuals(rule.formula)):
            self.universe[named.sort].append(named.index)

    def admitted(self, bindings: Sequence[ast.Binding], assignment: Assignment) -> int:
        members = (ast.Member(ast.Variable(b.name), self.kb.domain_of(b).name) for b in bindings)
        return self.propositions.all_of(self.crisp(member, assignment) for member in members)

    def row_constraints(self) -> list[int]:
        """Which subdomains, and fixed predicates read from a table, include or exclude which."""
        formulas = []
        for number, sort in enumerate(self.signature):
            groups = [
                (self.propositions.test(variable, 1), rows)
                for key, rows in self._groups(sort, -1 - number)
                if rows and (variable := self.propositions.find(key)) is not None
            ]
            for (inner, inner_rows), (outer, outer_rows) in permutations(groups, 2):
                if inner_rows <= outer_rows:
                    formulas.append(self.propositions.implies(inner, outer))
            for (one, rows), (other, other_rows) in combinations(groups, 2):
                if rows.isdisjoint(other_rows):
                    formulas.append(self.propositions.implies(one, -other))
        return formulas

    def _groups(self, sort: str, generic: int) -> Iterator[tuple[object, frozenset[int]]]:
        for domain in self.kb.domains.values():
            if domain.sort == sort and not domain.is_root:
                yield Membership(domain.name, generic), domain.member_set
        for symbol in self.kb.symbols.values():
            if symbol.from_table and [s.name for s in self.kb.argument_sorts(symbol.name)] == [
                sort
            ]:
                rows = frozenset(row for (row,) in symbol.true_for or ())
                yield GroundAtom(symbol.name, (generic,)), rows

    def _choices(
        self, bindings: Sequence[ast.Binding], guard: ast.Formula, outer: Assignment
    ) -> Iterator[tuple[Assignment, int]]:
        ranges = [self.universe[sort] for sort in signature_of(self.kb, bindings)]
        self._spend(prod(map(len, ranges)))
        for choice in product(*ranges):
            assignment = {**outer, **{b.name: i for b, i in zip(bindings, choice, strict=True)}}
            within = self.admitted(bindings, assignment), self.evaluate(guard, assignment)
            yield assignment, self.propositions.all_of(within)

    def quantified(self, formula: ast.Quantified, context: Assignment) -> int:
        closed = ast.substitute(formula, {name: placeholder(i) for name, i in context.items()})
        others = self.propositions.flag(Others(_anonymous(closed)))
        inside = super().quantified(formula, context)
        join = (
            self.propositions.all_of if formula.quantifier == "forall" else self.propositions.any_of
        )
        return join((inside, others))

    def crisp(self, leaf: Leaf, context: Assignment) -> int:
        """What the data says of a generic individual is open, except whether it is another."""
        match leaf:
            case ast.Atom(symbol, terms) if min(ids := individuals(terms, context), default=0) < 0:
                return self.propositions.flag(GroundAtom(symbol, ids))
            case ast.Member(_, domain) if self.kb.domains[domain].is_root:
                return TRUE
            case ast.Member(ast.Variable(name), domain) if context[name] < 0:
                return self.propositions.flag(Membership(domain, context[name]))
        return super().crisp(leaf, context)


def placeholder(individual: int) -> ast.Term:
    """The term for an individual of a generic world: a variable if it is generic."""
    return ast.Variable(f"#{-individual}") if individual < 0 else ast.Constant("", "", individual)


def _anonymous(formula: ast.Quantified) -> ast.Quantified:
    """The same key for formulas that differ only in the names of their variables."""
    names = {b.name: ast.Variable(f"@{number}") for number, b in enumerate(formula.bindings)}
    return ast.Quantified(
        formula.quantifier,
        tuple(replace(binding, name=names[binding.name].name) for binding in formula.bindings),
        ast.substitute(formula.body, names),
        formula.guard and ast.substitute(formula.guard, names),
    )
