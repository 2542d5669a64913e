"""Fits the `?::` chances to the cases once more, after a stage has trained."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import torch
from torch.nn import Parameter

from contreason.knowledge.shapes import is_defeasible
from contreason.rules.interpretation import Interpretation
from contreason.semantics.exact.probability import Exact


def refit_chances(
    trained: Interpretation, names: Iterable[str], moving: Sequence[Parameter]
) -> None:
    """Training weighs each rule alike, however many cases it has. A chance must count the cases."""
    networks, kb = trained.networks, trained.kb
    if not (weights := [p for p in networks.chances.parameters() if any(p is m for m in moving)]):
        return
    clauses = [
        clause
        for clause in trained.clauses(names)
        if not is_defeasible(clause.statements[0])
        and any(map(networks.chances.of, kb.learned_symbols(clause.formula)))
    ]
    exact = Exact(trained.settings)
    optimiser = torch.optim.LBFGS(weights, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        frame = trained.measuring_frame()
        cases = [exact.log_likelihoods(clause, frame) for clause in clauses]
        total = -sum(
            (some * mask).sum() * c.weight for c, (some, mask) in zip(clauses, cases, strict=True)
        )
        # A weak prior keeps a chance off 0 and 1.
        total = total + 0.01 * torch.cat([*weights]).square().sum()
        for parameter, slope in zip(weights, torch.autograd.grad(total, weights), strict=True):
            parameter.grad = slope
        return total

    if clauses:
        optimiser.step(loss)  # type: ignore[no-untyped-call]
        optimiser.zero_grad()
