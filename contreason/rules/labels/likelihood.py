"""The likelihood of rows' labels, given logits and the strict rules about one row."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.decisions import Decider
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.exact.conditioning import Conditioning, clamped
from contreason.tables.labels import UNKNOWN


class _Tied(NamedTuple):
    """Symbols that rules tie together. `places` has the logit of each of the circuit's weights.

    For each weight and row, `evidence` and `labels` are whether those rule it out.
    """

    conditioning: Conditioning
    places: Tensor
    evidence: Tensor | None
    labels: Tensor
    obeys: Tensor
    is_complete: bool

    def losses(self, weights: Tensor, rows: Tensor) -> Tensor:
        def log_partition(ruled_out: Tensor | None) -> Tensor:
            left = weights
            if ruled_out is not None:
                left = weights.where(~ruled_out[:, None, rows], IMPOSSIBLE)
            return self.conditioning.log_partition(left.flatten(1)).view(left.shape[1:])

        if self.is_complete:
            return log_partition(self.evidence) - (weights * ~self.labels[:, None, rows]).sum(0)
        return log_partition(self.evidence) - log_partition(self.labels)


class Likelihood:
    """Labels that break a strict rule count for nothing.

    Args:
        labels: For each symbol, the position of each stored row's value.
        decider: Has the strict rules about these symbols alone.
    """

    def __init__(self, labels: Mapping[str, Tensor], decider: Decider, rows: Rows) -> None:
        sizes = {name: rows.kb.symbols[name].size for name in labels}
        ends = accumulate(sizes.values())
        self.places = {n: range(end - sizes[n], end) for n, end in zip(sizes, ends, strict=True)}
        """Of each symbol's values among the logits."""
        self._tied: list[_Tied] = []
        alone, like = dict(labels), next(iter(labels.values()))
        for theory, conditioning in decider.conditionings.items():
            patterns = torch.as_tensor(theory.patterns(rows), device=like.device)
            free = {n: like.new_zeros(len(like), sizes[n]).float() for n in theory.symbols}
            given = conditioning.stacked({n: clamped(free[n], labels[n]) for n in free}, patterns)
            parts = torch.split(given, conditioning.batch, 1)
            obeys = torch.cat([*map(conditioning.log_partition, parts)]) > IMPOSSIBLE / 2
            if len(names := conditioning.symbols) > 1:
                numbered = {n: given.new_tensor([self.places[n]]) + 1 for n in names}
                places = conditioning.stacked(numbered, patterns[:1])[:, 0].clamp(min=0).long()
                known = torch.stack([alone.pop(name) != UNKNOWN for name in names])
                evidence, obeys = conditioning.stacked(free, patterns) < 0, obeys & known.any(0)
                is_complete = bool(known[:, obeys].all())
                excluded = evidence if evidence.any() else None, given < 0
                self._tied.append(_Tied(conditioning, places, *excluded, obeys, is_complete))
            elif names:
                alone[names[0]] = torch.where(obeys, labels[names[0]], UNKNOWN)
        groups = ([n for n in alone if sizes[n] == size] for size in {sizes[n] for n in alone})
        self._alone = [
            (
                like.new_tensor([self.places[n] for n in names]),
                torch.stack([alone[n] for n in names], 1),
            )
            for names in groups
        ]

    def losses(self, logits: Tensor, rows: Tensor) -> Tensor:
        """−log P(labels), from logits of the shape (any, rows or 1, values of all symbols)."""
        total = logits.new_zeros(len(logits), len(rows))
        for places, labels in self._alone:
            wanted = labels[rows].expand(len(logits), -1, -1)
            each = logits[..., places].log_softmax(-1).expand(*wanted.shape, -1)
            chosen = each.gather(-1, wanted.clamp(min=0)[..., None])
            total = total - (chosen[..., 0] * (wanted != UNKNOWN)).sum(-1)
        if not self._tied:
            return total
        # One gather for all circuits: each further one would cost a gradient of the full size.
        wanted_by = [tied.places for tied in self._tied]
        by_value = functional.pad(logits.permute(2, 0, 1), (0, 0, 0, 0, 1, 0))
        parts = by_value.index_select(0, torch.cat(wanted_by)).split_with_sizes(
            [*map(len, wanted_by)]
        )
        for tied, weights in zip(self._tied, parts, strict=True):
            total = total + torch.where(tied.obeys[rows], tied.losses(weights, rows), 0)
        return total
