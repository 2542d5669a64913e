"""What a continual strategy trains, and the learner that is an encoder under knowledge."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from contreason.concepts.examples import UNKNOWN, Examples
from contreason.concepts.learners.heads import NEVER, Head, head_for
from contreason.concepts.perception import Perception
from contreason.concepts.programs.label_circuit import label_circuit
from contreason.concepts.programs.permutations import Reordering
from contreason.knowledge.base import Symbol
from contreason.logic.predictor import MAX_LISTED_LABELS
from contreason.models.encoders import Builder, checked_encoder, encoder_named
from contreason.models.images.views import with_views
from contreason.models.scaling import Scaling
from contreason.settings.learners import LearnerSettings
from contreason.training.devices import widest_float

_MEASURING_BATCH, _MEASURED_INPUTS = 256, 1024


class Outputs(NamedTuple):
    """Log-probabilities, one row an example.

    `concepts` has the shape (examples, inputs, values of all concepts), and is −10⁴ for a concept
    that the example's stage does not know yet. `labels` has a column for each combination.
    Where those are too many to list, it has one for the example's own and one for all others.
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

    def reorder(self, examples: Examples, generator: torch.Generator) -> None:
        """Permutes its concepts' values, if the labels of these examples call for that."""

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
            size = max(1, min(_MEASURING_BATCH, _MEASURED_INPUTS // examples.inputs.shape[1]))
            parts = [function(examples[at : at + size]) for at in range(0, len(examples), size)]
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
        self.limits = settings.limits
        self._build = build or encoder_named(settings)
        viewing = with_views(self._build, settings.views, self.columns)
        self.encoder = checked_encoder(viewing, shape, perception.width)
        self.scaling = Scaling(shape)
        self.reordering = Reordering(perception.width)
        self._distinct = distinct = list(dict.fromkeys(perception.stages))
        self._heads: list[Head] = [head_for(perception, kb, settings) for kb in distinct]
        self.heads = nn.ModuleList(self._heads)
        counts = map(perception.label_count, distinct)
        self._widest = max(count if count <= MAX_LISTED_LABELS else 2 for count in counts)
        names = [symbol.name for symbol in perception.concepts for _ in range(symbol.size)]
        known = torch.tensor([[name in kb.symbols for name in names] for kb in perception.stages])
        used = [[n < len(kb.inputs) for n in range(perception.slots)] for kb in perception.stages]
        self._unknown: Tensor
        self._head_of: Tensor
        unknown = ~(known[:, None] & torch.tensor(used)[..., None])
        self.register_buffer("_unknown", unknown, persistent=False)
        head_of = torch.tensor([distinct.index(kb) for kb in perception.stages])
        self.register_buffer("_head_of", head_of, persistent=False)
        self._is_padded = not all(map(all, used))

    def forward(self, examples: Examples, *, decides: bool = False) -> Outputs:
        logits = self._logits(examples)
        concepts = self._concepts(logits, examples)
        heads = [head.decided if decides else head for head in self._heads]
        if len(heads) == 1:
            return Outputs(concepts, heads[0](logits, examples))
        labels = logits.new_full((len(examples), self._widest), NEVER)
        for number, head in enumerate(heads):
            if (rows := self._head_of[examples.stages] == number).any():
                found = head(logits[rows], examples[rows])
                padding = 0, self._widest - found.shape[1]
                labels[rows] = functional.pad(found, padding, value=NEVER)
        return Outputs(concepts, labels)

    def decided(self, examples: Examples) -> Outputs:
        return self._measured(partial(self, decides=True), examples)

    def beliefs(self, examples: Examples) -> Tensor:
        """`measure(examples).concepts`, without the work of the labels."""

        def outputs(some: Examples) -> Outputs:
            return Outputs(self._concepts(self._logits(some), some), some.labels)

        return self._measured(outputs, examples).concepts

    def reorder(self, examples: Examples, generator: torch.Generator) -> None:
        def likelihood(logits: Tensor, rows: slice) -> Tensor:
            some, found = examples[rows], logits.new_zeros(logits.shape[:2])
            for number, kb in enumerate(self._distinct):
                if (own := self._head_of[some.stages] == number).any():
                    rules = label_circuit(self.perception, kb, self.limits)
                    labels = some[own].label_numbers * len(logits)
                    each = rules.log_likelihood(logits[:, own].flatten(0, 1), labels)
                    found[:, own] = each.view(len(logits), -1).clamp(min=NEVER)
            return found

        known = ~self._unknown[examples.stages].flatten(0, 1).all(0)
        columns = [at for at in self.columns.values() if known[at.start]]
        self.reordering.mend(self.beliefs(examples), columns, likelihood, generator)

    def reordered(self) -> dict[str, list[tuple[object, object]]]:
        """For each concept, the values that the encoder's own outputs have been changed to."""
        order = self.reordering.order
        return {
            s.name: sorted(
                (s.choices[old], s.choices[new]) for new, old in enumerate(own) if old != new
            )
            for s, at in zip(self.concepts, self.columns.values(), strict=True)
            if (own := (order[at] - at.start).tolist()) != sorted(own)
        }

    def _logits(self, examples: Examples) -> Tensor:
        inputs = examples.inputs.flatten(0, 1)
        if self._is_padded:
            used = ~self._unknown[examples.stages].flatten(0, 1).all(1)
            found = self.encoder(self.scaling(inputs[used]))
            logits = found.new_zeros(len(inputs), found.shape[1]).index_put((used,), found)
        else:
            logits = self.encoder(self.scaling(inputs))
        logits = self.reordering(logits).reshape(len(examples), -1, self.perception.width)
        if self.training and self._settings.noise:
            logits = logits + self._settings.noise * torch.randn_like(logits)
        return logits  # type: ignore[no-any-return]

    def _concepts(self, logits: Tensor, examples: Examples) -> Tensor:
        each = [logits[..., at].log_softmax(-1) for at in self.columns.values()]
        return torch.cat(each, -1).masked_fill(self._unknown[examples.stages], NEVER)

    def label_loss(self, outputs: Outputs, examples: Examples) -> Tensor:
        """The mean of −log p(label), or under fuzzy semantics −log of the satisfaction."""
        return self._heads[0].loss(outputs.labels.gather(1, examples.labels[:, None])[:, 0])

    def restart(self) -> None:
        fresh = Learner(self.perception, self.shape, self._settings, self._build)
        fresh.scaling = self.scaling
        self.load_state_dict(fresh.state_dict())
