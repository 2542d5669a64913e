"""The loss of a graph: each known triple is to outrank all others that differ in one place."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from contreason.logic.graphs.triples import Pairs
from contreason.models.complex import calibrated, cubed_moduli, times
from contreason.rules.interpretation import Interpretation
from contreason.training.objective import Objective

RATE = 0.01
_BATCH = 256
_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 30, 400, 30_000
_RELATION_WEIGHT = 2.0
_UNLISTED = 4.0
"""A known triple's weight in the calibration, since many that score like it are true too."""


class LinkObjective(Objective):
    """loss = CE(tail) + CE(head) + 2 · CE(relation) + λ · N3 + calibration + BCE(denied triples).

    Each cross-entropy is that of a softmax over the scores of all triples that differ from a known
    one in that place alone. So an unlisted triple only has to score lower, and is no negative
    example. Known triples are those listed and those that rules conclude, drawn by their weights.
    Calibration is Platt scaling, which turns scores into truths and moves no embedding.

    Args:
        interpretation: The networks, and what forward chaining has concluded.
        graphs: The domains of the graphs to train.
        others: The loss of the rules that are no Horn clauses, which is added.
    """

    def __init__(
        self, interpretation: Interpretation, graphs: Iterable[str], others: Objective
    ) -> None:
        self._graphs = [_Graph(interpretation, sort) for sort in graphs]
        self._others = others
        clauses = (c for some in interpretation.chaining.clauses.values() for c in some)
        self._has_rules = any(clause.premises for clause in clauses)

    @property
    def name(self) -> str:
        name = "cross-entropy of link prediction" + ", with forward chaining" * self._has_rules
        return name + f", and the {self._others.name}" * (not self._others.name.startswith("none"))

    def loss(self, step: int, progress: float) -> Tensor:
        others = self._others.loss(step, progress)
        return sum((graph.loss() for graph in self._graphs), start=others)

    def more_steps(self) -> int:
        return self._others.more_steps()

    def finish(self) -> None:
        self._others.finish()

    def checkpointed(self) -> dict[str, object]:
        return self._others.checkpointed()


def steps_for(interpretation: Interpretation) -> int:
    """As many as see each triple of the largest graph some thirty times."""
    true, batch = interpretation.chaining.true, min(_BATCH, interpretation.settings.batch)
    graphs = interpretation.kb.graphs.values()
    most = max(sum(true[name].weights.sum() for name in relations) for relations in graphs)
    return min(max(math.ceil(_EPOCHS * most / batch), _LEAST_STEPS), _MOST_STEPS)


