"""Holds old beliefs while a lesson trains, by distillation on stored and on perturbed rows."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import torch
from torch import Tensor

from contreason.models.classifier import Classifier
from contreason.rules.interpretation import Interpretation
from contreason.rules.labels.classifiers import Head
from contreason.rules.teaching.reach import Reach
from contreason.training.distillation import StoredOutputs

Penalty = Callable[[], Tensor | float]

_STORED, _PERTURBED, _BATCH = 4096, 4096, 512
_SWAPPED, _NOISE = 0.2, 0.2
_FIRMNESS, _MOST_WEIGHT = 2.0, 40.0
_BESIDE_LABELS = 0.05
"""A classifier rehearses the labels of the untouched rows too, so it needs less of a penalty."""


def held_network(interpretation: Interpretation, reach: Reach, symbol: str) -> Penalty:
    """The drift of a symbol's network from what it gives now, on its untouched training atoms."""
    kb, networks, generator = interpretation.kb, interpretation.networks, interpretation.generator
    if kb.symbols[symbol].is_real:  # All its rules are rehearsed, and it has no atoms to hold.
        return lambda: 0.0
    sorts = kb.argument_sorts(symbol)
    ranges = [interpretation.population.domain(name).ids for name in kb.symbols[symbol].domains]
    if (count := prod(map(len, ranges))) <= _STORED and ranges:
        ids = list(torch.cartesian_prod(*ranges).reshape(count, len(ranges)).T)
    else:
        ids = [
            some[torch.randint(len(some), (_STORED,), generator=generator)]
            for some in ranges
            if count
        ]
    if not ids or (touched := reach.atoms(symbol, ids)).all():
        return lambda: 0.0
    is_row = len(sorts) == 1 and sorts[0].features and sorts[0].name not in networks.user_domains

    def network(*inputs: Tensor) -> Tensor:
        rows = (
            inputs
            if is_row
            else [networks.rows(s.name, i) for s, i in zip(sorts, inputs, strict=True)]
        )
        return networks.value_logits(symbol, rows).log_softmax(-1)

    inputs = [some[~touched] for some in ids]
    if is_row:
        inputs = [_with_perturbed(networks.rows(sorts[0].name, ids[0]), touched, generator)]
    with networks.measuring():
        stored = StoredOutputs(inputs, network(*inputs))
    weight = _weight(touched)
    batch = _BATCH // 8 if any(sort.images for sort in sorts) else _BATCH
    return lambda: weight * stored.drift(network, batch, generator)


def held_classifier(
    interpretation: Interpretation, head: Head, earlier: Classifier, touched: Tensor
) -> Penalty:
    """Each member is held to its own `earlier` self, which never saw its validation rows.

    `touched` has an entry for each of the head's rows.
    """
    generator = interpretation.generator
    chosen = torch.randperm(len(head.rows), generator=generator)[:_STORED]
    if (touched := touched[chosen]).all():
        return lambda: 0.0

    def beliefs(classifier: Classifier, rows: Tensor) -> Tensor:
        if head.is_function:
            values: Tensor = classifier(rows) + classifier.bias
            return values.transpose(0, 1)
        parts = head.per_symbol(classifier(rows) + classifier.bias).values()
        return torch.cat([part.log_softmax(-1) for part in parts], -1).transpose(0, 1)

    rows = interpretation.networks.rows(head.sort, torch.from_numpy(head.rows)[chosen])
    weight = _BESIDE_LABELS * _weight(touched)
    inputs = _with_perturbed(rows, touched.to(rows.device), generator)
    with torch.no_grad():
        stored = StoredOutputs([inputs], beliefs(earlier.eval(), inputs), head.is_function)
    return lambda: (
        weight * stored.drift(lambda some: beliefs(head.classifier, some), _BATCH // 4, generator)
    )


def _weight(touched: Tensor) -> float:
    """The fewer atoms a lesson touches, the more firmly the others are held."""
    count = int(touched.sum())
    return min(_MOST_WEIGHT, _FIRMNESS * (len(touched) - count) / max(1, count))


def _with_perturbed(rows: Tensor, touched: Tensor, generator: torch.Generator) -> Tensor:
    """The untouched rows, and copies with noise and with some features of other rows.

    A copy that lies nearest to a touched row is left out, since it is free to move.
    """
    kept, shape = rows[~touched].cpu(), (min(_PERTURBED, 16 * len(rows)), rows.shape[1])
    first, second = kept[torch.randint(len(kept), (2, shape[0]), generator=generator)]
    copies = torch.where(torch.rand(shape, generator=generator) < _SWAPPED, second, first)
    is_number = ((kept != 0) & (kept != 1)).any(0)
    copies = (copies + _NOISE * is_number * torch.randn(shape, generator=generator)).to(rows)
    return torch.cat([rows[~touched], copies[~touched[torch.cdist(copies, rows).argmin(1)]]])
