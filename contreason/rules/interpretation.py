"""A knowledge base with networks for its symbols, under one semantics."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from contreason.diagnostics import InputError, suggest
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.closed_world import with_completions
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.row_rules import (
    ROW,
    completions,
    row_functions,
    row_rules,
    row_symbols,
    supervised_symbols,
)
from contreason.knowledge.shapes import is_ground
from contreason.knowledge.split import HeldOut, hold_out
from contreason.language import syntax as ast
from contreason.logic.graphs.chaining import Chaining, chaining_of
from contreason.logic.graphs.guards import on_known_triples
from contreason.logic.rows.bounded_labels import bounds_on
from contreason.logic.rows.defaults import having_examples
from contreason.logic.rows.evidence import Rows, is_read_from_cells, truths_on
from contreason.logic.rows.theory import symbols_in
from contreason.models.networks import Networks
from contreason.rules.deciding.decisions import Decider, Decisions
from contreason.rules.deciding.function_values import BoundedDecider
from contreason.rules.graphs.beliefs import entailed_triples
from contreason.rules.labels.classifiers import Classifiers, Premises
from contreason.rules.learning.training_rules import TrainingRules
from contreason.rules.teaching.widening import widened, with_grown_features
from contreason.semantics.exact.conditioning import clamped
from contreason.semantics.exact.derived import Derived, logits_of
from contreason.semantics.exact.probability import Exact
from contreason.semantics.fuzzy.truth import Fuzzy
from contreason.semantics.grounding.clauses import Clause, clauses_of
from contreason.semantics.grounding.frame import Frame, Sampling
from contreason.semantics.grounding.population import Population
from contreason.settings.training import Settings
from contreason.tables.features import Feature
from contreason.tables.labels import UNKNOWN
from contreason.training.devices import device_named

TRAINING_CELLS = 2**20
MEASURING_CELLS = 2**22
UNITS_A_CELL = 64
_NOTICED = 1e-3
_RULED_OUT = -1e4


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
        self._completions = {rule.name: rule for rule in completions(self.source)}
        self.decider = cache(
            lambda sort: Decider(
                self.source,
                sort,
                [*self.source.trainable, *self._completions.values()],
                settings.limits,
            )
        )
        self.classifiers = Classifiers(
            self.source, settings, self.held_out, self.networks, self.decider, stored or {}
        )
        self.bounded = lru_cache(8)(BoundedDecider)
        self._tables: dict[str, Tensor] = {}
        self._classified: dict[str, dict[str, Tensor]] = {}
        self._conditioned_tables: dict[str, Tensor] = {}
        self._untaught = lru_cache(4)(
            lambda decider: decider.among(lambda r: r.name not in self.source.taught)
        )
        self.networks.tabulated = self._tabulated
        self.networks.facts = entailed_triples(self.chaining) if kb.graphs else {}
        self.semantics: Fuzzy | Exact = (Exact if settings.semantics == "exact" else Fuzzy)(
            settings
        )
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

    def forget_tables(self) -> None:
        """They hold only until the weights move."""
        self._tables.clear()
        self._conditioned_tables.clear()
        self._classified.clear()

    def _classify(self, rows: Rows, features: Tensor, sort: str) -> dict[str, Tensor]:
        """The classifiers' logits. Those of all the stored rows are asked for often, and kept."""
        is_stored = rows.kb is self.source
        if is_stored and sort in self._classified:
            return {name: some[rows.ids] for name, some in self._classified[sort].items()}
        logits = self.classifiers.logits(sort, features)
        if is_stored and np.array_equal(rows.ids, np.arange(len(self.source.sorts[sort]))):
            self._classified[sort] = logits
        return logits

    def row_logits(
        self, rows: Rows, features: Tensor, decider: Decider
    ) -> tuple[dict[str, Tensor], Premises]:
        """Of every symbol about one row, before the strict rules; and the defaults' premises."""
        networks, classifiers = self.networks, self.classifiers
        logits, premises = classifiers.with_defaults(
            self._classify(rows, features, decider.sort), rows, decider
        )
        names = [symbol.name for symbol in row_symbols(self.source, decider.sort)]
        logits |= self._derived_logits(
            rows, [n for n in names if self.source.symbols[n].is_defined]
        )
        for name in (name for name in names if name not in logits):
            alone = networks.value_logits(name, [features])
            logits[name] = networks.recalled(name, [torch.from_numpy(rows.identities)], alone)
        if not self._conditioned.isdisjoint(logits):
            logits |= self._concluded_by_lessons(rows, logits, decider)
        return {name: logits[name] for name in names}, premises

    def _derived_logits(self, rows: Rows, names: list[str]) -> dict[str, Tensor]:
        """An abbreviation has no say of its own, since a rule ties it to its body."""
        kb, device = rows.kb, self.population.device
        logits = {name: torch.zeros(len(rows.ids), 2, device=device) for name in names}
        ids = {n: rows.ids if is_read_from_cells(kb, n) else rows.identities for n in names}
        for name in (name for name in names if kb.symbols[name].fixed):
            test = unfolded(ast.Atom(name, (ROW,)), kb.abbreviations)
            if is_ground(test):
                holds = truths_on(rows, [test])[:, 0]
            else:
                truths = Crisp(kb).evaluate(test, {ROW.name: ids[name]})
                holds = np.broadcast_to(truths, len(rows.ids))
            logits[name][:, 1] = torch.as_tensor(np.where(holds, -_RULED_OUT, _RULED_OUT))
        if others := [n for n in names if not (kb.symbols[n].fixed or n in self._completions)]:
            side = self if kb is self.source else self.successor(kb, self.settings, self.held_out)
            with side.networks.measuring():
                for name in others:
                    arguments = torch.as_tensor(ids[name], device=device)[:, None]
                    found = logits_of(side.measuring_frame(), name, arguments)
                    logits[name][:, 1] = found.clamp(_RULED_OUT, -_RULED_OUT)
        return logits

    def with_values(self, rows: Rows, features: Tensor, sort: str) -> Rows:
        """With what the networks give for each function of one row, before the strict rules."""
        networks, values = self.networks, {}
        for symbol in row_functions(self.source, sort):
            if (name := symbol.name) in networks.absent:
                found = networks.magnitudes.restored(name, self.classifiers.outputs(name, features))
            else:
                found = networks.logits(name, [features], [(len(features),)])
            values[name] = found.detach().cpu().double().numpy()
            for row in rows.ids[~np.isfinite(values[name]).all(1)][:1].tolist():
                where = rows.kb.sorts[sort].constant(row).name
                raise InputError(f"'{name}' is not finite for {where}", symbol.span)
        return rows._replace(values=values)

    def scales(self, rows: Rows) -> dict[str, float]:
        return {name: self.networks.magnitudes.scale_of(name) for name in rows.values}

    def _concluded_by_lessons(
        self, rows: Rows, logits: Mapping[str, Tensor], decider: Decider
    ) -> dict[str, Tensor]:
        """Where a lesson changes what defaults conclude of a row, that overrules the network."""
        observed = having_examples(self.source).intersection(logits)
        premises = {name: logits[name].argmax(1).cpu().numpy() for name in observed}
        now, without = (
            d.concluded_from(rows, premises) for d in (decider, self._untaught(decider))
        )
        found = {}
        for name in self._conditioned.intersection(now):
            values = torch.as_tensor(np.where(now[name] == without.get(name), UNKNOWN, now[name]))
            found[name] = clamped(logits[name], values.to(logits[name].device)).clamp(
                min=_RULED_OUT
            )
        return found

    def decisions(self, rows: Rows, logits: Mapping[str, Tensor], decider: Decider) -> Decisions:
        """A symbol without labels believes a lesson's rules as if its network had learned them."""
        found = decider.decide(rows, logits)
        for name in self._completions.keys() & logits.keys():
            found.beliefs[name] = np.nan_to_num(found.probabilities[name], nan=0.5)
        if self._conditioned.isdisjoint(logits):
            return found
        without = self._untaught(decider).decide(rows, logits).probabilities
        for name in self._conditioned.intersection(logits):
            given = found.probabilities[name]
            moved = np.abs(given - without[name]).max(1) > _NOTICED
            found.beliefs[name][moved] = given[moved]
        return found

    @cached_property
    def _conditioned(self) -> set[str]:
        """The symbols without a classifier whose decisions hang on a lesson's rule."""
        kb = self.source
        taught = [rule for rule in kb.trainable if rule.name in kb.taught]
        theories = (
            self.decider(sort).theory_of[name]
            for sort in kb.sorts
            for rule in row_rules(kb, taught, sort)
            for name in symbols_in(kb, rule)
        )
        return {
            name for theory in theories for name in theory.symbols if kb.symbols[name].is_learned
        } - self.networks.absent

    def _tabulated(self, symbol: str) -> Tensor | None:
        """A symbol on all stored rows, if rules about one row condition what is believed of it."""
        is_wanted = symbol in self.networks.absent and symbol not in self._tables
        if is_wanted and self.source.symbols[symbol].width:
            self._tables[symbol] = self._function_table(symbol)
        elif is_wanted:
            sort = self.source.argument_sorts(symbol)[0]
            rows = Rows.stored(self.source, range(len(sort)))
            with torch.no_grad():
                logits = self._classify(rows, self.networks.rows(sort.name, slice(None)), sort.name)
                logits, _ = self.classifiers.with_defaults(logits, rows, self.decider(sort.name))
            found = self.decider(sort.name).conditioned_logits(rows, logits)
            self._tables |= {name: some.to(self.population.device) for name, some in found.items()}
        if self.networks.training or symbol not in self._conditioned:
            return self._tables.get(symbol)
        if symbol not in self._conditioned_tables:
            sort = self.source.argument_sorts(symbol)[0]
            rows, decider = Rows.stored(self.source, range(len(sort))), self.decider(sort.name)
            logits, _ = self.row_logits(rows, self.networks.rows(sort.name, slice(None)), decider)
            for name, some in self.decisions(rows, logits, decider).beliefs.items():
                self._conditioned_tables[name] = (
                    torch.tensor(some).clamp(min=1e-24).log().to(logits[name])
                )
        return self._conditioned_tables[symbol]

    @torch.no_grad()
    def _function_table(self, name: str) -> Tensor:
        """Within the bounds that rules about this function alone set."""
        kb, sort = self.source, self.source.argument_sorts(name)[0]
        outputs = self.classifiers.outputs(name, self.networks.rows(sort.name, slice(None)))
        values = self.networks.magnitudes.restored(name, outputs)
        rows = Rows.stored(kb, range(len(sort)))._replace(
            values={name: values.cpu().double().numpy()}
        )
        moved, _ = bounds_on(kb, name, kb.trainable).nearest(rows, self.scales(rows))
        return torch.from_numpy(moved.values[name]).to(values)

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
        self._conditioned_tables.clear()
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
