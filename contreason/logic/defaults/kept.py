"""The models that lexicographic closure keeps, as a pruned diagram, and their probabilities."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import exp, inf, log, log1p

from contreason.logic.compilation.diagrams import DEAD, Diagram
from contreason.logic.limits import BudgetError, Limits

Pulls = frozenset[tuple[bool, bool]]
"""For each random assignment: whether some extension entails a formula, and some its negation.

An extension is one way to choose which defaults to break.
"""
_Paths = frozenset[tuple[int, int]]
"""The nodes that one extension reaches on a level, each with a mark."""
_Trail = tuple[int, "_Trail"] | None
"""The values on a path, from its end."""


class KeptModels:
    """`ranks` names the levels that say a default is broken, and `chances` the random ones."""

    def __init__(
        self,
        diagram: Diagram,
        frontier: int,
        chances: Mapping[int, Sequence[float]],
        ranks: Mapping[int, int],
    ) -> None:
        self._frontier, self._ranks, self.is_random = frontier, ranks, bool(chances)
        self._pulls: dict[tuple[int, int], Pulls] = {}
        self._reached: dict[int, list[set[_Paths]]] = {}
        self._diagram = kept_diagram(diagram, frontier, ranks)
        self._weights = [
            [log(chance) for chance in chances[level]] if level in chances else [0.0] * size
            for level, size in enumerate(diagram.sizes)
        ]
        self._masses = {len(diagram.sizes): [0.0]}
        self._weigh()
        self.marginals = self._marginals()
        """For each level, the probability of each value that some kept model gives it."""
        self._has_one_extension = not frontier and all(len(self.marginals[at]) == 1 for at in ranks)

    def pulls(self, level: int, value: int, limits: Limits) -> Pulls:
        """Of the formula that the level has the value."""
        if self._has_one_extension:
            values = self.marginals[level].keys()
            return frozenset([(values == {value}, value not in values)])
        if (level, value) not in self._pulls:
            self._pulls[level, value] = self._follow(level, value, limits)
        return self._pulls[level, value]

    def _follow(self, level: int, wanted: int, limits: Limits) -> Pulls:
        """Follows the sets of paths that break the same defaults, and sees where they agree."""
        if level < self._frontier:
            return frozenset((v == wanted, v != wanted) for v in self.marginals[level])
        found = set()
        for start in range(self._diagram.width(self._frontier)):
            reached = self._reached.setdefault(start, [{frozenset([(start, DEAD)])}])
            spent = 0
            while (at := self._frontier + len(reached) - 1) < level:
                reached.append(self._onward(reached[-1], at))
                spent = _spend(spent + len(reached[-1]), limits)
            extensions, agreed = reached[level - self._frontier], set()
            for at in range(level, len(self._diagram.levels)):
                onward = self._onward(extensions, at, wanted if at == level else None)
                spent, extensions = _spend(spent + len(onward), limits), set()
                for paths in onward:
                    # Every node leads on to a model, so paths that agree now agree to the end.
                    if len(marks := {mark for _, mark in paths}) == 1:
                        agreed |= marks
                    elif any((node, 1 - mark) not in paths for node, mark in paths):
                        extensions.add(paths)
                if not extensions:
                    break
            found.add((1 in agreed, 0 in agreed))
        return frozenset(found)

    def _onward(self, extensions: set[_Paths], at: int, wanted: int | None = None) -> set[_Paths]:
        """One level down. With `wanted`, each path is marked with whether it takes that value."""
        rows, values = self._diagram.levels[at], range(self._diagram.sizes[at])
        choices = [[value] for value in values] if at in self._ranks else [list(values)]
        return {
            frozenset(
                (rows[node][value], mark if wanted is None else int(value == wanted))
                for node, mark in paths
                for value in choice
                if rows[node][value] != DEAD
            )
            for paths in extensions
            for choice in choices
        } - {frozenset()}

    def likeliest(self, level: int, value: int) -> tuple[list[int], float]:
        """The values on the likeliest path that gives the level this one, and its probability."""
        best: dict[int, tuple[float, _Trail]] = {0: (0.0, None)}
        for at in range(len(self._diagram.sizes)):
            above, best = best, {}
            for node, taken, child, share in self._steps(at):
                if node in above and (at != level or taken == value):
                    score, trail = above[node]
                    if child not in best or score + share > best[child][0]:
                        best[child] = score + share, (taken, trail)
        (score, trail), path = best[0], []
        while trail:
            taken, trail = trail
            path.append(taken)
        return path[::-1], exp(score)

    def _steps(self, level: int) -> Iterator[tuple[int, int, int, float]]:
        """Each edge, with the logarithm of its share of the probability of its node."""
        weights, own, below = self._weights[level], self._masses[level], self._below(level)
        for node, value, child in self._diagram.edges(level):
            yield node, value, child, weights[value] + below[child] - own[node]

    def _below(self, level: int) -> list[float]:
        """Each assignment's models share its probability, so they add up to 1 at the frontier."""
        masses = self._masses[level + 1]
        return [0.0] * len(masses) if level + 1 == self._frontier else masses

    def _weigh(self) -> None:
        for level in reversed(range(len(self._diagram.sizes))):
            masses = self._masses[level] = [-inf] * self._diagram.width(level)
            weights, below = self._weights[level], self._below(level)
            for node, value, child in self._diagram.edges(level):
                masses[node] = _log_add(masses[node], weights[value] + below[child])

    def _marginals(self) -> list[dict[int, float]]:
        marginals, flows = [], {0: 1.0}
        for level in range(len(self._diagram.sizes)):
            marginal: dict[int, float] = {}
            onward: dict[int, float] = {}
            for node, value, child, share in self._steps(level):
                if node in flows:
                    flow = flows[node] * exp(share)
                    marginal[value] = marginal.get(value, 0) + flow
                    onward[child] = onward.get(child, 0) + flow
            marginals.append(marginal)
            flows = onward
        return marginals


