"""Examples as tensors, and the stages that hold them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.concepts.perception import UNKNOWN as UNKNOWN
from contreason.training.devices import widest_float


@dataclass(frozen=True)
class Examples:
    """One row an example.

    `inputs` are images, as bytes of the shape (examples, inputs, channels, height, width), or else
    numbers of the shape (examples, inputs, features). `labels` number the combinations of label
    values under the knowledge of each example's `stages`. `concepts` has the position of each
    concept's value for each input, or −1 where it is not annotated.
    """

    inputs: Tensor
    labels: Tensor
    concepts: Tensor
    stages: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> Examples:
        return Examples(*(column[rows] for column in vars(self).values()))

    @property
    def annotated(self) -> Tensor:
        """The rows that show some concept."""
        return (self.concepts != UNKNOWN).flatten(1).any(1).nonzero().flatten()

    def to(self, device: torch.device) -> Examples:
        wide = self.inputs.dtype == torch.double
        held = replace(self, inputs=self.inputs.to(widest_float(device))) if wide else self
        return Examples(*(column.to(device) for column in vars(held).values()))

    @staticmethod
    def joined(parts: Sequence[Examples]) -> Examples:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Examples(*(torch.cat(column) for column in columns))


class EvaluationSet(NamedTuple):
    """Examples to be judged on. A further number, `lost`, have no inputs and count as wrong."""

    examples: Examples
    lost: int = 0

    @property
    def kept(self) -> float:
        return len(self.examples) / (len(self.examples) + self.lost)


@dataclass(frozen=True)
class Benchmark:
    """Each stage's training and test set, and `further` test sets by their metrics' prefix.

    `source` says where the data is from, if it is not the benchmark's own. `metrics` are those of
    the data itself.
    """

    training: list[Examples]
    tests: list[EvaluationSet]
    further: dict[str, EvaluationSet]
    source: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def checksum(self) -> str:
        digest = hashlib.sha256()
        judged = (test.examples for test in (*self.tests, *self.further.values()))
        for examples in (*self.training, *judged):
            for column in vars(examples).values():
                digest.update(column.contiguous().numpy().data)
        return digest.hexdigest()
