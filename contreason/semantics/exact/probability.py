"""Exact probabilities: each grounding of a rule on a circuit, and the semantic loss.

Within a grounding the probability is exact. Groundings, and so the cases of a quantifier, are
taken to be independent of each other.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log

import torch
from torch import Tensor
from torch.nn import functional

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import counting_tests
from contreason.language import syntax as ast
from contreason.logic.compilation.templates import Template, compile_template
from contreason.semantics.exact.chains import IMPOSSIBLE, chain_of
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.semantics.grounding.stacking import stacked
from contreason.semantics.interface import Semantics, Site
from contreason.semantics.terms.counts import Counts
from contreason.semantics.terms.reals import Reals
from contreason.settings.training import Shared

_Odds = tuple[Tensor, Tensor]
"""The log-probabilities that a formula is false, and that it is true."""


class Exact(Semantics[_Odds]):
    def __init__(self, settings: Shared) -> None:
        self._limits = settings.limits
        self._templates: dict[ast.Formula, Template] = {}
        self._rule: ast.Statement | None = None

    def truth(self, formula: ast.Formula, frame: Frame, scope: Scope) -> Tensor:
        return self.evaluate(formula, (frame, scope))[1].exp()

    def odds(self, formula: ast.Formula, context: Site) -> _Odds:
        return self.evaluate(formula, context)

    def smooth(self, leaf: ast.Smooth, context: Site) -> _Odds:
        return Reals(context[0], self.odds).odds(leaf, context[1])

    def score(self, clause: Clause, frame: Frame) -> Tensor:
        """The mean probability of its groundings."""
        (_, true), targets, mask, missed = self._groundings(clause, frame)
        errors = 1 - true.exp() if targets is None else (true.exp() - targets).abs()
        return (1 - _mean_of(clause, errors, mask)).masked_fill(missed & ~mask.any(), 0.5)

    def satisfaction(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        clauses = stacked(clauses, frame)
        return _weighted_mean([self.score(clause, frame) for clause in clauses], clauses)

    def loss(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        clauses = stacked(clauses, frame)
        losses = [-_mean_of(clause, *self.log_likelihoods(clause, frame)) for clause in clauses]
        return _weighted_mean(losses, clauses)

    def log_likelihoods(self, clause: Clause, frame: Frame) -> tuple[Tensor, Tensor]:
        """Of each grounding, and which of them count."""
        odds, targets, mask, _ = self._groundings(clause, frame)
        false, true = map(learnable, odds)
        return true if targets is None else torch.lerp(false, true, targets.to(true)), mask

    def _groundings(
        self, clause: Clause, frame: Frame
    ) -> tuple[_Odds, Tensor | None, Tensor, Tensor]:
        """Their odds, targets and mask, and whether a sample may have missed some."""
        self._rule = clause.statements[0]
        scope, formula = clause.scope(frame), clause.formula
        targets = clause.targets_in(scope)
        mask = torch.ones((), dtype=torch.bool, device=frame.population.device)
        missed = ~mask
        while isinstance(formula, ast.Quantified) and formula.quantifier == "forall":
            formula, scope, _, guard, unseen = frame.open(formula, scope)
            mask = mask if guard is None else mask & guard
            missed = missed if unseen is None else missed | unseen.any()
        return self.evaluate(formula, (frame, scope)), targets, mask.expand(scope.shape), missed

    def crisp(self, leaf: ast.Formula, context: Site) -> _Odds:
        frame, scope = context
        holds = frame.holds(leaf, scope)
        return holds * IMPOSSIBLE, ~holds * IMPOSSIBLE

    def atom(self, atom: ast.Atom, context: Site) -> _Odds:
        frame, scope = context
        logits = frame.logits(atom, scope)
        return functional.logsigmoid(-logits), functional.logsigmoid(logits)

    def negation(self, operand: _Odds) -> _Odds:
        return operand[::-1]

    def comparison(self, comparison: ast.Comparison, context: Site) -> _Odds:
        return self.connective(comparison, context)

    def connective(self, formula: ast.Connective | ast.Comparison, context: Site) -> _Odds:
        """On a circuit, since its operands may share atoms."""
        frame, scope = context
        if frame.kb.is_crisp(formula):
            return self.crisp(formula, context)
        if tests := counting_tests(frame.kb, formula):
            return Counts(frame, self.odds).odds(tests, scope)
        template = self._template(frame.kb, formula)
        rows: list[Tensor] = []
        for leaf in template.leaves:
            if isinstance(leaf, ast.Apply):
                rows += frame.logits(leaf, scope).log_softmax(-1).unbind(-1)
            else:
                rows += self.evaluate(leaf, context)
        rows = rows or [torch.zeros((), device=frame.population.device)]
        weights = torch.stack(torch.broadcast_tensors(*rows))  # type: ignore[no-untyped-call]
        chain = chain_of(template.diagram, len(template.leaves), 1, weights.device)
        false, true = chain(weights.reshape(len(rows), -1)).view(2, *weights.shape[1:])
        return false, true

    def quantified(self, formula: ast.Quantified, context: Site) -> _Odds:
        frame, scope = context
        if frame.kb.is_crisp(formula):
            return self.crisp(formula, context)
        body, inner, dims, mask, missed = frame.open(formula, scope)
        step = 1 if formula.quantifier == "forall" else -1
        fails, holds = (
            side.expand(inner.shape).flatten(0, dims - 1)
            for side in self.evaluate(body, (frame, inner))[::step]
        )
        if mask is not None:
            outside = ~mask.expand(inner.shape).reshape(holds.shape)
            fails, holds = fails.masked_fill(outside, IMPOSSIBLE), holds.masked_fill(outside, 0)
        # Summing over which case is the first to fail keeps small probabilities exact.
        holds = holds.clamp(min=IMPOSSIBLE / 1e6)
        before = torch.cat([holds.new_zeros(1, *holds.shape[1:]), holds.cumsum(0)])
        some_fails = (fails + before[:-1]).logsumexp(0).clamp(IMPOSSIBLE, 0)
        all_hold = before[-1]
        if missed is not None:
            some_fails, all_hold = (s.masked_fill(missed, log(0.5)) for s in (some_fails, all_hold))
        return (some_fails, all_hold) if step == 1 else (all_hold, some_fails)

    def _template(self, kb: KnowledgeBase, formula: ast.Formula) -> Template:
        if formula not in self._templates:
            self._templates[formula] = compile_template(kb, formula, self._rule, self._limits)
        return self._templates[formula]


def learnable(log_probability: Tensor) -> Tensor:
    """0 in place of log 0: where the data alone breaks a rule, there is nothing to learn."""
    return log_probability.masked_fill(log_probability < IMPOSSIBLE / 1e9, 0)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def _mean_of(clause: Clause, values: Tensor, mask: Tensor) -> Tensor:
    if not clause.alike:
        return masked_mean(values, mask)
    totals, counts = (some.reshape(-1, len(clause.alike)).sum(0) for some in (values * mask, mask))
    return totals / counts.clamp(min=1)


def _weighted_mean(values: list[Tensor], clauses: Sequence[Clause]) -> Tensor:
    each = torch.hstack(values)
    weights = each.new_tensor(
        [one.weight for clause in clauses for one in clause.alike or [clause]]
    )
    return each @ weights / weights.sum().clamp(min=1e-12)
