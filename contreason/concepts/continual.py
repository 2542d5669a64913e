"""Trains a learner through a benchmark's stages. Its hidden concepts play the annotator."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import torch
from torch import Tensor

from contreason.concepts.buffer import Reservoir
from contreason.concepts.examples import UNKNOWN, Benchmark, Examples
from contreason.concepts.learner import Learner
from contreason.concepts.metrics import Scoreboard, Scores
from contreason.concepts.objective import ConceptObjective
from contreason.concepts.strategies.base import Strategy
from contreason.settings.learners import LearnerSettings
from contreason.training.devices import device_named, seeded
from contreason.training.loop import Hooks, Objective, Trainer
from contreason.training.optimiser import Adam


def train_continually(
    build: Callable[[], Learner],
    benchmark: Benchmark,
    strategy: Strategy,
    settings: LearnerSettings,
    wanted: Sequence[Wanted],
    hooks: Hooks,
) -> tuple[Learner, Scores]:
    """`wanted` is what advised supervision annotates."""
    device = device_named(settings.device)
    with seeded(settings.seed, device):
        learner = build()
        learner.scaling.fit(benchmark.training[0].inputs.flatten(0, 1))
        learner.to(device)
        generator = torch.Generator().manual_seed(settings.seed)
        stages = annotated(benchmark.training, settings, wanted, generator)
        counts = [len(examples.annotated) for examples in stages]
        lengths = [_steps(len(examples), settings) for examples in stages]
        if strategy.pools_stages:
            stages, lengths = [Examples.joined(stages)], [sum(lengths)]
        optimiser = Adam(learner.parameters(), settings.learning_rate)
        buffer = Reservoir(settings.buffer if strategy.replays else 0, generator)
        trainer, board = Trainer(optimiser, lengths, hooks), Scoreboard(learner, benchmark, device)

        def objective_of(stage: int) -> Objective:
            optimiser.reset()
            examples, steps = stages[stage].to(device), lengths[stage]
            return ConceptObjective(
                learner, strategy, settings, examples, steps, buffer, optimiser, generator
            )

        def finish(stage: int, _: Objective) -> None:
            examples = stages[stage].to(device)
            if settings.store == "stage":
                rows, slots = buffer.admit(len(examples))
                if len(rows):
                    buffer.store(slots, examples[rows], learner.measure(examples[rows]))
            strategy.end(learner, examples)
            board.record()

        changing = {"learner": learner, "strategy": strategy, "buffer": buffer, "board": board}
        changing["generator"] = generator
        begin = partial(strategy.begin, learner)
        name = trainer.fit(objective_of, changing, before=begin, after=finish)
        metrics, details = board.scores()
    metrics |= {"buffer_bytes": buffer.bytes, "seconds": trainer.seconds}
    return learner, Scores(metrics, details | {"annotated_examples": counts, "objective": name})


def _steps(examples: int, settings: LearnerSettings) -> int:
    if settings.epochs is None:
        return settings.steps
    return settings.epochs * math.ceil(examples / settings.batch)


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
