"""Real Logic: the semantics of Logic Tensor Networks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.language import syntax as ast
from contreason.language.evaluation import ARITHMETIC, COMPARISONS, Leaf
from contreason.semantics.fuzzy.operators import LOGICS, every, some
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.semantics.interface import Semantics, Site
from contreason.settings.training import Shared

MAX_VALUE_PAIRS = 100_000
_Spread = tuple[list[int | float | str], Tensor]
"""The values that a term can take, and in the last dimension the degree of each."""


class Fuzzy(Semantics[Tensor]):
    def __init__(self, settings: Shared) -> None:
        self._settings = settings
        logic = LOGICS[settings.logic]
        self._connectives = {
            "and": logic.conjoin,
            "or": logic.disjoin,
            "->": logic.implies,
            "<->": logic.iff,
            "xor": logic.xor,
        }

    def truth(self, formula: ast.Formula, frame: Frame, scope: Scope) -> Tensor:
        return self.evaluate(formula, (frame, scope))

    def score(self, clause: Clause, frame: Frame) -> Tensor:
        scope = clause.scope(frame)
        truth = self.truth(clause.formula, frame, scope)
        if (targets := clause.targets_in(scope)) is not None:
            truth = 1 - (truth - targets).abs()
        if not clause.columns or len(clause.statements) == 1:
            return truth.reshape(()) if truth.dim() else truth
        return every(truth, 1, scope.p.at(frame.progress) if scope.p else self._settings.p_forall)

    def satisfaction(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        scores = torch.stack([self.score(clause, frame) for clause in clauses])
        weights = [clause.weight for clause in clauses]
        uneven = scores.new_tensor(weights) if len(set(weights)) > 1 else None
        return every(scores, 1, self._settings.p_rules, uneven)

    def loss(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        return 1 - self.satisfaction(clauses, frame)

    def crisp(self, leaf: Leaf, context: Site) -> Tensor:
        frame, scope = context
        return frame.holds(leaf, scope).float()

    def atom(self, atom: ast.Atom, context: Site) -> Tensor:
        frame, scope = context
        return frame.belief(atom, scope)

    def negation(self, operand: Tensor) -> Tensor:
        return 1 - operand

    def connective(self, formula: ast.Connective, context: Site) -> Tensor:
        truths = (self.evaluate(operand, context) for operand in formula.operands)
        return reduce(self._connectives[formula.operator], truths)

    def quantified(self, formula: ast.Quantified, context: Site) -> Tensor:
        frame, scope = context
        body, inner, dims, mask, missed = frame.open(formula, scope)
        truths = self.truth(body, frame, inner)
        if mask is not None or truths.dim() < inner.depth or 0 in inner.shape:
            truths = truths.expand(inner.shape)
        weights = None if mask is None else mask.to(truths.dtype).expand(inner.shape)
        universal = formula.quantifier == "forall"
        if written := formula.p or scope.p:
            p = written.at(frame.progress)
        else:
            p = self._settings.p_forall if universal else self._settings.p_exists
        truth = (every if universal else some)(truths, dims, p, weights)
        return truth if missed is None else truth.masked_fill(missed, 0.5)

    def comparison(self, comparison: ast.Comparison, context: Site) -> Tensor:
        """The degrees of the pairs of values that satisfy it, added up."""
        pairs, degrees = self._pairs(comparison, *context)
        satisfied = [float(COMPARISONS[comparison.operator](*pair)) for pair in pairs]
        return (degrees @ degrees.new_tensor(satisfied)).clamp(0, 1)

    def _spread(self, term: ast.Term, frame: Frame, scope: Scope) -> _Spread:
        if isinstance(term, ast.Apply):
            values = frame.kb.symbols[term.symbol].values or ()
            return [*values], frame.logits(term, scope).softmax(-1)
        if isinstance(term, ast.Value):
            return [term.value], torch.ones(1, device=frame.population.device)
        assert isinstance(term, ast.Arithmetic)
        pairs, degrees = self._pairs(term, frame, scope)
        places: dict[int | float | str, int] = {}
        index = [places.setdefault(ARITHMETIC[term.operator](*pair), len(places)) for pair in pairs]
        totals = degrees.new_zeros(*degrees.shape[:-1], len(places))
        positions = torch.tensor(index, device=totals.device)
        return list(places), totals.index_add(-1, positions, degrees)

    def _pairs(
        self, node: ast.Comparison | ast.Arithmetic, frame: Frame, scope: Scope
    ) -> tuple[list[tuple[int | float | str, int | float | str]], Tensor]:
        left, by_left = self._spread(node.left, frame, scope)
        right, by_right = self._spread(node.right, frame, scope)
        if len(left) * len(right) > MAX_VALUE_PAIRS:
            message = f"fuzzy arithmetic lists at most {MAX_VALUE_PAIRS:,} pairs of values"
            raise InputError(message, node.span, "use --semantics exact, which lists none")
        degrees = (by_left.unsqueeze(-1) * by_right.unsqueeze(-2)).flatten(-2)
        return [(one, other) for one in left for other in right], degrees
