"""A label with many values is a number written digit by digit, each digit a variable."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.language import syntax as ast
from contreason.language.arrays import constant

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


def _whole(term: ast.Term) -> int | None:
    """Its size, if it is a whole number whatever is learned."""
    with suppress(InputError):
        if isinstance(value := constant(term), int):
            return abs(value)
    return None


def _coefficients(term: ast.Term) -> set[int]:
    match term:
        case ast.Arithmetic("*", factor, other) if whole := _whole(factor):
            return {whole * inner for inner in _coefficients(other)}
        case ast.Arithmetic("*", other, factor) if whole := _whole(factor):
            return {whole * inner for inner in _coefficients(other)}
        case ast.Arithmetic(_, left, right):
            return _coefficients(left) | _coefficients(right)
        case ast.Series(terms):
            return set().union(*map(_coefficients, terms))
    return {1}
