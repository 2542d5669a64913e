"""What follows from a consistent ground theory. Each independent part is compiled on demand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import TYPE_CHECKING

from contreason.logic.compilation.layout import lay_out
from contreason.logic.defaults.kept import KeptModels, Pulls, kept_models
from contreason.logic.grounding.components import connected, propagate, unopposed
from contreason.logic.grounding.propositions import TRUE, Constraint

if TYPE_CHECKING:
    from contreason.logic.theory import Theory


@dataclass(frozen=True)
class Broken:
    """The key of the variable that the `number`-th ground default is broken."""

    number: int


@dataclass(frozen=True)
class Asked:
    """The key of the variable that a query holds."""

    formula: int


@dataclass(frozen=True)
class Verdict:
    probability: float
    may_hold: bool
    may_fail: bool
    pulls: Callable[[], Pulls]

    @classmethod
    def certain(cls, holds: bool) -> Verdict:
        return cls(float(holds), holds, not holds, lambda: frozenset([(holds, not holds)]))

    def negated(self) -> Verdict:
        def pulls() -> Pulls:
            return frozenset((against, towards) for towards, against in self.pulls())

        return Verdict(1 - self.probability, self.may_fail, self.may_hold, pulls)


class Closure:
    def __init__(self, theory: Theory) -> None:
        self._graph, self._chances, self._limits = theory.graph, theory.chances, theory.limits
        graph = theory.graph
        self._values, constraints = _settled(theory)
        self._required = {constraint.formula for constraint in constraints}
        self._ranks: dict[int, int] = {}
        self._broken: dict[int, int] = {}
        for number, (instance, rank) in enumerate(theory.defaults):
            if abs(formula := graph.restrict(instance.formula, self._values)) != TRUE:
                broken = self._broken[formula] = graph.flag(Broken(number))
                self._ranks[graph.variable(Broken(number))] = rank
                constraints.append(Constraint(graph.iff(formula, -broken), instance.rule))
        self._parts = connected(constraints, lambda c: graph.variables_in(c.formula))
        self._part_of = {
            variable: number
            for number, part in enumerate(self._parts)
            for constraint in part
            for variable in graph.variables_in(constraint.formula)
        }
        self._compiled: dict[int, tuple[dict[int, int], KeptModels]] = {}

    def answer(self, formula: int, observed: Sequence[int] = ()) -> tuple[str, float]:
        """The formula's status and probability, given some formulas that have a chance."""
        graph = self._graph
        formula, *given = (graph.restrict(one, self._values) for one in (formula, *observed))
        verdict = self._verdict(formula)
        if given and (given := connected([formula, *given], self._touched)[0][1:]):
            holds, fails = (self._verdict(graph.all_of([f, *given])) for f in (formula, -formula))
            share = holds.probability / (holds.probability + fails.probability or 1)
            verdict = Verdict(share, holds.may_hold, fails.may_hold, verdict.pulls)
        if verdict.may_hold != verdict.may_fail:
            return ("true", 1.0) if verdict.may_hold else ("false", 0.0)
        is_torn = bool(self._ranks) and (True, True) in verdict.pulls()
        return "conflict" if is_torn else "unknown", min(1.0, max(0.0, verdict.probability))

    def likeliest(self, observed: Sequence[int]) -> tuple[dict[int, int], float]:
        """The likeliest kept model in which the formulas hold, and its probability given them."""
        graph, values, probability = self._graph, dict(self._values), 1.0
        given = [graph.restrict(formula, values) for formula in observed]
        items = [
            *((f, self._touched(f)) for f in given),
            *((TRUE, [n]) for n in range(len(self._parts))),
        ]
        for group in connected(items, lambda item: item[1]):
            formula = graph.all_of(formula for formula, _ in group)
            parts = list({part: None for _, touched in group for part in touched})
            levels, kept, asked = self._with_truth_of(formula, parts)
            path, chance = kept.likeliest(levels[asked], 1)
            values |= dict(zip(levels, path, strict=True))
            probability *= chance / kept.marginals[levels[asked]][1]
        for variable, key in enumerate(graph.keys):
            if variable not in values and not isinstance(key, Asked):
                size = graph.sizes[variable]
                chances = self._chances.get(variable) or [1 / size] * size
                values[variable] = max(range(size), key=chances.__getitem__)
                probability *= chances[values[variable]]
        return values, probability

    def unsettled(self) -> tuple[dict[int, int], list[Constraint], dict[int, int]]:
        """The values that need no circuit, the constraints left, and each `Broken`'s rank."""
        return self._values, self._constraints(range(len(self._parts))), self._ranks

    def probability(self, formula: int) -> float:
        return self._verdict(self._graph.restrict(formula, self._values)).probability

    def entails(self, formula: int) -> bool:
        """Whether its status is true. Conjuncts are asked one by one, which shares circuits."""
        parts = self._graph.conjuncts(self._graph.restrict(formula, self._values))
        return not any(self._verdict(part).may_fail for part in parts)

    def outcome(self, variable: int) -> tuple[str, dict[int, float]] | None:
        """How the rules bear on a variable, and on its values; `None` if they leave it open."""
        if variable in self._values:
            return "decided", {self._values[variable]: 1.0}
        levels, kept = self._alone(variable)
        marginal = kept.marginals[levels[variable]]
        if len(marginal) == 1:
            return "decided", dict.fromkeys(marginal, 1.0)
        pulls = [kept.pulls(levels[variable], value, self._limits) for value in marginal]
        torn = [v for v, some in zip(marginal, pulls, strict=True) if (True, True) in some]
        if torn and not kept.is_random:
            return "conflict", dict.fromkeys(torn, 1 / len(torn))
        if any(towards for some in pulls for towards, _ in some):
            return "conflict" if torn else "chance", marginal
        return None

    def _alone(self, variable: int) -> tuple[dict[int, int], KeptModels]:
        part = self._part_of.get(variable, -1 - variable)
        if part not in self._compiled:
            self._compiled[part] = self._compile(self._constraints([part]), variable)
        return self._compiled[part]

    def _verdict(self, formula: int) -> Verdict:
        graph = self._graph
        if self._required.issuperset(graph.conjuncts(formula)):
            return Verdict.certain(True)
        if formula in self._broken:
            formula = -self._broken[formula]
        if formula < 0:
            return self._verdict(-formula).negated()
        if test := graph.tests.get(formula):
            return self._read(*self._alone(test[0]), *test)
        groups = connected(graph.conjuncts(formula), self._touched)
        if len(groups) > 1:
            return _all_of([self._verdict(graph.all_of(group)) for group in groups])
        return self._read(*self._with_truth_of(formula, self._touched(formula)), 1)

    def _with_truth_of(
        self, formula: int, parts: Sequence[int]
    ) -> tuple[dict[int, int], KeptModels, int]:
        """The parts compiled with a further variable, which is the formula's truth."""
        asked = self._graph.variable(Asked(formula))
        definition = Constraint(self._graph.iff(formula, self._graph.test(asked, 1)), None)
        return *self._compile([*self._constraints(parts), definition], asked), asked

    def _touched(self, formula: int) -> list[int]:
        """The parts that a formula touches. An unconstrained variable is a part of its own."""
        parts = (self._part_of.get(v, -1 - v) for v in self._graph.variables_in(formula))
        return list(dict.fromkeys(parts))

    def _constraints(self, parts: Sequence[int]) -> list[Constraint]:
        return [constraint for part in parts if part >= 0 for constraint in self._parts[part]]

    def _compile(
        self, constraints: Sequence[Constraint], variable: int
    ) -> tuple[dict[int, int], KeptModels]:
        chances, ranks = self._chances, self._ranks
        layout = lay_out(self._graph, constraints, chances, self._limits, also=[variable])
        levels = {variable: level for level, variable in enumerate(layout.variables)}
        return levels, kept_models(
            layout.diagram,
            layout.frontier,
            tuple((level, chances[v]) for v, level in levels.items() if v in chances),
            tuple((level, ranks[v]) for v, level in levels.items() if v in ranks),
        )

    def _read(self, levels: dict[int, int], kept: KeptModels, variable: int, value: int) -> Verdict:
        level = levels[variable]
        marginal = kept.marginals[level]
        if len(marginal) == 1 or value not in marginal:
            return Verdict.certain(value in marginal)
        return Verdict(marginal[value], True, True, lambda: kept.pulls(level, value, self._limits))


def _settled(theory: Theory) -> tuple[dict[int, int], list[Constraint]]:
    """The values that need no circuit, such as most of a closed world, and the rules left."""
    graph = theory.graph
    values, rest = propagate(graph, theory.strict)
    defaults = [graph.restrict(instance.formula, values) for instance, _ in theory.defaults]
    literals = filter(None, map(graph.as_assignment, defaults))
    wishes = {variable: value for variable, value in literals if variable not in theory.chances}
    granted = unopposed(graph, wishes, [*defaults, *(constraint.formula for constraint in rest)])
    rest = [c for c in rest if granted.keys().isdisjoint(graph.variables_in(c.formula))]
    return values | granted, rest


def _all_of(independent: Sequence[Verdict]) -> Verdict:
    def both(left: Pulls, right: Pulls) -> Pulls:
        return frozenset((a and c, b or d) for a, b in left for c, d in right)

    return Verdict(
        prod(verdict.probability for verdict in independent),
        all(verdict.may_hold for verdict in independent),
        any(verdict.may_fail for verdict in independent),
        lambda: reduce(both, (verdict.pulls() for verdict in independent)),
    )
