"""A run's networks on rows, with the rules about one row laid over them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import ROW, row_functions, row_symbols
from contreason.knowledge.shapes import is_ground
from contreason.language import syntax as ast
from contreason.logic.rows.bounded_labels import bounds_on
from contreason.logic.rows.evidence import Rows, is_read_from_cells, truths_on
from contreason.models.floor import floored_log
from contreason.rules.deciding.decisions import Decider, Decisions
from contreason.rules.deciding.function_values import (
    BoundedDecider,
    BoundedExplainer,
    without_clashing_rows,
)
from contreason.rules.deciding.lessons import LessonsLaidOver
from contreason.rules.deciding.reasons import Explainer
from contreason.rules.labels.classifiers import Premises
from contreason.semantics.exact.derived import logits_of
from contreason.tables.labels import UNKNOWN

if TYPE_CHECKING:
    from contreason.rules.interpretation import Interpretation

_CERTAIN = 1e4
"""The logit of what is settled, which is finite so that strict rules can still overrule it."""


class Decided(NamedTuple):
    """`rows` have the values that were decided for their functions."""

    rows: Rows
    decisions: Decisions
    explainer: Explainer

    def clashes(self) -> dict[int, list[str]]:
        """For each row that has no decision, the strict rules that leave it none."""
        gaps = [values == UNKNOWN for values in self.decisions.values.values()]
        gaps += (np.isnan(values[:, 0]) for values in self.rows.values.values())
        return {
            row: list(dict.fromkeys(rule.statement.name for rule in self.explainer.clash(row)))
            for row in np.flatnonzero(gaps[0]).tolist()
        }


class RowModel:
    """Decides rows, and keeps tables of all the stored ones for the formulas that read them."""

    def __init__(self, trained: Interpretation) -> None:
        self._trained, self._kb, self._networks = trained, trained.source, trained.networks
        self._lessons = LessonsLaidOver(self._kb, trained.decider, self._networks.absent)
        self._bounded = lru_cache(8)(BoundedDecider)
        self._classified: dict[str, dict[str, Tensor]] = {}
        self._classifier_tables: dict[str, Tensor] = {}
        self._lesson_tables: dict[str, Tensor] = {}

    def decide_stored(self, sort: str, ids: Sequence[int] | Ids | None = None) -> Decided:
        """By default all the sort's rows."""
        rows = Rows.all_of(self._kb, sort) if ids is None else Rows.stored(self._kb, ids)
        with self._networks.measuring():
            features = self._networks.rows(sort, torch.from_numpy(rows.ids))
            return self._decide(rows, features, self._trained.decider(sort))

    def decide_new(self, rows: Rows, decider: Decider) -> Decided:
        added = torch.from_numpy(rows.ids - len(self._kb.sorts[decider.sort]))
        with self._networks.measuring():
            features = self._networks.new_rows(rows.kb.sorts[decider.sort])[added]
            return self._decide(rows, features, decider)

    def table(self, symbol: str) -> Tensor | None:
        """A symbol on all stored rows, if rules about one row condition what is believed of it."""
        if symbol in self._networks.absent:
            tables, tabulate = self._classifier_tables, self._tabulate_classifiers
        elif not self._networks.training and symbol in self._lessons.symbols:
            tables, tabulate = self._lesson_tables, self._tabulate_lessons
        else:
            return None
        if symbol not in tables:
            sort = self._kb.argument_sorts(symbol)[0].name
            with torch.no_grad():
                features = self._networks.rows(sort, slice(None))
                tables |= tabulate(
                    symbol, Rows.all_of(self._kb, sort), features, self._trained.decider(sort)
                )
        return tables[symbol]

    def forget(self, *, classifiers: bool = True) -> None:
        """The tables hold only until the weights move."""
        self._lesson_tables.clear()
        if classifiers:
            self._classifier_tables.clear()
            self._classified.clear()

    def _decide(self, rows: Rows, features: Tensor, decider: Decider) -> Decided:
        logits, premises = self._logits(rows, features, decider)
        rows = self._with_values(rows, features, decider.sort)
        if rows.values:
            bounded = self._bounded(decider)
            moved = bounded.move(rows, logits, self._scales(rows))
            decisions = self._decisions(moved.rows, logits, bounded.decider)
            explainer = BoundedExplainer(bounded, rows, moved, decisions, premises)
            return Decided(without_clashing_rows(moved, decisions), decisions, explainer)
        if not logits:
            raise InputError(f"no learned predicate has '{decider.sort}' as its only argument")
        decisions = self._decisions(rows, logits, decider)
        return Decided(rows, decisions, Explainer(decider, rows, decisions, premises))

    def _decisions(self, rows: Rows, logits: Mapping[str, Tensor], decider: Decider) -> Decisions:
        found = decider.decide(rows, logits)
        for name in self._trained.completions.keys() & logits.keys():
            found.beliefs[name] = np.nan_to_num(found.probabilities[name], nan=0.5)
        self._lessons.revise_beliefs(found, rows, logits, decider)
        return found

    def _logits(
        self, rows: Rows, features: Tensor, decider: Decider
    ) -> tuple[dict[str, Tensor], Premises]:
        """Of every symbol about one row, before the strict rules; and the defaults' premises."""
        networks, (logits, premises) = self._networks, self._classify(rows, features, decider)
        names = [symbol.name for symbol in row_symbols(self._kb, decider.sort)]
        logits |= self._derived_logits(rows, [n for n in names if self._kb.symbols[n].is_defined])
        for name in (name for name in names if name not in logits):
            alone = networks.value_logits(name, [features])
            logits[name] = networks.recalled(name, [torch.from_numpy(rows.identities)], alone)
        for name, some in self._lessons.concluded(rows, logits, decider).items():
            logits[name] = some.clamp(min=-_CERTAIN)
        return {name: logits[name] for name in names}, premises

    def _classify(
        self, rows: Rows, features: Tensor, decider: Decider
    ) -> tuple[dict[str, Tensor], Premises]:
        """With the defaults' weights. All the stored rows are asked for often, and are kept."""
        classifiers, sort, is_stored = self._trained.classifiers, decider.sort, rows.kb is self._kb
        if is_stored and sort in self._classified:
            logits = {name: some[rows.ids] for name, some in self._classified[sort].items()}
        else:
            logits = classifiers.logits(sort, features)
            if is_stored and np.array_equal(rows.ids, np.arange(len(self._kb.sorts[sort]))):
                self._classified[sort] = logits
        return classifiers.with_defaults(logits, rows, decider)

    def _derived_logits(self, rows: Rows, names: list[str]) -> dict[str, Tensor]:
        """An abbreviation has no say of its own, since a rule ties it to its body."""
        trained = self._trained
        kb, device = rows.kb, trained.population.device
        logits = {name: torch.zeros(len(rows.ids), 2, device=device) for name in names}
        ids = {n: rows.ids if is_read_from_cells(kb, n) else rows.identities for n in names}
        for name in (name for name in names if kb.symbols[name].fixed):
            test = unfolded(ast.Atom(name, (ROW,)), kb.abbreviations)
            if is_ground(test):
                holds = truths_on(rows, [test])[:, 0]
            else:
                truths = Crisp(kb).evaluate(test, {ROW.name: ids[name]})
                holds = np.broadcast_to(truths, len(rows.ids))
            logits[name][:, 1] = torch.as_tensor(np.where(holds, _CERTAIN, -_CERTAIN))
        if others := [n for n in names if not (kb.symbols[n].fixed or n in trained.completions)]:
            side = (
                trained
                if kb is self._kb
                else trained.successor(kb, trained.settings, trained.held_out)
            )
            with side.networks.measuring():
                for name in others:
                    arguments = torch.as_tensor(ids[name], device=device)[:, None]
                    found = logits_of(side.measuring_frame(), name, arguments)
                    logits[name][:, 1] = found.clamp(-_CERTAIN, _CERTAIN)
        return logits

    def _with_values(self, rows: Rows, features: Tensor, sort: str) -> Rows:
        """With what the networks give for each function of one row, before the strict rules."""
        values = {}
        for symbol in row_functions(self._kb, sort):
            name = symbol.name
            values[name] = self._values(name, features).detach().cpu().double().numpy()
            for row in rows.ids[~np.isfinite(values[name]).all(1)][:1].tolist():
                where = rows.kb.sorts[sort].constant(row).name
                raise InputError(f"'{name}' is not finite for {where}", symbol.span)
        return rows._replace(values=values)

    def _values(self, function: str, features: Tensor) -> Tensor:
        if function not in self._networks.absent:
            return self._networks.logits(function, [features], [(len(features),)])
        outputs = self._trained.classifiers.outputs(function, features)
        return self._networks.magnitudes.restored(function, outputs)

    def _scales(self, rows: Rows) -> dict[str, float]:
        return {name: self._networks.magnitudes.scale_of(name) for name in rows.values}

    def _tabulate_classifiers(
        self, symbol: str, rows: Rows, features: Tensor, decider: Decider
    ) -> dict[str, Tensor]:
        """All the sort's classes; or a function, within the bounds that rules on it alone set."""
        if not self._kb.symbols[symbol].width:
            found = decider.conditioned_logits(rows, self._classify(rows, features, decider)[0])
            return {name: some.to(self._trained.population.device) for name, some in found.items()}
        values = self._values(symbol, features)
        rows = rows._replace(values={symbol: values.cpu().double().numpy()})
        moved, _ = bounds_on(self._kb, symbol, self._kb.trainable).nearest(rows, self._scales(rows))
        return {symbol: torch.from_numpy(moved.values[symbol]).to(values)}

    def _tabulate_lessons(
        self, symbol: str, rows: Rows, features: Tensor, decider: Decider
    ) -> dict[str, Tensor]:
        logits, _ = self._logits(rows, features, decider)
        beliefs = self._decisions(rows, logits, decider).beliefs
        return {n: floored_log(torch.tensor(some)).to(logits[n]) for n, some in beliefs.items()}
