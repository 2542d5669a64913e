"""The log-likelihood of all cases as one circuit, which numpy evaluates layer by layer.

Each case keeps only the paths of a diagram that agree with it, and only the variables that matter
on them. Cases share what they have in common, so a fully observed table leaves little but counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import InputError
from contreason.logic.compilation.diagrams import DEAD
from contreason.logic.fitting.choices import Floats
from contreason.logic.fitting.stacks import Ints, Stack, Use, batches
from contreason.logic.limits import Limits

_EDGES_A_NODE = 20
"""All cases together may have so many edges for each node that one circuit may have."""


class _Nodes(NamedTuple):
    numbers: Ints
    heights: Ints


class _Layer(NamedTuple):
    """The edges from the nodes of one height. Those of a node stand together, from its start."""

    nodes: Ints
    starts: Ints
    parents: Ints
    children: Ints
    weights: Ints


class Likelihood:
    """Node 0 is true. The first `outcomes` weights are learned, and the others are constants."""

    def __init__(self, outcomes: int, limits: Limits) -> None:
        self._outcomes, self._most_edges = outcomes, limits.nodes * _EDGES_A_NODE
        self._constants: dict[float, int] = {}
        self._edges = [np.empty((4, 0), np.int32)]
        self._roots, self._counts = [np.empty(0, int)], [np.empty(0, int)]
        self._nodes, self.size = 1, 0
        self.impossible: list[int] = []
        """Rows whose case has no path."""

    def constant(self, log_weight: float) -> int:
        """Its place among the weights."""
        return self._constants.setdefault(log_weight, self._outcomes + len(self._constants))

    def add(self, uses: Sequence[Use]) -> None:
        self.impossible += [row for u in uses if not u.diagram.width(0) for row in u.rows.tolist()]
        for batch in batches([use for use in uses if use.diagram.width(0)]):
            self._add(batch)

    def _add(self, uses: Sequence[Use]) -> None:
        """From the bottom up, each state that a case reaches is given its node."""
        stack = Stack(uses)
        states, successors = stack.reached()
        nodes = _Nodes(*np.zeros((2, len(states[-1][0])), int))
        for level in reversed(range(len(successors))):
            cases, at = states[level]
            owners = stack.owners[cases]
            weights, sizes = stack.weights[level, owners], stack.random_sizes[level, owners]
            nodes = self._above(nodes, successors[level], weights, sizes)
            if level == uses[0].frontier:
                paths = (count for diagram in stack.diagrams for count in diagram.counts[level])
                shares = np.array([self.constant(-log(count)) for count in paths])
                nodes = self._joined(_Nodes(*(part[:, None] for part in nodes)), shares[at, None])
        rows = np.concatenate([use.rows for use in uses])
        self.impossible += rows[nodes.numbers == DEAD].tolist()
        self._roots.append(nodes.numbers)
        self._counts += [use.counts for use in uses]

    @property
    def is_concave(self) -> bool:
        """Whether nothing is hidden and nothing is conditioned on, so that counts decide."""
        return self.size == self._nodes - 1 and not self.is_conditional

    @cached_property
    def is_conditional(self) -> bool:
        return bool((np.concatenate(self._counts) < 0).any())

    def __call__(self, log_chances: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and its gradient: how often each outcome is expected to occur."""
        return self._evaluated(log_chances, self._flows)

    def exposures(self, log_chances: Floats) -> Floats:
        """As the gradient, but what is conditioned on adds to the counts, and cancels none."""
        return self._evaluated(log_chances, self._at_roots(abs(np.concatenate(self._counts))))[1]

    def _evaluated(self, log_chances: Floats, at_roots: Floats) -> tuple[float, Floats]:
        weights = np.concatenate([log_chances, list(self._constants)])
        values, terms = np.zeros(self._nodes), []
        for layer in self._layers:
            terms.append(term := weights[layer.weights] + values[layer.children])
            is_plain = len(layer.nodes) == len(term)
            values[layer.nodes] = term if is_plain else np.logaddexp.reduceat(term, layer.starts)
        flows, counts = at_roots.copy(), np.zeros(len(weights))
        for layer in reversed(self._layers):
            flow = flows[layer.parents] * np.exp(terms.pop() - values[layer.parents])
            np.add.at(flows, layer.children, flow)
            np.add.at(counts, layer.weights, flow)
        return float(at_roots @ values), counts[: self._outcomes]

    @cached_property
    def _flows(self) -> Floats:
        return self._at_roots(np.concatenate(self._counts))

    def _at_roots(self, counts: Ints) -> Floats:
        return np.bincount(np.concatenate(self._roots), counts, self._nodes).astype(float)

    @cached_property
    def _layers(self) -> list[_Layer]:
        edges, self._edges = np.hstack(self._edges), []
        edges = edges[:, np.argsort(edges[0], kind="stable")].astype(np.int64)
        layers = []
        for _, parents, *rest in np.hsplit(edges, np.flatnonzero(np.diff(edges[0])) + 1):
            starts = np.flatnonzero(np.diff(parents, prepend=-1))
            layers.append(_Layer(parents[starts], starts, parents, *rest))
        return layers

    def _above(self, below: _Nodes, successors: Ints, weights: Ints, random_sizes: Ints) -> _Nodes:
        """A chance that does not matter needs no node, nor does a value that is settled."""
        children = _Nodes(
            np.append(below.numbers, DEAD)[successors], np.append(below.heights, 0)[successors]
        )
        numbers, heights = (part.max(1) for part in children)
        alike, live = (
            (children.numbers == numbers[:, None]).sum(1),
            (children.numbers != DEAD).sum(1),
        )
        is_new = np.where(random_sizes > 0, alike < random_sizes, live > 1)
        if is_new.any():
            some = _Nodes(*(part[is_new] for part in children))
            numbers[is_new], heights[is_new] = self._joined(some, weights[is_new])
        return _Nodes(numbers, heights)

    def _joined(self, children: _Nodes, weights: Ints) -> _Nodes:
        """A node for each row of children. Equal rows get the same one."""
        keys = np.zeros(len(weights), int)
        for column in (*children.numbers.T, *weights.T):
            if keys.max(initial=0) > 2**30:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * (column.max(initial=0) + 2) + column + 1
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        is_live = children.numbers[firsts] != DEAD
        numbers = np.where(is_live.any(1), self._nodes - 1 + is_live.any(1).cumsum(), DEAD)
        heights = children.heights[firsts].max(1) + 1
        new, values = is_live.nonzero()
        ends = (part[firsts[new], values] for part in (children.numbers, weights))
        self._edges.append(np.array([heights[new], numbers[new], *ends], np.int32))
        self._nodes += int(is_live.any(1).sum())
        self.size += len(new)
        if self.size > self._most_edges:
            message = f"the circuits of these cases pass their budget of {self._most_edges:,} edges"
            raise InputError(message, None, "fit fewer rows, or raise it with --max-nodes")
        return _Nodes(numbers[inverse], heights[inverse])
