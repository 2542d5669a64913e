"""What the closure concludes about each ground atom, as targets for a log loss."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.logic.consequences import Conclusion
from contreason.models.networks import Networks
from contreason.semantics.grounding.frame import Frame, Sampling, Scope
from contreason.semantics.grounding.population import Population

_SURE = 1e-7
_NOISE, _MOST_COMPARED = 0.25, 4096

Moves = Callable[[str, Sequence[Tensor]], Tensor]
"""For a symbol and arguments that go together, whether training may move each atom."""


class AtomIndex:
    """Finds the ground atoms of one symbol in a list of findings."""

    def __init__(self, population: Population, findings: list[Conclusion]) -> None:
        self._population, self.symbol = population, findings[0].symbol
        device, arguments = population.device, [a for f in findings for a in f.arguments]
        flat = np.fromiter(chain.from_iterable(arguments), np.int64)
        self.ids = torch.from_numpy(flat).view(len(arguments), len(arguments[0])).to(device).T
        sizes = torch.tensor([len(finding.arguments) for finding in findings], device=device)
        self.finding = torch.repeat_interleave(sizes)
        codes = population.code(self.symbol, list(self.ids)).expand(len(arguments))
        self._codes, self._order = codes.sort()

    def find(self, ids: list[Tensor]) -> tuple[Tensor, Tensor]:
        """For arguments that broadcast together: whether each is found, and in which finding."""
        wanted = self._population.code(self.symbol, ids).contiguous()
        place = torch.searchsorted(self._codes, wanted).clamp(max=len(self._codes) - 1)
        return self._codes[place] == wanted, self.finding[self._order[place]]


class Targets:
    """One symbol's targets. Each kind of case weighs the same, so a rare exception is learned."""

    def __init__(
        self,
        population: Population,
        findings: list[Conclusion],
        weights: list[float],
        moves: Moves | None = None,
    ) -> None:
        self.source = population, findings, weights, moves
        self.index = AtomIndex(population, findings)
        self._symbol = population.kb.symbols[self.index.symbol]
        self._sorts = [sort.name for sort in population.kb.argument_sorts(self.index.symbol)]
        self._is_of_rows = len(self._sorts) == 1 and bool(
            population.kb.sorts[self._sorts[0]].features
        )
        self._spreads: Tensor | None = None
        self._sizes = [len(population.kb.sorts[name]) for name in self._sorts]
        targets = torch.tensor([finding.target for finding in findings], device=population.device)
        logs = targets.clamp(min=_SURE).log()
        self.logits = logs if self._symbol.values else logs[:, 1] - logs[:, 0]
        everyone = prod(len(population.domain(name).ids) for name in self._symbol.domains)
        self.is_complete = len(self.index.finding) >= everyone
        per_atom = targets.new_tensor(weights)[self.index.finding]
        if moves:
            per_atom = per_atom * moves(self.index.symbol, list(self.index.ids))
        taught = per_atom > 0
        self._ids = [ids[taught] for ids in self.index.ids]
        self._targets = targets[self.index.finding[taught]]
        self._weights = per_atom[taught] / per_atom.sum()
        self._cumulative = self._weights.cpu().double().cumsum(0) if len(self._weights) else None

    def taught(self, networks: Networks) -> tuple[list[Tensor], Tensor, Tensor, Tensor]:
        """The arguments of the atoms that are taught, their targets, weights and margins."""
        if self._spreads is None:
            self._spreads = self._margins(networks) if len(self._weights) else self._weights
        return self._ids, self._targets, self._weights, self._spreads

    @cached_property
    def table(self) -> Tensor:
        """Of a predicate: the logit of each of its atoms, or NaN where nothing is concluded."""
        table = self.logits.new_full(self._sizes, torch.nan)
        return (
            table.index_put(tuple(self.index.ids), self.logits[self.index.finding])
            if self._sizes
            else self.logits[0]
        )

    def loss(self, networks: Networks, sampling: Sampling) -> Tensor:
        if self._cumulative is None:
            return self._weights.sum()
        ids, targets, weights, spreads = self.taught(networks)
        if len(weights) > sampling.batch:
            draws = torch.rand(sampling.batch, generator=sampling.generator, dtype=torch.double)
            chosen = torch.searchsorted(self._cumulative, draws * self._cumulative[-1])
            chosen = chosen.to(weights.device)
            ids, targets = [column[chosen] for column in ids], targets[chosen]
            spreads = spreads[chosen] if len(spreads) else spreads
            weights = weights.new_full((sampling.batch,), 1 / sampling.batch)
        rows = self._rows(networks, ids)
        if len(spreads):
            noise = torch.randn(rows[0].shape, generator=sampling.generator)
            rows = [rows[0] + spreads[:, None] * noise.to(spreads)]
        logits = self._predict(networks, rows)
        if self._symbol.values:
            return functional.cross_entropy(logits, targets, reduction="none") @ weights
        return functional.binary_cross_entropy_with_logits(
            logits, targets[:, 1], weights, reduction="sum"
        )

    def error(self, networks: Networks) -> Tensor:
        """How far each taught atom is from its target."""
        if self._cumulative is None:
            return self._weights
        logits = self._predict(networks, self._rows(networks, self._ids))
        if self._symbol.values:
            return (logits.softmax(-1) - self._targets).abs().amax(-1)
        return (logits.sigmoid() - self._targets[:, 1]).abs()

    def _margins(self, networks: Networks) -> Tensor:
        """For each row of features, a noise that seldom carries it halfway to another target's row.

        Under that noise a border settles midway between the kinds, and not beside one of them.
        """
        if not self._is_of_rows or self._sorts[0] in networks.user_domains:
            return self._weights[:0]
        rows, values = self._rows(networks, self._ids)[0], self._targets.argmax(1)
        nearest = torch.zeros_like(self._weights)
        for value in torch.unique(values).tolist():
            own, others = values == value, rows[values != value]
            if len(others) > _MOST_COMPARED or int(own.sum()) > _MOST_COMPARED:
                return self._weights[:0]
            nearest[own] = torch.cdist(rows[own], others).amin(1).float() if len(others) else 0
        return nearest * _NOISE * min(1, 3 / rows.shape[1] ** 0.5)

    def _rows(self, networks: Networks, ids: list[Tensor]) -> list[Tensor]:
        return [networks.rows(sort, column) for sort, column in zip(self._sorts, ids, strict=True)]

    def _predict(self, networks: Networks, rows: list[Tensor]) -> Tensor:
        logits = networks.logits(self._symbol.name, rows, [(len(r),) for r in rows])
        return logits if rows else logits[None]


