"""The maps of concept values that fit the labels, as constraints on one variable a value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignment, individuals
from contreason.knowledge.definitions.unfolding import atoms_in
from contreason.language import syntax as ast
from contreason.logic.compilation.layout import Layout, lay_out
from contreason.logic.grounding.components import independent, propagate
from contreason.logic.grounding.grounder import GroundAtom, Grounder
from contreason.logic.grounding.propositions import Constraint, Propositions
from contreason.logic.sat.solver import Solver


class Seen(NamedTuple):
    """The key of the variable for what a concept's true value is learned as."""

    concept: str
    value: int


class _Mapped(Grounder):
    """Grounds the rules on one combination, with each concept read through the map."""

    truth: Mapping[GroundAtom, int]

    def _key(
        self, use: ast.Atom | ast.Apply, assignment: Assignment, digit: int
    ) -> Seen | GroundAtom:
        atom = GroundAtom(use.symbol, individuals(use.arguments, assignment), digit)
        return Seen(use.symbol, self.truth[atom]) if atom in self.truth else atom


class UncountableError(InputError):
    """Under a chance, labels make a map more or less likely, and need not rule it out."""


def _refuse_chances(kb: KnowledgeBase, rules: Sequence[ast.Statement]) -> None:
    drawn = {head.symbol for d in kb.definitions if d.chances or d.row_chances for head in d.heads}
    for rule in rules if drawn else ():
        if drawn.intersection(kb.program.behind(atom.symbol for atom in atoms_in(rule.formula))):
            message = f"'{rule.name}' rests on a chance, so its shortcuts cannot be counted"
            raise UncountableError(message, rule.span, "count them on a copy without the chances")


class FittingMaps:
    """`learned_as` names the concept that each true one is read into, if that is another."""

    def __init__(self, support: Support, learned_as: Mapping[str, str]) -> None:
        self._support, self._graph, self._learned_as = support, Propositions(), learned_as
        self._symbols = {symbol.name: symbol for symbol in support.perception.concepts}
        self._constraints: list[Constraint] = []
        self.first_seen: dict[Seen, int] = {}

    def exist(self) -> bool:
        """Whether any map fits. Only then can they be counted."""
        return Solver(self._graph).possible(c.formula for c in self._constraints)

    def add_stage(self, number: int) -> None:
        kb, graph = self._support.perception.stages[number], self._graph
        grounder = _Mapped(kb, self._support.limits, propositions=graph)
        rules = [rule for rule in kb.rules if rule.probability in (None, 1)]
        _refuse_chances(kb, rules)
        for combination in self._support.stages[number]:
            if kb.definitions:  # A grounder keeps its derivations, which differ by combination.
                grounder = _Mapped(kb, self._support.limits, propositions=graph)
            grounder.truth = {
                atom._replace(symbol=self._learned_as.get(atom.symbol, atom.symbol)): value
                for atom, value in self._support.values(combination).items()
            }
            for atom, value in grounder.truth.items():
                if atom.symbol in kb.symbols:
                    self.first_seen.setdefault(Seen(atom.symbol, value), number)
            for rule in rules:
                with grounder.apart():
                    formula = grounder.whole(rule)
                found = ((graph.find(atom), value) for atom, value in combination.digits.items())
                labels = {variable: value for variable, value in found if variable is not None}
                self._constraints.append(Constraint(graph.restrict(formula, labels), rule))

    def _variable(self, seen: Seen) -> int:
        return self._graph.variable(seen, self._symbols[seen.concept].size)

    def _layouts(self, annotated: Sequence[Seen] = ()) -> list[Layout]:
        """The independent parts. A value that is forced is in none."""
        graph = self._graph
        given = [Constraint(graph.test(self._variable(s), s.value), None) for s in annotated]
        forced, rest = propagate(graph, [*given, *self._constraints])
        free = [v for v in map(self._variable, self.first_seen) if v not in forced]
        parts = independent(graph, rest, free)
        return [lay_out(graph, some, (), self._support.limits, also=also) for some, also in parts]

    def count(self, annotated: Sequence[Seen] = ()) -> int:
        return prod(layout.diagram.counts[0][0] for layout in self._layouts(annotated))
