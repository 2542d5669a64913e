"""Beliefs about a row's symbols, conditioned on the strict rules about that row."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from contreason.logic.compilation.diagrams import Diagram
from contreason.semantics.exact.chains import IMPOSSIBLE, chain_of
from contreason.semantics.exact.decoding import Decoder

Weights = Mapping[str, Tensor]
"""For each symbol, the log-probability of each value, in the shape (rows, values)."""

_MOST_CELLS = 2**23


class Conditioning:
    """P(a | rules) = Πₛ p(aₛ) / Z, where Z sums that product over the assignments that obey them.

    Args:
        levels: For each level of the diagram, its symbol or the number of its test of the data.
        diagram: The rules.
    """

    def __init__(self, levels: list[str | int], diagram: Diagram) -> None:
        self._levels, self._diagram = levels, diagram
        self.symbols = [level for level in levels if isinstance(level, str)]
        self._decoder = Decoder(diagram)
        self.batch = max(1, _MOST_CELLS // max(1, self._decoder.edges))
        """So many rows fit in memory at once."""

    def stacked(self, weights: Weights, patterns: Tensor) -> Tensor:
        """A row for each value of each level, and a column for each row of the data."""
        like = next(iter(weights.values()))
        tests = torch.stack([patterns, ~patterns], -1).to(like) * IMPOSSIBLE
        parts = [weights[key] if isinstance(key, str) else tests[:, key] for key in self._levels]
        return torch.cat(parts, 1).T.contiguous()

    def log_partition(self, stacked: Tensor) -> Tensor:
        """log Z for each row. It is about `IMPOSSIBLE` where no assignment obeys the rules."""
        if not self._diagram.width(0):
            return stacked[0] * 0 + IMPOSSIBLE
        return chain_of(self._diagram, len(self._levels), 0, stacked.device)(stacked)[0]

    def marginals(self, stacked: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Each value's probability, which is ∂ log Z / ∂ its weight; and which rows have any."""
        with torch.inference_mode(False), torch.enable_grad():
            leaf = stacked.clone().requires_grad_()
            total = self.log_partition(leaf)
            (shares,) = torch.autograd.grad(total.sum(), leaf)
        parts = zip(
            self._levels, shares.clamp(0, 1).split_with_sizes(self._diagram.sizes), strict=True
        )
        by_symbol = {key: part.T for key, part in parts if isinstance(key, str)}
        return by_symbol, total.detach() > IMPOSSIBLE / 2

    def likeliest(self, stacked: Tensor) -> dict[str, Tensor]:
        """The position of each symbol's value in the best assignment, by Viterbi's algorithm."""
        if not self._diagram.width(0):
            return dict.fromkeys(self.symbols, torch.zeros(stacked.shape[1], dtype=torch.long))
        values = dict(zip(self._levels, self._decoder.likeliest(stacked), strict=True))
        return {symbol: values[symbol] for symbol in self.symbols}


def clamped(weights: Tensor, positions: Tensor) -> Tensor:
    """The weights with every other value ruled out, in the rows whose position is not negative."""
    others = torch.arange(weights.shape[-1], device=weights.device) != positions[..., None]
    return weights.masked_fill(others & (positions[..., None] >= 0), IMPOSSIBLE)