def targets_of(
    findings: Iterable[Conclusion],
    population: Population,
    guessed: Collection[tuple[str, int]],
    trust: float,
    moves: Moves | None,
    earlier: Mapping[str, Targets],
) -> dict[str, Targets]:
    """What follows from a guess about an individual weighs `trust`. The guess itself weighs 0.

    The `earlier` targets stay wherever nothing has changed.
    """
    kb, by_symbol = population.kb, grouped(findings)
    profiles = _profiles(kb, by_symbol)
    targets = {}
    for symbol, about in by_symbol.items():
        sorts = [sort.name for sort in kb.argument_sorts(symbol)]
        subjects = [list(zip(sorts, finding.arguments[0], strict=True)) for finding in about]
        doubts = [any(subject in guessed for subject in some) for some in subjects]
        cases = [
            (finding.target, doubt, *(() if doubt else (profiles.get(s) for s in some)))
            for finding, some, doubt in zip(about, subjects, doubts, strict=True)
        ]
        sizes: Counter[object] = Counter()
        for case, finding in zip(cases, about, strict=True):
            sizes[case] += len(finding.arguments)
        weights = [
            (finding.basis != "believed") * (trust if doubt else 1) / sizes[case]
            for finding, case, doubt in zip(about, cases, doubts, strict=True)
        ]
        is_same = (
            not moves
            and symbol in earlier
            and earlier[symbol].source == (population, about, weights, None)
        )
        targets[symbol] = earlier[symbol] if is_same else Targets(population, about, weights, moves)
    return targets


def grouped(findings: Iterable[Conclusion]) -> dict[str, list[Conclusion]]:
    by_symbol: dict[str, list[Conclusion]] = {}
    for finding in findings:
        by_symbol.setdefault(finding.symbol, []).append(finding)
    return by_symbol


def _profiles(
    kb: KnowledgeBase, by_symbol: Mapping[str, list[Conclusion]]
) -> dict[tuple[str, int], int]:
    """All that is concluded of each representative alone. Equal profiles make one kind of case."""
    profiles: dict[tuple[str, int], int] = {}
    numbers: dict[object, int] = {}
    for symbol, findings in by_symbol.items():
        if len(sorts := kb.argument_sorts(symbol)) == 1:
            for finding in findings:
                key = sorts[0].name, finding.arguments[0][0]
                longer = profiles.get(key), symbol, finding.target
                profiles[key] = numbers.setdefault(longer, len(numbers))
    return profiles


class SettledFrame(Frame):
    """Atoms that have a target are constants here, so a rule moves only those left open."""

    def __init__(self, frame: Frame, targets: Mapping[str, Targets]) -> None:
        super().__init__(frame.networks, frame.population, frame.sampling, frame.progress)
        self._targets = targets

    def logits(self, use: ast.Atom | ast.Apply, scope: Scope) -> Tensor:
        if use.symbol in scope.symbols:
            return self._of_settled_stack(use, scope)
        if (known := self._targets.get(use.symbol)) is None:
            return super().logits(use, scope)
        axes = self.axes(use.arguments, scope)
        key = (use.symbol, "settled", *((axis.range.key, axis.depth) for axis in axes))
        if key not in self._values:
            found, finding = known.index.find([axis.ids for axis in axes])
            self._values[key] = known.logits[finding]
            if not known.is_complete:
                found = found[..., None] if isinstance(use, ast.Apply) else found
                self._values[key] = self._values[key].where(found, super().logits(use, scope))
        return self._values[key]

    def belief(self, atom: ast.Atom, scope: Scope) -> Tensor:
        if atom.symbol in self._targets or atom.symbol in scope.symbols:
            return self.logits(atom, scope).sigmoid()
        return super().belief(atom, scope)

    def _of_settled_stack(self, use: ast.Atom | ast.Apply, scope: Scope) -> Tensor:
        found = [self._targets.get(name) for name in scope.symbols[use.symbol]]
        if not (some := next(filter(None, found), None)):
            return super().logits(use, scope)
        nothing = torch.full_like(some.table, torch.nan)
        tables = torch.stack([targets.table if targets else nothing for targets in found])
        ids = (
            axis.ids[..., 0] if axis.depth else axis.ids for axis in self.axes(use.arguments, scope)
        )
        index: tuple[slice | Tensor, ...] = (slice(None), *ids)
        known = tables[index].movedim(0, -1)
        if all(targets and targets.is_complete for targets in found):
            return known
        return super().logits(use, scope).where(known.isnan(), known)
