"""Which training examples show their concepts. A benchmark's hidden ones play the annotator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import torch
from torch import Tensor

from contreason.concepts.examples import UNKNOWN, Examples
from contreason.settings.learners import LearnerSettings

Wanted = tuple[int, int, int]
"""A stage, the number of a concept, and the position of one of its values."""


def annotated(
    stages: Sequence[Examples],
    settings: LearnerSettings,
    wanted: Sequence[Wanted],
    generator: torch.Generator,
) -> list[Examples]:
    """Hides the concepts of all the other examples. `wanted` is in order of importance."""
    sizes = [len(examples) for examples in stages]
    turns = [torch.randperm(size, generator=generator) for size in sizes]
    # The user's own data may have annotations for only some examples.
    known = [(examples.concepts != UNKNOWN).flatten(1).any(1) for examples in stages]
    if settings.supervision == "advised":
        shown = _advised(stages, turns, wanted, settings.annotations or len(wanted))
    elif settings.annotations is not None:
        drawn = _among(torch.randperm(sum(sizes), generator=generator), torch.cat(known))
        shown = list((drawn < settings.annotations).split(sizes))  # type: ignore[no-untyped-call]
    else:
        shown = [
            _among(turn, mask) < settings.supervision * int(mask.sum()) - 1e-9
            for turn, mask in zip(turns, known, strict=True)
        ]
    return [
        replace(examples, concepts=examples.concepts.where(mask[:, None, None], UNKNOWN))
        for examples, mask in zip(stages, shown, strict=True)
    ]


def _among(turns: Tensor, chosen: Tensor) -> Tensor:
    """The turns counted anew, with those of the other examples last."""
    return (turns + ~chosen * len(turns)).argsort().argsort()


def _advised(
    stages: Sequence[Examples], turns: Sequence[Tensor], wanted: Sequence[Wanted], count: int
) -> list[Tensor]:
    """Takes the wanted values in turn, and for each a random example that has it."""
    shown = [torch.zeros(len(examples), dtype=torch.bool) for examples in stages]
    for stage, concept, value in islice(cycle(wanted), min(count, sum(map(len, stages)))):
        has_it = (stages[stage].concepts[..., concept] == value).any(1) & ~shown[stage]
        if has_it.any():
            shown[stage][turns[stage].masked_fill(~has_it, -1).argmax()] = True
    return shown
