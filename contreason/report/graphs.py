"""What `evaluate` prints of a graph's ranks, and `ask` of an open question."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from contreason.report.text import table

if TYPE_CHECKING:
    from contreason.logic.candidates import Ranking
    from contreason.rules.graphs.ranks import Ranks


def describe_ranks(found: Mapping[str, Ranks]) -> str:
    rows = [["graph", "triples", "MRR", "hits@1", "hits@3", "hits@10", "filtered by"]]
    for name, ranks in found.items():
        figures = (ranks.mrr, ranks.hits_at_1, ranks.hits_at_3, ranks.hits_at_10)
        known = f"{ranks.known:,} known triples"
        rows.append([name, f"{ranks.triples:,}", *(f"{figure:.3f}" for figure in figures), known])
    return table(rows) if found else ""


def describe_ranking(ranking: Ranking) -> str:
    if not ranking.candidates:
        return "No individuals satisfy the part of this formula that the data settles."
    first = ranking.candidates[0]
    rows = [["rank", *first.individuals, "truth", *["status"] * bool(first.status)]]
    for place, found in enumerate(ranking.candidates, 1):
        status = [found.status] if found.status else []
        rows.append([str(place), *found.individuals.values(), f"{found.truth:.3f}", *status])
    more = ranking.total - len(ranking.candidates)
    return table(rows) + f"\nand {more:,} more, which a greater --top lists" * bool(more)
