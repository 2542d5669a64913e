"""Imports no torch, since strategies are read before any training."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def divergence(first: Tensor, second: Tensor) -> Tensor:
    """KL(first ‖ second) of log-probabilities: summed over each example, and their mean."""
    return (first.exp() * (first - second)).flatten(1).sum(1).mean()
