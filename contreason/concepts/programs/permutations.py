"""Finds out from labels alone that an encoder has a concept's values in the wrong order.

Gradient descent cannot leave such an optimum, since the way out changes whole classes at once. So
the encoder is held still, and the matrix from its outputs to the values is fitted by EM from
several random starts. Each result is rounded to a permutation, and the best is improved by swaps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

Likelihood = Callable[[Tensor, slice], Tensor]
"""From logits (candidates, examples, inputs, values) of some rows to log p(label) of each."""

_STARTS, _ITERATIONS, _OVER_RELAXATION = 8, 30, 3
_MOST_SWAPS, _ROUNDS_OF_SWAPS, _CANDIDATES_AT_ONCE = 256, 8, 16
_LEAST_DOUBTED, _STANDARD_ERRORS = 0.02, 3


class Reordering(nn.Module):
    """Output `i` is the encoder's output `order[i]`."""

    order: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("order", torch.arange(width))
        # Runs and checkpoints of format 1 have none.
        self.register_load_state_dict_pre_hook(_in_order_unless_stored)  # type: ignore[no-untyped-call]

    def forward(self, logits: Tensor) -> Tensor:
        return logits.index_select(-1, self.order)


def _in_order_unless_stored(
    module: Reordering, state: dict[str, Tensor], prefix: str, *_: object
) -> None:
    state.setdefault(f"{prefix}order", torch.arange(len(module.order)))


def better_order(
    concepts: Tensor, columns: Sequence[slice], likelihood: Likelihood, generator: torch.Generator
) -> Tensor | None:
    """An order of the outputs under which the labels are significantly likelier, if one is found.

    Half of the examples choose it, and the other half test it.

    Args:
        concepts: Log-probabilities, of the shape (examples, inputs, values of all concepts).
        columns: Those of each concept that may be permuted.
        likelihood: Of the examples' labels.
        generator: Draws the starts.
    """
    choosing, testing = slice(0, None, 2), slice(1, None, 2)
    if len(concepts) < 8 or _doubted(concepts, columns, likelihood) < _LEAST_DOUBTED:
        return None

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
    after, before = fits(torch.stack([best, present]), testing)
    gains = after - before
    return best if gains.mean() * len(gains) ** 0.5 > _STANDARD_ERRORS * gains.std() else None


def _doubted(concepts: Tensor, columns: Sequence[slice], likelihood: Likelihood) -> float:
    """The share of inputs whose likeliest value the labels change, in the worst concept."""
    leaf = concepts.clone().requires_grad_()
    (moved,) = torch.autograd.grad(likelihood(leaf[None], slice(None)).sum(), leaf)
    before, after = concepts.exp(), concepts.exp() + moved
    changed = [(before[..., at].argmax(-1) != after[..., at].argmax(-1)).sum() for at in columns]
    return max(float(n / before[..., at].sum()) for n, at in zip(changed, columns, strict=True))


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
