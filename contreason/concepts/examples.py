"""Examples as tensors, and the stages that hold them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from contreason.concepts.perception import UNKNOWN as UNKNOWN
from contreason.concepts.perception import Perception
from contreason.logic.predictor import MAX_LISTED_LABELS
from contreason.training.devices import widest_float


@dataclass(frozen=True)
class Examples:
    """One row an example.

    `inputs` are images, as bytes of the shape (examples, inputs, channels, height, width), or else
    numbers of the shape (examples, inputs, features). `labels` number the combinations of label
    values under the knowledge of each example's `stages`. `concepts` has the position of each
    concept's value for each input, or −1 where it is not annotated.

    Where a stage has too many combinations of labels to list, its `labels` are 0, and every
    example of the task has its combination's number in `label_bytes`, the lowest byte first.
    """

    inputs: Tensor
    labels: Tensor
    concepts: Tensor
    stages: Tensor
    label_bytes: Tensor = field(default_factory=lambda: torch.zeros(0, 0, dtype=torch.uint8))

    def __post_init__(self) -> None:
        if not self.label_bytes.shape[1]:
            none = self.labels.new_zeros(len(self.labels), 0, dtype=torch.uint8)
            object.__setattr__(self, "label_bytes", none)

    @classmethod
    def of_stage(
        cls,
        perception: Perception,
        stage: int,
        inputs: Tensor,
        labels: Sequence[int],
        concepts: Tensor,
    ) -> Examples:
        """A stage with fewer inputs than another is padded."""
        if lacking := perception.slots - inputs.shape[1]:
            blank = torch.nan if inputs.is_floating_point() else 0
            inputs = functional.pad(inputs, [0, 0] * (inputs.dim() - 2) + [0, lacking], value=blank)
            concepts = functional.pad(concepts, (0, 0, 0, lacking), value=UNKNOWN)
        counts, stages = [*map(perception.label_count, perception.stages)], [stage] * len(labels)
        listed = labels if counts[stage] <= MAX_LISTED_LABELS else [0] * len(labels)
        examples = cls(inputs, torch.tensor(listed), concepts, torch.tensor(stages))
        if perception.lists_labels:
            return examples
        width = max(counts).bit_length() // 8 + 1
        spelt = [list(label.to_bytes(width, "little")) for label in labels]
        return replace(examples, label_bytes=torch.tensor(spelt, dtype=torch.uint8))

    @property
    def label_numbers(self) -> list[int]:
        """Of each example's combination of labels, whether those are listed or not."""
        if not self.label_bytes.shape[1]:
            return self.labels.tolist()
        return [int.from_bytes(row, "little") for row in self.label_bytes.tolist()]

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
            for column in filter(torch.numel, vars(examples).values()):
                digest.update(column.contiguous().numpy().data)
        return digest.hexdigest()
