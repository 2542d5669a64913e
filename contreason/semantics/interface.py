"""What the trainer and the reports need from a semantics."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor

from contreason.knowledge.shapes import is_learned
from contreason.language import syntax as ast
from contreason.language.evaluation import Evaluator, Result
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.semantics.grounding.stacking import stacked

Site = tuple[Frame, Scope]
"""Where a formula is evaluated."""


class Semantics(Evaluator[Site, Result], ABC):
    def is_learned(self, leaf: ast.Atom | ast.Comparison, context: Site) -> bool:
        return is_learned(context[0].kb, leaf)

    @abstractmethod
    def odds(self, formula: ast.Formula, context: Site) -> tuple[Tensor, Tensor]:
        """The logarithms of 1 − truth and of the truth, for a count or sum of its cases."""

    @abstractmethod
    def truth(self, formula: ast.Formula, frame: Frame, scope: Scope) -> Tensor:
        """The formula's truth in [0, 1], for each choice of the variables in scope."""

    @abstractmethod
    def score(self, clause: Clause, frame: Frame) -> Tensor:
        """One number in [0, 1] for a whole clause, or for each one in a stack."""

    def scores(self, clauses: Sequence[Clause], frame: Frame) -> dict[Clause, float]:
        found: dict[Clause, float] = {}
        for one in stacked(clauses, frame):
            found.update(
                zip(one.alike or [one], self.score(one, frame).view(-1).tolist(), strict=True)
            )
        return {clause: found[clause] for clause in clauses}

    @abstractmethod
    def satisfaction(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        """One number in [0, 1] for several."""

    @abstractmethod
    def loss(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        """What training on the clauses minimises."""

    def prepared(self, clauses: Sequence[Clause], frame: Frame) -> Callable[[Frame], Tensor]:
        """The `loss` of clauses that many steps will take, on frames like this one."""
        return partial(self.loss, clauses)
