"""Answers a question about a count of many independent things without a circuit for the count.

The addends that nothing else reads become one random variable, whose distribution is their
convolution. A first grounding finds them, and a second uses that variable in their place.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from fractions import Fraction
from functools import lru_cache
from math import gcd, lcm, log, prod
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignment
from contreason.language import syntax as ast
from contreason.language.arithmetic import Number, exact
from contreason.logic.grounding.arithmetic import Arithmetic, Linear, Piece
from contreason.logic.grounding.components import connected, propagate
from contreason.logic.grounding.grounder import Grounder
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

LARGE_IN_A_QUERY, LARGE_IN_A_RULE = 8, 64
"""The addends from which it pays to ground the rules anew for each question."""

_LARGEST_GROUP, _MOST_VALUES = 8, 10**6
_STAND_IN = Fraction(1, 7919)
"""For a sum during the survey: a number by which no rule is likely to divide by zero."""
_Signature = tuple[tuple[Hashable, Fraction], ...]


class Total(NamedTuple):
    """The key of the variable that stands for some addends, or for a comparison of them."""

    of: object


def summarised(
    kb: KnowledgeBase, limits: Limits, query: ast.Statement
) -> tuple[Theory, int] | None:
    """A theory that answers this query alone, and the ground query; `None` if no sum is large."""
    is_asked = _most_addends(kb, query) >= LARGE_IN_A_QUERY
    if kb.evidence or (not is_asked and _most_in_rules(kb) < LARGE_IN_A_RULE):
        return None
    survey = _Survey(kb, limits, least := LARGE_IN_A_QUERY if is_asked else LARGE_IN_A_RULE)
    try:
        base = Theory(kb, kb.rules, limits, grounder=survey)
        base.assume_uniform_concepts()
        defaults = [instance.formula for instance, _ in base.defaults]
        in_rules = len(survey.sums)
        survey.read.append(base.ground(query))
    except InputError:  # The stand-ins for sums may fail where the sums do not.
        return None
    if not survey.sums or base.clash():
        return None
    grounder = Grounder(kb, limits, propositions=base.graph)
    values, rest = propagate(base.graph, base.strict)

    def scope(*formulas: int) -> list[int]:
        return base.graph.scope(base.graph.restrict(formula, values) for formula in formulas)

    groups = _private_groups(base, [*defaults, *(c.formula for c in rest)], survey, in_rules, scope)
    grounder.arithmetic = summing = _Summing(grounder.arithmetic, base, groups, least)
    theory = Theory(kb, kb.rules, limits, grounder=grounder, ranking=base.ranking)
    theory.assume_uniform_concepts()
    formula = theory.ground(query)
    stated = {*(c.formula for c in theory.strict), *(case.formula for case, _ in theory.defaults)}
    stated -= {*(c.formula for c in base.strict), *defaults}
    theory.chances |= summing.chances
    # A product of sums, say, reads their addends in a way that the survey could not see.
    is_private = {*scope(*summing.replaced)}.isdisjoint(scope(formula, *stated))
    return (theory, formula) if is_private and summing.is_sound else None


@lru_cache(maxsize=1)
def _most_in_rules(kb: KnowledgeBase) -> int:
    return max((_most_addends(kb, rule) for rule in kb.rules), default=0)


def _most_addends(kb: KnowledgeBase, statement: ast.Statement) -> int:
    totals = (n for n in ast.walk(statement.formula) if isinstance(n, ast.Aggregate | ast.Series))
    return max(
        (
            len(total.arguments)
            if isinstance(total, ast.Series)
            else prod(len(kb.domain_of(binding).members) for binding in total.bindings)
            for total in totals
            if not kb.is_crisp(total)
        ),
        default=0,
    )


def _signature(pieces: Mapping[Hashable, Piece]) -> _Signature:
    """The same for sums that differ by a factor."""
    unit = next(iter(pieces.values())).coefficient
    return tuple((key, Fraction(piece.coefficient) / unit) for key, piece in pieces.items())


class _Recording(Arithmetic):
    def __init__(self, plain: Arithmetic, least: int, sums: list[Linear]) -> None:
        super().__init__(plain.propositions, plain.spend)
        self._least, self._sums = least, sums

    def simplified(self, linear: Linear) -> Linear:
        if len(linear.pieces) < self._least:
            return linear
        self._sums.append(linear)
        return Linear(_STAND_IN, {})


class _Survey(Grounder):
    """Leaves each comparison of a large sum open. `read` has what else they and a query read."""

    def __init__(self, kb: KnowledgeBase, limits: Limits, least: int) -> None:
        super().__init__(kb, limits)
        self.sums: list[Linear] = []
        self.read: list[int] = []
        self.arithmetic = _Recording(self.arithmetic, least, self.sums)

    def comparison(self, comparison: ast.Comparison, context: Assignment) -> int:
        before = len(self.sums)
        formula = super().comparison(comparison, context)
        if len(self.sums) == before:
            return formula
        self.read += (formula, self.propositions.flag(Total(len(self.sums))))
        return self.read[-1]


def _private_groups(
    base: Theory, rules: list[int], survey: _Survey, in_rules: int, scope: Callable[..., list[int]]
) -> dict[Hashable, int]:
    """The pieces that one sum alone reads, each with the number of its independent group.

    Where a rule reads the sum, it conditions the group, which must then be random and no more.
    """
    items: list[tuple[Hashable, object, list[int]]] = []
    items += ((None, "read", scope(f)) for f in survey.read)
    items += ((None, "rule", scope(f)) for f in rules)
    conditioned = {key for linear in survey.sums[:in_rules] for key in linear.pieces}
    distinct = {_signature(linear.pieces): linear for linear in survey.sums}
    for number, linear in enumerate(distinct.values()):
        items += ((key, number, scope(*p.cases.values())) for key, p in linear.pieces.items())
    base.weigh_concepts()
    groups: dict[Hashable, int] = {}
    for number, group in enumerate(connected(items, lambda item: item[2])):
        keys, readers = [key for key, *_ in group if key], {reader for _, reader, _ in group}
        is_random = "rule" not in readers and all(v in base.chances for *_, s in group for v in s)
        has_one_reader = len(readers - {"rule"}) == 1 and len(keys) <= _LARGEST_GROUP
        if has_one_reader and (is_random or conditioned.isdisjoint(keys)):
            groups |= dict.fromkeys(keys, number)
    return groups


class _Summing(Arithmetic):
    """`replaced` has the formulas of the addends for which variables now stand.

    That `is_sound` unless two variables stand for one, or defaults are in conflict over one.
    """

    def __init__(
        self, plain: Arithmetic, base: Theory, groups: Mapping[Hashable, int], least: int
    ) -> None:
        super().__init__(plain.propositions, plain.spend)
        self._plain, self._base, self._groups = plain, base, groups
        self._totals: dict[_Signature, Linear | None] = {}
        self.chances: dict[int, tuple[int, ...]] = {}
        self._least, self._used = least, set[int]()
        self.replaced: list[int] = []
        self.is_sound = True

    def simplified(self, linear: Linear) -> Linear:
        private = {key: piece for key, piece in linear.pieces.items() if key in self._groups}
        if not private or len(linear.pieces) < self._least:
            return linear
        unit, signature = next(iter(private.values())).coefficient, _signature(private)
        if signature not in self._totals:
            self._totals[signature] = self._total(Linear(0, private).scaled(1 / Fraction(unit)))
        if (total := self._totals[signature]) is None:
            return linear
        others = {key: piece for key, piece in linear.pieces.items() if key not in private}
        return Linear(linear.constant, others).plus(total.scaled(unit))

    def _total(self, linear: Linear) -> Linear | None:
        grouped: dict[int, dict[Hashable, Piece]] = {}
        for key, piece in linear.pieces.items():
            grouped.setdefault(self._groups[key], {})[key] = piece
        if not (found := _convolved([self._chances(Linear(0, p)) for p in grouped.values()])):
            return None
        self.is_sound &= self._used.isdisjoint(grouped)
        self._used.update(grouped)
        self.replaced += (case for p in linear.pieces.values() for case in p.cases.values())
        graph, least = self.propositions, min(found.values())
        variable = graph.variable(Total(("sum", len(self._totals))), len(found))
        # Whole numbers in proportion, since a float cannot hold the chance of 1,000 heads.
        bits = (divmod((weight - least) / log(2), 1) for weight in found.values())
        self.chances[variable] = tuple(int(2 ** (52 + part)) << int(whole) for whole, part in bits)
        return Linear.of_cases({v: graph.test(variable, place) for place, v in enumerate(found)})

    def _chances(self, linear: Linear) -> dict[Number, float]:
        answers = {v: self._base.answer(case) for v, case in self._plain.cases(linear).items()}
        self.is_sound &= all(status != "conflict" for status, _ in answers.values())
        return {
            v: max(chance, 1e-300) for v, (status, chance) in answers.items() if status != "false"
        }


def _convolved(parts: list[dict[Number, float]]) -> dict[Number, float]:
    """The log-probability of each possible sum; nothing if their lattice is too fine."""
    unit = lcm(*(value.denominator for part in parts for value in part))
    shifted = [{int((v - min(part)) * unit): log(p) for v, p in part.items()} for part in parts]
    step = gcd(*(value for part in shifted for value in part)) or 1
    if sum(map(max, shifted)) // step > _MOST_VALUES:
        return {}
    weights = np.zeros(1)
    for part in shifted:
        weights, before = np.full(len(weights) + max(part) // step, -np.inf), weights
        for value, weight in part.items():
            reached = weights[value // step :][: len(before)]
            np.logaddexp(reached, before + weight, out=reached)
    least, places = sum(map(min, parts)), np.flatnonzero(np.isfinite(weights)).tolist()
    return {exact(least + Fraction(place * step, unit)): weights[place] for place in places}
