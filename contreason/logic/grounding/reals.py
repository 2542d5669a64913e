"""Comparisons of learned reals as atoms. Of their arithmetic, logic knows only the order."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from contreason.language import syntax as ast
from contreason.language.evaluation import MIRRORED
from contreason.logic.grounding.propositions import FALSE, TRUE, Propositions

_Cut = tuple[float, bool]
"""Less than a number, or with `True` at most that."""


class RealTest(NamedTuple):
    """The key of the variable behind a smooth atom, or behind one cut of a term."""

    subject: object
    cut: _Cut | None = None


class RealAtoms:
    """Each test of a term against a number is defined between the earlier ones of that term.

    So `f(a) < 1` implies `f(a) < 2` by its very form, and no axiom has to say so.
    """

    def __init__(self, propositions: Propositions) -> None:
        self._graph = propositions
        self._cuts: dict[object, list[tuple[_Cut, int]]] = {}

    def formula(self, leaf: ast.Smooth, assignment: Mapping[str, int]) -> int:
        leaf = closed(leaf, assignment)
        if isinstance(leaf, ast.RealAtom) or leaf.operator == "~=":
            return self._graph.flag(RealTest(leaf))
        sign, left, right = leaf.operator, leaf.left, leaf.right
        is_turned = (right, left) in self._cuts and left != right
        if is_turned or isinstance(left, ast.Value):
            sign, left, right = MIRRORED.get(sign, sign), right, left
        subject, number = (
            (left, float(right.value)) if isinstance(right, ast.Value) else ((left, right), 0.0)
        )
        if sign in ("=", "!="):
            below, at_most = (self._within(subject, (number, side)) for side in (False, True))
            return self._graph.all_of((at_most, -below)) * (1 if sign == "=" else -1)
        within = self._within(subject, (number, sign in ("<=", ">")))
        return within if sign[0] == "<" else -within

    def _within(self, subject: object, cut: _Cut) -> int:
        graph, known = self._graph, self._cuts.setdefault(subject, [])
        place = bisect_left(known, cut, key=lambda entry: entry[0])
        if place == len(known) or known[place][0] != cut:
            tighter = known[place - 1][1] if place else FALSE
            looser = known[place][1] if place < len(known) else TRUE
            between = graph.all_of((looser, graph.flag(RealTest(subject, cut))))
            known.insert(place, (cut, graph.any_of((tighter, between))))
        return known[place][1]


def closed(tree: ast.AnyTree, assignment: Mapping[str, int]) -> ast.AnyTree:
    """With each individual as its bare number, whether it was named or a variable."""
    ground = ast.substitute(tree, {name: ast.Constant("", "", i) for name, i in assignment.items()})
    return ast.rewrite(
        ground, lambda n: ast.Constant("", "", n.index) if isinstance(n, ast.Constant) else None
    )
