"""A knowledge base with networks for its symbols, under one semantics."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from contreason.diagnostics import InputError, suggest
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.closed_world import with_completions
from contreason.knowledge.row_rules import supervised_symbols
from contreason.knowledge.split import HeldOut, hold_out
from contreason.logic.rows.evidence import Rows
from contreason.models.networks import Networks
from contreason.rules.classifiers import Classifiers
from contreason.rules.decisions import Decider
from contreason.rules.training_rules import TrainingRules
from contreason.rules.widening import widened, with_grown_features
from contreason.semantics.exact.probability import Exact
from contreason.semantics.fuzzy.truth import Fuzzy
from contreason.semantics.grounding.clauses import Clause, clauses_of
from contreason.semantics.grounding.frame import Frame, Sampling
from contreason.semantics.grounding.population import Population
from contreason.settings.training import Settings
from contreason.tables.features import Feature
from contreason.training.devices import device_named

TRAINING_CELLS = 2**20
MEASURING_CELLS = 2**22
UNITS_A_CELL = 64


class Interpretation:
    """`source` is the knowledge as written, and `kb` has its closed predicates completed."""

    def __init__(
        self,
        kb: KnowledgeBase,
        settings: Settings,
        *,
        predicates: Mapping[str, nn.Module] | None = None,
        domains: Mapping[str, Tensor] | None = None,
        held_out: HeldOut | None = None,
        stored: Mapping[str, Tensor] | None = None,
        classify: bool = True,
    ) -> None:
        """Without `classify`, a labelled symbol has a perceptron like any other."""
        for name, rows in (domains or {}).items():
            if not isinstance(rows, Tensor):
                raise InputError(f"the rows of '{name}' must be a tensor: use torch.as_tensor")
        self.held_out = (
            hold_out(kb, settings.seed, settings.holdout) if held_out is None else held_out
        )
        self.source = _with_fitted_features(_with_tensors(kb, domains or {}), self.held_out)
        self.kb, self.settings = with_completions(self.source), settings
        given = [name for name, rows in (domains or {}).items() if not rows.requires_grad]
        self.feature_sorts = [s.name for s in kb.sorts.values() if s.is_observed or s.name in given]
        classified = supervised_symbols(kb) if classify and not (predicates or domains) else []
        self.training = TrainingRules(self.source, self.kb, self.held_out, settings, classified)
        self.networks = Networks(
            self.kb,
            settings,
            self.held_out,
            predicates or {},
            domains or {},
            stored or {},
            classified,
        )
        self.decider = cache(
            lambda sort: Decider(self.source, sort, self.source.trainable, settings.limits)
        )
        self.classifiers = Classifiers(
            self.source, settings, self.held_out, self.networks, self.decider, stored or {}
        )
        self._tables: dict[str, Tensor] = {}
        self.networks.tabulated = self._tabulated
        self.semantics: Fuzzy | Exact = (Exact if settings.semantics == "exact" else Fuzzy)(
            settings
        )
        self.generator = torch.Generator().manual_seed(settings.seed)
        self.move_to(device_named(settings.device))

    def successor(self, kb: KnowledgeBase, settings: Settings, held_out: HeldOut) -> Interpretation:
        """A copy of the networks, for knowledge with further symbols, rows, features or classes."""
        predicates, domains = copy.deepcopy(self.networks.user_parts())
        kb = with_grown_features(self.source, kb, held_out, [*predicates, *domains])
        stored = widened(self.state(), self.source, kb, self.classifiers.heads, held_out)
        return Interpretation(
            kb, settings, predicates=predicates, domains=domains, held_out=held_out, stored=stored
        )

    def state(self) -> dict[str, Tensor]:
        """What a run stores."""
        return self.networks.state() | self.classifiers.state()

    def forget_tables(self) -> None:
        """They hold only until the classifiers' weights move."""
        self._tables.clear()

    def _tabulated(self, symbol: str) -> Tensor | None:
        """A classified symbol on all stored rows, given the strict rules about one row."""
        if symbol in self.networks.absent and symbol not in self._tables:
            sort = self.source.argument_sorts(symbol)[0]
            rows = Rows.stored(self.source, range(len(sort)))
            with torch.no_grad():
                logits = self.classifiers.logits(
                    sort.name, self.networks.rows(sort.name, slice(None))
                )
                logits, _ = self.classifiers.with_defaults(logits, rows, self.decider(sort.name))
            found = self.decider(sort.name).conditioned_logits(rows, logits)
            self._tables |= {name: some.to(self.population.device) for name, some in found.items()}
        return self._tables.get(symbol)

    @property
    def features(self) -> dict[str, list[Feature]]:
        return {s.name: list(s.encoding) for s in self.kb.sorts.values() if s.source == "table"}

    def move_to(self, device: torch.device) -> None:
        self.networks.to(device)
        self.classifiers.to(device)
        self.population = Population(self.kb, self.held_out, device)
        self.unseen = Population(self.kb, self.held_out, device, unseen=True)

    def clauses(self, names: Iterable[str]) -> list[Clause]:
        rules = self.training.rules
        return clauses_of((rules[name] for name in names if name in rules), self.population)

    def training_frame(self, progress: float) -> Frame:
        self.networks.forget_images()
        sampling = Sampling(self.settings.batch, self.cells(TRAINING_CELLS), self.generator)
        return Frame(self.networks, self.population, sampling, progress)

    def measuring_frame(self, progress: float = 1.0, *, unseen: bool = False) -> Frame:
        """Sees every grounding, or past a limit the same sample each time."""
        self.networks.forget_images()
        cells = self.cells(MEASURING_CELLS)
        sampling = Sampling(cells, cells, torch.Generator().manual_seed(0))
        return Frame(self.networks, self.unseen if unseen else self.population, sampling, progress)

    def cells(self, usual: int) -> int:
        """Larger networks take fewer groundings at once, so that memory stays bounded."""
        return max(1, usual * UNITS_A_CELL // max(UNITS_A_CELL, self.networks.most_units))


def _with_fitted_features(kb: KnowledgeBase, held_out: HeldOut) -> KnowledgeBase:
    """New features take their levels from the training rows."""
    sorts = dict(kb.sorts)
    for sort in (s for s in kb.sorts.values() if any(f.levels is None for f in s.encoding)):
        gone = list(held_out[sort.name])
        pairs = zip(sort.encoding, sort.columns, strict=True)
        fitted = (feature.fitted(np.delete(values, gone)) for feature, values in pairs)
        sorts[sort.name] = replace(sort, encoding=tuple(fitted))
    return kb if sorts == kb.sorts else replace(kb, sorts=sorts)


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
