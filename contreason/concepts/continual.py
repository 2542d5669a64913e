"""Trains a learner through a benchmark's stages under one strategy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from contreason.concepts.annotation import Wanted, annotated
from contreason.concepts.buffer import Reservoir
from contreason.concepts.examples import Benchmark, Examples
from contreason.concepts.heads import NEVER
from contreason.concepts.learner import Learner
from contreason.concepts.metrics import Scoreboard, Scores
from contreason.concepts.strategies.base import Replay, Step, Strategy
from contreason.settings.learners import LearnerSettings
from contreason.training.devices import device_named, seeded
from contreason.training.loop import Objective, Trainer, Watchers
from contreason.training.optimiser import Adam

_DECAY_AN_EPOCH = 0.95


def train_continually(
    build: Callable[[], Learner],
    benchmark: Benchmark,
    strategy: Strategy,
    settings: LearnerSettings,
    wanted: Sequence[Wanted],
    watchers: Watchers,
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
        course = _Course(learner, strategy, settings, generator)
        trainer = Trainer(course.optimiser, lengths, watchers)
        board = Scoreboard(learner, benchmark, device)
        kept = {"learner": learner, "strategy": strategy, "buffer": course.buffer, "board": board}
        for number in trainer.stages_left(**kept, generator=generator):
            examples = stages[number].to(device)
            if not trainer.is_resuming:
                strategy.begin(learner, number)
            trainer.run_stage(course.objective(examples, lengths[number]), queues=course.queues)
            course.finish(examples)
            board.record()
        metrics, details = board.scores()
    metrics |= {"buffer_bytes": course.buffer.bytes, "seconds": trainer.seconds}
    return learner, Scores(metrics, details | {"annotated_examples": counts})


def _steps(examples: int, settings: LearnerSettings) -> int:
    if settings.epochs is None:
        return settings.steps
    return settings.epochs * math.ceil(examples / settings.batch)


class _Course:
    """One strategy's steps: the batches, the recipe that all strategies share, and the buffer."""

    def __init__(
        self,
        learner: Learner,
        strategy: Strategy,
        settings: LearnerSettings,
        generator: torch.Generator,
    ) -> None:
        self._learner, self._strategy = learner, strategy
        self._settings, self._generator = settings, generator
        self.optimiser = Adam(learner.parameters(), settings.learning_rate)
        self.buffer = Reservoir(settings.buffer if strategy.replays else 0, generator)
        self.queues: list[list[Tensor]] = []
        """The batches left of this epoch: of all examples, and of the annotated ones."""

    def objective(self, examples: Examples, steps: int) -> Objective:
        settings = self._settings
        self.optimiser.reset()
        self.queues[:] = [], []
        everything, shown = torch.arange(len(examples)), examples.annotated.cpu()
        an_epoch = math.ceil(len(examples) / settings.batch)

        def loss(step: int) -> Tensor:
            cosine = (1 + math.cos(math.pi * step / steps)) / 2
            decay = (
                cosine if settings.schedule == "cosine" else _DECAY_AN_EPOCH ** (step // an_epoch)
            )
            self.optimiser.rate = settings.learning_rate * decay
            rows = self._batch(self.queues[0], everything, settings.batch)
            extra = self._batch(self.queues[1], shown, settings.annotated_batch)
            return self._loss(examples[torch.cat([rows, extra])], len(rows))

        return loss

    def finish(self, examples: Examples) -> None:
        if self._settings.store == "stage":
            rows, slots = self.buffer.admit(len(examples))
            if len(rows):
                self.buffer.store(slots, examples[rows], self._learner.measure(examples[rows]))
        self._strategy.end(self._learner, examples)

    def _loss(self, batch: Examples, drawn: int) -> Tensor:
        """The first `drawn` examples are the plain batch; annotated ones follow."""
        settings, learner, size = self._settings, self._learner, len(batch)
        past, stored = (
            self.buffer.sample(settings.replay_batch) if len(self.buffer) else (None, None)
        )
        seen = batch if past is None else Examples.joined([batch, past])
        seen = replace(seen, inputs=self._shifted(seen.inputs))
        # One pass, so that batch norm sees old and new examples together.
        whole = learner(seen)
        outputs, replay = whole.rows(slice(size)), None
        if past is not None and stored is not None:
            replay = Replay(past, whole.rows(slice(size, None)), stored)
        loss = learner.label_loss(outputs, batch)
        loss = loss + self._strategy.penalty(Step(learner, seen[:size], outputs, replay))
        if settings.supervision or settings.annotations:
            loss = loss + settings.concept_weight * learner.concept_loss(outputs, batch)
        if settings.smoothing:
            known = whole.concepts > NEVER
            loss = loss - settings.smoothing * (whole.concepts * known).sum() / known.sum()
        if settings.store == "step":
            rows, slots = self.buffer.admit(drawn)
            self.buffer.store(slots, batch[rows], outputs.rows(rows))
        return loss

    def _batch(self, queue: list[Tensor], rows: Tensor, size: int) -> Tensor:
        """Epoch after epoch, each in a new order, and split evenly so that none is tiny."""
        if not (size and len(rows)):
            return rows[:0]
        if not queue:
            shuffled = rows[torch.randperm(len(rows), generator=self._generator)]
            queue += reversed(shuffled.tensor_split(math.ceil(len(rows) / size)))
        return queue.pop()

    def _shifted(self, images: Tensor) -> Tensor:
        if images.is_floating_point() or not (reach := self._settings.shift):
            return images
        flat, (height, width) = images.flatten(0, 1), images.shape[-2:]
        windows = functional.pad(flat, [reach] * 4).unfold(2, height, 1).unfold(3, width, 1)
        down, across = torch.randint(2 * reach + 1, (2, len(flat)), generator=self._generator)
        return windows[torch.arange(len(flat)), :, down, across].view(images.shape)
