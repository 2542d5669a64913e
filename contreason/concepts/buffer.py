"""The replay buffer: a uniform sample of all that was offered to it (Vitter's reservoir)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from contreason.concepts.examples import UNKNOWN, Examples
from contreason.concepts.learners.learner import Outputs


class Reservoir:
    """Keeps each example with what the learner gave for it then, and without its annotations."""

    def __init__(self, capacity: int, generator: torch.Generator) -> None:
        self._capacity, self._generator = capacity, generator
        self._offered = 0
        self._columns: list[Tensor] = []
        self._concepts = torch.Size()

    def __len__(self) -> int:
        return min(self._offered, self._capacity)

    @property
    def bytes(self) -> int:
        return sum(column.nbytes for column in self._columns)

    def state_dict(self) -> dict[str, Any]:
        return {"offered": self._offered, "columns": self._columns, "concepts": [*self._concepts]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._offered, self._columns = state["offered"], list(state["columns"])
        self._concepts = torch.Size(state["concepts"])

    def admit(self, count: int) -> tuple[Tensor, Tensor]:
        """Of `count` further examples: those to keep, and the slot that each takes."""
        numbers = torch.arange(self._offered, self._offered + count)
        self._offered += count
        draws = torch.rand(count, generator=self._generator, dtype=torch.double) * (numbers + 1)
        slots = torch.where(numbers < self._capacity, numbers, draws.long())
        # Where several fall on one slot, the last stays, as if they had come one at a time.
        rows = (slots < self._capacity).nonzero().flatten()
        last = torch.full((len(self),), -1).scatter_reduce(0, slots[rows], rows, "amax")
        return last[last >= 0], (last >= 0).nonzero().flatten()

    def store(self, slots: Tensor, examples: Examples, outputs: Outputs) -> None:
        arriving = [examples.inputs, examples.labels, examples.stages, *outputs]
        arriving += [examples.label_bytes] if examples.label_bytes.shape[1] else []
        self._concepts = examples.concepts.shape[1:]
        self._columns = self._columns or [column[:0].detach() for column in arriving]
        for number, column in enumerate(arriving):
            kept = self._columns[number]
            if len(kept) < len(self):
                kept = torch.cat([kept, kept.new_zeros(len(self) - len(kept), *kept.shape[1:])])
            kept[slots] = column.detach()
            self._columns[number] = kept

    def sample(self, count: int, batches: int = 1) -> tuple[Examples, Outputs]:
        """Each batch is without replacement, and has all the examples if there are fewer."""
        orders = (torch.randperm(len(self), generator=self._generator) for _ in range(batches))
        rows = torch.cat([order[:count] for order in orders])
        inputs, labels, stages, concepts, chances, *spelt = (kept[rows] for kept in self._columns)
        unannotated = labels.new_full((len(rows), *self._concepts), UNKNOWN)
        return Examples(inputs, labels, unannotated, stages, *spelt), Outputs(concepts, chances)
