"""What a task's learner decides on some of its examples. A run keeps that, and not the images."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.concepts.examples import UNKNOWN, Benchmark, Examples
from contreason.concepts.learners.learner import Learner
from contreason.logic.predictor import MAX_LISTED_LABELS

PREFIX = "record/"
_TRAINING, _HELD_OUT = 2000, 1000


class Record(NamedTuple):
    """One row an example, judged by the last stage's knowledge.

    `concepts` is (examples, inputs, concepts), and has positions. `decisions` and `labels` number
    the combinations of label values. A label given under other knowledge is `UNKNOWN`.
    """

    concepts: Tensor
    decisions: Tensor
    labels: Tensor
    is_held_out: Tensor

    @classmethod
    def stored_in(cls, tensors: Mapping[str, Tensor]) -> Record | None:
        found = [tensors[PREFIX + name] for name in cls._fields if PREFIX + name in tensors]
        return cls(*found) if found else None


def record_of(learner: Learner, benchmark: Benchmark) -> dict[str, Tensor]:
    """As tensors to store."""
    perception, last = learner.perception, learner.perception.stages[-1]
    if (count := perception.label_count(last)) > MAX_LISTED_LABELS:
        return {}
    alike = [n for n, kb in enumerate(perception.stages) if len(kb.inputs) == len(last.inputs)]
    training = _sample([benchmark.training[n] for n in alike], _TRAINING)
    tests = [benchmark.tests[n].examples for n in alike]
    examples = Examples.joined([training, _sample(tests, _HELD_OUT)])
    stages = torch.full_like(examples.stages, len(perception.stages) - 1)
    asked = replace(examples, stages=stages)
    outputs = learner.measure(asked.to(next(learner.buffers()).device))
    concepts = [outputs.concepts[..., columns].argmax(-1) for columns in learner.columns.values()]
    is_current = torch.tensor([kb is last for kb in perception.stages])[examples.stages]
    record = Record(
        torch.stack(concepts, -1)[:, : len(last.inputs)].int(),
        outputs.labels[:, :count].argmax(1).int(),
        examples.labels.where(is_current, UNKNOWN).int(),
        torch.arange(len(examples)) >= len(training),
    )
    return {PREFIX + name: tensor for name, tensor in record._asdict().items()}


def _sample(parts: list[Examples], size: int) -> Examples:
    """Each stage has its share."""
    share, draw = size / max(1, sum(map(len, parts))), torch.Generator().manual_seed(0)
    orders = (torch.randperm(len(part), generator=draw) for part in parts)
    return Examples.joined(
        [part[order[: round(share * len(part))]] for part, order in zip(parts, orders, strict=True)]
    )
