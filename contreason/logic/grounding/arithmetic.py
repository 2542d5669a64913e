"""Exact comparisons as ground formulas, column by column, without listing tuples.

A comparison is a sum of pieces. They are taken from the smallest coefficient up, and all that is
kept between them is what is still to be made up: in effect, the carry.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from itertools import accumulate, product
from math import gcd, lcm
from typing import NamedTuple

from contreason.language.arithmetic import Number, exact
from contreason.logic.grounding.propositions import FALSE, TRUE, Propositions

Cases = dict[int, int]
"""For each value that a quantity can take, the formula that it does."""


class Piece(NamedTuple):
    coefficient: Number
    cases: Cases


class Linear(NamedTuple):
    constant: Number
    pieces: dict[Hashable, Piece]

    @classmethod
    def of_cases(cls, cases: Mapping[Number, int]) -> Linear:
        """The quantity that has each value where its formula holds."""
        if len(cases := {v: case for v, case in cases.items() if case != FALSE}) < 2:
            return cls(next(iter(cases), 0), {})
        unit = lcm(*(value.denominator for value in cases))
        whole = {int(value * unit): case for value, case in cases.items()}
        return cls(0, {tuple(cases.items()): Piece(exact(Fraction(1, unit)), whole)})

    @classmethod
    def total(cls, parts: Iterable[Linear]) -> Linear:
        constant: Number = 0
        pieces: dict[Hashable, Piece] = {}
        for part in parts:
            constant += part.constant
            for key, (coefficient, cases) in part.pieces.items():
                before = pieces[key].coefficient if key in pieces else 0
                pieces[key] = Piece(before + coefficient, cases)
        return cls(constant, {key: piece for key, piece in pieces.items() if piece.coefficient})

    def plus(self, other: Linear) -> Linear:
        return Linear.total((self, other))

    @property
    def unit(self) -> int:
        """The least factor that makes all its numbers whole."""
        return lcm(self.constant.denominator, *(p[0].denominator for p in self.pieces.values()))

    def scaled(self, factor: Number) -> Linear:
        pieces = {key: Piece(c * factor, cases) for key, (c, cases) in self.pieces.items()}
        return Linear(self.constant * factor, pieces if factor else {})


class Arithmetic:
    """`spend` is told of the work done, and raises when that is too much."""

    def __init__(self, propositions: Propositions, spend: Callable[[int], None]) -> None:
        self.propositions, self.spend = propositions, spend

    def simplified(self, linear: Linear) -> Linear:
        """Is given each sum before its values are compared or listed."""
        return linear

    def times(self, left: Linear, right: Linear) -> Linear:
        """Multiplies out, so that only the values of two pieces are ever listed together."""
        total = left.scaled(right.constant).plus(Linear(0, right.pieces).scaled(left.constant))
        graph, pairs = self.propositions, product(left.pieces.items(), right.pieces.items())
        for (first_key, first), (second_key, second) in pairs:
            self.spend(len(first.cases) * len(second.cases))
            ways: dict[int, list[int]] = {}
            for (a, if_a), (b, if_b) in product(first.cases.items(), second.cases.items()):
                if first_key != second_key or a == b:
                    ways.setdefault(a * b, []).append(graph.all_of((if_a, if_b)))
            cases = {value: graph.any_of(way) for value, way in ways.items()}
            piece = Piece(first.coefficient * second.coefficient, cases)
            total = total.plus(Linear(0, {(first_key, second_key): piece}))
        return total

    def cases(self, linear: Linear) -> dict[Number, int]:
        """For each value that it can take, the formula that it does."""
        linear = self.simplified(linear)
        graph, totals = self.propositions, {linear.constant: TRUE}
        for coefficient, cases in reversed(linear.pieces.values()):
            self.spend(len(totals) * len(cases))
            ways: dict[Number, list[int]] = {}
            for (value, case), (rest, if_rest) in product(cases.items(), totals.items()):
                way = graph.all_of((case, if_rest))
                ways.setdefault(coefficient * value + rest, []).append(way)
            totals = {exact(total): graph.any_of(some) for total, some in ways.items()}
        return {total: formula for total, formula in totals.items() if formula != FALSE}

    def applied(self, function: Callable[..., Number], *operands: Linear) -> Linear:
        """Any function of one or two quantities, by listing the values of each."""
        listed = [self.cases(operand).items() for operand in operands]
        self.spend(len(listed[0]) * len(listed[-1]) if listed[1:] else len(listed[0]))
        ways: dict[Number, list[int]] = {}
        for choice in product(*listed):
            values, cases = zip(*choice, strict=True)
            if (way := self.propositions.all_of(cases)) != FALSE:
                ways.setdefault(function(*values), []).append(way)
        return Linear.of_cases({v: self.propositions.any_of(some) for v, some in ways.items()})

    def compare(self, sign: str, left: Linear, right: Linear) -> int:
        if sign in (">", ">="):
            return -self.compare({">": "<=", ">=": "<"}[sign], left, right)
        difference = self.simplified(left.plus(right.scaled(-1)))
        difference = difference.scaled(difference.unit)
        pieces = sorted(difference.pieces.values(), key=lambda piece: abs(int(piece.coefficient)))
        target = -int(difference.constant) - (sign == "<")
        formula = self._reach(pieces, target, exactly=sign in ("=", "!="))
        return -formula if sign == "!=" else formula

    def _reach(self, pieces: list[Piece], target: int, *, exactly: bool) -> int:
        """The formula that the pieces sum to `target`, or else to at most `target`."""
        amounts = [[int(piece.coefficient) * value for value in piece.cases] for piece in pieces]
        least = [*accumulate(map(min, amounts[::-1]), initial=0)][::-1]
        most = [*accumulate(map(max, amounts[::-1]), initial=0)][::-1]
        step = [*accumulate((int(p.coefficient) for p in pieces[::-1]), gcd, initial=0)][::-1]

        def settle(level: int, rest: int) -> int | bool:
            """The outcome if it is certain; else `rest`, the same for all rests that act alike."""
            if rest < least[level]:
                return False
            if exactly:
                missed = rest > most[level] or bool(step[level] and rest % step[level])
                return False if missed else rest if level < len(pieces) else True
            return True if rest >= most[level] else rest - rest % step[level]

        start = settle(0, target)
        if isinstance(start, bool):
            return TRUE if start else FALSE
        moves: list[dict[int, list[int | bool]]] = []
        rests = [start]
        for level, options in enumerate(amounts):
            self.spend(len(rests) * len(options))
            moves.append({rest: [settle(level + 1, rest - a) for a in options] for rest in rests})
            reached = (to for ends in moves[-1].values() for to in ends if not isinstance(to, bool))
            rests = list(dict.fromkeys(reached))
        formulas: dict[int, int] = {}
        for piece, level_moves in zip(pieces[::-1], moves[::-1], strict=True):
            formulas = {
                rest: self.propositions.any_of(
                    self.propositions.all_of((case, TRUE if to is True else formulas[to]))
                    for case, to in zip(piece.cases.values(), ends, strict=True)
                    if to is not False
                )
                for rest, ends in level_moves.items()
            }
        return formulas[start]
