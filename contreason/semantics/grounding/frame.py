"""One step's view of the networks: its minibatch, and each predicate evaluated once.

A formula's value has one dimension for each variable in scope. The innermost variable is the
leftmost dimension, so values broadcast without copies and a quantifier reduces from the left.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import holds, listing_atom
from contreason.language import syntax as ast
from contreason.models.networks import Networks
from contreason.semantics.grounding.population import Population, Range

_SMALL_TABLE = 4096
_CRISP_CELLS = 2**24


class Axis(NamedTuple):
    """A variable's range, and its dimension counted from the right. A constant has depth 0."""

    range: Range
    depth: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.range.ids), *[1] * (self.depth - 1)) if self.depth else ()

    @property
    def ids(self) -> Tensor:
        return self.range.ids.view(self.shape)


class Scope(NamedTuple):
    """`cap` is the most individuals that a further variable may range over."""

    axes: Mapping[str, Axis]
    depth: int
    cap: int
    p: ast.Exponent | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = {axis.depth: len(axis.range.ids) for axis in self.axes.values()}
        return tuple(sizes.get(depth, 1) for depth in range(self.depth, 0, -1))


class Sampling(NamedTuple):
    """At most `batch` individuals a variable, and `cells` groundings a rule."""

    batch: int
    cells: int
    generator: torch.Generator


