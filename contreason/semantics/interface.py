"""What the trainer and the reports need from a semantics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from contreason.language import syntax as ast
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope


class Semantics(Protocol):
    def truth(self, formula: ast.Formula, frame: Frame, scope: Scope) -> Tensor:
        """The formula's truth in [0, 1], for each choice of the variables in scope."""

    def score(self, clause: Clause, frame: Frame) -> Tensor:
        """One number in [0, 1] for a whole clause."""

    def satisfaction(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        """One number in [0, 1] for several."""

    def loss(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        """What training on the clauses minimises."""
