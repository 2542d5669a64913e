"""A decision diagram on tensors: log-probability flows down it, one layer at a time."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, pairwise
from math import inf, log, prod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.logic.compilation.diagrams import DEAD, Diagram
from contreason.models.activation import LOG2_E
from contreason.semantics.exact.cuts import cuts_of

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


class _Layer(NamedTuple):
    """Its edges stand for the paths through some levels, whose weights are the rows in `span`.

    `picks` has each edge's row, or over several levels a matrix that adds up each edge's rows.
    """

    span: slice
    picks: Tensor
    constants: Tensor
    sources: Tensor
    blocks: list[_Block]


class Chain:
    """Takes the log-weight of each value of each level as rows, with a column for each example.

    Gives the log of the total weight of the models, each divided by the number of models of its
    node at the `frontier`. The last `outputs` levels take no weights: the result has a row for
    each combination of their values.
    """

    def __init__(self, diagram: Diagram, frontier: int, outputs: int, device: torch.device) -> None:
        self._device, self._layers = device, list[_Layer]()
        self._typed: dict[torch.dtype, list[_Layer]] = {}
        end = len(diagram.sizes)
        depth, first_rows, places = end - outputs, [0, *accumulate(diagram.sizes)], [0]
        for start, stop in pairwise(cuts_of(diagram, depth)):
            paths = [_Path(_Edge(place, (), 0), node, 0) for node, place in enumerate(places)]
            for level in range(start, stop):
                row = first_rows[level] - first_rows[start] if level < depth else None
                paths = _extended(paths, diagram, level, frontier, row)
            width = diagram.width(stop) if stop < end else prod(diagram.sizes[depth:])
            paths = paths if stop < end else [path._replace(node=path.outcome) for path in paths]
            span = slice(first_rows[start], first_rows[min(stop, depth)])
            places = self._add_layer(paths, width, span, is_one_level=min(stop, depth) == start + 1)
        self._order = None if places == sorted(places) else self._indices(places)
        self.size = sum(len(layer.sources) for layer in self._layers)

    def __call__(self, weights: Tensor, rows: Tensor | None = None) -> Tensor:
        """With `rows`, those are the rows of `weights` that it takes."""
        if self.size * weights.shape[1] > MAX_CELLS:
            work = f"a circuit of {self.size:,} edges on {weights.shape[1]:,} examples"
            message = f"{work} passes the limit of {MAX_CELLS:,} numbers"
            raise InputError(message, None, "use smaller batches")
        result: Tensor = _Flow.apply(weights, rows, self._layers_in(weights.dtype))
        return result if self._order is None else result.index_select(0, self._order)

    def _layers_in(self, dtype: torch.dtype) -> list[_Layer]:
        if dtype not in self._typed:
            self._typed[dtype] = [
                layer._replace(
                    picks=layer.picks.to(dtype) if layer.picks.dim() > 1 else layer.picks,
                    constants=layer.constants.to(dtype).to(self._device),
                )
                for layer in self._layers
            ]
        return self._typed[dtype]

    def _add_layer(
        self, paths: list[_Path], width: int, span: slice, *, is_one_level: bool
    ) -> list[int]:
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
        blocks, edges, places, padding = [], [], [0] * width, _Edge(0, (), IMPOSSIBLE)
        for group in groups:
            degree = max(1, len(incoming[group[0]]))
            group.sort()
            edges += [
                incoming[node][turn] if turn < len(incoming[node]) else padding
                for turn in range(degree)
                for node in group
            ]
            blocks.append(_Block(degree, len(group)))
        for place, node in enumerate(node for group in groups for node in group):
            places[node] = place
        if is_one_level:
            picks = self._indices(edge.rows[0] if edge.rows else 0 for edge in edges)
        else:
            picks = torch.zeros(
                len(edges), span.stop - span.start, dtype=torch.bool, device=self._device
            )
            taken = self._indices(
                n * picks.shape[1] + row for n, e in enumerate(edges) for row in e.rows
            )
            picks.view(-1)[taken] = True
        constants = torch.tensor([[edge.constant] for edge in edges], dtype=torch.double)
        sources = self._indices(edge.source for edge in edges)
        self._layers.append(_Layer(span, picks, constants, sources, blocks))
        return places

    def _indices(self, values: Iterable[int]) -> Tensor:
        return torch.tensor(list(values), dtype=torch.long, device=self._device)


@lru_cache(maxsize=256)
def chain_of(diagram: Diagram, frontier: int, outputs: int, device: torch.device) -> Chain:
    # A chain first made under inference mode must still serve for training later.
    with torch.inference_mode(False):
        return Chain(diagram, frontier, outputs, device)


def _extended(
    paths: list[_Path], diagram: Diagram, level: int, frontier: int, first_row: int | None
) -> list[_Path]:
    """An output has no `first_row`."""
    size, longer = diagram.sizes[level], []
    for (source, rows, constant), node, outcome in paths:
        shared = constant - (log(diagram.counts[level][node]) if level == frontier else 0)
        longer += [
            _Path(_Edge(source, rows, shared), child, outcome * size + value)
            if first_row is None
            else _Path(_Edge(source, (*rows, first_row + value), shared), child, 0)
            for value, child in enumerate(diagram.levels[level][node])
            if child != DEAD
        ]
    return longer


def _by_block(terms: Tensor, blocks: list[_Block]) -> list[Tensor]:
    parts = terms.split_with_sizes([d * n for d, n in blocks]) if blocks[1:] else [terms]
    return [part.view(*block, terms.shape[1]) for part, block in zip(parts, blocks, strict=True)]


class _Flow(torch.autograd.Function):
    """All layers as one operation, which keeps each edge's share of its node for the way back."""

    @staticmethod
    def forward(context: Any, weights: Tensor, rows: Tensor | None, layers: list[_Layer]) -> Tensor:
        context.layers, context.rows, context.height = layers, rows, len(weights)
        weights = (weights if rows is None else weights.index_select(0, rows)).clamp(min=IMPOSSIBLE)
        masses, kept = None, []
        for span, picks, constants, sources, blocks in layers:
            terms = constants if masses is None else masses.index_select(0, sources).add_(constants)
            part = weights[span]
            if picks.dim() == 1:
                terms = part.index_select(0, picks).add_(terms)
            else:  # With `out`, autocast leaves the precision alone.
                out = part.new_empty(len(picks), part.shape[1]) if masses is None else terms
                terms = torch.addmm(terms, picks, part, out=out)
            results = []
            for shares in _by_block(terms, blocks):
                if len(shares) == 1:
                    results.append(shares[0])
                    continue
                largest = shares.amax(0)
                torch.threshold_(shares.sub_(largest), _NEGLIGIBLE, -inf)
                total = shares.mul_(LOG2_E).exp2_().sum(0)
                kept += [shares, total]
                results.append(total.log().add_(largest))
            masses = results[0] if len(results) == 1 else torch.cat(results)
        assert masses is not None
        context.save_for_backward(*kept)
        return masses if layers[-1].blocks[0].degree > 1 else masses.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        kept, layers, rows = list(context.saved_tensors), context.layers, context.rows
        batch = gradient.shape[1]
        to_weights = gradient.new_zeros(context.height if rows is None else len(rows), batch)
        for number in reversed(range(len(layers))):
            span, picks, _, sources, blocks = layers[number]
            flows = gradient.new_empty(len(sources), batch)
            arriving = (
                gradient.split_with_sizes([n for _, n in blocks]) if blocks[1:] else [gradient]
            )
            for flow, to_nodes in zip(_by_block(flows, blocks)[::-1], arriving[::-1], strict=True):
                if len(flow) == 1:
                    flow.copy_(to_nodes)
                else:
                    total, shares = kept.pop(), kept.pop()
                    torch.mul(shares, to_nodes / total, out=flow)
            to_part = to_weights[span]
            if picks.dim() > 1:
                to_part.addmm_(picks.T, flows)
            else:
                to_part.index_add_(0, picks, flows)
            if number:
                width = sum(block.nodes for block in layers[number - 1].blocks)
                gradient = flows.new_zeros(width, batch).index_add_(0, sources, flows)
        if rows is not None:
            to_weights = to_weights.new_zeros(context.height, batch).index_add_(0, rows, to_weights)
        return to_weights, None, None