class Frame:
    def __init__(
        self, networks: Networks, population: Population, sampling: Sampling, progress: float = 1.0
    ) -> None:
        self.kb: KnowledgeBase = population.kb
        self.population, self.sampling, self.progress = population, sampling, progress
        self.networks = networks
        self._draws: dict[object, Tensor] = {}
        self._values: dict[object, Tensor] = {}

    def bind(self, scope: Scope, columns: Mapping[str, Range]) -> Scope:
        """Adds variables that move together, row by row, on one dimension."""
        depth = scope.depth + 1
        first = next(iter(columns.values()))
        axes = {
            name: Axis(self._sampled(r, first, scope.cap), depth) for name, r in columns.items()
        }
        return Scope({**scope.axes, **axes}, depth, scope.cap, scope.p)

    def open(
        self, bindings: Sequence[ast.Binding], guard: ast.Formula | None, scope: Scope
    ) -> tuple[Scope, Tensor | None]:
        """The scope inside a quantifier, and where its guard holds."""
        domains = {binding.name: self.kb.domain_of(binding).name for binding in bindings}
        if guard is not None and (atom := listing_atom(self.kb, bindings, guard)):
            names = [term.name for term in atom.arguments if isinstance(term, ast.Variable)]
            columns = self.population.tuples(atom.symbol, [domains[name] for name in names])
            scope = self.bind(scope, dict(zip(names, columns, strict=True)))
            return scope, None if guard is atom else self.holds(guard, scope)
        for name, domain in domains.items():
            scope = self.bind(scope, {name: self.population.domain(domain)})
        return scope, None if guard is None else self.holds(guard, scope)

    def axes(self, terms: Sequence[ast.Term], scope: Scope) -> list[Axis]:
        return [
            Axis(self.population.single(term.sort, term.index), 0)
            if isinstance(term, ast.Constant)
            else scope.axes[term.name]  # type: ignore[union-attr]
            for term in terms
        ]

    def logits(self, use: ast.Atom | ast.Apply, scope: Scope) -> Tensor:
        return self._atom(use, scope, squashed=False)

    def belief(self, atom: ast.Atom, scope: Scope) -> Tensor:
        return self._atom(atom, scope, squashed=True)

    def holds(self, formula: ast.Formula, scope: Scope) -> Tensor:
        """Where a formula that the data alone settles is true."""
        match formula:
            case ast.Atom(symbol, terms):
                return self.population.is_true(symbol, [a.ids for a in self.axes(terms, scope)])
            case ast.Member(term, domain):
                return self.population.is_member(domain, self.axes([term], scope)[0].ids)
            case ast.Comparison(sign, ast.Variable() | ast.Constant() as left, right):
                one, other = self.axes([left, right], scope)
                return one.ids == other.ids if sign == "=" else one.ids != other.ids
            case ast.Not(operand):
                return ~self.holds(operand, scope)
            case ast.Connective(operator, (first, *others)):
                result = self.holds(first, scope)
                for operand in others:
                    result = _CRISP[operator](result, self.holds(operand, scope))
                return result
            case ast.Quantified(quantifier, bindings, body, guard):
                # A sample could miss the one witness, so these range as widely as memory allows.
                room = max(1, _CRISP_CELLS // max(1, prod(scope.shape)))
                listed = guard is not None and listing_atom(self.kb, bindings, guard)
                cap = room if listed else int(room ** (1 / len(bindings)))
                inner, mask = self.open(bindings, guard, scope._replace(cap=cap))
                wanted = quantifier == "exists"
                cases = self.holds(body, inner) == wanted
                cases = (cases if mask is None else cases & mask).expand(inner.shape)
                return cases.any(tuple(range(inner.depth - scope.depth))) == wanted
        return torch.tensor(holds(self.kb, formula, {}), device=self.population.device)

    def _sampled(self, whole: Range, leader: Range, cap: int) -> Range:
        size = len(whole.ids)
        if size <= cap:
            return whole
        if (leader.key, cap) not in self._draws:
            generator = self.sampling.generator
            # Shuffling a huge domain at every step would cost more than the step.
            chosen = (
                torch.randperm(size, generator=generator)[:cap]
                if size < 8 * cap
                else torch.randint(size, (cap,), generator=generator)
            )
            self._draws[leader.key, cap] = chosen.to(whole.ids.device)
        chosen = self._draws[leader.key, cap]
        positions = None if whole.positions is None else whole.positions[chosen]
        return Range((whole.key, cap), whole.sort, whole.ids[chosen], positions)

    def _atom(self, use: ast.Atom | ast.Apply, scope: Scope, *, squashed: bool) -> Tensor:
        axes = self.axes(use.arguments, scope)
        key = (use.symbol, squashed, *((axis.range.key, axis.depth) for axis in axes))
        if key not in self._values:
            if self._worth_a_table(use.symbol, axes):
                self._values[key] = _select(self._table(use.symbol, axes, squashed), axes)
            elif squashed:
                self._values[key] = torch.sigmoid(self._atom(use, scope, squashed=False))
            else:
                rows = [self.networks.rows(a.range.sort, a.range.ids) for a in axes]
                self._values[key] = self.networks.logits(use.symbol, rows, [a.shape for a in axes])
        return self._values[key]

    def _worth_a_table(self, symbol: str, axes: list[Axis]) -> bool:
        if any(axis.range.positions is None for axis in axes):
            return False
        if (symbol, False, "table") in self._values:
            return True
        sizes = [len(self.population.domain(axis.range.sort).ids) for axis in axes]
        wanted = prod({axis.depth: len(axis.range.ids) for axis in axes}.values())
        fits = max(sizes, default=0) <= self.sampling.batch and prod(sizes) <= self.sampling.cells
        return fits and prod(sizes) <= max(_SMALL_TABLE, 4 * wanted)

    def _table(self, symbol: str, axes: list[Axis], squashed: bool) -> Tensor:
        """The symbol on every tuple of the population, with a dimension for each argument."""
        key = (symbol, squashed, "table")
        if key not in self._values:
            if squashed:
                self._values[key] = torch.sigmoid(self._table(symbol, axes, False))
            else:
                rows = [self._rows(axis.range.sort) for axis in axes]
                shapes = [(len(r), *[1] * (len(rows) - 1 - i)) for i, r in enumerate(rows)]
                self._values[key] = self.networks.logits(symbol, rows, shapes)
        return self._values[key]

    def _rows(self, sort: str) -> Tensor:
        key = ("rows of", sort)
        if key not in self._values:
            ids = self.population.domain(sort).ids
            is_whole = len(ids) == len(self.kb.sorts[sort])
            self._values[key] = self.networks.rows(sort, slice(None) if is_whole else ids)
        return self._values[key]


_CRISP = {
    "and": torch.logical_and,
    "or": torch.logical_or,
    "xor": torch.logical_xor,
    "->": torch.le,
    "<->": torch.eq,
}


def _select(table: Tensor, axes: list[Axis]) -> Tensor:
    """The table's entries for the axes; a view where each is a whole sort on its own dimension."""
    depths = [axis.depth for axis in axes]
    if all(axis.range.key == axis.range.sort for axis in axes) and len(set(depths)) == len(axes):
        order = sorted(range(len(axes)), key=lambda place: -depths[place])
        if order != sorted(order):
            table = table.permute(*order, *range(len(axes), table.dim()))
        if max(depths, default=0) == len(axes):
            return table
        return table[tuple(slice(None) if d in depths else None for d in range(max(depths), 0, -1))]
    positions = [a.range.positions for a in axes if a.range.positions is not None]
    if depths == [1]:
        return table.index_select(0, positions[0])
    return table[tuple(p.view(axis.shape) for p, axis in zip(positions, axes, strict=True))]
