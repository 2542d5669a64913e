"""Single paths through a decision diagram: the heaviest one, or one drawn by its weight."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor

from contreason.logic.compilation.diagrams import Diagram


class Decoder:
    """Weights are as for a `Chain`. A path is the value of each level, as (levels, columns).

    Args:
        diagram: A path is asked for only if it has a model.
    """

    def __init__(self, diagram: Diagram) -> None:
        self._sizes = diagram.sizes
        self._children = [torch.tensor(rows, dtype=torch.long) for rows in diagram.levels]
        self.edges = sum(children.numel() for children in self._children)

    def likeliest(self, weights: Tensor) -> Tensor:
        """For each column, by Viterbi's algorithm."""
        return self._walk(weights, torch.amax, weights.shape[1], lambda scores: scores.argmax(0))

    def drawn(self, weights: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """So many paths under one column of weights."""

        def draw(scores: Tensor) -> Tensor:
            return torch.multinomial(scores.softmax(0).T, 1, generator=generator)[:, 0]

        return self._walk(weights, torch.logsumexp, count, draw)

    def _walk(
        self,
        weights: Tensor,
        reduce: Callable[[Tensor, int], Tensor],
        count: int,
        choose: Callable[[Tensor], Tensor],
    ) -> Tensor:
        levels = list(zip(self._children, weights.cpu().split_with_sizes(self._sizes), strict=True))
        # A dead edge has the number −1, and so reads the row after the last node's.
        dead = torch.full((1, weights.shape[1]), -torch.inf, dtype=weights.dtype)
        below = [torch.cat([torch.zeros_like(dead), dead])]
        for children, own in levels[:0:-1]:
            below.append(torch.cat([reduce(below[-1][children] + own, 1), dead]))
        node, path = torch.zeros(count, dtype=torch.long), []
        for (children, own), rest in zip(levels, reversed(below), strict=True):
            path.append(
                choose(rest.expand(-1, count).gather(0, children[node].T % len(rest)) + own)
            )
            node = children[node, path[-1]]
        return torch.stack(path)


decoder_of = lru_cache(maxsize=256)(Decoder)
