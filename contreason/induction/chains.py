"""Rules of a graph that are chains of up to three relations, with their confidence.

Random walks propose the chains, and products of sparse matrices count what each concludes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice, pairwise
from operator import matmul
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from contreason.diagnostics import counted
from contreason.induction.examples.base import unused_variables
from contreason.induction.results import Induced, InducedDefault, free_name, share
from contreason.induction.search.tree import Bounds
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.relations import Ids
from contreason.language.printer import show_name
from contreason.logic.graphs.chaining import Chaining
from contreason.logic.graphs.triples import KnownTriples, Pairs, code_of
from contreason.logic.limits import Limits

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Judge = Callable[[list[tuple[str, str, str]]], float]
"""The share of some triples that a run decides are true."""

_LONGEST, _WALKS, _PROPOSALS, _MOST_FOR_A_RELATION = 3, 200_000, 60, 5
_LEAST_CONFIDENCE, _LEAST_LIFT, _LEAST_SUPPORT, _LEAST_NEWS = 1 / 3, 2, 3, 0.2
_MOST_PATHS, _MOST_JUDGED = 5_000_000, 2000


class _Chain(NamedTuple):
    """Step `2r` follows relation `r`, and `2r + 1` goes against it. The pairs are `code_of`."""

    target: str
    steps: tuple[int, ...]
    listed: Ids
    unlisted: Ids

    @property
    def size(self) -> int:
        return len(self.listed) + len(self.unlisted)

    @property
    def merit(self) -> float:
        """Its confidence, less for scarce triples, for each step and for going backwards."""
        return len(self.listed) / (self.size + 10) - sum(0.1 + step % 2 / 50 for step in self.steps)


def induce_chains(
    kb: KnowledgeBase,
    targets: Sequence[Symbol],
    bounds: Bounds,
    seed: int,
    limits: Limits,
    judge: Judge | None,
) -> Induced:
    chaining = Chaining(kb, limits)
    graphs = {name: _Graph(chaining, name) for name in dict.fromkeys(t.domains[0] for t in targets)}
    found = [c for t in targets for c in graphs[t.domains[0]].chains_for(t.name, seed)]
    chains: list[_Chain] = []
    for chain in sorted(found, key=lambda chain: -chain.merit):
        size = sum(len(one.steps) for one in (*chains, chain))
        chains += [chain] * (len(chains) < bounds.rules and size <= bounds.conditions)
    chains.sort(key=lambda chain: chain.target)
    names = (
        ", ".join(show_name(target.name) for target in targets) if not targets[1:] else "a graph"
    )
    lines = [
        f"# Induced for {names}. A chain's confidence is the share of its triples that are listed."
    ]
    defaults, taken = [], {statement.name for statement in kb.statements}
    for chain in chains:
        words, formula = graphs[kb.symbols[chain.target].domains[0]].spelt(chain)
        taken.add(name := free_name([words], taken))
        defaults.append(one := InducedDefault(name, formula, chain.size, len(chain.listed)))
        comment = f"Concludes {counted(one.rows, 'triple')}, of which {one.right:,} are listed"
        lines += ["", f"# {comment}: confidence {share(one.right, one.rows)}.", one.line]
    listed = {(chain.target, code) for chain in chains for code in chain.listed.tolist()}
    unlisted = sorted(
        {(chain.target, code) for chain in chains for code in chain.unlisted.tolist()}
    )
    judged = unlisted[:: len(unlisted) // _MOST_JUDGED + 1]
    return Induced(
        targets[0].name if not targets[1:] else targets[0].domains[0],
        "\n".join([*lines, ""]),
        len(chains),
        sum(len(chain.steps) for chain in chains),
        len(listed) / (len(listed) + len(unlisted)) if chains else None,
        judge([_triple(kb, *pair) for pair in judged]) if judge and judged else None,
        0,
        0,
        defaults,
    )


def _triple(kb: KnowledgeBase, relation: str, code: int) -> tuple[str, str, str]:
    names, pair = kb.argument_sorts(relation)[0].individuals, Pairs(np.array([code]), np.ones(1))
    return names[pair.heads[0]], relation, names[pair.tails[0]]


class _Graph:
    """The listed triples of one domain."""

    def __init__(self, chaining: Chaining, domain: str) -> None:
        from scipy.sparse import csr_array

        self._chaining, self._relations = chaining, chaining.kb.graphs[domain]
        self._size = size = len(chaining.kb.sorts[domain])
        stated = (chaining.stated[name] for name in self._relations)
        # A chain through r(x, x) would be a shorter one again.
        links = [pairs.part(pairs.heads != pairs.tails) for pairs in stated]
        ends = [ends for p in links for ends in ((p.heads, p.tails), (p.tails, p.heads))]
        self._steps = [csr_array((np.ones(len(a)), (a, b)), (size, size)) for a, b in ends]
        origins, goals = (np.concatenate(side) for side in zip(*ends, strict=True))
        steps = np.repeat(range(len(ends)), [len(a) for a, _ in ends])
        order = origins.argsort(kind="stable")
        self._edges = steps[order], goals[order]
        self._first_edge = origins[order].searchsorted(np.arange(size + 1))

    def chains_for(self, target: str, seed: int) -> Iterator[_Chain]:
        """The best first. Each must be right often enough where no better one concludes."""
        pairs = self._chaining.stated[target]
        chance = len(pairs.codes) / max(1, len(set(pairs.heads)) * self._size)
        least = max(_LEAST_CONFIDENCE, min(_LEAST_LIFT * chance, (1 + chance) / 2))
        found = filter(
            None, (self._counted(target, steps) for steps in self._proposals(target, seed))
        )
        covered, count = self._concluded_by_user(target), 0
        for chain in sorted(found, key=lambda chain: -chain.merit):
            if len(chain.listed) < max(_LEAST_SUPPORT, least * chain.size):
                continue
            right, unknown = (len(np.setdiff1d(p, covered, True)) for p in chain[2:])
            is_news = right >= max(_LEAST_SUPPORT, _LEAST_NEWS * len(chain.listed))
            if is_news and right >= least / 2 * (right + unknown) and count < _MOST_FOR_A_RELATION:
                covered, count = np.union1d(covered, np.append(*chain[2:])), count + 1
                yield chain

    def spelt(self, chain: _Chain) -> tuple[str, str]:
        """Words for its name, and its formula."""
        variables = [*islice(unused_variables(self._chaining.kb, "XYZW"), len(chain.steps) + 1)]
        atoms, words = [], []
        for step, ends in zip(chain.steps, pairwise(variables), strict=True):
            relation, is_inverse = self._relations[step // 2], step % 2
            atoms.append(f"{show_name(relation)}({', '.join(ends[:: -1 if is_inverse else 1])})")
            words.append("inverse " * is_inverse + relation)
        conclusion = f"{show_name(chain.target)}({variables[0]}, {variables[-1]})"
        own = 2 * self._relations.index(chain.target)
        known = {(own, own): "is transitive", (own + 1,): "is symmetric"}
        kind = known.get(chain.steps, f"by {' '.join(words)}")
        return f"{chain.target} {kind}", f"{' and '.join(atoms)} -> {conclusion}"

    def _proposals(self, target: str, seed: int) -> Iterator[tuple[int, ...]]:
        """The chains whose walks from a head of the target end most surely in one of its tails."""
        pairs, draw = self._chaining.stated[target], np.random.default_rng(seed)
        heads = pairs.heads[np.diff(self._first_edge)[pairs.heads] > 0]
        if not len(heads):
            return
        starts = before = here = draw.choice(heads, _WALKS)
        chains, is_simple = np.zeros(_WALKS, np.int64), np.ones(_WALKS, bool)
        kinds = len(self._steps)
        for length in range(1, _LONGEST + 1):
            edges = draw.integers(self._first_edge[here], self._first_edge[here + 1])
            steps, there = (part[edges] for part in self._edges)
            is_simple &= (there != starts) & (there != before)
            before, here, chains = here, there, chains * kinds + steps
            distinct, places = np.unique(chains[is_simple], return_inverse=True)
            hits = np.bincount(places, pairs.weight_of(code_of(starts, here)[is_simple]))
            order = np.argsort(-hits / (np.bincount(places) + 10), kind="stable")[:_PROPOSALS]
            for chain in distinct[order[hits[order] > 0]].tolist():
                yield tuple(map(int, np.unravel_index(chain, (kinds,) * length)))

    def _counted(self, target: str, steps: tuple[int, ...]) -> _Chain | None:
        """A listed triple counts only if some path to it does not use that very triple."""
        own, parts = 2 * self._relations.index(target), [self._steps[step] for step in steps]
        if steps == (own,) or reduce(matmul, parts, np.ones(self._size)).sum() > _MOST_PATHS:
            return None
        paths = others = reduce(matmul, parts)
        if len(steps) == 3:
            first, middle, last = parts
            if steps[0] == own:
                others = others - first * (middle * last.T).sum(1)[None]
            if steps[2] == own:
                others = others - last * (first * middle.T).sum(1)[:, None]
            if steps[0] == steps[2] == own:
                others = others + first * middle.T
        listed = self._chaining.stated[target].codes
        return _Chain(
            target,
            steps,
            np.intersect1d(_codes(others), listed, True),
            np.setdiff1d(_codes(paths), listed, True),
        )

    def _concluded_by_user(self, target: str) -> Ids:
        """In one step, from the listed triples."""
        chaining = self._chaining
        known = KnownTriples(chaining.kb, chaining.stated)
        clauses = (clause for some in chaining.clauses.values() for clause in some)
        about = (c for c in clauses if c.sign and c.premises and c.head.symbol == target)
        codes = [np.ravel(known.codes(c.head, chaining.groundings(known, c))) for c in about]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *codes]))


def _codes(matrix: csr_array) -> Ids:
    return code_of(*matrix.nonzero())
