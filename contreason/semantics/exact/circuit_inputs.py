"""A user's logits and labels, checked and laid out as the rows that circuits read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from math import log

import torch
from torch import Tensor
from torch.nn import functional

from contreason.diagnostics import InputError, listing, suggest
from contreason.knowledge.base import Symbol
from contreason.language.printer import show
from contreason.logic.grounding.digits import Digit
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.predictor import Predictor
from contreason.semantics.exact.chains import IMPOSSIBLE

_PRECISE = (torch.float32, torch.float64)
Logits = Tensor | Mapping[str, Tensor]
LabelValues = Tensor | Sequence[int | str]
Labels = LabelValues | Mapping[str, LabelValues]


class Rows:
    """The rows of one table of log-weights: the inputs' values, the labels', then constants."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._kb = predictor, predictor.kb
        self._first: dict[object, int] = {}
        self._atoms: dict[str, list[str]] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        count = 0
        for name in predictor.inputs:
            symbol = self._kb.symbols[name]
            members = [self._kb.domains[domain].members for domain in symbol.domains]
            self.shapes[name] = (*map(len, members), *([symbol.size] if symbol.values else []))
            self._atoms[name] = []
            for individuals in product(*members):
                self._atoms[name].append(show(self._kb.ground_atom(name, individuals)))
                self._first[GroundAtom(name, individuals)], count = count, count + symbol.size
        for name, digits in predictor.digits.items():
            for index, digit in enumerate(digits):
                self._first[GroundAtom(name, (), index)], count = count, count + digit.size
        self._count = count
        self._constants: dict[float, int] = {}

    def of(self, variable: int) -> list[int]:
        """The row of each value of a variable."""
        graph, chances = self._predictor.graph, self._predictor.theory.chances
        key, size = graph.keys[variable], graph.sizes[variable]
        if variable in chances:
            return self.constant([log(chance) for chance in chances[variable]])
        if key in self._first:
            return list(range(self._first[key], self._first[key] + size))
        is_concept = isinstance(key, GroundAtom) and self._kb.symbols[key.symbol].kind == "concept"
        return self.constant([-log(size) if is_concept else 0.0] * size)

    def constant(self, weights: Sequence[float]) -> list[int]:
        return [self._count + self._constants.setdefault(w, len(self._constants)) for w in weights]

    def table(self, inputs: Tensor, labels: Labels | None) -> Tensor:
        """`inputs` are the rows that `inputs` gives. A label left out may have any value."""
        batch, rows = inputs.shape[1], [inputs]
        given = _by_name(labels, list(self._predictor.digits), "label")
        for name in given.keys() - self._predictor.digits.keys():
            hint = suggest(name, self._predictor.digits)
            raise InputError(f"there is no label '{name}'", None, hint)
        for name, digits in self._predictor.digits.items():
            shape = sum(digit.size for digit in digits), batch
            rows.append(inputs.new_full(shape, IMPOSSIBLE if name in given else 0))
            if name in given:
                allowed = self._digit_rows(name, given[name], batch)
                rows[-1].scatter_(0, allowed.to(inputs.device), 0)
        if self._constants:
            rows.append(inputs.new_tensor(list(self._constants))[:, None].expand(-1, batch))
        return torch.cat(rows)

    def inputs(self, logits: Logits) -> Tensor:
        given = dict(_by_name(logits, self._predictor.inputs, "input"))
        rows = []
        for name in self.shapes:
            stacked = self._stacked(name, given)
            stacked = stacked if stacked.dtype in _PRECISE else stacked.float()
            # With the batch last, the softmax runs along long rows.
            stacked = stacked.movedim(0, -1)
            if self._kb.symbols[name].values is None:
                weights = functional.logsigmoid(torch.stack([-stacked, stacked], -2))
            else:
                weights = stacked.log_softmax(-2)
            rows.append(weights.flatten(0, -2))
        for name in given:
            known = [*self.shapes, *(atom for atoms in self._atoms.values() for atom in atoms)]
            raise InputError(f"'{name}' is no input, or is given twice", None, suggest(name, known))
        if len(batches := {row.shape[1] for row in rows}) != 1:
            sizes = listing(map(str, sorted(batches))) or "none"
            raise InputError(f"the logits must all have one batch size, and have {sizes}")
        return rows[0] if len(rows) == 1 else torch.cat(rows)

    def _stacked(self, name: str, given: dict[str, Tensor]) -> Tensor:
        shape, symbol = self.shapes[name], self._kb.symbols[name]
        if name in given:
            return _shaped(given.pop(name), name, shape)
        if missing := [atom for atom in self._atoms[name] if atom not in given]:
            hint = f"give each, or '{name}' as one tensor; Circuit(file, inputs=[...]) needs fewer"
            raise InputError(f"there are no logits for {listing(missing)}", None, hint)
        values = shape[len(symbol.domains) :]
        atoms = [_shaped(given.pop(atom), atom, values) for atom in self._atoms[name]]
        if len({len(atom) for atom in atoms}) != 1:
            raise InputError(f"the logits of '{name}' must all have one batch size")
        return torch.stack(atoms, 1)

    def _digit_rows(self, name: str, values: LabelValues, batch: int) -> Tensor:
        symbol, digits = self._kb.symbols[name], self._predictor.digits[name]
        shape = tuple(values.shape) if isinstance(values, Tensor) else (len(values),)
        if shape != (batch,):
            raise InputError(f"the label '{name}' must have the shape ({batch},), not {shape}")
        in_order = not symbol.numeric or isinstance(symbol.values, range)
        if isinstance(values, Tensor) and not values.is_floating_point() and in_order and batch:
            start = symbol.values.start if isinstance(symbol.values, range) else 0
            places = values.long() - start if start else values.long()
            least, most = places.aminmax()
            if int(least) >= 0 and int(most) < symbol.size < 2**63:
                return _spelt(places, digits)
        written = values.tolist() if hasattr(values, "tolist") else values
        by_position = isinstance(values, Tensor) and not symbol.numeric
        positions = [_position(symbol, value, by_position) for value in written]
        rows, first = [], 0
        for place, size in digits:
            rows.append([first + position // place % size for position in positions])
            first += size
        return torch.tensor(rows, dtype=torch.long)


def _spelt(positions: Tensor, digits: list[Digit]) -> Tensor:
    if len(digits) == 1:
        return positions[None]
    places, sizes = positions.new_tensor(digits).T[..., None]
    return torch.add(positions // places % sizes, sizes.cumsum(0) - sizes)


def _position(label: Symbol, value: object, by_position: bool) -> int:
    values = range(label.size) if by_position or label.values is None else label.values
    whole = int(value) if isinstance(value, float | bool) and float(value).is_integer() else value
    can_be_listed = isinstance(whole, int | str if isinstance(values, tuple) else int)
    if not can_be_listed or whole not in values:
        raise InputError(f"the label '{label.name}' never has the value {value!r}")
    return values.index(whole)  # type: ignore[arg-type]


def _by_name(given: object, names: list[str], noun: str) -> Mapping[str, Tensor]:
    if given is None or isinstance(given, Mapping):
        return given or {}
    if len(names) != 1:
        hint = f"pass a dict with the keys {listing(names)}" if names else None
        raise InputError(f"this file has {len(names)} {noun}s, not one", None, hint)
    return {names[0]: given}  # type: ignore[dict-item]


def _shaped(logits: Tensor, name: str, shape: tuple[int, ...]) -> Tensor:
    """A last dimension of 1, as `nn.Linear(n, 1)` gives, is the only freedom."""
    if not isinstance(logits, Tensor) or not logits.dim():
        raise InputError(f"the logits of '{name}' must be a tensor with a batch dimension")
    if tuple(logits.shape[1:]) not in (shape, (*shape, 1)):
        wanted = ", ".join(["batch", *map(str, shape)])
        found = tuple(logits.shape)
        raise InputError(f"the logits of '{name}' must have the shape ({wanted}), not {found}")
    return logits if logits.dim() == len(shape) + 1 else logits.squeeze(-1)
