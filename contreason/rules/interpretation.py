"""A knowledge base with networks for its symbols, under one semantics."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from contreason.diagnostics import InputError, suggest
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.closed_world import with_completions
from contreason.knowledge.row_rules import completions, supervised_symbols
from contreason.knowledge.split import HeldOut, hold_out
from contreason.logic.graphs.chaining import Chaining, chaining_of
from contreason.logic.graphs.guards import on_known_triples
from contreason.models.networks import Networks
from contreason.rules.deciding.decisions import Decider
from contreason.rules.deciding.row_model import RowModel
from contreason.rules.graphs.beliefs import entailed_triples
from contreason.rules.labels.classifiers import Classifiers
from contreason.rules.learning.training_rules import TrainingRules
from contreason.rules.teaching.widening import widened, with_grown_features
from contreason.semantics.exact.derived import Derived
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
    """`source` is the knowledge as written. In `guarded`, premises about a graph are guards.

    `kb` is that, with its closed predicates completed.
    """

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
        self.guarded = on_known_triples(self.source, settings.limits)
        self.kb, self.settings = with_completions(self.guarded), settings
        given = [name for name, rows in (domains or {}).items() if not rows.requires_grad]
        self.feature_sorts = [s.name for s in kb.sorts.values() if s.is_observed or s.name in given]
        classified = supervised_symbols(kb) if classify and not (predicates or domains) else []
        self.training = TrainingRules(self.guarded, self.kb, self.held_out, settings, classified)
        self.networks = Networks(
            self.kb,
            settings,
            self.held_out,
            predicates or {},
            domains or {},
            stored or {},
            classified,
        )
        self.networks.derived = Derived(self.source, self.held_out, settings)
        self.completions = {rule.name: rule for rule in completions(self.source)}
        obeyed = [*self.source.trainable, *self.completions.values()]
        self.decider = cache(lambda sort: Decider(self.source, sort, obeyed, settings.limits))
        self.classifiers = Classifiers(
            self.source, settings, self.held_out, self.networks, self.decider, stored or {}
        )
        self.row_model = RowModel(self)
        self.networks.tabulated = self.row_model.table
        self.networks.facts = entailed_triples(self.chaining) if kb.graphs else {}
        self.semantics = Exact(settings) if settings.semantics == "exact" else Fuzzy(settings)
        self.generator = torch.Generator().manual_seed(settings.seed)
        self.move_to(device_named(settings.device))

    @cached_property
    def chaining(self) -> Chaining:
        """What Horn clauses conclude of the graphs."""
        return chaining_of(self.source, self.settings.limits)

    def successor(self, kb: KnowledgeBase, settings: Settings, held_out: HeldOut) -> Interpretation:
        """A copy of the networks, for knowledge with further symbols, rows, features or classes."""
        predicates, domains = copy.deepcopy(self.networks.user_parts())
        kb = with_grown_features(self.source, kb, held_out, [*predicates, *domains])
        stored = widened(self.state(), self.source, kb, self.classifiers.heads, held_out)
        return Interpretation(
            kb, settings, predicates=predicates, domains=domains, held_out=held_out, stored=stored
        )

    def on(
        self, kb: KnowledgeBase, held_out: HeldOut, networks: Networks, batch: int
    ) -> Interpretation:
        """The same weights on other individuals, of which a step may take `batch` a variable."""
        other = copy.copy(self)
        other.source, other.kb = kb, with_completions(kb)
        other.held_out, other.networks = held_out, networks
        other.population = Population(other.kb, held_out, self.population.device)
        if batch > self.settings.batch:
            other.settings = self.settings.model_copy(update={"batch": batch})
        return other

    def state(self) -> dict[str, Tensor]:
        """What a run stores."""
        return self.networks.state() | self.classifiers.state()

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

    def unchained_clauses(self, names: Iterable[str]) -> list[Clause]:
        """Of those rules that do not train by forward chaining."""
        return self.clauses(name for name in names if name not in self.chaining.clauses)

    def training_frame(self, progress: float) -> Frame:
        self.networks.forget_images()
        self.row_model.forget(classifiers=False)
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


def points_of(rows: Tensor) -> NDArray[Any]:
    """As `Sort.points` has them."""
    points = rows.detach().reshape(len(rows), rows.shape[1:].numel()).cpu()
    return (points.float() if points.dtype == torch.bfloat16 else points).numpy()


def _with_tensors(kb: KnowledgeBase, tensors: Mapping[str, Tensor]) -> KnowledgeBase:
    """A domain with no source takes its individuals from the rows of the user's tensor."""
    sorts, domains = dict(kb.sorts), dict(kb.domains)
    for name, tensor in tensors.items():
        if name not in sorts:
            raise InputError(f"there is no root domain '{name}'", None, suggest(name, sorts))
        sort = sorts[name] = replace(sorts[name], points=points_of(tensor))
        if sort.source == "inputs" and not sort.individuals:
            sorts[name] = replace(sort, individuals=("",) * len(tensor))
            domains[name] = Domain(name, name, range(len(tensor)))
        elif len(sort) != len(tensor):
            raise InputError(
                f"'{name}' has {len(sort)} individuals, but its tensor has {len(tensor)} rows"
            )
    return replace(kb, sorts=sorts, domains=domains) if tensors else kb
