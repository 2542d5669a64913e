"""The log loss on many symbols' targets. Predicates of one form take it together."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from contreason.rules.learning.targets import Targets
from contreason.semantics.grounding.frame import Frame
from contreason.semantics.grounding.stacking import LEAST_STACKED, MOST_GROUNDINGS


def mean_loss(targets: Sequence[Targets], frame: Frame) -> Callable[[Frame], Tensor]:
    """The mean of their losses, on frames like this one."""
    networks, groups = frame.networks, dict[tuple[object, int], list[Targets]]()
    for one in targets if len(targets) >= LEAST_STACKED else ():
        ids, _, weights, _ = one.taught(networks)
        if ids and 0 < len(weights) <= frame.sampling.batch and one.index.symbol in networks.forms:
            form = networks.forms[one.index.symbol], len(weights).bit_length()
            groups.setdefault(form, []).append(one)
    chunks = [
        group[start : start + most]
        for (_, bits), group in groups.items()
        if (most := MOST_GROUNDINGS >> bits) >= LEAST_STACKED <= len(group)
        for start in range(0, len(group), most)
    ]
    stacks, taken = [_Stack(chunk, frame) for chunk in chunks], set[Targets]().union(*chunks)
    alone = [one for one in targets if one not in taken]

    def loss(frame: Frame) -> Tensor:
        losses = [one.loss(frame.networks, frame.sampling) for one in alone]
        return torch.stack([*losses, *(stack.loss(frame) for stack in stacks)]).sum() / len(targets)

    return loss


class _Stack:
    """Each predicate's atoms, padded to one number with some that weigh nothing."""

    def __init__(self, targets: Sequence[Targets], frame: Frame) -> None:
        self._symbols = [one.index.symbol for one in targets]
        self._sorts = [sort.name for sort in frame.kb.argument_sorts(self._symbols[0])]
        ids, chances, weights, spreads = zip(
            *(t.taught(frame.networks) for t in targets), strict=True
        )
        self._ids = [_padded(column) for column in zip(*ids, strict=True)]
        self._chances, self._weights = _padded(chances)[..., 1], _padded(weights)
        self._spreads = (
            _padded([*spreads, self._weights[0]])[:-1] if any(map(len, spreads)) else None
        )

    def loss(self, frame: Frame) -> Tensor:
        rows = [
            frame.networks.rows(sort, ids.flatten()).reshape(*ids.shape, -1)
            for sort, ids in zip(self._sorts, self._ids, strict=True)
        ]
        if self._spreads is not None:
            noise = torch.randn(rows[0].shape, generator=frame.sampling.generator)
            rows = [rows[0] + self._spreads[..., None] * noise.to(self._spreads)]
        logits = frame.stacks.logits(self._symbols, rows, [some.shape[1:2] for some in rows])
        return functional.binary_cross_entropy_with_logits(
            logits, self._chances, self._weights, reduction="sum"
        )


def _padded(tensors: Sequence[Tensor]) -> Tensor:
    return pad_sequence(list(tensors), batch_first=True)
