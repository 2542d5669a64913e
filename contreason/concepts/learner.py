"""What a continual strategy trains, and the learner that is an encoder under knowledge."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from contreason.concepts.examples import UNKNOWN, Examples
from contreason.concepts.heads import NEVER, Head, head_for
from contreason.concepts.perception import Perception
from contreason.knowledge.base import Symbol
from contreason.models.encoders import Builder, checked_encoder, encoder_named
from contreason.models.scaling import Scaling
from contreason.models.views import with_views
from contreason.settings.learners import LearnerSettings
from contreason.training.devices import widest_float

_MEASURING_BATCH = 256


class Outputs(NamedTuple):
    """Log-probabilities, one row an example.

    `concepts` has the shape (examples, inputs, values of all concepts), and is −10⁴ for a concept
    that the example's stage does not know yet. `labels` has a column for each combination.
    """

    concepts: Tensor
    labels: Tensor

    def rows(self, rows: Tensor | slice) -> Outputs:
        return Outputs(self.concepts[rows], self.labels[rows])


class BaseLearner(nn.Module, ABC):
    """A network from `Examples` to `Outputs`. `columns` has each concept's place among those."""

    concepts: list[Symbol]
    columns: dict[str, slice]
    scaling: Scaling

    @abstractmethod
    def label_loss(self, outputs: Outputs, examples: Examples) -> Tensor: ...

    @abstractmethod
    def restart(self) -> None:
        """Forgets all that it has learned."""

    def enter(self, stage: int) -> None:
        """The knowledge of this stage holds from now on. A resumed stage is entered again."""

    def meet(self, examples: Examples) -> None:
        """Is called once with each stage's training examples, before any step on them."""

    def prior(self) -> Tensor | float:
        """A loss on the weights themselves."""
        return 0.0

    def concept_loss(self, outputs: Outputs, examples: Examples) -> Tensor:
        """The mean cross-entropy of the concepts that are annotated."""
        starts = [columns.start for columns in self.columns.values()]
        columns = examples.concepts.clamp(min=0) + outputs.concepts.new_tensor(starts).long()
        found = outputs.concepts.gather(2, columns)
        annotated = (examples.concepts != UNKNOWN) & (found > NEVER)
        return -(found * annotated).sum() / annotated.sum().clamp(min=1)

    def measure(self, examples: Examples) -> Outputs:
        """In evaluation mode, without gradients."""
        return self._measured(self, examples)

    def decided(self, examples: Examples) -> Outputs:
        """Scores whose highest ones are the answers that it is judged by."""
        return self.measure(examples)

    def placed(self, device: torch.device) -> Self:
        self.scaling.to(widest_float(device))
        return self.to(device)

    def _measured(self, function: Callable[[Examples], Outputs], examples: Examples) -> Outputs:
        was_training = self.training
        self.eval()
        with torch.no_grad():
            starts = range(0, len(examples), _MEASURING_BATCH)
            parts = [function(examples[start : start + _MEASURING_BATCH]) for start in starts]
        self.train(was_training)
        return Outputs(*map(torch.cat, zip(*parts, strict=True)))


class Learner(BaseLearner):
    """Each example is judged by the knowledge of its own stage."""

    def __init__(
        self,
        perception: Perception,
        shape: tuple[int, ...],
        settings: LearnerSettings,
        build: Builder | None = None,
    ) -> None:
        """`shape` is that of one input. `build` stands in for the encoder that `settings` name."""
        super().__init__()
        self.perception, self.shape, self._settings = perception, shape, settings
        self.concepts, self.columns = perception.concepts, perception.columns
        self._build = build or encoder_named(settings)
        viewing = with_views(self._build, settings.views, self.columns)
        self.encoder = checked_encoder(viewing, shape, perception.width)
        self.scaling = Scaling(shape)
        distinct = list(dict.fromkeys(perception.stages))
        self._heads: list[Head] = [head_for(perception, kb, settings) for kb in distinct]
        self.heads = nn.ModuleList(self._heads)
        self._widest = max(map(perception.label_count, distinct))
        names = [symbol.name for symbol in perception.concepts for _ in range(symbol.size)]
        unknown = [[name not in kb.symbols for name in names] for kb in perception.stages]
        self._unknown: Tensor
        self._head_of: Tensor
        self.register_buffer("_unknown", torch.tensor(unknown)[:, None], persistent=False)
        head_of = torch.tensor([distinct.index(kb) for kb in perception.stages])
        self.register_buffer("_head_of", head_of, persistent=False)

    def forward(self, examples: Examples) -> Outputs:
        logits = self.encoder(self.scaling(examples.inputs.flatten(0, 1)))
        logits = logits.reshape(len(examples), -1, self.perception.width)
        if self.training and self._settings.noise:
            logits = logits + self._settings.noise * torch.randn_like(logits)
        each = [logits[..., at].log_softmax(-1) for at in self.perception.columns.values()]
        concepts = torch.cat(each, -1).masked_fill(self._unknown[examples.stages], NEVER)
        if len(self._heads) == 1:
            return Outputs(concepts, self._heads[0](logits))
        labels = logits.new_full((len(examples), self._widest), NEVER)
        for number, head in enumerate(self._heads):
            if (rows := self._head_of[examples.stages] == number).any():
                found = head(logits[rows])
                padding = 0, self._widest - found.shape[1]
                labels[rows] = functional.pad(found, padding, value=NEVER)
        return Outputs(concepts, labels)

    def label_loss(self, outputs: Outputs, examples: Examples) -> Tensor:
        """The mean of −log p(label), or under fuzzy semantics −log of the satisfaction."""
        return self._heads[0].loss(outputs.labels.gather(1, examples.labels[:, None])[:, 0])

    def restart(self) -> None:
        fresh = Learner(self.perception, self.shape, self._settings, self._build)
        fresh.scaling = self.scaling
        self.load_state_dict(fresh.state_dict())
