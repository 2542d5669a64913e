"""The one step from raw inputs to what a network sees, for rows and for images."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class Scaling(nn.Module):
    """Brings the bytes of an image between 0 and 1, and standardises features. A missing one is 0.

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

    def fit(self, inputs: Tensor, numbers: int | None = None) -> None:
        """The features after the first `numbers` are indicators, and stay as they are."""
        if inputs.is_floating_point():
            centre = inputs[:, :numbers].nanmean(0).nan_to_num()
            spread = (inputs[:, :numbers] - centre).square().nanmean(0).sqrt()
            self.centre[:numbers] = centre
            self.spread[:numbers] = torch.where(spread > 1e-12 * centre.abs(), spread, 1.0)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_floating_point():
            return ((inputs - self.centre) / self.spread).clamp(-1e9, 1e9).nan_to_num().float()
        return inputs.float().div_(255).contiguous(memory_format=torch.channels_last)


class RunningScaling(Scaling):
    """Standardises by all the rows so far, of which it keeps three sums for each feature.

    Args:
        width: How many features there are.
        numbers: How many of them, from the first, are numbers and not indicators.
    """

    moments: Tensor

    def __init__(self, width: int, numbers: int) -> None:
        super().__init__((width,))
        self.numbers = numbers
        self.register_buffer("moments", torch.zeros(3, numbers, dtype=torch.double))

    def update(self, inputs: Tensor) -> None:
        """Chan's update. A number that no row has had yet is scaled to 0."""
        (count, mean, squares), values = self.moments, inputs[:, : self.numbers]
        added, centre = values.isfinite().sum(0), values.nanmean(0).nan_to_num()
        share, gap = added / (count + added).clamp(min=1), centre - mean
        squares += (values - centre).square().nansum(0) + gap.square() * count * share
        mean += gap * share
        count += added
        spread = (squares / count).sqrt()
        spread = spread.where(spread > 1e-12 * mean.abs(), 1.0).where(count > 0, torch.inf)
        self.centre[: self.numbers], self.spread[: self.numbers] = mean, spread
