"""One step's view of the networks: its minibatch, and each predicate evaluated once.

A formula's value has one dimension for each variable in scope. The innermost variable is the
leftmost dimension, so values broadcast without copies and a quantifier reduces from the left.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.joins import MAX_HELD, ORIGIN, Plan, Sample
from contreason.knowledge.relations import take
from contreason.knowledge.shapes import TRUE
from contreason.language import syntax as ast
from contreason.models.networks import Networks
from contreason.models.stacks import Stacks
from contreason.semantics.grounding.population import Population, Range

_SMALL_TABLE = 4096
_SMALLEST_SAMPLE = 2**15


class Axis(NamedTuple):
    """A variable's range, and its dimension counted from the right. A constant has depth 0.

    A variable whose individuals differ between outer cases spans their dimensions too: `layout`.
    """

    range: Range
    depth: int
    layout: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout or ((len(self.range.ids), *[1] * (self.depth - 1)) if self.depth else ())

    @property
    def ids(self) -> Tensor:
        return self.range.ids.view(self.shape)


class Scope(NamedTuple):
    """`cap` is the most individuals that a further variable may range over.

    `within` marks the cases that the guards so far allow, unless that is all of them. In a stack of
    clauses, which has the last dimension, a predicate stands for its `symbols`.
    """

    axes: Mapping[str, Axis]
    depth: int
    cap: int
    p: ast.Exponent | None = None
    within: Tensor | None = None
    symbols: Mapping[str, tuple[str, ...]] = {}

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = {axis.depth: axis.shape[0] for axis in self.axes.values()}
        return tuple(sizes.get(depth, 1) for depth in range(self.depth, 0, -1))


class Cases(NamedTuple):
    """A quantifier's cases: the first `dims` dimensions of `scope`, where `mask` holds.

    `missed` marks the outer cases whose sample is empty although their guard may not be.
    """

    body: ast.Formula
    scope: Scope
    dims: int
    mask: Tensor | None
    missed: Tensor | None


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
        self.stacks = Stacks(networks)
        self._draws: dict[object, Tensor] = {}
        self._values: dict[object, Tensor] = {}

    def bind(self, scope: Scope, columns: Mapping[str, Range]) -> Scope:
        """Adds variables that move together, row by row, on one dimension."""
        depth = scope.depth + 1
        first = next(iter(columns.values()))
        axes = {n: Axis(self._sampled(r, first, scope.cap), depth) for n, r in columns.items()}
        return scope._replace(axes={**scope.axes, **axes}, depth=depth)

    def open(self, formula: ast.Quantified, outer: Scope) -> Cases:
        """Linked variables share a dimension, with their join. Each other one has its own."""
        population, formula = self.population, self.population.crisp.guarded(formula)
        plan = population.crisp.plan(formula.bindings, formula.guard or TRUE)
        scope, mask, reachable = outer, None, None
        sizes = [len(ids) for ids in plan.unlinked.values()]
        if plan.linked and (held := population.joined(plan, formula.bindings)):
            scope = self.bind(scope, held)
            sizes.append(len(held[plan.linked[0]].ids))
        elif plan.linked:
            scope, mask, reachable, size = self._bind_matches(plan, formula.bindings, scope)
            sizes.append(size)
        for binding in formula.bindings:
            if binding.name in plan.unlinked:
                scope = self.bind(scope, {binding.name: population.narrowed(plan, binding)})
        joined = {*plan.linked, *plan.outer}
        if unused := [part for names, part in plan.filters if not (joined and names <= joined)]:
            passes = self.holds(ast.conjunction(*unused), scope)
            mask = passes if mask is None else mask & passes
        dims, missed = scope.depth - outer.depth, None
        if mask is not None and all(sizes) and max(sizes, default=0) > scope.cap:
            given = [part for names, part in plan.filters if names.isdisjoint(plan.domains)]
            missed = ~mask.expand(scope.shape).any(tuple(range(dims)))
            missed &= self.holds(ast.conjunction(*given), outer)
            missed = missed if reachable is None else missed & reachable
        if mask is not None:
            scope = scope._replace(within=mask if outer.within is None else mask & outer.within)
        return Cases(formula.body, scope, dims, mask, missed)

    def _bind_matches(
        self, plan: Plan, bindings: Sequence[ast.Binding], scope: Scope
    ) -> tuple[Scope, Tensor, Tensor, int]:
        """Gives each outer case its own matches, padded to one length.

        Also returns which are real, which cases may have any, and the most that one may have.
        """
        given = np.broadcast_arrays(*(scope.axes[name].ids.cpu().numpy() for name in plan.outer))
        shape = given[0].shape if given else ()
        outer = {name: ids.ravel() for name, ids in zip(plan.outer, given, strict=True)}
        seed = int(torch.randint(2**62, (), generator=self.sampling.generator))
        room = min(MAX_HELD, max(_SMALLEST_SAMPLE, scope.cap * prod(shape)))
        sample = Sample(room, np.random.default_rng(seed))
        rows, is_sample = plan.join_linked(outer, prod(shape), sample)
        counts = np.bincount(rows[ORIGIN], minlength=prod(shape))
        most = int(counts.max(initial=0))
        places = np.arange(min(most, scope.cap))[:, None]
        drawn = sample.generator.integers(counts.clip(1), size=(len(places), len(counts)))
        chosen = counts.cumsum() - counts + np.where(counts > scope.cap, drawn, places)
        rows = take(rows, np.where(places < counts, chosen, 0).ravel())
        layout = (len(places), *[1] * (scope.depth - len(shape)), *shape)
        columns = self.population.columns(object(), rows, bindings)
        axes = {name: Axis(column, scope.depth + 1, layout) for name, column in columns.items()}
        return (
            scope._replace(axes={**scope.axes, **axes}, depth=scope.depth + 1),
            torch.as_tensor(places < counts, device=self.population.device).view(layout),
            torch.as_tensor((counts > 0) | is_sample, device=self.population.device).view(shape),
            scope.cap + 1 if is_sample else most,
        )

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

    def can_stack(self, symbol: str) -> bool:
        """Whether a perceptron alone gives the predicate's logits."""
        networks = self.networks
        is_recalled = not networks.training and symbol in networks.memories
        return symbol in networks.forms and not is_recalled and networks.tabulated(symbol) is None

    def holds(self, formula: ast.Formula, scope: Scope) -> Tensor:
        """Where a formula that the data alone settles is true."""
        ids = {name: axis.ids.cpu().numpy() for name, axis in scope.axes.items()}
        truths = self.population.crisp.evaluate(formula, ids)
        return torch.as_tensor(np.asarray(truths), device=self.population.device)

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
        axes, symbols = self.axes(use.arguments, scope), scope.symbols.get(use.symbol)
        key = (symbols or use.symbol, squashed, *((axis.range.key, axis.depth) for axis in axes))
        if key not in self._values:
            if symbols:
                logits = self._of_stack(symbols, axes)
                self._values[key] = logits.sigmoid() if squashed else logits
            elif (known := self._known(use.symbol, axes)) is not None:
                logits = known if isinstance(use, ast.Apply) else known[..., 1] - known[..., 0]
                self._values[key] = logits.sigmoid() if squashed else logits
            elif self._worth_a_table(use.symbol, axes):
                sorts = [self.population.domain(axis.range.sort) for axis in axes]
                self._values[key] = select(self._table(use.symbol, sorts, squashed), axes)
            elif _are_apart(axes):
                table = self._table(use.symbol, [axis.range for axis in axes], squashed)
                self._values[key] = _arranged(table, axes)
            elif squashed:
                self._values[key] = torch.sigmoid(self._atom(use, scope, squashed=False))
            else:
                rows = [self.networks.rows(a.range.sort, a.range.ids) for a in axes]
                self._values[key] = self.networks.logits(use.symbol, rows, [a.shape for a in axes])
        return self._values[key]

    def _of_stack(self, symbols: Sequence[str], axes: list[Axis]) -> Tensor:
        """Each symbol's logits, along the last dimension."""
        places = {name: place for place, name in enumerate(dict.fromkeys(symbols))}
        depth = max((len(axis.shape) for axis in axes), default=0)
        shapes = [(*[1] * (depth - len(axis.shape)), *axis.shape)[:-1] for axis in axes]
        rows = [self.networks.rows(axis.range.sort, axis.range.ids).flatten(1) for axis in axes]
        logits = self.stacks.logits(list(places), rows, shapes)
        if len(places) < len(symbols):
            chosen = torch.tensor([places[name] for name in symbols], device=logits.device)
            logits = logits.index_select(0, chosen)
        return logits.movedim(0, -1)

    def _known(self, symbol: str, axes: list[Axis]) -> Tensor | None:
        """The logit of each value, unless it is the symbol's network alone that gives them."""
        networks = self.networks
        if self.kb.symbols[symbol].is_defined:
            return networks.derived(self, symbol, axes)
        if (table := networks.tabulated(symbol)) is not None:
            return table[axes[0].ids]
        if networks.training or not (symbol in networks.memories or symbol in networks.facts):
            return None
        rows = [networks.rows(axis.range.sort, axis.range.ids) for axis in axes]
        logits = networks.value_logits(symbol, rows, [axis.shape for axis in axes])
        return networks.recalled(symbol, [axis.ids for axis in axes], logits)

    def has_small_table(self, symbol: str, axes: list[Axis]) -> bool:
        """Whether a network gives the predicate, on so few tuples that each step takes them all."""
        is_network = self.can_stack(symbol) or symbol in self.networks.user_predicates
        return is_network and self._table_fits(axes, _SMALL_TABLE)

    def _worth_a_table(self, symbol: str, axes: list[Axis]) -> bool:
        if (symbol, False, "table", *(axis.range.sort for axis in axes)) in self._values:
            return all(axis.range.positions is not None for axis in axes)
        wanted = prod({axis.depth: axis.shape[0] for axis in axes if axis.depth}.values())
        wanted = max([wanted, *(len(axis.range.ids) for axis in axes)])
        return self._table_fits(axes, max(_SMALL_TABLE, 4 * wanted))

    def _table_fits(self, axes: list[Axis], most: int) -> bool:
        if any(axis.range.positions is None for axis in axes):
            return False
        sizes = [len(self.population.domain(axis.range.sort).ids) for axis in axes]
        batch, cells, _ = self.sampling
        return max(sizes, default=0) <= batch and prod(sizes) <= min(cells, most)

    def _table(self, symbol: str, ranges: list[Range], squashed: bool) -> Tensor:
        """The symbol on every tuple from the ranges, with a dimension for each argument."""
        key = (symbol, squashed, "table", *(some.key for some in ranges))
        if key not in self._values:
            if squashed:
                self._values[key] = torch.sigmoid(self._table(symbol, ranges, False))
            else:
                rows = [self._rows(some) for some in ranges]
                shapes = [(len(r), *[1] * (len(rows) - 1 - i)) for i, r in enumerate(rows)]
                self._values[key] = self.networks.logits(symbol, rows, shapes)
        return self._values[key]

    def _rows(self, some: Range) -> Tensor:
        key = ("rows of", some.key)
        if key not in self._values:
            is_whole = some.key == some.sort and len(some.ids) == len(self.kb.sorts[some.sort])
            self._values[key] = self.networks.rows(some.sort, slice(None) if is_whole else some.ids)
        return self._values[key]


