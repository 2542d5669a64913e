"""Rules as schemas: grounded over a few generic individuals, about whom nothing is known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations, product
from math import prod
from typing import NamedTuple

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignment, individuals
from contreason.knowledge.evidence import joint_truths, tested_column
from contreason.knowledge.shapes import is_fact, is_ground, named_individuals
from contreason.language import syntax as ast
from contreason.language.evaluation import Leaf
from contreason.logic.grounding.grounder import GroundAtom, Grounder
from contreason.logic.grounding.propositions import TRUE
from contreason.logic.grounding.reals import closed
from contreason.logic.limits import Limits

Signature = tuple[str, ...]
"""The sort of each generic individual. Number `i` has the index `-1 - i`."""


class Membership(NamedTuple):
    """The key of the variable that a generic individual is in a subdomain."""

    domain: str
    individual: int


class Evidence(NamedTuple):
    """The key of the variable that a test of generic individuals' columns holds."""

    test: ast.Missing | ast.Comparison


class Others(NamedTuple):
    """The key of the variable that stands for a quantifier's cases outside the generic world."""

    formula: ast.Formula


def is_schema(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """Whether the rule is general. A rule over propositions alone is; a ground fact is not."""
    if rule.probability not in (None, 1) or rule.is_label or rule.is_listing:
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
        """Which subdomains, fixed predicates and tests of columns include or exclude which.

        Between tests of one column, that follows from their values. Otherwise the rows show it.
        """
        formulas = list(self._column_constraints())
        for number, sort in enumerate(self.signature):
            groups = [
                (self.propositions.test(variable, 1), rows, _column_of(key))
                for key, rows in self._groups(sort, -1 - number)
                if rows and (variable := self.propositions.find(key)) is not None
            ]
            for (inner, inner_rows, column), (outer, outer_rows, same) in permutations(groups, 2):
                if inner_rows <= outer_rows and not (column and column == same):
                    formulas.append(self.propositions.implies(inner, outer))
            for (one, rows, column), (other, other_rows, same) in combinations(groups, 2):
                if rows.isdisjoint(other_rows) and not (column and column == same):
                    formulas.append(self.propositions.implies(one, -other))
        return formulas

    def _column_constraints(self) -> Iterator[int]:
        graph, tests = self.propositions, dict[ast.Column | None, list[Evidence]]()
        for key in graph.keys:
            if isinstance(key, Evidence):
                tests.setdefault(_column_of(key), []).append(key)
        for keys in (keys for column, keys in tests.items() if column):
            signs = 2 * joint_truths([key.test for key in keys]) - 1
            flags = signs * [graph.flag(key) for key in keys]
            yield graph.any_of(map(graph.all_of, flags.tolist()))

    def _groups(self, sort: str, generic: int) -> Iterator[tuple[object, frozenset[int]]]:
        everyone, row = self.data.range_of(sort), placeholder(generic)
        for key in (key for key in self.propositions.keys if isinstance(key, Evidence)):
            if _individuals_read(key.test) == {row}:
                truths = self.data.evaluate(key.test, {f"#{-generic}": everyone})
                yield key, frozenset(everyone[truths].tolist())
        for domain in self.kb.domains.values():
            if domain.sort == sort and not domain.is_root:
                yield Membership(domain.name, generic), domain.member_set
        for symbol in self.kb.symbols.values():
            sorts = self.kb.argument_sorts(symbol.name) if symbol.from_table else ()
            if [s.name for s in sorts] == [sort]:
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
        named = ast.substitute(formula, {name: placeholder(i) for name, i in context.items()})
        others = self.propositions.flag(Others(_anonymous(named)))
        parts, graph = (super().quantified(formula, context), others), self.propositions
        return graph.all_of(parts) if formula.quantifier == "forall" else graph.any_of(parts)

    def evaluate(self, formula: ast.Formula, context: Assignment) -> int:
        """A count rests on individuals that this world lacks."""
        if isinstance(formula, ast.Comparison) and not is_ground(formula):
            return self.propositions.flag(Others(closed(formula, context)))
        return super().evaluate(formula, context)

    def atom(self, atom: ast.Atom, context: Assignment) -> int:
        """A derivation rests on individuals that this world lacks."""
        return self.propositions.flag(self._key(atom, context, 0))

    def crisp(self, leaf: Leaf, context: Assignment) -> int:
        """What the data says of a generic individual is open, except whether it is another."""
        match leaf:
            case ast.Atom(symbol, terms) if min(ids := individuals(terms, context), default=0) < 0:
                return self.propositions.flag(GroundAtom(symbol, ids))
            case ast.Member(_, domain) if self.kb.domains[domain].is_root:
                return TRUE
            case ast.Member(ast.Variable(name), domain) if context[name] < 0:
                return self.propositions.flag(Membership(domain, context[name]))
            case ast.Missing() | ast.Comparison() if _individuals_read(leaf) and any(
                context[name] < 0 for name in ast.free_variables(leaf)
            ):
                named = {name: placeholder(i) for name, i in context.items()}
                return self.propositions.flag(Evidence(ast.substitute(leaf, named)))
        return super().crisp(leaf, context)


def placeholder(individual: int) -> ast.Term:
    """The term for an individual of a generic world: a variable if it is generic."""
    return ast.Variable(f"#{-individual}") if individual < 0 else ast.Constant("", "", individual)


def _individuals_read(test: ast.Tree) -> set[ast.Tree]:
    """The individuals whose columns or numbers a test reads."""
    reads = (
        node for node in ast.walk(test) if isinstance(node, ast.Column | ast.Numeral | ast.Point)
    )
    return {ast.children(node)[0] for node in reads}


def _column_of(key: object) -> ast.Column | None:
    return tested_column(key.test) if isinstance(key, Evidence) else None


def _anonymous(formula: ast.Quantified) -> ast.Quantified:
    """The same key for formulas that differ only in the names of their variables."""
    names = {b.name: ast.Variable(f"@{number}") for number, b in enumerate(formula.bindings)}
    return ast.Quantified(
        formula.quantifier,
        tuple(replace(binding, name=names[binding.name].name) for binding in formula.bindings),
        ast.substitute(formula.body, names),
        formula.guard and ast.substitute(formula.guard, names),
    )
