"""Real Logic: the semantics of Logic Tensor Networks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
from contreason.semantics.fuzzy.operators import LOGICS, Degree, some, unsaturated
from contreason.semantics.fuzzy.tracing import Trace
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.semantics.grounding.stacking import stacked
from contreason.semantics.interface import Semantics, Site
from contreason.semantics.terms.counts import Counts
from contreason.semantics.terms.operations import Odds, odds_from
from contreason.semantics.terms.reals import Reals
from contreason.settings.training import Shared

MAX_VALUE_PAIRS = 100_000
_Spread = tuple[list[Number | str], Tensor]
"""The values that a term can take, and in the last dimension the degree of each."""


class Fuzzy(Semantics[Degree]):
    def __init__(self, settings: Shared) -> None:
        self._settings = settings
        self._exact = Exact(settings)
        self._connectives = LOGICS[settings.logic].connectives

    def truth(self, formula: ast.Formula, frame: Frame, scope: Scope) -> Tensor:
        return self.evaluate(formula, (frame, scope)).bounded()

    def odds(self, formula: ast.Formula, context: Site) -> Odds:
        if isinstance(formula, ast.Not):
            return self.odds(formula.operand, context)[::-1]
        if isinstance(formula, ast.Atom) and self.is_learned(formula, context):
            return odds_from(context[0].logits(formula, context[1]))
        truth = self.truth(formula, *context)
        least = torch.finfo(truth.dtype).tiny
        false, true = (
            t.clamp(min=least).log().where(t > 0, IMPOSSIBLE) for t in (1 - truth, truth)
        )
        return false, true

    def smooth(self, leaf: ast.Smooth, context: Site) -> Degree:
        false, true = Reals(context[0], self.odds).odds(leaf, context[1])
        is_order = isinstance(leaf, ast.Comparison) and leaf.operator[0] in "<>"
        return Degree(unsaturated(false, true) if is_order or not is_ground(leaf) else true.exp())

    def score(self, clause: Clause, frame: Frame) -> Tensor:
        return self._score(clause, frame).bounded()

    def _score(self, clause: Clause, frame: Frame) -> Degree:
        scope = clause.scope(frame)
        truth = self.evaluate(clause.formula, (frame, scope))
        if (targets := clause.targets_in(scope)) is not None:
            truth = ~Degree((truth.tensor() - targets).abs())
        if clause.alike:
            truth = truth.expand(scope.shape)
        if clause.is_mean:
            return ~some(
                ~truth, 1, scope.p.at(frame.progress) if scope.p else self._settings.p_forall
            )
        shape = (len(clause.alike),) if clause.alike else ()
        return (
            truth if truth.base.shape == shape else truth._replace(base=truth.base.reshape(shape))
        )

    def satisfaction(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        return (~self._error(stacked(clauses, frame), frame)).bounded()

    def loss(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        return self._error(stacked(clauses, frame), frame).tensor()

    def prepared(self, clauses: Sequence[Clause], frame: Frame) -> Callable[[Frame], Tensor]:
        clauses = stacked(clauses, frame)
        trace = Trace(clauses, frame, self._settings)
        traced = set(trace.clauses)
        others = [clause for clause in clauses if clause not in traced]
        return lambda later: self._error(others, later, trace if traced else None).tensor()

    def _error(self, clauses: Sequence[Clause], frame: Frame, trace: Trace | None = None) -> Degree:
        parts = []
        if alone := [self._score(clause, frame) for clause in clauses if not clause.alike]:
            bases = torch.stack([score.base for score in alone])
            scales, shifts = bases.new_tensor([score[1:] for score in alone]).unbind(1)
            parts.append(torch.addcmul(shifts, scales, bases))
        parts += [self.score(clause, frame) for clause in clauses if clause.alike]
        if trace:
            parts, clauses = [*parts, trace.scores(frame)], [*clauses, *trace.clauses]
        scores = torch.cat(parts) if parts[1:] else parts[0]
        weights = [one.weight for clause in clauses for one in clause.alike or [clause]]
        uneven = scores.new_tensor(weights) if len(set(weights)) > 1 else None
        return some(~Degree(scores), 1, self._settings.p_rules, uneven)

    def crisp(self, leaf: Leaf, context: Site) -> Degree:
        frame, scope = context
        return Degree(frame.holds(leaf, scope).float())

    def atom(self, atom: ast.Atom, context: Site) -> Degree:
        frame, scope = context
        return Degree(frame.belief(atom, scope))

    def negation(self, operand: Degree) -> Degree:
        return ~operand

    def connective(self, formula: ast.Connective, context: Site) -> Degree:
        frame, scope = context
        if isinstance(formula, ast.Unfolded):
            return Degree(self._exact.truth(formula, frame, scope))
        if isinstance(formula, ast.Each):
            return self._mean(formula, self._stacked(formula, frame, scope), 1, None, context)
        if tests := counting_tests(frame.kb, formula):
            return Degree(unsaturated(*Counts(frame, self.odds).odds(tests, scope)))
        truths = (self.evaluate(operand, context) for operand in formula.operands)
        return reduce(self._connectives[formula.operator], truths)

    def quantified(self, formula: ast.Quantified, context: Site) -> Degree:
        frame, scope = context
        body, inner, dims, mask, missed = frame.open(formula, scope)
        operator = "and" if formula.quantifier == "forall" else "or"
        if isinstance(body, ast.Each) and (body.operator, body.p) == (operator, formula.p):
            truths, dims = self._stacked(body, frame, inner), dims + 1
        else:
            truths = self.evaluate(body, (frame, inner))
            if mask is not None or truths.base.dim() < inner.depth or 0 in inner.shape:
                truths = truths.expand(inner.shape)
        weights = None if mask is None else mask.to(truths.base.dtype).expand(truths.base.shape)
        truth = self._mean(formula, truths, dims, weights, context)
        return truth if missed is None else Degree(truth.bounded().masked_fill(missed, 0.5))

    def _stacked(self, each: ast.Each, frame: Frame, scope: Scope) -> Degree:
        truths = (self.truth(operand, frame, scope) for operand in each.operands)
        return Degree(torch.stack([truth.expand(scope.shape) for truth in truths]))

    def _mean(
        self,
        formula: ast.Quantified | ast.Each,
        truths: Degree,
        dims: int,
        weights: Tensor | None,
        context: Site,
    ) -> Degree:
        frame, scope = context
        word = formula.operator if isinstance(formula, ast.Each) else formula.quantifier
        universal = word in ("forall", "and")
        if written := formula.p or scope.p:
            p = written.at(frame.progress)
        else:
            p = self._settings.p_forall if universal else self._settings.p_exists
        return ~some(~truths, dims, p, weights) if universal else some(truths, dims, p, weights)

    def comparison(self, comparison: ast.Comparison, context: Site) -> Degree:
        """The degrees of the pairs of values that satisfy it, added up."""
        frame, scope = context
        if tests := counting_tests(frame.kb, comparison):
            return Degree(unsaturated(*Counts(frame, self.odds).odds(tests, scope)))
        sides = (self._spread(side, frame, scope) for side in (comparison.left, comparison.right))
        pairs, degrees = _pairs(comparison, *sides)
        satisfied = [float(COMPARISONS[comparison.operator](*pair)) for pair in pairs]
        return Degree((degrees @ degrees.new_tensor(satisfied)).clamp(0, 1))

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
