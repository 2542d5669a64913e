"""The weights of defaults, fitted while the classifier stays as it is."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence

import torch
from torch import Tensor

from contreason.rules.labels.classifiers import PRIOR_WEIGHT
from contreason.rules.labels.loss import LabelLoss
from contreason.training.optimiser import Adam

_STEPS, _RATE, _MOST_ROWS = 60, 0.3, 4096


def weigh(losses: LabelLoss, weights: Collection[Tensor], least: float = -math.inf) -> None:
    """Fits these `weights`, down to `least`, on the rows where their defaults vote.

    A row is judged by the member that has not learned from it, as a new row would be.
    """
    wanted = set(weights)
    moved, voted = [], torch.zeros_like(losses.rows, dtype=torch.bool)
    for own, kinds, table in losses.votes.values():
        places = [place for place, weight in enumerate(own) if weight in wanted]
        moved += [own[place] for place in places]
        voted |= table[:, places].flatten(1).any(1)[kinds[losses.rows]]
    if not (count := int(voted.sum())):
        return
    chosen = voted.nonzero()[:: 1 + count // _MOST_ROWS, 0]
    with torch.no_grad():
        outputs, bias = losses.out_of_fold(chosen)
        outputs = (outputs * losses.head.classifier.scale + bias)[None]
    fit_weights(moved, lambda: losses(outputs, losses.rows[chosen]).mean() * count, least)


def fit_weights(
    weights: Sequence[Tensor], loss: Callable[[], Tensor], least: float = -math.inf
) -> None:
    """Minimises `loss` + Σ (weight − 2)² / 2, for a `loss` that is −log P(all the labels)."""
    optimiser = Adam(weights, _RATE)
    for step in range(_STEPS):
        priors = (torch.stack([*weights]) - PRIOR_WEIGHT).square().sum() / 2
        for weight, slope in zip(
            weights, torch.autograd.grad(loss() + priors, weights), strict=True
        ):
            weight.grad = slope
        optimiser.rate = _RATE * (1 - step / _STEPS)
        optimiser.step()
        for weight in weights:
            weight.data.clamp_(min=least)
