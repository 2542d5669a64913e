"""Finds out from labels alone that an encoder has a concept's values in the wrong order.

Gradient descent cannot leave such an optimum, since the way out changes whole classes at once. So
the encoder is held still, and the matrix from its outputs to the values is fitted by EM from
several random starts. Each result is rounded to a permutation, and the best is improved by swaps.
An encoder may also hedge, and give each class two wrong values. Its outputs are then clustered.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from contreason.concepts.programs.clusters import clustered

Likelihood = Callable[[Tensor, slice], Tensor]
"""From logits (candidates, examples, inputs, values) of some rows to log p(label) of each."""

_STARTS, _ITERATIONS, _OVER_RELAXATION = 8, 30, 3
_MOST_SWAPS, _ROUNDS_OF_SWAPS, _CANDIDATES_AT_ONCE = 256, 8, 16
_LEAST_DOUBTED, _HEDGING, _STANDARD_ERRORS = 0.02, 0.15, 3


class Reordering(nn.Module):
    """Output `i` is column `order[i]` of the encoder's outputs times `mixing`, plus `shift`."""

    order: Tensor
    mixing: Tensor
    shift: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, value in _unchanged(width).items():
            self.register_buffer(name, value)
        # Runs and checkpoints of format 1 have none.
        self.register_load_state_dict_pre_hook(_unchanged_unless_stored)  # type: ignore[no-untyped-call]

    @property
    def is_mixed(self) -> bool:
        return bool(self.shift.any())

    def forward(self, logits: Tensor) -> Tensor:
        mixed = logits @ self.mixing + self.shift if self.is_mixed else logits
        return mixed.index_select(-1, self.order)

    def mend(
        self,
        concepts: Tensor,
        columns: Sequence[slice],
        likelihood: Likelihood,
        generator: torch.Generator,
    ) -> None:
        """Changes itself only if the labels become significantly likelier.

        Args:
            concepts: Log-probabilities, of the shape (examples, inputs, values of all concepts).
            columns: Those of each concept that may be permuted.
            likelihood: Of the examples' labels.
            generator: Draws the starts.
        """
        if len(concepts) < 8 or (doubt := _doubted(concepts, columns, likelihood)) < _LEAST_DOUBTED:
            return
        order = _better_order(concepts, concepts, columns, likelihood, generator)
        if order is None and doubt > _HEDGING:
            sharp, mixing, shift = clustered(concepts, columns)
            starts = torch.Generator().manual_seed(generator.initial_seed())
            order = _better_order(sharp, concepts, columns, likelihood, starts)
            # To sharpen the same answers is no way out of an optimum.
            if order is None or _changed(concepts, sharp[..., order], columns) < _HEDGING:
                return
            self.mixing.copy_(self.mixing[:, self.order] @ mixing[:, order])
            self.shift.copy_(self.shift[self.order] @ mixing[:, order] + shift[order])
            self.order.copy_(torch.arange(len(order)))
        elif order is not None:
            self.order.copy_(self.order[order])


def _unchanged(width: int) -> dict[str, Tensor]:
    return {"order": torch.arange(width), "mixing": torch.eye(width), "shift": torch.zeros(width)}


def _unchanged_unless_stored(
    module: Reordering, state: dict[str, Tensor], prefix: str, *_: object
) -> None:
    for name, value in _unchanged(len(module.order)).items():
        state.setdefault(prefix + name, value)


def _better_order(
    concepts: Tensor,
    rival: Tensor,
    columns: Sequence[slice],
    likelihood: Likelihood,
    generator: torch.Generator,
) -> Tensor | None:
    """Half of the examples choose an order, and the other half test it against the `rival`."""
    choosing, testing = slice(0, None, 2), slice(1, None, 2)

    @torch.no_grad()
    def fits(orders: Tensor, rows: slice) -> Tensor:
        parts = orders.split(_CANDIDATES_AT_ONCE)  # type: ignore[no-untyped-call]
        return torch.cat([likelihood(concepts[rows][..., p].movedim(2, 0), rows) for p in parts])

    present = torch.arange(concepts.shape[-1], device=concepts.device)
    starts = _fitted(concepts[choosing], columns, lambda x: likelihood(x, choosing), generator)
    candidates, swaps = torch.cat([present[None], starts]), _swaps(present, columns, generator)
    for turn in range(_ROUNDS_OF_SWAPS):
        place = int(fits(candidates, choosing).sum(1).argmax())
        best = candidates[place]
        if turn and not place:
            break
        candidates = torch.cat([best[None], best[swaps]])
    with torch.no_grad():
        after, before = likelihood(torch.stack([concepts[..., best], rival])[:, testing], testing)
    gains = after - before
    return best if gains.mean() * len(gains) ** 0.5 > _STANDARD_ERRORS * gains.std() else None


def _doubted(concepts: Tensor, columns: Sequence[slice], likelihood: Likelihood) -> float:
    """The share of inputs whose likeliest value the labels change, in the worst concept."""
    leaf = concepts.clone().requires_grad_()
    (moved,) = torch.autograd.grad(likelihood(leaf[None], slice(None)).sum(), leaf)
    return _changed(concepts, concepts.exp() + moved, columns)


def _changed(concepts: Tensor, scores: Tensor, columns: Sequence[slice]) -> float:
    """The share of inputs whose highest score is for another value, in the worst concept."""
    pairs = ((concepts[..., at].exp(), scores[..., at].exp()) for at in columns)
    return max(float((old.argmax(-1) != new.argmax(-1)).sum() / old.sum()) for old, new in pairs)


def _fitted(
    concepts: Tensor,
    columns: Sequence[slice],
    likelihood: Callable[[Tensor], Tensor],
    generator: torch.Generator,
) -> Tensor:
    """An order for each start. A matrix has the chance that each output means each value."""
    from scipy.optimize import linear_sum_assignment

    outputs = [concepts[..., at].exp() for at in columns]
    shapes = ((_STARTS, some.shape[-1], some.shape[-1]) for some in outputs)
    logits = [torch.randn(shape, generator=generator).to(concepts) for shape in shapes]
    for _ in range(_ITERATIONS):
        matrices = [some.softmax(-1).requires_grad_() for some in logits]
        mapped = concepts.expand(_STARTS, *concepts.shape).clone()
        for at, chances, matrix in zip(columns, outputs, matrices, strict=True):
            mapped[..., at] = (chances @ matrix[:, None] + 1e-20).log()
        gradients = torch.autograd.grad(likelihood(mapped).sum(), matrices)
        for some, chances, gradient in zip(logits, outputs, gradients, strict=True):
            # EM's factor: the count expected with the labels, over that without them.
            factor = 1 + gradient / (chances.sum((0, 1))[:, None] + 1e-6)
            some += _OVER_RELAXATION * factor.clamp(0.5, 2).log()
    orders = torch.arange(concepts.shape[-1]).repeat(_STARTS, 1)
    for at, some in zip(columns, logits, strict=True):
        for order, matrix in zip(orders, some.softmax(-1).cpu(), strict=True):
            order[at] = at.start + torch.tensor(linear_sum_assignment(-matrix.T.numpy())[1])
    return orders.to(concepts.device)


def _swaps(present: Tensor, columns: Sequence[slice], generator: torch.Generator) -> Tensor:
    """Orders that exchange two values of one concept: all of them, or else a random choice."""
    pairs = torch.cat([torch.combinations(present[at]) for at in columns])
    pairs = pairs[torch.randperm(len(pairs), generator=generator)[:_MOST_SWAPS]]
    return present.repeat(len(pairs), 1).scatter(1, pairs, pairs.flip(1))
