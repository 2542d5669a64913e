"""Real Logic: the semantics of Logic Tensor Networks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.shapes import counting_tests, is_ground
from contreason.language import syntax as ast
from contreason.language.arithmetic import Number, Operation, exact, exactly
from contreason.language.evaluation import COMPARISONS, Leaf
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.exact.probability import Exact
from contreason.semantics.fuzzy.operators import LOGICS, every, some, unsaturated
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.semantics.interface import Semantics, Site
from contreason.semantics.terms.counts import Counts
from contreason.semantics.terms.operations import Odds, odds_from
from contreason.semantics.terms.reals import Reals
from contreason.settings.training import Shared

MAX_VALUE_PAIRS = 100_000
_Spread = tuple[list[Number | str], Tensor]
"""The values that a term can take, and in the last dimension the degree of each."""


class Fuzzy(Semantics[Tensor]):
    def __init__(self, settings: Shared) -> None:
        self._settings = settings
        self._exact = Exact(settings)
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

    def odds(self, formula: ast.Formula, context: Site) -> Odds:
        if isinstance(formula, ast.Not):
            return self.odds(formula.operand, context)[::-1]
        if isinstance(formula, ast.Atom) and self.is_learned(formula, context):
            return odds_from(context[0].logits(formula, context[1]))
        truth = self.evaluate(formula, context)
        least = torch.finfo(truth.dtype).tiny
        false, true = (
            t.clamp(min=least).log().where(t > 0, IMPOSSIBLE) for t in (1 - truth, truth)
        )
        return false, true

    def smooth(self, leaf: ast.Smooth, context: Site) -> Tensor:
        false, true = Reals(context[0], self.odds).odds(leaf, context[1])
        is_order = isinstance(leaf, ast.Comparison) and leaf.operator[0] in "<>"
        return unsaturated(false, true) if is_order or not is_ground(leaf) else true.exp()

    def score(self, clause: Clause, frame: Frame) -> Tensor:
        scope = clause.scope(frame)
        truth = self.truth(clause.formula, frame, scope)
        if (targets := clause.targets_in(scope)) is not None:
            truth = 1 - (truth - targets).abs()
        if not clause.is_mean:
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
        frame, scope = context
        if isinstance(formula, ast.Unfolded):
            return self._exact.truth(formula, frame, scope)
        if isinstance(formula, ast.Each):
            return self._mean(formula, self._stacked(formula, frame, scope), 1, None, context)
        if tests := counting_tests(frame.kb, formula):
            return unsaturated(*Counts(frame, self.odds).odds(tests, scope))
        truths = (self.evaluate(operand, context) for operand in formula.operands)
        return reduce(self._connectives[formula.operator], truths)

    def quantified(self, formula: ast.Quantified, context: Site) -> Tensor:
        frame, scope = context
        body, inner, dims, mask, missed = frame.open(formula, scope)
        operator = "and" if formula.quantifier == "forall" else "or"
        if isinstance(body, ast.Each) and (body.operator, body.p) == (operator, formula.p):
            truths, dims = self._stacked(body, frame, inner), dims + 1
        else:
            truths = self.truth(body, frame, inner)
            if mask is not None or truths.dim() < inner.depth or 0 in inner.shape:
                truths = truths.expand(inner.shape)
        weights = None if mask is None else mask.to(truths.dtype).expand(truths.shape)
        truth = self._mean(formula, truths, dims, weights, context)
        return truth if missed is None else truth.masked_fill(missed, 0.5)

    def _stacked(self, each: ast.Each, frame: Frame, scope: Scope) -> Tensor:
        truths = (self.truth(operand, frame, scope) for operand in each.operands)
        return torch.stack([truth.expand(scope.shape) for truth in truths])

    def _mean(
        self,
        formula: ast.Quantified | ast.Each,
        truths: Tensor,
        dims: int,
        weights: Tensor | None,
        context: Site,
    ) -> Tensor:
        frame, scope = context
        word = formula.operator if isinstance(formula, ast.Each) else formula.quantifier
        universal = word in ("forall", "and")
        if written := formula.p or scope.p:
            p = written.at(frame.progress)
        else:
            p = self._settings.p_forall if universal else self._settings.p_exists
        return (every if universal else some)(truths, dims, p, weights)

    def comparison(self, comparison: ast.Comparison, context: Site) -> Tensor:
        """The degrees of the pairs of values that satisfy it, added up."""
        frame, scope = context
        if tests := counting_tests(frame.kb, comparison):
            return unsaturated(*Counts(frame, self.odds).odds(tests, scope))
        sides = (self._spread(side, frame, scope) for side in (comparison.left, comparison.right))
        pairs, degrees = _pairs(comparison, *sides)
        satisfied = [float(COMPARISONS[comparison.operator](*pair)) for pair in pairs]
        return (degrees @ degrees.new_tensor(satisfied)).clamp(0, 1)

    def _spread(self, term: ast.Term, frame: Frame, scope: Scope) -> _Spread:
        if isinstance(term, ast.Apply):
            return [*(frame.kb.symbols[term.symbol].values or ())], frame.logits(
                term, scope
            ).softmax(-1)
        if not isinstance(term, Operation):
            value = frame.population.crisp.value(term, {})
            certain = torch.ones(1, device=frame.population.device)
            return [value if isinstance(value, str) else exact(value)], certain
        (values, degrees), *others = (self._spread(t, frame, scope) for t in ast.children(term))  # type: ignore[arg-type]
        if not others:
            return _merged(
                [exactly(term, v) if isinstance(term, ast.Call) else v for v in values], degrees
            )
        for other in others:
            pairs, degrees = _pairs(term, (values, degrees), other)
            values, degrees = _merged([exactly(term, *pair) for pair in pairs], degrees)
        return values, degrees


def _merged(values: list[Number | str], degrees: Tensor) -> _Spread:
    places: dict[Number | str, int] = {}
    index = [places.setdefault(value, len(places)) for value in values]
    totals = degrees.new_zeros(*degrees.shape[:-1], len(places))
    return list(places), totals.index_add(-1, torch.tensor(index, device=totals.device), degrees)


def _pairs(
    node: ast.Tree, first: _Spread, second: _Spread
) -> tuple[list[tuple[Number | str, Number | str]], Tensor]:
    (left, by_left), (right, by_right) = first, second
    if len(left) * len(right) > MAX_VALUE_PAIRS:
        message = f"fuzzy arithmetic lists at most {MAX_VALUE_PAIRS:,} pairs of values"
        raise InputError(message, node.span, "use --semantics exact, which lists none")
    degrees = (by_left.unsqueeze(-1) * by_right.unsqueeze(-2)).flatten(-2)
    return [(one, other) for one in left for other in right], degrees
