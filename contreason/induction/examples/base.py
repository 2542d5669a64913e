"""What every source of examples gives to induction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from contreason.induction.examples.columns import spelt
from contreason.induction.search.conditions import Column
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.loading.questions import free_variables, read_formula
from contreason.knowledge.relations import Ids
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.language.printer import show_name
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory
from contreason.tables.labels import UNKNOWN, Positions


class Stated(NamedTuple):
    """A rule of the user's about the target, with the texts of its conditions.

    `value` is the position of what it concludes, if it is a default that concludes just one.
    """

    name: str
    conditions: tuple[str, ...]
    value: int | None


class Examples(ABC):
    """Rows, and the knowledge that the induced statements will stand beside.

    Args:
        kb: Gives the names.
        target: The symbol to explain.
        wanted: For each row, the position of its label or of a run's decision, or `UNKNOWN`.
        held_out: The rows that are only scored.
        limits: The budgets of exact reasoning.
    """

    rules: Sequence[ast.Statement] = ()
    stated: Sequence[Stated] = ()

    def __init__(
        self, kb: KnowledgeBase, target: Symbol, wanted: Positions, held_out: Ids, limits: Limits
    ) -> None:
        self.kb, self.target, self.limits = kb, target, limits
        self.wanted, self.held_out = wanted, held_out
        self.training: Ids = np.setdiff1d(np.flatnonzero(wanted != UNKNOWN), held_out)
        self.members: Ids = np.arange(len(wanted))
        """The rows that need an answer."""

    @property
    @abstractmethod
    def columns(self) -> list[Column]: ...

    @abstractmethod
    def answers(self, added: Sequence[ast.Statement], patterns: Truths) -> Positions:
        """Each row's value as `ask` gives it with these statements, or `UNKNOWN` if it has none.

        `patterns` has the truth of each of their conditions, on each row.
        """

    @cached_property
    def allowed(self) -> Truths:
        """For each row and value, whether the strict rules allow it."""
        return np.ones((len(self.wanted), self.target.size), bool)

    @cached_property
    def variable(self) -> str:
        return next(unused_variables(self.kb))

    @cached_property
    def conclusions(self) -> list[str]:
        """The text that the target has each of its values."""
        term = show_name(self.target.name) + f"({self.variable})" * len(self.target.domains)
        return [f"{term} = {spelt(v)}" for v in self.target.values or ()] or [f"not {term}", term]

    def read(self, text: str) -> ast.Formula:
        """With the variable free."""
        return shape_of(read_formula(self.kb, text)).body

    def with_ranks(self, added: Sequence[ast.Statement]) -> Theory:
        """All the rules, to be asked only for their ranking."""
        no_one = dict.fromkeys(self.kb.sorts, ())
        return Theory(self.kb, [*self.rules, *added], self.limits, among=no_one)


def unused_variables(kb: KnowledgeBase, letters: str = "XYZRVW") -> Iterator[str]:
    """Those that name no individual and no value."""
    names = (letter + digit for digit in ("", *"123456789") for letter in letters)
    return (name for name in names if free_variables(kb, f"{name} = {name}"))


def positions_of(entailed: Truths) -> Positions:
    return np.where(entailed.any(1), entailed.argmax(1), UNKNOWN)