class _Triples:
    """`columns` has the heads, the relations' numbers and the tails."""

    def __init__(self, parts: Iterable[tuple[int, Pairs]]) -> None:
        found = [(p.heads, np.full(len(p.codes), n), p.tails, p.weights) for n, p in parts]
        *columns, weights = map(np.concatenate, zip(*found, strict=True)) if found else [[]] * 4
        self.columns = torch.as_tensor(np.array(columns, np.int64))
        self.weights = torch.as_tensor(np.array(weights, float))
        self._cumulative = self.weights.cumsum(0)

    def __len__(self) -> int:
        return len(self.weights)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The places of a batch, and their shares of its loss."""
        if len(self) <= count:
            return torch.arange(len(self)), (self.weights / self._cumulative[-1]).float()
        draws = torch.rand(count, generator=generator, dtype=torch.double) * self._cumulative[-1]
        return torch.searchsorted(self._cumulative, draws), torch.full((count,), 1 / count)


class _Graph:
    def __init__(self, interpretation: Interpretation, sort: str) -> None:
        self._networks, self._settings = interpretation.networks, interpretation.settings
        self._sort, self._generator = sort, interpretation.generator
        chaining, names = interpretation.chaining, interpretation.kb.graphs[sort]
        self._relations = [self._networks.relation(name) for name in names]
        self._batch = min(_BATCH, self._settings.batch)
        self._true = _Triples(enumerate(chaining.true[name] for name in names))
        # Each clause weighs the same, so that one denied triple is not lost among a rule's many.
        self._false = _Triples(
            (number, pairs._replace(weights=pairs.weights / len(pairs.codes)))
            for number, name in enumerate(names)
            for clause, pairs in chaining.standing[name]
            if not clause.sign and len(pairs.codes)
        )
        (heads, relations, tails), weights = self._true.columns, self._true.weights
        _, queries = (heads * len(names) + relations).unique(return_inverse=True)
        self._answers = torch.bincount(queries, weights)[queries].float()
        self._size = size = len(interpretation.kb.sorts[sort])
        uses = sum(torch.bincount(side, weights, size) for side in (heads, tails)) / weights.sum()
        missed = torch.exp(-uses * self._batch - self._settings.batch / size)
        self._chances = (1 - missed).float() if size > self._settings.batch else None

    def loss(self) -> Tensor:
        entities = self._networks.rows(self._sort, slice(None))
        vectors, log_scales, biases = (
            torch.stack([getattr(relation, name) for relation in self._relations])
            for name in ("vector", "log_scale", "bias")
        )
        total = entities.new_zeros(())
        if len(self._true):
            total = self._ranking_loss(entities, vectors, log_scales, biases)
        if len(self._false):
            places, shares = self._false.draw(self._batch, self._generator)
            h, r, t = self._false.columns[:, places].to(entities.device)
            heads, tails = entities.index_select(0, h), entities.index_select(0, t)
            scores = (times(heads, vectors.index_select(0, r)) * tails).sum(1)
            logits = calibrated(scores, log_scales.detach()[r], biases.detach()[r])
            total = total + functional.softplus(logits) @ shares.to(logits)
        return total

    def _ranking_loss(
        self, entities: Tensor, vectors: Tensor, log_scales: Tensor, biases: Tensor
    ) -> Tensor:
        places, shares = self._true.draw(self._batch, self._generator)
        h, r, t = self._true.columns[:, places]
        chances = entities.new_ones(())
        if self._chances is not None:
            # A sampled softmax: over the batch's entities and some others, corrected for the draw.
            drawn = torch.randint(self._size, (self._settings.batch,), generator=self._generator)
            chosen, at = torch.unique(torch.cat([h, t, drawn]), return_inverse=True)
            h, t, chances = at[: len(h)], at[len(h) : 2 * len(h)], self._chances[chosen].to(chances)
            entities = entities.index_select(0, chosen.to(entities.device))
        h, r, t = (ids.to(entities.device) for ids in (h, r, t))
        moduli = cubed_moduli(entities)
        losses = self._settings.graph_penalty * (moduli[h] + moduli[t] + cubed_moduli(vectors)[r])
        entities, vectors = (
            functional.dropout(some, self._settings.graph_dropout) for some in (entities, vectors)
        )
        heads, tails = entities.index_select(0, h), entities.index_select(0, t)
        relations = vectors.index_select(0, r)
        of_tails = times(heads, relations) @ entities.T
        of_heads = times(tails, relations, conjugate=True) @ entities.T
        of_relations = times(tails, heads, conjugate=True) @ vectors.T
        for scores, wanted in ((of_tails, t), (of_heads, h)):
            corrected = scores - chances.log()
            losses = losses + functional.cross_entropy(corrected, wanted, reduction="none")
        told_apart = functional.cross_entropy(of_relations, r, reduction="none")
        logits = calibrated(of_tails.detach(), log_scales[r, None], biases[r, None])
        own, as_false = logits.gather(1, t[:, None])[:, 0], functional.softplus(logits)
        # The triples of one head and relation share the cost of all tails, and take back their own.
        others = (as_false / chances).sum(1) / self._answers[places].to(own)
        calibration = _UNLISTED * functional.softplus(-own) - functional.softplus(own) + others
        return (losses + _RELATION_WEIGHT * told_apart + calibration) @ shares.to(own)
