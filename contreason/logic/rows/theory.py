"""The rules about one row, with a variable for each symbol and for each test of the data."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.crisp import Assignment
from contreason.knowledge.row_rules import ROW, RowRule
from contreason.knowledge.shapes import is_defeasible
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.compilation.layout import lay_out
from contreason.logic.defaults.ranking import Ranking
from contreason.logic.defaults.revision import Claim, retain
from contreason.logic.grounding.components import connected, split
from contreason.logic.grounding.grounder import Grounder
from contreason.logic.grounding.propositions import FALSE, TRUE
from contreason.logic.limits import Limits
from contreason.logic.rows.evidence import Rows, truths_on
from contreason.logic.theory import Theory

Premises = tuple[tuple[str, int], ...]
"""Symbols, each with the position of a value that it is taken to have."""


class _OneRow(Grounder):
    """A symbol's variable has its name as the key, and a test of the data is its own key."""

    def __init__(
        self, kb: KnowledgeBase, limits: Limits, known: Mapping[ast.Formula, bool]
    ) -> None:
        super().__init__(kb, limits)
        self._known = known

    def evaluate(self, formula: ast.Formula, context: Assignment) -> int:
        if isinstance(formula, ast.Truth):
            return TRUE if formula.value else FALSE
        if self._known and formula in self._known:
            return TRUE if self._known[formula] else FALSE
        if self.kb.is_crisp(formula):
            return self.propositions.flag(formula)
        return super().evaluate(formula, context)

    def atom(self, atom: ast.Atom, context: Assignment) -> int:
        """A defined predicate has a variable too, since each row gets a decision on it."""
        return self.propositions.flag(atom.symbol)

    def _key(self, use: ast.Atom | ast.Apply, assignment: Assignment, digit: int) -> Hashable:
        return use.symbol


class RowTheory:
    """Row rules that share symbols.

    Facts of one form about named rows are one rule here, whose condition lists those rows.
    `tests` are the crisp formulas that the rules read, and a pattern is their truths on one row.
    """

    def __init__(self, kb: KnowledgeBase, rules: Sequence[RowRule], limits: Limits) -> None:
        self.kb, self.sort, self._limits = kb, rules[0].sort, limits
        self.symbols = list(dict.fromkeys(s for rule in rules for s in symbols_in(kb, rule)))
        self.ranks = self._ranks(rules)
        forms: dict[object, dict[int | None, RowRule]] = {}
        for rule in rules:
            name = rule.statement.name
            form = name if rule.row is None else (self.ranks.get(name), rule.shape)
            forms.setdefault(form, {})[rule.row] = rule
        self._forms = list(forms.values())
        self._named: dict[str, Domain] = {}
        self.rules = [self._merged(number, form) for number, form in enumerate(self._forms)]
        defaults = list(filter(is_defeasible, self.rules))
        ranks = {rule.name: self.ranks[self.written(rule).statement.name] for rule in defaults}
        self._ranking = Ranking(ranks, [])
        self._general = self._theory({})
        self._general.instances(defaults)
        self.tests = [key for key in self._general.graph.keys if isinstance(key, ast.Formula)]
        self.given = cache(self._given)

    @cached_property
    def strict(self) -> tuple[list[str | int], Diagram] | None:
        """The strict rules compiled, with each level's symbol or the number of its test."""
        graph = self._general.graph
        if not (constraints := split(graph, self._general.strict)):
            return None
        everything = range(len(graph.keys)) if any(c.formula == FALSE for c in constraints) else ()
        variables, diagram, _ = lay_out(graph, constraints, (), self._limits, also=everything)
        places: dict[object, int] = {test: place for place, test in enumerate(self.tests)}
        keys = (graph.keys[variable] for variable in variables)
        return [key if isinstance(key, str) else places[key] for key in keys], diagram

    def patterns(self, rows: Rows) -> Truths:
        kb = replace(rows.kb, domains={**rows.kb.domains, **self._named})
        return truths_on(rows._replace(kb=kb), self.tests)

    def written(self, rule: ast.Statement, identity: int | None = None) -> RowRule:
        """What one of `rules` stands for: on that row, if it stands for several facts."""
        form = self._forms[int(rule.name)]
        return form.get(identity) or next(iter(form.values()))

    def _given(self, pattern: bytes, premises: Premises = ()) -> Theory:
        """The rules on a row with this pattern. Premises count as far as the strict rules allow."""
        theory = self._theory(dict(zip(self.tests, np.frombuffer(pattern, bool), strict=True)))
        if premises and theory.possible([]):
            claims = [Claim(self.has(theory, *premise)) for premise in premises]
            for claim, stays in zip(claims, retain(theory, claims), strict=True):
                theory.assume(claim.formula if stays else TRUE)
        return theory

    def has(self, theory: Theory, symbol: str, value: int) -> int:
        """The ground formula that a symbol has the value at this position."""
        return theory.graph.test(theory.graph.variable(symbol, self.kb.symbols[symbol].size), value)

    def _theory(self, known: Mapping[ast.Formula, bool]) -> Theory:
        grounder = _OneRow(self.kb, self._limits, known)
        return Theory(self.kb, self.rules, self._limits, grounder=grounder, ranking=self._ranking)

    def _ranks(self, rules: Sequence[RowRule]) -> dict[str, int]:
        ranked = (r.statement for r in rules if r.row is None or is_defeasible(r.statement))
        statements = {statement.name: statement for statement in ranked}.values()
        if not any(map(is_defeasible, statements)):
            return {}
        return Theory(self.kb, statements, self._limits, among={self.sort: ()}).ranking.ranks

    def _merged(self, number: int, form: dict[int | None, RowRule]) -> ast.Statement:
        first = next(iter(form.values()))
        shape = first.shape
        if rows := sorted(row for row in form if row is not None):
            name = f"rows named by {number}"
            self._named[name] = Domain(name, self.sort, rows)
            shape = shape._replace(guard=ast.Member(ROW, name))
        return replace(first.statement, name=str(number), formula=shape.body, probability=None)


def symbols_in(kb: KnowledgeBase, rule: RowRule) -> list[str]:
    return [atom.symbol for atom in kb.learned_atoms(rule.shape.body)]


def row_theories(kb: KnowledgeBase, rules: Sequence[RowRule], limits: Limits) -> list[RowTheory]:
    groups = connected(rules, lambda rule: symbols_in(kb, rule))
    return [RowTheory(kb, group, limits) for group in groups]
