"""The strongly connected components of a graph, and a cycle through one of its edges."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(
    roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]
) -> Iterator[list[Node]]:
    """Each after all those that it reaches, by Tarjan's algorithm without recursion."""
    lowest: dict[Node, float] = {}
    held: list[Node] = []
    path: list[tuple[Node | None, int, Iterator[Node]]] = [(None, -1, iter(roots))]
    while True:
        node, place, onward = path[-1]
        for successor in onward:
            if successor not in lowest:
                lowest[successor] = len(held)
                path.append((successor, len(held), iter(successors(successor))))
                held.append(successor)
                break
            if node is not None:
                lowest[node] = min(lowest[node], lowest[successor])
        else:
            if node is None:
                return
            path.pop()
            if lowest[node] == place:
                component, held[place:] = held[place:], []
                lowest.update(dict.fromkeys(component, float("inf")))
                yield component
            elif (parent := path[-1][0]) is not None:
                lowest[parent] = min(lowest[parent], lowest[node])


def shortest_path(
    start: Node, end: Node, successors: Callable[[Node], Iterable[Node]]
) -> list[Node]:
    """There must be one."""
    before, queue = {start: start}, [start]
    for node in queue:
        if end in before:
            break
        fresh = [other for other in dict.fromkeys(successors(node)) if other not in before]
        before.update(dict.fromkeys(fresh, node))
        queue += fresh
    path = [end]
    while path[-1] != start:
        path.append(before[path[-1]])
    return path[::-1]
