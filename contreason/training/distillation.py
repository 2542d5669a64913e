"""Distillation: how far a network has moved from outputs that were stored earlier."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.training.divergence import divergence


class StoredOutputs(NamedTuple):
    """Examples, with the log-probabilities that a network gave them. Each has a row an example.

    Outputs that `are_values` stand for the means of Gaussians with the variance 1.
    """

    inputs: Sequence[Tensor]
    outputs: Tensor
    are_values: bool = False

    def drift(
        self, network: Callable[..., Tensor], batch: int, generator: torch.Generator
    ) -> Tensor:
        """The divergence of what `network` now gives from the stored outputs, on a batch."""
        rows: Tensor | slice = slice(None)
        if len(self.outputs) > batch:
            rows = torch.randint(len(self.outputs), (batch,), generator=generator)
        stored, current = self.outputs[rows], network(*(some[rows] for some in self.inputs))
        if self.are_values:
            return (stored - current).square().flatten(1).sum(1).mean() / 2
        return divergence(stored, current)
