"""A label with many values is a number written digit by digit, each digit a variable."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.language import syntax as ast

_MAX_UNSPLIT = 32


class Digit(NamedTuple):
    """It is worth `place`, and runs from 0 to `size - 1`."""

    place: int
    size: int


def digits_of(kb: KnowledgeBase, label: Symbol) -> list[Digit]:
    """The digits of the label's position among its values, in the base that the rules use."""
    if not isinstance(label.values, range) or label.size <= _MAX_UNSPLIT:
        return [Digit(1, label.size)]
    places = [1]
    for factor in sorted(_factors_beside(kb, label.name)):
        if places[-1] < factor < label.size and factor % places[-1] == 0:
            while factor // places[-1] > 2 * _MAX_UNSPLIT and factor % (10 * places[-1]) == 0:
                places.append(10 * places[-1])
            places.append(factor)
    while label.size > _MAX_UNSPLIT * places[-1]:
        places.append(10 * places[-1])
    lower = [Digit(place, following // place) for place, following in pairwise(places)]
    return [*lower, Digit(places[-1], -(-label.size // places[-1]))]


def _factors_beside(kb: KnowledgeBase, label: str) -> set[int]:
    factors: set[int] = set()
    for rule in kb.rules:
        for node in ast.walk(rule.formula):
            if isinstance(node, ast.Comparison) and ast.Apply(label, ()) in ast.walk(node):
                factors |= _coefficients(node.left) | _coefficients(node.right)
    return factors


def _coefficients(term: ast.Term) -> set[int]:
    match term:
        case ast.Arithmetic("*", ast.Value(int(factor)), other) | ast.Arithmetic(
            "*", other, ast.Value(int(factor))
        ):
            return {abs(factor) * inner for inner in _coefficients(other)}
        case ast.Arithmetic(
            "*", ast.Arithmetic("^", ast.Value(int(base)), ast.Value(int(power))), other
        ) if 0 <= power <= 1024:
            return {abs(base**power) * inner for inner in _coefficients(other)}
        case ast.Arithmetic(_, left, right):
            return _coefficients(left) | _coefficients(right)
        case ast.Series(terms):
            return set().union(*map(_coefficients, terms))
    return {1}
