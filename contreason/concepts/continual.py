"""Trains a learner through a benchmark's stages under one strategy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from contreason.concepts.annotation import Wanted, annotated
from contreason.concepts.buffer import Reservoir
from contreason.concepts.examples import Benchmark, Examples
from contreason.concepts.learners.learner import BaseLearner
from contreason.concepts.metrics import Scoreboard, Scores
from contreason.concepts.objective import ConceptObjective
from contreason.concepts.strategies.base import Strategy, offered_by
from contreason.settings.learners import LearnerSettings
from contreason.training.devices import device_named, seeded
from contreason.training.loop import Hooks, Trainer
from contreason.training.muon import Muon
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

SomeLearner = TypeVar("SomeLearner", bound=BaseLearner)


def train_continually(
    build: Callable[[], SomeLearner],
    benchmark: Benchmark,
    strategy: Strategy,
    settings: LearnerSettings,
    wanted: Sequence[Wanted],
    hooks: Hooks,
) -> tuple[SomeLearner, Scores]:
    """`wanted` is what advised supervision annotates."""
    device = device_named(settings.device)
    with seeded(settings.seed, device):
        learner = build().placed(device)
        generator = torch.Generator().manual_seed(settings.seed)
        stages = annotated(benchmark.training, settings, wanted, generator)
        counts = [len(examples.annotated) for examples in stages]
        lengths = [_steps(len(examples), settings) for examples in stages]
        if strategy.pools_stages:
            stages, lengths = [Examples.joined(stages)], [sum(lengths)]
        kind = Muon if settings.optimiser == "muon" else Adam
        optimiser = kind(learner.parameters(), settings.learning_rate)
        buffer = Reservoir(settings.buffer if strategy.replays else 0, generator)
        trainer, board = Trainer(optimiser, lengths, hooks), Scoreboard(learner, benchmark, device)

        def begin(stage: int) -> None:
            if len(stages[stage]):
                learner.meet(stages[stage].to(device))
                strategy.begin(learner, stage)

        def objective_of(stage: int) -> Objective:
            learner.enter(len(benchmark.training) - 1 if strategy.pools_stages else stage)
            optimiser.reset()
            examples, steps = stages[stage].to(device), lengths[stage]
            return ConceptObjective(
                learner, strategy, settings, examples, steps, buffer, optimiser, generator
            )

        def finish(stage: int, _: Objective) -> None:
            examples = stages[stage].to(device)
            if settings.store == "stage":
                rows, slots = buffer.admit(len(offered := offered_by(strategy, learner, examples)))
                if len(rows):
                    buffer.store(slots, offered[rows], learner.measure(offered[rows]))
            if len(examples):
                strategy.end(learner, examples)
            board.record()

        changing = {"learner": learner, "strategy": strategy, "buffer": buffer, "board": board}
        changing["generator"] = generator
        name = trainer.fit(objective_of, changing, before=begin, after=finish)
        metrics, details = board.scores()
    metrics |= {"buffer_bytes": buffer.bytes, "seconds": trainer.seconds}
    return learner, Scores(metrics, details | {"annotated_examples": counts, "objective": name})


def _steps(examples: int, settings: LearnerSettings) -> int:
    if settings.epochs is None:
        return settings.steps if examples else 0
    return settings.epochs * math.ceil(examples / settings.batch)
