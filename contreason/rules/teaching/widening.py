"""Stored networks, widened for further features and classes. They compute what they did before."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.sorts import Sort
from contreason.knowledge.split import HeldOut
from contreason.models.classifier import Classifier
from contreason.models.networks import section
from contreason.models.vectors import FeatureVectors
from contreason.rules.labels.classifiers import Head
from contreason.rules.teaching.differences import new_cells
from contreason.tables.features import encoded_names

NEW_CLASS_MARGIN = 10.0
"""How far a new class's logit starts below the mean of the old ones', on any row."""

State = dict[str, Tensor]


class _Inputs(NamedTuple):
    """A sort's vectors: where each earlier entry now stands, and the new ones' training rows."""

    kept: Tensor
    added: Tensor
    rows: Tensor

    @property
    def width(self) -> int:
        return len(self.kept) + len(self.added)


def with_grown_features(
    before: KnowledgeBase, after: KnowledgeBase, held_out: HeldOut, own: Collection[str]
) -> KnowledgeBase:
    """Gives an indicator to each new category, or first gap, in the new training cells.

    Args:
        before, after: The knowledge without and with a lesson.
        held_out: The rows of `after` that take no part.
        own: The symbols and sorts that the user has given modules or tensors, which cannot grow.
    """
    sorts = dict(after.sorts)
    for symbol in (after.symbols[name] for name in own if name in before.symbols):
        if symbol.size != before.symbols[symbol.name].size:
            message = f"'{symbol.name}' is your own module, so it cannot gain a value"
            raise InputError(message, symbol.span, "train anew with a wider module")
    fixed = {s.name for name in own if name in after.symbols for s in after.argument_sorts(name)}
    for name, old in before.sorts.items():
        if not old.features:
            continue
        sort, encoding = sorts[name], []
        if name in fixed or name in own:
            for title in sort.features[len(old.features) :]:
                message = f"'{name}' feeds your own module or tensor, so '{title}' cannot be added"
                raise InputError(message, sort.span, "leave out 'features', or train anew")
            continue
        trains = np.ones(len(sort), bool)
        trains[list(held_out[name])] = False
        for place, (feature, values) in enumerate(zip(sort.encoding, sort.columns, strict=True)):
            is_new = trains.copy()
            if place < len(old.columns):
                is_new[: len(old)] &= new_cells(old, sort, place)
            encoding.append(feature.grown(values[trains], values[is_new]))
        if tuple(encoding) != sort.encoding:
            sorts[name] = replace(sort, encoding=tuple(encoding))
    return after if sorts == after.sorts else replace(after, sorts=sorts)


def widened(
    state: Mapping[str, Tensor],
    before: KnowledgeBase,
    after: KnowledgeBase,
    heads: Iterable[Head],
    held_out: HeldOut,
) -> State:
    """New inputs get zero weights, and new classes a low logit. Other entries stay as they are.

    Args:
        state: The stored tensors of the networks for `before`.
        before, after: The knowledge without and with a lesson, with every feature fitted.
        heads: The classifiers among those networks.
        held_out: The rows of `after` that take no part in scaling and binning a new column.
    """
    result, inputs = dict(state), {}

    def put(kind: str, name: str, tensors: State) -> None:
        result.update({f"{kind}/{name}//{key}": tensor for key, tensor in tensors.items()})

    for name, old in before.sorts.items():
        if old.features and old.encoding != after.sorts[name].encoding:
            stored = section(state, "domain", name)
            scaling, inputs[name] = _scaling(stored, old, after.sorts[name], held_out[name])
            put("domain", name, scaling)
    for name, symbol in before.symbols.items():
        if name in after.symbols and (stored := section(state, "symbol", name)):
            given = [inputs.get(sort.name) for sort in before.argument_sorts(name)]
            put("symbol", name, _perceptron(stored, given, symbol, after.symbols[name]))
    for head in heads:
        stored = section(state, "classifier", head.key)
        if head.sort in inputs:
            stored |= _classifier_inputs(stored, inputs[head.sort])
        gained = [after.symbols[name].size - before.symbols[name].size for name in head.columns]
        put("classifier", head.key, stored | _classifier_outputs(stored, head, gained))
    return result


def _scaling(
    stored: State, old: Sort, sort: Sort, held_out: frozenset[int]
) -> tuple[State, _Inputs]:
    places = {name: place for place, name in enumerate(encoded_names(sort.encoding))}
    old_places = [places.pop(name) for name in encoded_names(old.encoding)]
    kept, added = (torch.tensor([*at], dtype=torch.long) for at in (old_places, places.values()))
    fitted = FeatureVectors(sort, held_out, {})
    scaling = {key: new.index_copy(0, kept, stored[key]) for key, new in fitted.stored().items()}
    training = [row for row in range(len(sort)) if row not in held_out]
    return scaling, _Inputs(kept, added, fitted.rows[:, added][training])


def _perceptron(stored: State, inputs: Sequence[_Inputs | None], old: Symbol, new: Symbol) -> State:
    for number, some in enumerate(inputs):
        if some is not None:
            key = f"inputs.{number}"
            stored[key] = _spread(stored[key], 1, some.kept, some.width)
    if new.size > old.size:
        depth = sum(key.endswith(".weight") for key in stored)
        last = [f"layers.{depth - 1}.{part}" for part in ("weight", "bias")] if depth else [*stored]
        for key in last:
            margin = NEW_CLASS_MARGIN * key.endswith("bias")
            stored[key] = _with_classes(stored[key], 0, new.size - old.size, margin)
    return stored


def _classifier_inputs(stored: State, inputs: _Inputs) -> State:
    """Its inputs are the features and then their bins. The new bins come last."""
    with torch.random.fork_rng(devices=[]):
        alone = Classifier.new(inputs.rows, 1, ())
    bins, width = len(stored["columns"]), inputs.width
    kept = torch.cat([inputs.kept, width + torch.arange(bins)])
    added = torch.cat([inputs.added, width + bins + torch.arange(len(alone.columns))])
    total = len(kept) + len(added)
    return {
        "columns": torch.cat([inputs.kept[stored["columns"]], inputs.added[alone.columns]]),
        "starts": torch.cat([stored["starts"], alone.starts]),
        "widths": torch.cat([stored["widths"], alone.widths]),
        "centre": _spread(stored["centre"], 0, kept, total).index_copy(
            0, added, alone.centre.to(stored["centre"])
        ),
        **{key: _spread(stored[key], 1, kept, total) for key in ("linear", "weights.0")},
    }


def _classifier_outputs(stored: State, head: Head, gained: Sequence[int]) -> State:
    last, grown = sum(key.startswith("weights.") for key in stored) - 1, {}
    margins = {"linear": 0, f"weights.{last}": 0, f"biases.{last}": NEW_CLASS_MARGIN}
    for key, margin in margins.items():
        parts = zip(head.split(stored[key]), gained, strict=True)
        grown[key] = torch.cat([_with_classes(part, 2, count, margin) for part, count in parts], 2)
    return grown


def _spread(tensor: Tensor, axis: int, places: Tensor, size: int) -> Tensor:
    """Its entries along `axis` move to `places`, among zeros."""
    shape = (*tensor.shape[:axis], size, *tensor.shape[axis + 1 :])
    return tensor.new_zeros(shape).index_copy(axis, places, tensor)


def _with_classes(tensor: Tensor, axis: int, count: int, margin: float) -> Tensor:
    return torch.cat([tensor, *[tensor.mean(axis, keepdim=True) - margin] * count], axis)
