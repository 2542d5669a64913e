"""The one step from raw inputs to what a network sees, for rows and for images."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class Scaling(nn.Module):
    """Brings the bytes of an image between 0 and 1, and standardises features.

    Args:
        shape: That of one input: `(features,)` or `(channels, height, width)`.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        if len(shape) == 1:
            self.register_buffer("centre", torch.zeros(shape, dtype=torch.double))
            self.register_buffer("spread", torch.ones(shape, dtype=torch.double))

    def fit(self, inputs: Tensor) -> None:
        if inputs.is_floating_point():
            self.centre, spread = inputs.mean(0), inputs.std(0, correction=0)
            self.spread = torch.where(spread > 1e-12 * self.centre.abs(), spread, 1.0)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_floating_point():
            return ((inputs - self.centre) / self.spread).clamp(-1e9, 1e9).float()
        return inputs.float().div_(255).contiguous(memory_format=torch.channels_last)