@lru_cache(maxsize=1024)
def kept_models(
    diagram: Diagram,
    frontier: int,
    chances: tuple[tuple[int, Sequence[float]], ...],
    ranks: tuple[tuple[int, int], ...],
) -> KeptModels:
    """Individuals of one kind have the same diagram, and share the work."""
    return KeptModels(diagram, frontier, dict(chances), dict(ranks))


def kept_diagram(diagram: Diagram, frontier: int, ranks: Mapping[int, int]) -> Diagram:
    return _cheapest(diagram, frontier, _costs(ranks)) if ranks else diagram


def _spend(spent: int, limits: Limits) -> int:
    if spent > limits.nodes:
        raise BudgetError(limits, "nodes", None)
    return spent


def _costs(ranks: Mapping[int, int]) -> dict[int, int]:
    """Breaking one default costs more than breaking all those of lower ranks."""
    by_rank, cost = {}, 1
    for rank, count in sorted(Counter(ranks.values()).items()):
        by_rank[rank], cost = cost, cost * (count + 1)
    return {level: by_rank[rank] for level, rank in ranks.items()}


def _cheapest(diagram: Diagram, frontier: int, costs: Mapping[int, int]) -> Diagram:
    """Below the frontier, cuts each edge that is not on a cheapest way down from its node."""
    levels, least = list(diagram.levels), [0]
    for level in reversed(range(frontier, len(levels))):
        totals = [
            {v: least[to] + v * costs.get(level, 0) for v, to in enumerate(row) if to != DEAD}
            for row in levels[level]
        ]
        least = [min(total.values()) for total in totals]
        levels[level] = [
            [to if total.get(value) == best else DEAD for value, to in enumerate(row)]
            for row, total, best in zip(levels[level], totals, least, strict=True)
        ]
    return Diagram(diagram.sizes, levels)


def _log_add(one: float, other: float) -> float:
    return other if one == -inf else max(one, other) + log1p(exp(-abs(one - other)))
