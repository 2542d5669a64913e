"""Which levels of a decision diagram share a layer of its chain."""

from __future__ import annotations

from math import inf

from contreason.logic.compilation.diagrams import Diagram

# A layer costs about as much as so many further edges, and an edge as so many rows of a matrix.
_EDGES_A_LAYER, _ROWS_AN_EDGE = 32, 128
_MOST_MERGED = 32


def cuts_of(diagram: Diagram, depth: int) -> list[int]:
    """The levels between layers. Where some levels have fewer paths than edges, one lists them.

    The levels from `depth` on are outputs, which the last layer takes.
    """
    end = len(diagram.sizes)
    edges = [[(node, child) for node, _, child in diagram.edges(level)] for level in range(end)]
    best: dict[int, tuple[float, int]] = {0: (0, 0)}
    for start in range(min(depth + 1, end)):
        if start not in best:
            continue
        counts, apart = [1] * diagram.width(start), 0
        for level in range(start, end):
            above, counts = counts, [0] * diagram.width(level + 1)
            for node, child in edges[level]:
                counts[child] += above[node]
            apart, weighed = apart + len(edges[level]), diagram.sizes[start : min(level + 1, depth)]
            if weighed[1:] and (sum(counts) > 4 * apart or weighed[_MOST_MERGED:]):
                break
            rows = sum(weighed) if weighed[1:] else 0
            cost = best[start][0] + _EDGES_A_LAYER + sum(counts) * (1 + rows / _ROWS_AN_EDGE)
            if level < depth or level == end - 1:
                best[level + 1] = min(best.get(level + 1, (inf, 0)), (cost, start))
    cuts = [end]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][1])
    return cuts[::-1] if end else [0, 0]
