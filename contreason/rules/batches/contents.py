"""What each tensor of a batch stands for, checked against the knowledge base."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from contreason.diagnostics import InputError, listing, suggest
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.loading.symbols import MAX_CONCEPT_VALUES
from contreason.knowledge.sorts import RowIds, Sort
from contreason.tables.labels import UNKNOWN, Positions
from contreason.tables.table import key

Batch = Mapping[str, Tensor | Sequence[Tensor]]


class Contents:
    """A batch, sorted by what its names are in `kb`. Indices count within the batch.

    Attributes:
        rows: Of each root domain, as they were given.
        inputs: For each domain with inputs, the rows of those that were given, by their place.
        examples: How many rows each input and label has, if there is any.
        outcomes: For each `label`, the position of each example's value.
        members: Of each subdomain.
        tuples: Those of which each fixed predicate is true, as (tuples, arguments).
        labels: For each learned symbol, the position of each row's value, or `UNKNOWN`.
        targets: A function's labels, as (rows, width).
        columns: For each domain, its columns by `key` of their title.
    """

    def __init__(self, kb: KnowledgeBase, batch: Batch) -> None:
        self._kb = kb
        self.rows: dict[str, Tensor] = {}
        self.inputs: dict[str, dict[int, Tensor]] = {}
        self.examples: int | None = None
        self.outcomes: dict[str, Positions] = {}
        self.members: dict[str, RowIds] = {}
        self.tuples: dict[str, RowIds] = {}
        self.labels: dict[str, Positions] = {}
        self.targets: dict[str, NDArray[np.float64]] = {}
        self.columns: dict[str, dict[str, NDArray[np.float64]]] = {}
        self._first_example = ""
        # Rows come first, since they settle how long the other tensors are.
        for name in sorted(batch, key=lambda name: name not in kb.sorts):
            self._add(name, batch[name])
        for name in self.labels:
            domain = kb.domains[kb.symbols[name].domains[0]]
            if domain.sort in self.rows and not (domain.is_root or domain.name in self.members):
                raise InputError(f"the batch has '{name}', but not its domain '{domain.name}'")

    def _add(self, name: str, given: object) -> None:
        kb = self._kb
        if name in kb.sorts:
            self._add_rows(kb.sorts[name], _tensor(name, given))
        elif name in kb.domains:
            sizes = self._sizes(name, [kb.sorts[kb.domains[name].sort]])
            self.members[name] = _true_places(name, _tensor(name, given), sizes)[:, 0]
        elif name in kb.symbols:
            self._add_symbol(kb.symbols[name], given)
        elif owners := [s for s in kb.sorts.values() if name in inputs_of(s)]:
            self._add_input(owners[0], name, _tensor(name, given))
        elif owners := [kb.sorts[s] for s in self.rows if kb.sorts[s].find(str(name))]:
            self._add_column(owners, name, _tensor(name, given))
        else:
            names = [
                *kb.domains,
                *kb.symbols,
                *(n for s in kb.sorts.values() for n in inputs_of(s)),
            ]
            hint = "a batch holds domains, inputs, labels, symbols and the columns of its domains"
            message = f"the batch has '{name}', which the knowledge does not declare"
            raise InputError(message, None, suggest(str(name), names) or hint)

    def _add_rows(self, sort: Sort, rows: Tensor) -> None:
        if inputs := inputs_of(sort):
            hint = f"give a tensor for each of {listing(inputs)}"
            raise InputError(f"the individuals of '{sort.name}' are its inputs", sort.span, hint)
        if sort.is_graph:
            raise InputError(f"'{sort.name}' is a graph, so a batch cannot replace it", sort.span)
        self.rows[sort.name] = checked_rows(sort.name, rows)

    def _add_input(self, sort: Sort, name: str, rows: Tensor) -> None:
        self._count_examples(name, len(checked_rows(name, rows)))
        given = self.inputs.setdefault(sort.name, {})
        for place, other in given.items():
            if other.shape != rows.shape:
                raise InputError(
                    f"'{name}' has the shape {tuple(rows.shape)}, but '{sort.individuals[place]}' "
                    f"of the same domain has {tuple(other.shape)}"
                )
        given[sort.individuals.index(name)] = rows

    def _count_examples(self, name: str, count: int) -> None:
        if self.examples is None:
            self.examples, self._first_example = count, name
        elif count != self.examples:
            message = f"'{name}' has {count} rows, but '{self._first_example}' has {self.examples}"
            raise InputError(message, None, "inputs and labels go together, row by row")

    def _add_column(self, owners: list[Sort], title: str, cells: Tensor) -> None:
        if len(owners) > 1:
            raise InputError(f"{listing(s.name for s in owners)} each have a column '{title}'")
        numbers = _numbers(title, cells, self._sizes(title, owners))
        _require_finite(title, numbers)
        self.columns.setdefault(owners[0].name, {})[key(title)] = numbers

    def _add_symbol(self, symbol: Symbol, given: object) -> None:
        name, sorts = symbol.name, self._kb.argument_sorts(symbol.name)
        if symbol.kind == "label":
            if symbol.size > MAX_CONCEPT_VALUES:
                message = f"a label in a batch has at most {MAX_CONCEPT_VALUES:,} values"
                raise InputError(message, symbol.span, "contreason.Circuit takes larger ones")
            values = _tensor(name, given)
            self._count_examples(name, len(values))
            numbers = _numbers(name, values, (len(values),))
            self.outcomes[name] = _positions(symbol, numbers, np.ones(len(values), bool))
        elif symbol.fixed:
            self.tuples[name] = _true_places(name, _tensor(name, given), self._sizes(name, sorts))
        elif len(sorts) != 1 or sorts[0].name not in self._kb.sorts:
            hint = "give the known tuples as a fixed predicate, and write a rule about them"
            raise InputError("a batch has labels for symbols of one individual", symbol.span, hint)
        else:
            self._add_labels(symbol, given, self._sizes(name, sorts))

    def _add_labels(self, symbol: Symbol, given: object, sizes: tuple[int, ...]) -> None:
        name, known = symbol.name, np.ones(sizes, bool)
        if isinstance(given, list | tuple) and len(given) == 2:
            given, mask = given
            known[:] = False
            known[_true_places(f"the mask of {name}", _tensor(name, mask), sizes)] = True
        if not symbol.width:
            numbers = _numbers(name, _tensor(name, given), sizes)
            self.labels[name] = _positions(symbol, numbers, known)
            return
        shape = (*sizes, symbol.width) if symbol.width > 1 else sizes
        targets = _numbers(name, _tensor(name, given), shape).reshape(-1, symbol.width)
        hint = "for rows without a label, give the pair (labels, mask)"
        _require_finite(name, np.where(known[:, None], targets, 0), hint)
        self.targets[name] = np.where(known[:, None], targets, np.nan)
        self.labels[name] = np.where(known, 0, UNKNOWN)

    def _sizes(self, name: str, sorts: Sequence[Sort]) -> tuple[int, ...]:
        for sort in sorts:
            if inputs := inputs_of(sort):
                hint = f"declare a 'label', and write a rule that relates it to {inputs[0]}"
                message = f"a batch cannot give '{name}', since '{sort.name}' has inputs"
                raise InputError(message, sort.span, hint)
            if sort.name not in self.rows and not len(sort):
                raise InputError(f"the batch has '{name}', but no rows of '{sort.name}'")
        return tuple(len(self.rows.get(sort.name, sort)) for sort in sorts)


def inputs_of(sort: Sort) -> list[str]:
    return [*filter(None, sort.individuals)] if sort.source == "inputs" else []


def checked_rows(name: str, given: object) -> Tensor:
    if not len(rows := _tensor(name, given)):
        raise InputError(f"'{name}' has no rows: its shape is {tuple(rows.shape)}")
    # The sum is one cheap pass, and is finite in all but the rare cases that need a second look.
    if rows.is_floating_point() and not rows.detach().sum().isfinite():
        _require_finite(name, rows.detach().cpu().double().numpy())
    return rows


def _tensor(name: str, given: object) -> Tensor:
    if not isinstance(given, Tensor):
        message = f"'{name}' must be a tensor, not a {type(given).__name__}"
        raise InputError(message, None, "use torch.as_tensor")
    return given if given.dim() else given[None]


def _numbers(name: str, given: Tensor, shape: tuple[int, ...]) -> NDArray[np.float64]:
    if given.shape not in (shape, (*shape, 1)):
        raise InputError(f"'{name}' must have the shape {shape}, not {tuple(given.shape)}")
    return given.detach().cpu().double().numpy().reshape(shape)


def _require_finite(name: str, numbers: NDArray[Any], hint: str | None = None) -> None:
    if len(places := np.argwhere(~np.isfinite(numbers))):
        place = tuple(places[0].tolist())
        raise InputError(
            f"'{name}' has {numbers[place]} in the row at index {place[0]}", None, hint
        )


def _true_places(name: str, mask: Tensor, shape: tuple[int, ...]) -> RowIds:
    """Of a dense or sparse tensor of booleans, or of 0 and 1."""
    if mask.shape not in (shape, (*shape, 1)):
        hint = "it says true or false of each row" + " of each argument" * (len(shape) > 1)
        message = f"'{name}' must have the shape {shape}, not {tuple(mask.shape)}"
        raise InputError(message, None, hint)
    entries = mask.detach().cpu().to_sparse(layout=torch.sparse_coo).coalesce()
    if len(odd := entries.values()[(entries.values() != 0) & (entries.values() != 1)]):
        raise InputError(f"'{name}' is true or false, not {odd[0].item():g}")
    return np.asarray(entries.indices().T[entries.values() != 0, : len(shape)], np.int64)


def _positions(symbol: Symbol, numbers: NDArray[np.float64], known: NDArray[np.bool_]) -> Positions:
    """Numbers are given as they are, and named values by their position."""
    values = symbol.choices if symbol.numeric else range(symbol.size)
    places = {value: place for place, value in enumerate(values)}
    positions = np.array([places.get(number, UNKNOWN) for number in numbers.tolist()])
    if (odd := known & (positions == UNKNOWN)).any():
        row = int(odd.argmax())
        hint = f"it takes {listing(map(str, values))}"
        if symbol.values and not symbol.numeric:
            hint += f", for {listing(map(str, symbol.values))}"
        if symbol.kind != "label":
            hint += "; for rows without a label, give the pair (labels, mask)"
        message = f"'{symbol.name}' has {numbers[row]:g} in the row at index {row}"
        raise InputError(message, None, hint)
    return np.where(known, positions, UNKNOWN)
