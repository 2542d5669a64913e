"""The loss of a stage of labelled examples: what all strategies share, and one's penalty."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn import functional

from contreason.concepts.buffer import Reservoir
from contreason.concepts.examples import Examples
from contreason.concepts.learners.heads import NEVER
from contreason.concepts.learners.learner import BaseLearner
from contreason.concepts.strategies.base import Replay, Step, Strategy
from contreason.settings.learners import LearnerSettings
from contreason.settings.training import LOSS_NAMES
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

_DECAY_AN_EPOCH, _WARMING_UP = 0.95, 0.1
_CHECKED_INPUTS, _FEWEST_CHECKED, _MOST_CHECKED = 4096, 16, 512


@dataclass
class ConceptObjective(Objective):
    """loss = label loss + prior + penalty + w · CE(annotated concepts) − s · mean log p(concept).

    The label loss is −log p(label) through the knowledge, or under fuzzy semantics −log of the
    satisfaction. `w` and `s` are the settings `concept_weight` and `smoothing`.
    """

    learner: BaseLearner
    strategy: Strategy
    settings: LearnerSettings
    examples: Examples
    steps: int
    buffer: Reservoir
    optimiser: Adam
    generator: torch.Generator
    queues: list[list[Tensor]] = field(default_factory=lambda: [[], []])
    """The batches left of this epoch: of all examples, and of the annotated ones."""

    def __post_init__(self) -> None:
        self._all, self._annotated = torch.arange(len(self.examples)), self.examples.annotated.cpu()

    @property
    def name(self) -> str:
        settings, strategy = self.settings, type(self.strategy)
        labels = "cross-entropy" if settings.model == "cbm" else LOSS_NAMES[settings.semantics]
        terms = {
            f"{labels} on labels": True,
            "cross-entropy on annotated concepts": settings.annotates and settings.concept_weight,
            "label smoothing on concepts": settings.smoothing,
            f"the penalty of {strategy.__name__}": strategy.penalty is not Strategy.penalty,
        }
        return " + ".join(term for term, is_used in terms.items() if is_used)

    def loss(self, step: int, progress: float) -> Tensor:
        settings, an_epoch = self.settings, math.ceil(len(self.examples) / self.settings.batch)
        cosine = (1 + math.cos(math.pi * step / self.steps)) / 2
        decay = {
            "cosine": cosine,
            "one_cycle": cosine * min(1, (step + 1) / (_WARMING_UP * self.steps)),
            "exponential": _DECAY_AN_EPOCH ** (step // an_epoch),
        }[settings.schedule]
        self.optimiser.rate = settings.learning_rate * decay
        if step and step in (self.steps >> n + 1 for n in range(settings.permutation_checks or 0)):
            self._check_permutation()
        rows = self._batch(self.queues[0], self._all, settings.batch)
        extra = self._batch(self.queues[1], self._annotated, settings.annotated_batch)
        return self._loss(self.examples[torch.cat([rows, extra])], len(rows))

    def checkpointed(self) -> dict[str, object]:
        return {"queues": self.queues}

    def _check_permutation(self) -> None:
        """Earlier stages have a say through the buffer alone."""
        count = _CHECKED_INPUTS // self.examples.inputs.shape[1]
        count = min(max(count, _FEWEST_CHECKED), _MOST_CHECKED)
        some = self.examples[torch.randperm(len(self.examples), generator=self.generator)[:count]]
        past = [self.buffer.sample(count // 2)[0]] if len(self.buffer) else []
        self.learner.reorder(Examples.joined([some, *past]), self.generator)

    def _loss(self, batch: Examples, drawn: int) -> Tensor:
        """The first `drawn` examples are the plain batch; annotated ones follow."""
        settings, learner, size = self.settings, self.learner, len(batch)
        buffer, wanted = self.buffer, (settings.replay_batch, self.strategy.replay_batches())
        past, stored = buffer.sample(*wanted) if len(buffer) else (None, None)
        seen = batch if past is None else Examples.joined([batch, past])
        seen = replace(seen, inputs=self._shifted(seen.inputs))
        # One pass, so that batch norm sees old and new examples together.
        whole = learner(seen)
        outputs, replay = whole.rows(slice(size)), None
        if past is not None and stored is not None:
            replay = Replay(past, whole.rows(slice(size, None)), stored)
        loss = learner.label_loss(outputs, batch) + learner.prior()
        loss = loss + self.strategy.penalty(Step(learner, seen[:size], outputs, replay))
        if settings.annotates:
            loss = loss + settings.concept_weight * learner.concept_loss(outputs, batch)
        if settings.smoothing:
            known = whole.concepts > NEVER
            loss = loss - settings.smoothing * (whole.concepts * known).sum() / known.sum()
        if settings.store == "step":
            rows, slots = buffer.admit(drawn)
            buffer.store(slots, batch[rows], outputs.rows(rows))
        return loss

    def _batch(self, queue: list[Tensor], rows: Tensor, size: int) -> Tensor:
        """Epoch after epoch, each in a new order, and split evenly so that none is tiny."""
        if not (size and len(rows)):
            return rows[:0]
        if not queue:
            shuffled = rows[torch.randperm(len(rows), generator=self.generator)]
            queue += reversed(shuffled.tensor_split(math.ceil(len(rows) / size)))
        return queue.pop()

    def _shifted(self, images: Tensor) -> Tensor:
        if images.is_floating_point() or not (reach := self.settings.shift):
            return images
        flat, (height, width) = images.flatten(0, 1), images.shape[-2:]
        windows = functional.pad(flat, [reach] * 4).unfold(2, height, 1).unfold(3, width, 1)
        down, across = torch.randint(2 * reach + 1, (2, len(flat)), generator=self.generator)
        return windows[torch.arange(len(flat)), :, down, across].view(images.shape)
