"""From the logits of each input's concepts to the log-probability of each combination of labels."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional

from contreason.concepts.examples import Examples
from contreason.concepts.perception import Perception
from contreason.concepts.programs.label_circuit import label_circuit, logits_by_symbol
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.logic.predictor import MAX_LISTED_LABELS
from contreason.semantics.fuzzy.operators import every
from contreason.semantics.fuzzy.truth import Fuzzy
from contreason.semantics.grounding.frame import Axis, Frame, Sampling, Scope
from contreason.semantics.grounding.population import Population, Range
from contreason.settings.learners import LearnerSettings

NEVER = -1e4
"""Stands for log 0, so that a divergence between two distributions stays finite."""


class Head(nn.Module):
    """Takes logits of the shape (examples, inputs, values of all concepts), and their examples."""

    def __init__(
        self, perception: Perception, kb: KnowledgeBase, settings: LearnerSettings
    ) -> None:
        super().__init__()
        self._perception, self._kb, self._settings = perception, kb, settings

    def decided(self, logits: Tensor, examples: Examples) -> Tensor:
        """Scores whose highest one is its answer."""
        scores: Tensor = self(logits, examples)
        return scores

    def loss(self, log_likelihoods: Tensor) -> Tensor:
        return -log_likelihoods.mean()


class ExactHead(Head):
    """DeepProbLog's layer."""

    def __init__(
        self, perception: Perception, kb: KnowledgeBase, settings: LearnerSettings
    ) -> None:
        super().__init__(perception, kb, settings)
        self._rules = label_circuit(perception, kb, settings.limits)

    def forward(self, logits: Tensor, examples: Examples) -> Tensor:
        joint: Tensor = self._rules.circuit(self._rules.by_symbol(logits))
        return joint.flatten(1).clamp(min=NEVER)


class UnlistedHead(ExactHead):
    """For labels too many to list. Its two columns are the example's own label, and all others."""

    def forward(self, logits: Tensor, examples: Examples) -> Tensor:
        own = self._rules.log_likelihood(logits, examples.label_numbers).clamp(min=NEVER)
        return torch.stack([own, (-own.clamp(max=-1e-6).expm1()).log()], 1)

    def decided(self, logits: Tensor, examples: Examples) -> Tensor:
        pairs = zip(self._rules.likeliest(logits), examples.label_numbers, strict=True)
        return logits.new_tensor([(0, NEVER) if one == own else (NEVER, 0) for one, own in pairs])


class FuzzyHead(Head):
    """A label's score is the Real Logic truth of the rules when the label has that value."""

    def forward(self, logits: Tensor, examples: Examples) -> Tensor:
        kb, device = self._kb, logits.device
        labels = self._perception.labels(kb)
        grid = torch.cartesian_prod(*(torch.arange(s.size, device=device) for s in labels))
        values = {}
        for symbol, column in zip(labels, grid.view(-1, len(labels)).T, strict=True):
            certain = functional.one_hot(column, symbol.size) * -NEVER
            values[symbol.name] = certain if symbol.values else certain[:, 1] - certain[:, 0]
        frame = _GivenFrame(kb, logits_by_symbol(self._perception, kb, logits), values, device)
        ranges = (torch.arange(size, device=device) for size in (len(grid), len(logits)))
        axes = {
            name: Axis(Range(name, "", ids, None), depth)
            for name, ids, depth in zip((_LABEL, _EXAMPLE), ranges, (1, 2), strict=True)
        }
        fuzzy, scope = Fuzzy(self._settings), Scope(axes, 2, 2**62)
        truths = [fuzzy.truth(rule.formula, frame, scope).expand(scope.shape) for rule in kb.rules]
        p_rules = self._settings.p_rules
        whole = truths[0] if len(truths) == 1 else every(torch.stack(truths), 1, p_rules)
        return (whole + 1e-12).log()

    def loss(self, log_likelihoods: Tensor) -> Tensor:
        """The log of the satisfaction, whose gradient lasts while a new concept is still wrong."""
        return -every(log_likelihoods.exp(), 1, self._settings.p_forall).clamp(min=1e-6).log()


class BottleneckHead(Head):
    """The concept-bottleneck baseline: bilinear in each pair of inputs, and blind to the rules."""

    def __init__(
        self, perception: Perception, kb: KnowledgeBase, settings: LearnerSettings
    ) -> None:
        super().__init__(perception, kb, settings)
        self._pairs = list(combinations(range(len(kb.inputs)), 2))
        width = len(self._pairs) * perception.width**2 or perception.width
        self.weights = nn.Linear(width, perception.label_count(kb), bias=False)

    def forward(self, logits: Tensor, examples: Examples) -> Tensor:
        products = [logits[:, a, :, None] * logits[:, b, None] for a, b in self._pairs]
        scores: Tensor = self.weights(torch.cat(products or [logits[:, :1]], 1).flatten(1))
        return scores.log_softmax(1)


def head_for(perception: Perception, kb: KnowledgeBase, settings: LearnerSettings) -> Head:
    if perception.label_count(kb) > MAX_LISTED_LABELS:
        if (settings.model, settings.semantics) == ("logic", "exact"):
            return UnlistedHead(perception, kb, settings)
        model = "a concept bottleneck" if settings.model == "cbm" else "fuzzy semantics"
        message = f"{model} takes at most {MAX_LISTED_LABELS:,} combinations of labels"
        raise InputError(message, None, "a circuit takes more: --semantics exact --set model=logic")
    logical = ExactHead if settings.semantics == "exact" else FuzzyHead
    return (BottleneckHead if settings.model == "cbm" else logical)(perception, kb, settings)


_EXAMPLE, _LABEL = "#example", "#label"


class _GivenFrame(Frame):
    """Reads logits from tensors that are given, where a `Frame` would run networks."""

    def __init__(
        self,
        kb: KnowledgeBase,
        concepts: Mapping[str, Tensor],
        labels: Mapping[str, Tensor],
        device: torch.device,
    ) -> None:
        sampling = Sampling(2**62, 2**62, torch.default_generator)
        super().__init__(None, Population(kb, {}, device), sampling)  # type: ignore[arg-type]
        self._concepts, self._labels = concepts, labels

    def logits(self, use: ast.Atom | ast.Apply, scope: Scope) -> Tensor:
        if use.symbol in self._labels:
            return self._labels[use.symbol]
        (argument,) = self.axes(use.arguments, scope)
        return self._concepts[use.symbol][scope.axes[_EXAMPLE].ids, argument.ids]

    def belief(self, atom: ast.Atom, scope: Scope) -> Tensor:
        return self.logits(atom, scope).sigmoid()
