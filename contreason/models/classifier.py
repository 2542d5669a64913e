"""The network that learns columns of labels from a table's features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn

MEMBERS = 5
_MOST_BINS, _BINS_IN_ALL, _ROWS_A_BIN = 64, 512, 32
_BIN_HEIGHT = 0.4
_SOFT_LIMIT = 4
_DROPOUT, _MOST_DROPOUT, _MOST_INPUT_DROPOUT = 0.1, 0.5, 0.2
_BATCH = 4096


class Classifier(nn.Module):
    """An ensemble of perceptrons, each with a linear path beside it, that share their input.

    A number is seen twice: squashed, so that no outlier dominates, and as piecewise-linear bins
    (Gorishniy et al., 2022), so that a sharp threshold is as easy to learn as a slope. The output
    starts at 0, and `scale` calibrates it.

    Args:
        tensors: Its state: those of `Classifier.new`, or stored ones.
    """

    columns: Tensor
    starts: Tensor
    widths: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in ("columns", "starts", "widths", "centre", "scale"):
            self.register_buffer(name, tensors[name].clone())
        depth = sum(name.startswith("weights.") for name in tensors)
        self.weights, self.biases = (
            nn.ParameterList(tensors[f"{name}.{layer}"].clone() for layer in range(depth))
            for name in ("weights", "biases")
        )
        self.linear = nn.Parameter(tensors["linear"].clone())

    @classmethod
    def new(cls, rows: Tensor, outputs: int, hidden: Sequence[int], symbols: int = 1) -> Self:
        """With bins that suit the training `rows`, and fewer where many `symbols` share them."""
        columns, starts, widths = _bins(rows, len(rows) // (_ROWS_A_BIN * symbols))
        sizes = [rows.shape[1] + len(columns), *hidden, outputs]
        tensors = {"columns": columns, "starts": starts, "widths": widths}
        tensors |= {"centre": torch.zeros(sizes[0]), "scale": torch.ones(())}
        tensors["linear"] = torch.zeros(MEMBERS, sizes[0], outputs)
        for layer, (inputs, units) in enumerate(pairwise(sizes)):
            bound = 0 if layer == len(hidden) else inputs**-0.5
            tensors[f"weights.{layer}"] = torch.empty(MEMBERS, inputs, units).uniform_(
                -bound, bound
            )
            tensors[f"biases.{layer}"] = torch.empty(MEMBERS, 1, units).uniform_(-bound, bound)
        classifier = cls(tensors)
        classifier.centre = classifier.expanded(rows[:: 1 + len(rows) // _BATCH]).mean(0)
        return classifier

    def expanded(self, rows: Tensor) -> Tensor:
        rows = rows.to(self.centre)
        squashed = rows * (1 + (rows / _SOFT_LIMIT).square()).rsqrt()
        filled = rows.index_select(1, self.columns).sub_(self.starts).div_(self.widths).clamp_(0, 1)
        return torch.cat([squashed, filled.mul_(_BIN_HEIGHT)], 1).sub_(self.centre)

    def forward(self, rows: Tensor, noise: float = 0) -> Tensor:
        """Each member's logits without `bias`, in the shape (members, rows, outputs).

        `noise`, from 0 to 1, raises the dropout of training, and extends it to the inputs.
        """
        signal = inputs = self._dropped(self.expanded(rows), noise * _MOST_INPUT_DROPOUT).expand(
            MEMBERS, -1, -1
        )
        *hidden, (last, _) = zip(self.weights, self.biases, strict=True)
        for weight, bias in hidden:
            signal = torch.baddbmm(bias, signal, weight).relu_()
            signal = self._dropped(signal, _DROPOUT + noise * (_MOST_DROPOUT - _DROPOUT))
        return torch.baddbmm(inputs @ self.linear, signal, last)

    def _dropped(self, signal: Tensor, share: float) -> Tensor:
        """The members share one mask, since drawing it costs more than a layer."""
        if not (self.training and share):
            return signal
        return signal * (torch.rand(signal.shape[-2:], device=signal.device) > share).div(1 - share)

    @property
    def bias(self) -> Tensor:
        """It is the classes' base rate, so it is neither penalised nor scaled."""
        bias: Tensor = self.biases[-1]
        return bias

    def logits(self, rows: Tensor) -> Tensor:
        """The members' mean, calibrated: (rows, outputs)."""
        self.eval()
        parts = [self(batch).mean(0) for batch in torch.split(rows, _BATCH // 4)]
        return torch.cat(parts) * self.scale + self.bias.mean(0)


def _bins(rows: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each bin's column, start and width. Half the edges are quantiles of the rows, and half of
    the distinct values, which resolves the thin tail of a column that is mostly 0.
    """
    distinct = [column.unique() for column in rows.T]
    numbers = [column for column, values in enumerate(distinct) if len(values) > 2]
    count = min(_MOST_BINS, most, _BINS_IN_ALL // max(1, len(numbers)))
    columns: list[int] = []
    edges: list[tuple[float, float]] = []
    for column in numbers if count > 1 else ():
        values, shares = distinct[column], torch.linspace(0, 1, count // 2 + 1, device=rows.device)
        if len(values) > count:
            ordered = (rows[:, column].sort().values, values)
            picked = [some[(shares * (len(some) - 1)).long()] for some in ordered]
            values = torch.unique(torch.cat(picked))
        columns += [column] * (len(values) - 1)
        edges += pairwise(values.tolist())
    starts, ends = torch.tensor(edges).reshape(-1, 2).T
    return torch.tensor(columns, dtype=torch.long), starts, ends - starts
