"""An order for the variables of a ground program, which follows the program's own graph.

A diagram must remember each atom that links the variables above a level to those below it. The
formula of a recursive atom hides those atoms, so they are recorded as it is made.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate, count, groupby

_SMALL = 3
"""An atom of so few variables counts as those variables."""
_STEPS = 30_000
"""Further starts are tried until about so many vertices have been placed."""

_Edge = tuple[Hashable, ...]
_Neighbours = Mapping[Hashable, list[Hashable]]


class Locality:
    """A hypergraph with an edge for each ground clause. A variable is its number."""

    def __init__(self) -> None:
        self._edges: dict[frozenset[Hashable], _Edge] = {}
        self._small: dict[Hashable, tuple[Hashable, ...]] = {}
        self._ages: dict[Hashable, int] = {}
        self._blocks: dict[int, list[int]] | None = {}

    def add(
        self, links: Sequence[tuple[Hashable, list[Hashable]]], formulas: Mapping[Hashable, int]
    ) -> None:
        """`links` are the clauses of the atoms in `formulas`: a head, and what its body reads."""
        self._small |= {atom: () for atom, formula in formulas.items() if abs(formula) == 1}
        edges = [(head, *self._expanded(body)) for head, body in links if head not in self._small]
        read = tuple({vertex: None for edge in edges for vertex in edge[1:]})
        if len(formulas) == 1 and len(read) <= _SMALL and all(type(v) is int for v in read):
            self._small |= dict.fromkeys(formulas, read)
            edges = [read] if read[1:] else []
        self._ages |= dict.fromkeys(formulas, len(self._ages))
        self._edges |= {frozenset(edge): edge for edge in edges}
        self._blocks = None if edges else self._blocks

    def regrouped(self, order: list[int]) -> list[int]:
        """Where a variable of the program first stands, those that it is linked with follow."""
        if self._blocks is None:
            self._blocks = {v: block for block in self._ordered_blocks() for v in block}
        blocks = (self._blocks.get(variable) or [variable] for variable in order)
        wanted = set(order)
        return [v for block in {b[0]: b for b in blocks}.values() for v in block if v in wanted]

    def _expanded(self, body: Iterable[Hashable]) -> Iterable[Hashable]:
        return {vertex: None for read in body for vertex in self._small.get(read, (read,))}

    def _ordered_blocks(self) -> Iterable[list[int]]:
        """A variable follows its clause's last vertex. That of one clause alone is no vertex."""
        edges_of: dict[Hashable, list[_Edge]] = {}
        for edge in self._edges.values():
            for vertex in edge:
                edges_of.setdefault(vertex, []).append(edge)
        shared = {v for v, edges in edges_of.items() if type(v) is not int or edges[1:]}
        neighbours = {
            v: list({u: None for edge in edges for u in edge if u in shared and u != v})
            for v, edges in edges_of.items()
            if v in shared
        }
        yield from ([*edge] for edge in self._edges.values() if shared.isdisjoint(edge))  # type: ignore[misc]
        placed: set[Hashable] = set()
        for start in (vertex for vertex in neighbours if vertex not in placed):
            order = self._narrowest(neighbours, edges_of, start)
            variables: dict[int, None] = {}
            for vertex in order:
                placed.add(vertex)
                for edge in edges_of[vertex]:
                    if all(other in placed or other not in shared for other in edge):
                        variables |= {v: None for v in edge if type(v) is int}
            yield list(variables)

    def _narrowest(
        self, neighbours: _Neighbours, edges_of: Mapping[Hashable, list[_Edge]], start: Hashable
    ) -> list[Hashable]:
        """The vertices that are connected with `start`, in the best of several orders."""
        tried = [first := _greedy(neighbours, start, 1)]
        atoms = sorted(
            (vertex for vertex in first if vertex in self._ages), key=self._ages.__getitem__
        )
        reads = {
            a: [v for e in edges_of[a] if e[0] == a for v in e[1:] if v in neighbours]
            for a in atoms
        }
        starts = [
            first[-1],
            *atoms[:1],
            *atoms[-1:],
            *sorted(first, key=lambda v: len(neighbours[v])),
        ]
        for vertex in list(dict.fromkeys(starts))[: min(12, _STEPS // len(first)) + 1]:
            tried += (_greedy(neighbours, vertex, direction) for direction in (1, -1))
        tried += [order[::-1] for order in tried]
        tried.append(list(dict.fromkeys((*(r for a in atoms for r in (*reads[a], a)), *first))))
        groups = [list(group) for _, group in groupby(atoms, self._ages.__getitem__)]
        return min(tried, key=lambda order: _size(order, neighbours, groups, reads))


def _size(
    order: list[Hashable], neighbours: _Neighbours, groups: list[list[Hashable]], reads: _Neighbours
) -> float:
    """A level holds the truth of each waiting atom, and more of one whose causes are to come.

    But an atom below its causes copies their levels, which on a long chain costs more.
    """
    place = {vertex: number for number, vertex in enumerate(order)}
    settled, bits = dict(place), [0] * len(order)
    tops, copies = dict(place), [0] * len(order)
    for group in groups:
        last = max(settled[vertex] for atom in group for vertex in (atom, *reads[atom]))
        settled |= dict.fromkeys(group, last)
        top = min(tops[vertex] for atom in group for vertex in (atom, *reads[atom]))
        tops |= dict.fromkeys(group, top)
        copies[top] += 1
        copies[place[group[0]]] -= 1
    for vertex, start in place.items():
        end = max([start, *(place[other] for other in neighbours[vertex])])
        bits[start] += 2
        bits[min(end, settled[vertex])] -= 1
        bits[end] -= 1
    levels = zip(accumulate(bits), accumulate(copies), strict=True)
    return sum(2.0 ** min(width, 900) * (8 + copied) for width, copied in levels)


def _greedy(neighbours: _Neighbours, start: Hashable, direction: int) -> list[Hashable]:
    """Takes the vertex that leaves the fewest waiting: of equals the oldest, or else the newest."""
    missing: dict[Hashable, int] = {}
    frees: dict[Hashable, int] = {}
    placed: dict[Hashable, None] = {}
    clock, queue = count(), [(0, 0, 0, start)]

    def offer(vertex: Hashable) -> None:
        growth = bool(missing[vertex]) - frees.get(vertex, 0)
        known = len(neighbours[vertex]) - missing[vertex]
        heapq.heappush(queue, (growth, -known, direction * (next(clock) + 1), vertex))

    while queue:
        if (vertex := heapq.heappop(queue)[-1]) in placed:
            continue
        placed[vertex] = None
        missing.setdefault(vertex, len(neighbours[vertex]))
        for other in neighbours[vertex]:
            missing[other] = missing.get(other, len(neighbours[other])) - 1
            if other not in placed:
                offer(other)
        for other in (vertex, *neighbours[vertex]):
            if other in placed and missing[other] == 1:
                last = next(v for v in neighbours[other] if v not in placed)
                frees[last] = frees.get(last, 0) + 1
                offer(last)
    return list(placed)
