"""Exact probabilities: each grounding of a rule on a circuit, and the semantic loss.

Within a grounding the probability is exact. Groundings, and so the cases of a quantifier, are
taken to be independent of each other.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.logic.compilation.templates import Template, compile_template
from contreason.semantics.exact.chains import IMPOSSIBLE, chain_of
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.settings.training import Shared

_Odds = tuple[Tensor, Tensor]
"""The log-probabilities that a formula is false, and that it is true."""


class Exact:
    def __init__(self, settings: Shared) -> None:
        self._limits = settings.limits
        self._templates: dict[ast.Formula, Template] = {}
        self._rule: ast.Statement | None = None

    def truth(self, formula: ast.Formula, frame: Frame, scope: Scope) -> Tensor:
        return self._odds(formula, frame, scope)[1].exp()

    def score(self, clause: Clause, frame: Frame) -> Tensor:
        """The mean probability of its groundings."""
        (_, true), targets, mask = self._groundings(clause, frame)
        errors = 1 - true.exp() if targets is None else (true.exp() - targets).abs()
        return 1 - masked_mean(errors, mask)

    def satisfaction(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        return _weighted_mean([self.score(clause, frame) for clause in clauses], clauses)

    def loss(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        losses = []
        for clause in clauses:
            odds, targets, mask = self._groundings(clause, frame)
            false, true = map(learnable, odds)
            likelihood = true if targets is None else torch.lerp(false, true, targets.to(true))
            losses.append(-masked_mean(likelihood, mask))
        return _weighted_mean(losses, clauses)

    def _groundings(self, clause: Clause, frame: Frame) -> tuple[_Odds, Tensor | None, Tensor]:
        self._rule = clause.statements[0]
        scope, formula = clause.scope(frame), clause.formula
        targets = clause.targets_in(scope)
        mask = torch.ones((), dtype=torch.bool, device=frame.population.device)
        while isinstance(formula, ast.Quantified) and formula.quantifier == "forall":
            scope, guard = frame.open(formula.bindings, formula.guard, scope)
            mask, formula = mask if guard is None else mask & guard, formula.body
        return self._odds(formula, frame, scope), targets, mask.expand(scope.shape)

    def _odds(self, formula: ast.Formula, frame: Frame, scope: Scope) -> _Odds:
        match formula:
            case ast.Atom(symbol) if not frame.kb.symbols[symbol].fixed:
                logits = frame.logits(formula, scope)
                return functional.logsigmoid(-logits), functional.logsigmoid(logits)
            case ast.Not(operand):
                return self._odds(operand, frame, scope)[::-1]
            case _ if frame.kb.is_crisp(formula):
                holds = frame.holds(formula, scope)
                return holds * IMPOSSIBLE, ~holds * IMPOSSIBLE
            case ast.Quantified():
                return self._quantified(formula, frame, scope)
        template = self._template(frame.kb, formula)
        rows: list[Tensor] = []
        for leaf in template.leaves:
            if isinstance(leaf, ast.Apply):
                rows += frame.logits(leaf, scope).log_softmax(-1).unbind(-1)
            else:
                rows += self._odds(leaf, frame, scope)
        rows = rows or [torch.zeros((), device=frame.population.device)]
        weights = torch.stack(torch.broadcast_tensors(*rows))  # type: ignore[no-untyped-call]
        chain = chain_of(template.diagram, len(template.leaves), 1, weights.device)
        false, true = chain(weights.reshape(len(rows), -1)).view(2, *weights.shape[1:])
        return false, true

    def _quantified(self, formula: ast.Quantified, frame: Frame, scope: Scope) -> _Odds:
        inner, mask = frame.open(formula.bindings, formula.guard, scope)
        step = 1 if formula.quantifier == "forall" else -1
        fails, holds = (
            side.expand(inner.shape).flatten(0, inner.depth - scope.depth - 1)
            for side in self._odds(formula.body, frame, inner)[::step]
        )
        if mask is not None:
            outside = ~mask.expand(inner.shape).reshape(holds.shape)
            fails, holds = fails.masked_fill(outside, IMPOSSIBLE), holds.masked_fill(outside, 0)
        # Summing over which case is the first to fail keeps small probabilities exact.
        holds = holds.clamp(min=IMPOSSIBLE / 1e6)
        before = torch.cat([holds.new_zeros(1, *holds.shape[1:]), holds.cumsum(0)])
        some_fails = (fails + before[:-1]).logsumexp(0).clamp(IMPOSSIBLE, 0)
        return (some_fails, before[-1]) if step == 1 else (before[-1], some_fails)

    def _template(self, kb: KnowledgeBase, formula: ast.Formula) -> Template:
        if formula not in self._templates:
            self._templates[formula] = compile_template(kb, formula, self._rule, self._limits)
        return self._templates[formula]


def learnable(log_probability: Tensor) -> Tensor:
    """0 in place of log 0: where the data alone breaks a rule, there is nothing to learn."""
    return log_probability.masked_fill(log_probability < IMPOSSIBLE / 1e9, 0)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def _weighted_mean(values: list[Tensor], clauses: Sequence[Clause]) -> Tensor:
    stacked = torch.stack(values)
    weights = stacked.new_tensor([clause.weight for clause in clauses])
    return stacked @ weights / weights.sum().clamp(min=1e-12)
