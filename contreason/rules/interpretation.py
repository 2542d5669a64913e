"""A knowledge base with networks for its symbols, under one semantics."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import prod

import torch
from torch import Tensor, nn

from contreason.diagnostics import InputError, suggest
from contreason.knowledge.base import Domain, Individuals, KnowledgeBase
from contreason.knowledge.closed_world import with_completions
from contreason.knowledge.shapes import concluded, named_individuals
from contreason.knowledge.split import HeldOut, hold_out
from contreason.language import syntax as ast
from contreason.logic.grounding.groups import rule_groups, without_rows
from contreason.logic.limits import BudgetError
from contreason.models.networks import Networks
from contreason.semantics.exact.probability import Exact
from contreason.semantics.fuzzy.truth import Fuzzy
from contreason.semantics.grounding.clauses import Clause, clauses_of
from contreason.semantics.grounding.frame import Frame, Sampling
from contreason.semantics.grounding.population import Population
from contreason.semantics.interface import Semantics
from contreason.settings.training import Settings
from contreason.training.devices import device_named

TRAINING_CELLS = 2**20
MEASURING_CELLS = 2**22
UNITS_A_CELL = 64


class Interpretation:
    def __init__(
        self,
        kb: KnowledgeBase,
        settings: Settings,
        *,
        predicates: Mapping[str, nn.Module] | None = None,
        domains: Mapping[str, Tensor] | None = None,
        held_out: HeldOut | None = None,
        stored: Mapping[str, Tensor] | None = None,
    ) -> None:
        for name, rows in (domains or {}).items():
            if not isinstance(rows, Tensor):
                raise InputError(f"the rows of '{name}' must be a tensor: use torch.as_tensor")
        self.source, self.settings = _with_tensors(kb, domains or {}), settings
        self.kb = with_completions(self.source)
        given = [name for name, rows in (domains or {}).items() if not rows.requires_grad]
        self.feature_sorts = [s.name for s in kb.sorts.values() if s.is_observed or s.name in given]
        self.held_out = (
            hold_out(kb, settings.seed, settings.holdout) if held_out is None else held_out
        )
        self.networks = Networks(
            self.kb, settings, self.held_out, predicates or {}, domains or {}, stored or {}
        )
        self.semantics: Semantics = (Exact if settings.semantics == "exact" else Fuzzy)(settings)
        self.generator = torch.Generator().manual_seed(settings.seed)
        self.move_to(device_named(settings.device))

    def successor(self, kb: KnowledgeBase, settings: Settings, held_out: HeldOut) -> Interpretation:
        """A copy of the networks, for knowledge with further symbols or individuals."""
        predicates, domains = copy.deepcopy(self.networks.user_parts())
        stored = self.networks.state()
        return Interpretation(
            kb, settings, predicates=predicates, domains=domains, held_out=held_out, stored=stored
        )

    @property
    def features(self) -> dict[str, list[str]]:
        return {s.name: list(s.features) for s in self.kb.sorts.values() if s.source == "table"}

    def move_to(self, device: torch.device) -> None:
        self.networks.to(device)
        self.population = Population(self.kb, self.held_out, device)
        self._unseen = Population(self.kb, self.held_out, device, unseen=True)

    @cached_property
    def rules(self) -> dict[str, ast.Statement]:
        """The rules to train on: not those that name a held-out row."""
        return {
            rule.name: rule
            for rule in self.kb.trainable
            if not any(
                c.index in self.held_out.get(c.sort, ()) for c in named_individuals(rule.formula)
            )
        }

    @cached_property
    def training_kb(self) -> KnowledgeBase:
        return without_rows(self.source, self.held_out)

    @cached_property
    def reasoned(self) -> list[list[ast.Statement]]:
        """The groups of rules that are taught through their closure.

        Those are the ones with a default, or with facts that a trained network must relearn.
        """
        if self.settings.defaults == "plain":
            return []
        rules = [rule for rule in self.source.trainable if rule.name in self.rules]
        return [
            group
            for group in rule_groups(self.source, rules)
            if any(
                rule.kind == "default"
                or not self.source.revised.isdisjoint(concluded(self.kb, rule))
                for rule in group
            )
        ]

    def tuples_of(self, symbol: str) -> list[Individuals]:
        """The arguments of every ground atom of a symbol, held-out rows too."""
        members = [self.kb.domains[name].members for name in self.kb.symbols[symbol].domains]
        if prod(map(len, members)) > self.settings.max_groundings:
            raise BudgetError(self.settings.limits, "groundings", None)
        return list(product(*members))

    def chances(self, symbol: str, arguments: Sequence[Individuals]) -> Tensor:
        """For each tuple of arguments, the probability of each value; false before true."""
        sorts, size = self.kb.argument_sorts(symbol), self.kb.symbols[symbol].size
        ids = torch.tensor(arguments, dtype=torch.long).reshape(len(arguments), len(sorts))
        parts = [torch.zeros(0, size)]
        with self.networks.measuring():
            for batch in ids.split(self._cells(TRAINING_CELLS // 16)) if arguments else ():  # type: ignore[no-untyped-call]
                rows = [self.networks.rows(s.name, batch[:, i]) for i, s in enumerate(sorts)]
                logits = self.networks.logits(symbol, rows, [(len(batch),)] * len(rows))
                if self.kb.symbols[symbol].values is None:
                    logits = torch.stack([torch.zeros_like(logits), logits], -1)
                parts.append(logits.softmax(-1).reshape(-1, size).cpu())
        return torch.cat(parts)

    def clauses(self, names: Iterable[str]) -> list[Clause]:
        return clauses_of(
            (self.rules[name] for name in names if name in self.rules), self.population
        )

    def training_frame(self, progress: float) -> Frame:
        self.networks.forget_images()
        sampling = Sampling(self.settings.batch, self._cells(TRAINING_CELLS), self.generator)
        return Frame(self.networks, self.population, sampling, progress)

    def measuring_frame(self, progress: float = 1.0, *, unseen: bool = False) -> Frame:
        """Sees every grounding, or past a limit the same sample each time."""
        self.networks.forget_images()
        cells = self._cells(MEASURING_CELLS)
        sampling = Sampling(cells, cells, torch.Generator().manual_seed(0))
        return Frame(self.networks, self._unseen if unseen else self.population, sampling, progress)

    def _cells(self, usual: int) -> int:
        """Larger networks take fewer groundings at once, so that memory stays bounded."""
        return max(1, usual * UNITS_A_CELL // max(UNITS_A_CELL, self.networks.most_units))

    def satisfaction(
        self, names: Iterable[str], progress: float = 1.0
    ) -> tuple[float, dict[str, float]]:
        """That of all the rules, and the truth of each clause."""
        if not (clauses := self.clauses(names)):
            return 1.0, {}
        with self.networks.measuring():
            frame = self.measuring_frame(progress)
            whole = float(self.semantics.satisfaction(clauses, frame))
            return whole, {c.title: float(self.semantics.score(c, frame)) for c in clauses}

    def measure(self, query: ast.Statement, progress: float = 1.0) -> tuple[float, float | None]:
        """The truth on training individuals, and on held-out ones if it ranges over any."""
        ranges = [
            self.kb.domain_of(binding)
            for node in ast.walk(query.formula)
            if isinstance(node, ast.Quantified)
            for binding in node.bindings
        ]
        split = [domain for domain in ranges if self.held_out.get(domain.sort)]
        has_unseen = bool(split) and all(len(self._unseen.domain(d.name).ids) for d in split)
        clause = Clause([query], query.formula)
        with self.networks.measuring():
            truth = float(self.semantics.score(clause, self.measuring_frame(progress)))
            if not has_unseen:
                return truth, None
            return truth, float(
                self.semantics.score(clause, self.measuring_frame(progress, unseen=True))
            )


def _with_tensors(kb: KnowledgeBase, tensors: Mapping[str, Tensor]) -> KnowledgeBase:
    """A domain with no source takes its individuals from the rows of the user's tensor."""
    sorts, domains = dict(kb.sorts), dict(kb.domains)
    for name, tensor in tensors.items():
        if name not in sorts:
            raise InputError(f"there is no root domain '{name}'", None, suggest(name, sorts))
        sort = sorts[name]
        if sort.source == "inputs" and not sort.individuals:
            sorts[name] = replace(sort, individuals=("",) * len(tensor))
            domains[name] = Domain(name, name, range(len(tensor)))
        elif len(sort) != len(tensor):
            raise InputError(
                f"'{name}' has {len(sort)} individuals, but its tensor has {len(tensor)} rows"
            )
    return replace(kb, sorts=sorts, domains=domains) if tensors else kb
