"""The likelihood of rows' labels, given logits and the strict rules about one row."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from contreason.logic.rows.evidence import Rows
from contreason.rules.decisions import Decider
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.exact.conditioning import Conditioning, clamped
from contreason.tables.labels import UNKNOWN


class _Tied(NamedTuple):
    """Symbols that rules tie together. `places` has the logit of each of the circuit's weights.

    For each weight and row, `evidence` and `labels` are whether those rule it out.
    """

    conditioning: Conditioning
    places: Tensor
    evidence: Tensor
    labels: Tensor
    obeys: Tensor
    is_complete: bool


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
                self._tied.append(
                    _Tied(conditioning, places, evidence, given < 0, obeys, is_complete)
                )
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
        """−log P(labels), from logits of the shape (any, rows, values of all symbols)."""
        total = logits.new_zeros(logits.shape[:2])
        for places, labels in self._alone:
            wanted = labels[rows].expand(len(logits), -1, -1)
            chosen = logits[..., places].log_softmax(-1).gather(-1, wanted.clamp(min=0)[..., None])
            total = total - (chosen[..., 0] * (wanted != UNKNOWN)).sum(-1)
        for tied in self._tied:
            weights = functional.pad(logits, (1, 0)).permute(2, 0, 1).contiguous()[tied.places]
            partition, ruled_out = tied.conditioning.log_partition, tied.labels[:, None, rows]
            anything = partition(
                weights.masked_fill(tied.evidence[:, None, rows], IMPOSSIBLE).flatten(1)
            )
            if tied.is_complete:
                labelled = weights.masked_fill(ruled_out, 0).sum(0).flatten()
            else:
                labelled = partition(weights.masked_fill(ruled_out, IMPOSSIBLE).flatten(1))
            total = total + torch.where(tied.obeys[rows], (anything - labelled).view_as(total), 0)
        return total
