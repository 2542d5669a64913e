"""Many diagrams side by side as arrays, so that all their cases go down a level at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.logic.compilation.diagrams import DEAD, Diagram
from contreason.logic.fitting.cases import UNOBSERVED, Cells

Ints = NDArray[np.int64]

_MOST_STATES = 10_000_000
"""Pairs of a case and a node of its diagram that are held at a time."""


class Use(NamedTuple):
    """Some distinct cases on a diagram, with a column of `cells` for each level."""

    diagram: Diagram
    weights: list[list[int]]
    """For each level and value, the place of its weight."""
    is_random: list[bool]
    """For each level, whether its weights add up to 1. Otherwise each is 1."""
    frontier: int | None
    """The paths on from a node of this level have equal shares."""
    cells: Cells
    counts: Ints
    rows: Ints
    """For each case, the first row of the table that has it."""


def batches(uses: Sequence[Use]) -> Iterator[list[Use]]:
    """Those of one batch have the same frontier, about the same shape, and not too many states."""
    alike: dict[tuple[int | None, int, int], list[Use]] = {}
    for use in uses:
        sizes = use.diagram.sizes
        alike.setdefault((use.frontier, len(sizes).bit_length(), max(sizes)), []).append(use)
    for some in alike.values():
        batch, states = list[Use](), 0
        for use in some:
            nodes = sum(map(len, use.diagram.levels))
            step = max(1, _MOST_STATES // nodes)
            for part in (slice(start, start + step) for start in range(0, len(use.cells), step)):
                cells, counts, rows = use.cells[part], use.counts[part], use.rows[part]
                if batch and states + nodes * len(cells) > _MOST_STATES:
                    yield batch
                    batch, states = [], 0
                batch.append(use._replace(cells=cells, counts=counts, rows=rows))
                states += nodes * len(cells)
        yield batch


class Stack:
    """A short diagram is lengthened by levels that decide nothing.

    `owners` has each case's use. For each level and use, `weights` has the places of the weights,
    and `random_sizes` the number of values of a random variable, or else 0.
    """

    def __init__(self, uses: Sequence[Use]) -> None:
        numbers = {d: n for n, d in enumerate(dict.fromkeys(use.diagram for use in uses))}
        self.diagrams = list(numbers)
        depth, size = max(len(d.sizes) for d in numbers), max(max(d.sizes) for d in numbers)
        self.owners = np.repeat(np.arange(len(uses)), [len(use.cells) for use in uses])
        self._roots = np.array([numbers[use.diagram] for use in uses])[self.owners]
        self._levels = [self._level(level, size) for level in range(depth)]
        self._cells = np.vstack(
            [
                np.pad(u.cells, [(0, 0), (0, depth - len(u.weights))], constant_values=UNOBSERVED)
                for u in uses
            ]
        )
        self.weights = np.zeros((depth, len(uses), size), int)
        self.random_sizes = np.zeros((depth, len(uses)), int)
        for n, use in enumerate(uses):
            levels = slice(len(use.weights))
            self.weights[levels, n] = [some + [0] * (size - len(some)) for some in use.weights]
            self.random_sizes[levels, n] = np.multiply(use.diagram.sizes, use.is_random)

    def reached(self) -> tuple[list[tuple[Ints, Ints]], list[Ints]]:
        """Each level's states, as a case and a node, and the state that each value leads to."""
        states, successors = [(np.arange(len(self._cells)), self._roots)], []
        for level, children in enumerate(self._levels):
            cases, nodes = states[-1]
            ends, seen, width = children[nodes], self._cells[cases, level, None], children.max() + 1
            agrees = (seen == UNOBSERVED) | (seen == np.arange(children.shape[1]))
            is_live = agrees & (ends != DEAD)
            pairs, inverse = np.unique(
                (cases[:, None] * width + ends)[is_live], return_inverse=True
            )
            successors.append(np.full(ends.shape, DEAD))
            successors[-1][is_live] = inverse
            states.append(np.divmod(pairs, width))
        return states, successors

    def _level(self, level: int, size: int) -> Ints:
        parts = [d.levels[level] if level < len(d.levels) else [[0]] for d in self.diagrams]
        rows = np.array([row + [DEAD] * (size - len(row)) for part in parts for row in part])
        starts = np.cumsum([0, *(diagram.width(level + 1) for diagram in self.diagrams[:-1])])
        return np.where(rows == DEAD, DEAD, rows + np.repeat(starts, [*map(len, parts)])[:, None])
