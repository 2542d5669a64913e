"""The classifiers of a table's labels, as a learner that goes through a stream."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import accumulate
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from contreason.concepts.examples import UNKNOWN, Examples
from contreason.concepts.learners.heads import NEVER
from contreason.concepts.learners.learner import BaseLearner, Outputs
from contreason.concepts.stream import Stream
from contreason.logic.rows.evidence import Rows, distinct_rows
from contreason.logic.rows.theory import RowTheory
from contreason.models.classifier import MEMBERS, Classifier
from contreason.models.scaling import RunningScaling
from contreason.rules.deciding.decisions import Decider
from contreason.rules.interpretation import Interpretation
from contreason.rules.labels.classifiers import PRIOR_WEIGHT, Classifiers
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.exact.conditioning import Conditioning, clamped
from contreason.settings.learners import StreamSettings
from contreason.tables.features import encoded_names


class RowLearner(BaseLearner):
    """Judges every row by the knowledge of the current stage, whenever the row came.

    An example's one input is a row's encoded features and then its number, by which the rules read
    its cells. `Outputs.concepts` are the classifiers' own beliefs. `Outputs.labels` are conditioned
    on the strict rules, and have a last column for a row that those leave no decision.

    Args:
        stream: The knowledge of each stage. The networks have their final shape from the start.
        first: The first stage's training rows, which place the classifiers' bins.
        settings: Those of the run.
    """

    scaling: RunningScaling

    def __init__(self, stream: Stream, first: Examples, settings: StreamSettings) -> None:
        super().__init__()
        self._stream, self._settings, kb = stream, settings, stream.final
        self._blank = Interpretation(kb, settings.of_run, held_out={stream.sort: stream.held_out})
        self.concepts = list(kb.labelled)
        ends = accumulate(symbol.size for symbol in self.concepts)
        self.columns = {
            s.name: slice(end - s.size, end) for s, end in zip(self.concepts, ends, strict=True)
        }
        names = encoded_names(kb.sorts[stream.sort].encoding)
        self.scaling = RunningScaling(len(names), sum(isinstance(n, int) for _, n in names))
        self.scaling.fit(first.inputs[:, 0, :-1], self.scaling.numbers)
        self._first = self.scaling(first.inputs[:, 0, :-1])
        self._deciders = cache(lambda at: Decider(kb, stream.sort, at.trainable, settings.limits))
        self.classifiers = self._new_classifiers()
        self._sizes = {symbol.name: symbol.size for symbol in self.concepts}
        self._widest = max(prod(map(self._sizes.__getitem__, s.symbols)) for s in stream.stages)
        self._allowed = cache(self._combinations_allowed)
        self.enter(0)

    def enter(self, stage: int) -> None:
        stream = self._stream
        self._kb, so_far = stream.stages[stage].kb, stream.stages[: stage + 1]
        self._decider = self._deciders(self._kb)
        taught = {name for arrival in so_far for name in arrival.symbols}
        self._untaught = [name not in taught for name, n in self._sizes.items() for _ in range(n)]
        self._count = sum(len(arrival.rows["train"]) for arrival in so_far)
        self._corrected = np.full(len(stream.final.sorts[stream.sort]), UNKNOWN)
        for arrival, ids in ((arrival, arrival.rows["train"]) for arrival in so_far):
            then, now = (stream.labels(arrival, ids, kb) for kb in (arrival.kb, self._kb))
            self._corrected[ids] = np.where(then == now, UNKNOWN, now)

    @torch.no_grad()
    def meet(self, examples: Examples) -> None:
        """The scaling takes in the stage's rows. Each bin stays at the numbers where it was."""
        centre, spread = self.scaling.centre.clone(), self.scaling.spread.clone()
        self.scaling.update(examples.inputs[:, 0, :-1])
        stretch, shift = (
            some / self.scaling.spread for some in (spread, centre - self.scaling.centre)
        )
        for classifier in (head.classifier for head in self.classifiers.heads):
            classifier.starts.mul_(stretch[classifier.columns]).add_(shift[classifier.columns])
            classifier.widths.mul_(stretch[classifier.columns])

    def forward(self, examples: Examples) -> Outputs:
        beliefs, joint = self._beliefs(examples)
        concepts = torch.cat(beliefs, 1)
        concepts = concepts.masked_fill(concepts.new_tensor(self._untaught).bool(), NEVER)
        return Outputs(concepts[:, None], self._labels(joint, examples, torch.logsumexp))

    def decided(self, examples: Examples) -> Outputs:
        """Each value scores as the likeliest assignment with it, so the best are the decision."""
        return self._measured(self._decided, examples)

    def label_loss(self, outputs: Outputs, examples: Examples) -> Tensor:
        """The mean of −log p(labels | rules). Labels that break a strict rule count for nothing."""
        corrected = examples.labels.new_tensor(self._corrected[_row_numbers(examples)])
        labels = examples.labels.where(corrected == UNKNOWN, corrected)
        found = outputs.labels.gather(1, labels[:, None])[:, 0]
        return -(found * (found > NEVER / 4)).mean()

    def prior(self) -> Tensor:
        """It fades as rows arrive, and keeps the classifiers from learning the buffer by heart."""
        classifiers = [head.classifier for head in self.classifiers.heads]
        squares = sum(w.square().sum() for c in classifiers for w in (c.linear, *c.weights))
        drift = sum((w - PRIOR_WEIGHT).square() for w in self.classifiers.weights)
        return torch.as_tensor(self._settings.prior * squares / MEMBERS + drift) / (2 * self._count)

    @torch.no_grad()
    def restart(self) -> None:
        for old, new in zip(self.parameters(), self._new_classifiers().parameters(), strict=True):
            old.copy_(new)

    def interpretation(self) -> Interpretation:
        """The networks as a run on a knowledge file has them."""
        blank, section = self._blank, f"domain/{self._stream.sort}"
        stored = blank.state() | self.classifiers.state()
        stored |= {f"{section}//{n}": getattr(self.scaling, n).cpu() for n in ("centre", "spread")}
        return Interpretation(blank.source, blank.settings, held_out=blank.held_out, stored=stored)

    def _new_classifiers(self) -> Classifiers:
        blank, stored = self._blank, dict[str, Tensor]()
        for head in blank.classifiers.heads:
            *hidden, outputs = (weight.shape[-1] for weight in head.classifier.weights)
            state = Classifier.new(self._first, outputs, hidden, len(head.columns)).state_dict()
            stored |= {f"classifier/{head.key}//{name}": some for name, some in state.items()}
        classifiers = Classifiers(
            blank.source, blank.settings, blank.held_out, blank.networks, blank.decider, stored
        )
        for arrival in self._stream.stages:
            classifiers.add_defaults(self._deciders(arrival.kb))
        return classifiers

    def _beliefs(self, examples: Examples) -> tuple[list[Tensor], Tensor]:
        """Each symbol's log-probabilities; and their sum under the rules, with an axis each."""
        features, ids = self.scaling(examples.inputs[:, 0, :-1]), _row_numbers(examples)
        # The rows of later stages are scored too, and only the final knowledge has their cells.
        has_come = ids.max() < len(self._kb.sorts[self._stream.sort])
        rows = Rows.stored(self._kb if has_come else self._stream.final, ids)
        logits: dict[str, Tensor] = {}
        for head in self.classifiers.heads:
            logits |= head.per_symbol((head.classifier(features) + head.classifier.bias).mean(0))
        logits, _ = self.classifiers.with_defaults(logits, rows, self._decider)
        beliefs = [logits[name].log_softmax(1) for name in self._sizes]
        joint = beliefs[0]
        for belief in beliefs[1:]:
            joint = (joint[:, :, None] + belief[:, None]).flatten(1)
        for theory, conditioning in self._decider.conditionings.items():
            first, kinds = distinct_rows(patterns := theory.patterns(rows))
            allowed = [self._allowed(theory, conditioning, patterns[r].tobytes()) for r in first]
            joint = joint.where(torch.stack(allowed)[kinds].to(joint.device), NEVER)
        return beliefs, joint.view(-1, *self._sizes.values())

    def _combinations_allowed(
        self, theory: RowTheory, conditioning: Conditioning, pattern: bytes
    ) -> Tensor:
        sizes, count = self._sizes, prod(self._sizes.values())
        values = dict(zip(sizes, np.unravel_index(range(count), [*sizes.values()]), strict=True))
        weights = {
            name: clamped(torch.zeros(count, sizes[name]), torch.tensor(values[name]))
            for name in theory.symbols
        }
        patterns = torch.tensor(np.frombuffer(pattern, bool)).expand(count, -1)
        return conditioning.log_partition(conditioning.stacked(weights, patterns)) > IMPOSSIBLE / 2

    def _labels(
        self, joint: Tensor, examples: Examples, reduce: Callable[[Tensor, int], Tensor]
    ) -> Tensor:
        """Over the symbols for which each example's own stage has labels."""
        labels = joint.new_full((len(examples), self._widest), NEVER)
        for stage in set(examples.stages.tolist()):
            rows, symbols = examples.stages == stage, self._stream.stages[stage].symbols
            found = self._onto(joint[rows], symbols, reduce)
            labels[rows] = functional.pad(found, (0, self._widest - found.shape[1]), value=NEVER)
        return functional.pad(labels, (0, 1), value=NEVER / 2).log_softmax(1).clamp(min=NEVER)

    def _onto(
        self, joint: Tensor, symbols: tuple[str, ...], reduce: Callable[[Tensor, int], Tensor]
    ) -> Tensor:
        for axis, name in reversed([*enumerate(self._sizes, 1)]):
            joint = joint if name in symbols else reduce(joint, axis)
        return joint.flatten(1)

    def _decided(self, examples: Examples) -> Outputs:
        _, joint = self._beliefs(examples)
        concepts = torch.cat([self._onto(joint, (name,), torch.amax) for name in self._sizes], 1)
        return Outputs(concepts[:, None], self._labels(joint, examples, torch.amax))


def _row_numbers(examples: Examples) -> np.ndarray:
    return examples.inputs[:, 0, -1].detach().round().long().cpu().numpy()
