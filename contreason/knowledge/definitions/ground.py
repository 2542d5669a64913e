"""The ground program: each derived atom, with the bodies that derive it."""

from __future__ import annotations

from typing import NamedTuple

from contreason.knowledge.definitions.clauses import Call, Clause
from contreason.knowledge.definitions.values import Values
from contreason.language import syntax as ast


class Answer:
    """An atom that may be derived. It is `sure` once a body needs no chance and nothing learned."""

    __slots__ = ("bodies", "predicate", "sure", "values")

    def __init__(self, predicate: str, values: Values, *, sure: bool = False) -> None:
        self.predicate, self.values, self.sure = predicate, values, sure
        self.bodies: list[Body] = []


class Absence(NamedTuple):
    """That none of the `answers` to a call holds. They grow until the call is complete."""

    call: Call
    pattern: Values
    answers: dict[Values, Answer]


class Leaf(NamedTuple):
    """A condition, with its individuals."""

    formula: ast.Formula
    assignment: dict[str, int]


class Chosen(NamedTuple):
    """That the `number`-th head is chosen, where a definition's variables have these `values`."""

    values: Values
    number: int
    chances: tuple[float, ...]


Literal = Answer | Absence | Leaf | Chosen


class Body(NamedTuple):
    """The literals of a ground clause that are not sure. `env` has its variables' values."""

    clause: Clause
    env: Values
    literals: tuple[Literal, ...]
