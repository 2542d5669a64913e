"""A decision diagram on tensors: log-probability flows down it, one layer at a time."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from math import log, prod
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from contreason.diagnostics import InputError
from contreason.logic.compilation.diagrams import DEAD, Diagram

IMPOSSIBLE = -1e30
"""Stands for log 0. Unlike −∞, it can be subtracted from itself."""
MAX_CELLS = 2**28
# Below this, a term is lost in any sum; keeping it would only bring slow denormal numbers.
_NEGLIGIBLE = -60.0
_FREE_PADDING = 128


class _Edge(NamedTuple):
    source: int
    rows: tuple[int, ...]
    constant: float


class _Path(NamedTuple):
    """An edge in the making: where it has got to, and the values of the outputs on its way."""

    edge: _Edge
    node: int
    outcome: int


class _Block(NamedTuple):
    """Nodes padded to the same number of incoming edges."""

    degree: int
    nodes: int
    sources: Tensor


class Chain:
    """Takes the log-weight of each value of each level as rows, with a column for each example.

    Gives the log of the total weight of the models, each divided by the number of models of its
    node at the `frontier`. The last `outputs` levels take no weights: the result has a row for
    each combination of their values.
    """

    def __init__(self, diagram: Diagram, frontier: int, outputs: int, device: torch.device) -> None:
        self._device = device
        self.layers: list[list[_Block]] = []
        self._edges: list[_Edge] = []
        depth = len(diagram.sizes) - outputs
        edges = sum(1 for level in range(depth) for _ in diagram.edges(level))
        # Where the models are few, one layer that lists them costs less than a layer a level.
        self.factors = depth if depth and diagram.counts[0][0] * depth <= 3 * edges else 1
        paths = [_Path(_Edge(0, (), 0), 0, 0)]
        for level in range(depth):
            paths = _extended(paths, diagram, level, frontier, weighed=True)
            if self.factors == 1:
                places = self._add_layer(paths, diagram.width(level + 1))
                paths = [_Path(_Edge(place, (), 0), node, 0) for node, place in enumerate(places)]
        weighed = len(self._edges)
        if outputs or self.factors > 1:
            for level in range(depth, depth + outputs):
                paths = _extended(paths, diagram, level, frontier, weighed=False)
            outcomes = [path._replace(node=path.outcome) for path in paths]
            places = self._add_layer(outcomes, prod(diagram.sizes[depth:]))
        self.weighed = weighed if self.factors == 1 else len(self._edges)
        self._order = None if places == sorted(places) else self._indices(places)
        self.rows = self._indices(
            edge.rows[factor] if edge.rows else 0
            for factor in range(self.factors)
            for edge in self._edges[: self.weighed]
        )
        self._constants: dict[torch.dtype, Tensor] = {}
        self.size = len(self._edges)
        self.extents = [block.degree * block.nodes for layer in self.layers for block in layer]

    def __call__(self, weights: Tensor, rows: Tensor | None = None) -> Tensor:
        """`rows` stands in for `self.rows` where the weights are laid out otherwise."""
        if self.size * self.factors * weights.shape[1] > MAX_CELLS:
            work = f"a circuit of {self.size:,} edges on {weights.shape[1]:,} examples"
            message = f"{work} passes the limit of {MAX_CELLS:,} numbers"
            raise InputError(message, None, "use smaller batches")
        result: Tensor = _Flow.apply(weights, self.rows if rows is None else rows, self)
        return result if self._order is None else result.index_select(0, self._order)

    def constants(self, dtype: torch.dtype) -> Tensor:
        if dtype not in self._constants:
            column = [[edge.constant] for edge in self._edges]
            self._constants[dtype] = torch.tensor(column, dtype=dtype, device=self._device)
        return self._constants[dtype]

    def _add_layer(self, paths: list[_Path], width: int) -> list[int]:
        """Returns each node's row in the layer's result."""
        incoming: list[list[_Edge]] = [[] for _ in range(width)]
        for path in paths:
            incoming[path.node].append(path.edge)
        groups: list[list[int]] = []
        spare = 0
        for node in sorted(range(len(incoming)), key=lambda n: -len(incoming[n])):
            degree = len(incoming[groups[-1][0]]) if groups else 0
            spare += 2 * len(incoming[node]) - degree
            if not groups or spare < 0:
                groups.append([])
                spare = _FREE_PADDING
            groups[-1].append(node)
        blocks, places, padding = [], [0] * width, _Edge(0, (), IMPOSSIBLE)
        for group in groups:
            degree = max(1, len(incoming[group[0]]))
            group.sort()
            edges = [
                incoming[node][turn] if turn < len(incoming[node]) else padding
                for turn in range(degree)
                for node in group
            ]
            sources = self._indices(edge.source for edge in edges)
            blocks.append(_Block(degree, len(group), sources))
            self._edges += edges
        for place, node in enumerate(node for group in groups for node in group):
            places[node] = place
        self.layers.append(blocks)
        return places

    def _indices(self, values: Iterable[int]) -> Tensor:
        return torch.tensor(list(values), dtype=torch.long, device=self._device)


@lru_cache(maxsize=256)
def chain_of(diagram: Diagram, frontier: int, outputs: int, device: torch.device) -> Chain:
    # A chain first made under inference mode must still serve for training later.
    with torch.inference_mode(False):
        return Chain(diagram, frontier, outputs, device)


def _extended(
    paths: list[_Path], diagram: Diagram, level: int, frontier: int, *, weighed: bool
) -> list[_Path]:
    first_row, size, longer = sum(diagram.sizes[:level]), diagram.sizes[level], []
    for (source, rows, constant), node, outcome in paths:
        shared = constant - (log(diagram.counts[level][node]) if level == frontier else 0)
        longer += [
            _Path(_Edge(source, (*rows, first_row + value), shared), child, 0)
            if weighed
            else _Path(_Edge(source, rows, shared), child, outcome * size + value)
            for value, child in enumerate(diagram.levels[level][node])
            if child != DEAD
        ]
    return longer


class _Flow(torch.autograd.Function):
    """All layers as one operation, which keeps each edge's share of its node for the way back."""

    @staticmethod
    def forward(context: Any, weights: Tensor, rows: Tensor, chain: Chain) -> Tensor:
        shares = weights.clamp(min=IMPOSSIBLE).index_select(0, rows)
        batch = shares.shape[1]
        if chain.factors > 1:
            shares = shares.view(chain.factors, chain.size, batch).sum(0)
        elif chain.weighed < chain.size:
            shares = functional.pad(shares, (0, 0, 0, chain.size - chain.weighed))
        parts = iter(shares.add_(chain.constants(weights.dtype)).split_with_sizes(chain.extents))
        masses = None
        for layer in chain.layers:
            results = []
            for (degree, nodes, sources), terms in zip(layer, parts, strict=False):
                if masses is not None:
                    terms += masses.index_select(0, sources)
                if degree > 1:
                    terms = terms.view(degree, nodes, batch)
                    largest = terms.amax(0)
                    terms.sub_(largest).clamp_(min=_NEGLIGIBLE - 1).exp_()
                    total = torch.threshold_(terms, 1e-26, 0).sum(0)
                    terms.div_(total)
                    terms = total.log_().add_(largest)
                results.append(terms)
            masses = results[0] if len(results) == 1 else torch.cat(results)
        assert masses is not None
        context.chain, context.height = chain, len(weights)
        context.save_for_backward(shares, rows)
        return masses if chain.layers[-1][0].degree > 1 else masses.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (shares, rows), chain, batch = context.saved_tensors, context.chain, gradient.shape[1]
        flows = torch.empty_like(shares)
        by_block = (tensor.split_with_sizes(chain.extents) for tensor in (shares, flows))
        parts = list(zip(*by_block, strict=True))
        for number in reversed(range(len(chain.layers))):
            layer = chain.layers[number]
            widths = [block.nodes for block in layer]
            blocks = gradient.split_with_sizes(widths) if layer[1:] else [gradient]
            if number:
                gradient = flows.new_zeros(sum(b.nodes for b in chain.layers[number - 1]), batch)
            for (degree, nodes, sources), block in zip(layer[::-1], blocks[::-1], strict=True):
                share, flow = parts.pop()
                if degree > 1:
                    shape = degree, nodes, batch
                    torch.mul(share.view(shape), block, out=flow.view(shape))
                else:
                    flow.copy_(block)
                if number:
                    gradient.index_add_(0, sources, flow)
        total = flows.new_zeros(context.height, batch)
        for factor in rows.view(chain.factors, chain.weighed):
            total.index_add_(0, factor, flows[: chain.weighed])
        return total, None, None
