"""The compiled form of a formula: a decision diagram with one level for each variable."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

DEAD = -1
_MOST_PAIR_STEPS = 2_000_000


@dataclass(frozen=True, eq=False)
class Diagram:
    """`levels[i][node][value]` is a node of the next level, or `DEAD`. Each full path is a model.

    Every path visits every level, so sums over paths need no smoothing.
    """

    sizes: tuple[int, ...]
    levels: list[list[list[int]]]

    def edges(self, level: int) -> Iterator[tuple[int, int, int]]:
        """Each live edge, as its node, its value and the node that it leads to."""
        for node, row in enumerate(self.levels[level]):
            for value, child in enumerate(row):
                if child != DEAD:
                    yield node, value, child

    def width(self, level: int) -> int:
        return len(self.levels[level]) if level < len(self.levels) else 1

    @cached_property
    def counts(self) -> list[list[int]]:
        """For each level and node, the exact number of models below it."""
        counts = [[1]]
        for rows in reversed(self.levels):
            below = counts[-1]
            counts.append([sum(below[child] for child in row if child != DEAD) for row in rows])
        return counts[::-1]

    def paths_to(self, frontier: int) -> int:
        paths = [1] * self.width(0)
        for level in range(frontier):
            paths, above = [0] * self.width(level + 1), paths
            for node, _, child in self.edges(level):
                paths[child] += above[node]
        return sum(paths)

    def undetermined(self, given: Collection[int]) -> set[int]:
        """The levels on which two models can differ while they agree on the `given` ones.

        Walks pairs of paths. If those are too many, every other level is presumed to.
        """
        steps: list[list[tuple[tuple[int, int], tuple[int, int], bool]]] = []
        pairs, spent = {(0, 0)} if self.width(0) else set(), 0
        for level, rows in enumerate(self.levels):
            live = [[(v, child) for v, child in enumerate(row) if child != DEAD] for row in rows]
            steps.append([])
            for one, other in pairs:
                for value, child in live[one]:
                    seconds = [(value, rows[other][value])] if level in given else live[other]
                    steps[-1] += [
                        ((one, other), (min(child, end), max(child, end)), value != second)
                        for second, end in seconds
                        if end != DEAD
                    ]
                if spent + len(steps[-1]) > _MOST_PAIR_STEPS:
                    return set(range(len(self.levels))).difference(given)
            spent += len(steps[-1])
            pairs = {end for _, end, _ in steps[-1]}
        found = set()
        for level in reversed(range(len(steps))):
            finishing = [(start, differs) for start, end, differs in steps[level] if end in pairs]
            pairs = {start for start, _ in finishing}
            if any(differs for _, differs in finishing):
                found.add(level)
        return found