def _are_apart(axes: list[Axis]) -> bool:
    """Whether each has a dimension of its own."""
    return len({axis.depth for axis in axes if axis.depth and not axis.layout}) == len(axes)


def _arranged(table: Tensor, axes: list[Axis]) -> Tensor:
    """A view with each of the table's dimensions at the depth of its axis."""
    depths = [axis.depth for axis in axes]
    order = sorted(range(len(axes)), key=lambda place: -depths[place])
    if order != sorted(order):
        table = table.permute(*order, *range(len(axes), table.dim()))
        # Each later operation that mixed two layouts would cost as much as this copy.
        table = table.contiguous() if table.numel() > _SMALL_TABLE else table
    if max(depths, default=0) == len(axes):
        return table
    return table[tuple(slice(None) if d in depths else None for d in range(max(depths), 0, -1))]


def select(table: Tensor, axes: list[Axis]) -> Tensor:
    """The entries for the axes, from a table of the whole population."""
    if all(axis.range.key == axis.range.sort for axis in axes) and _are_apart(axes):
        return _arranged(table, axes)
    positions = [a.range.positions for a in axes if a.range.positions is not None]
    if all(axis.depth == 1 and not axis.layout for axis in axes):
        return table[tuple(positions)]
    return table[tuple(p.view(axis.shape) for p, axis in zip(positions, axes, strict=True))]
