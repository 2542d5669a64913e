"""What a lesson trains: as little as will make it believed. All other weights stay as they are."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from contreason.curriculum.stage import Stage
from contreason.knowledge.row_rules import is_bound, row_symbols
from contreason.logic.grounding.groups import rule_groups
from contreason.logic.rows.defaults import having_examples
from contreason.rules.interpretation import Interpretation
from contreason.rules.labels.classifiers import Head
from contreason.rules.labels.loss import LabelLoss
from contreason.rules.labels.supervised import HOLDING, Holding, LabelObjective
from contreason.rules.labels.weighing import weigh
from contreason.rules.learning.objective import RuleObjective
from contreason.rules.learning.rehearsal import Rehearsal
from contreason.rules.learning.stages import Learning
from contreason.rules.teaching import recall
from contreason.rules.teaching.differences import with_new_cells
from contreason.rules.teaching.holding import Penalty, held_classifier, held_network
from contreason.rules.teaching.reach import Cause, Reach, links
from contreason.semantics.grounding.clauses import Clause
from contreason.tables.labels import UNKNOWN
from contreason.training.objective import Objective

_RENEWED_FROM = 1 / 3
"""The share of touched rows from which a classifier starts anew, with bins that suit them."""
_LEAST_ROUNDS, _ROUNDS_IN_ALL = 2, 6
_FEW_STEPS = 100
"""Enough for a network that is asked only where the rules about one row leave its symbol open."""


class Revision(Learning):
    """`heads` are the keys of the classifiers that train, and `symbols` the other networks that do.

    Args:
        earlier: The run that is taught.
        later: Its successor under the lesson, which has not been trained yet.
    """

    def __init__(self, earlier: Interpretation, later: Interpretation) -> None:
        super().__init__(later)
        self.earlier, self.reach = earlier, Reach(earlier, later)
        self._holdings: dict[str, Holding] = {}
        self._weights = later.classifiers.weights_lacking_in(earlier.classifiers)
        self.heads = [head.key for head in list(later.classifiers.heads) if self._revises(head)]
        self._reached = {
            name
            for name in self.reach.symbols - later.networks.absent
            if later.source.symbols[name].is_learned or later.networks.chances.of(name)
        }
        self.symbols = self._with_whole_graphs(self._needing_training())
        self._rehearsed = {
            rule.name
            for group in rule_groups(later.kb, later.kb.trainable)
            if any({*later.kb.learned_symbols(r.formula)}.intersection(self.symbols) for r in group)
            for rule in group
        }
        self._penalties = [
            held_network(later, self.reach, name)
            for name in self.symbols
            if name not in self.reach.new_symbols
            and later.kb.symbols[name].is_learned
            and not later.kb.symbols[name].in_graph
        ]

    @property
    def trained(self) -> list[str]:
        """The symbols whose weights move."""
        return [*(name for head in self._heads for name in head.columns), *self.symbols]

    @property
    def graphs(self) -> list[str]:
        graphs = self.interpretation.kb.graphs.items()
        return [sort for sort, relations in graphs if relations[0] in self.symbols]

    @property
    def steps(self) -> int | None:
        """For each stage of rules, unless it takes as many as in a first training."""
        kb, causes = self.interpretation.source, self.reach.causes
        if not self.symbols:
            return 0
        reaching = (cause for cause in causes if cause.symbols.intersection(self.symbols))
        is_settled = all(map(self._is_laid_over, reaching))
        is_settled &= having_examples(kb).isdisjoint(self.symbols)
        settings = self.interpretation.settings
        is_open = settings.steps is None and settings.defaults != "plain"
        return _FEW_STEPS if is_settled and is_open else None

    def parameters(self) -> list[Parameter]:
        networks = self.interpretation.networks
        found = [p for name in self.symbols for p in networks.weights_of("symbol", name)]
        found += (p for head in self._heads for p in head.classifier.parameters())
        found += self.interpretation.classifiers.weights if self.heads else ()
        return [*dict.fromkeys([*found, *(p for p, _ in self._shared())])]

    def rehearses(self, rule: str) -> bool:
        return rule in self._rehearsed

    def of_labels(self, *, until_learned: bool) -> Objective:
        if not self.heads:
            return _Untrained()
        return LabelObjective(
            self.interpretation, self._heads, self._holdings, until_learned=until_learned
        )

    def of_rules(
        self, names: list[str], rehearsal: Rehearsal[Clause], *, until_learned: bool
    ) -> Objective:
        if not self.symbols:
            return _Untrained()
        names = [name for name in names if name in self._rehearsed]
        inner = RuleObjective(
            self.interpretation, names, rehearsal, until_learned=until_learned, moves=self._moves
        )
        kept = [
            (vectors, vectors[:count].detach().clone())
            for vectors, count in self._shared()
            if count
        ]
        return _Held(inner, self._penalties, kept)

    def after(self, stage: Stage, *, is_last: bool) -> None:
        later = self.interpretation
        if later.training.supervised.intersection(stage.rules):
            for head in later.classifiers.heads:
                if weights := self._taught_weights(head):
                    # So stating a default never moves a decision away from it.
                    weigh(LabelLoss(later, head, lambda rule: True), weights, least=0)
        later.row_model.forget()
        if is_last:
            later.networks.zero_grad()
            if self.symbols:
                recall.remember(later, self._reached, recall.settled_atoms(later, self._reached))

    @property
    def _heads(self) -> list[Head]:
        return [head for head in self.interpretation.classifiers.heads if head.key in self.heads]

    def _revises(self, head: Head) -> bool:
        """Whether the head trains. If it has trained before, this sets up how it is held."""
        later, reach, kb = self.interpretation, self.reach, self.interpretation.source
        if head.key in reach.new_symbols:
            return True
        before, layer = self.earlier.source, kb.symbols[head.key].layer
        marks = np.zeros(len(kb.sorts[head.sort]), bool)
        for name in head.columns:
            old, new = (np.asarray(side.symbols[name].labels) for side in (before, kb))
            marks |= np.pad(old, (0, len(new) - len(old)), constant_values=UNKNOWN) != new
            if head.is_function:
                old, new = (np.asarray(side.symbols[name].targets) for side in (before, kb))
                marks[: len(old)] |= ~np.isclose(old, new[: len(old)], 0, 0, True).all(1)
        for cause in (c for c in reach.causes if not c.symbols.isdisjoint(head.columns)):
            rule, side = cause.statement, cause.side
            was_learned = cause.is_withdrawn and before.layer_of[rule.name] <= layer
            is_plain = later.settings.defaults == "plain" and rule.kind == "default"
            is_learned = not rule.is_label and (is_plain or not cause.is_about_one_row)
            is_learned &= not is_bound(side.source, rule)
            if rule.name in side.training.supervised and (was_learned or is_learned):
                cause.mark(marks, head.sort)
        if kb.sorts[head.sort].features != before.sorts[head.sort].features:
            marks |= with_new_cells(before, kb, head.sort)
        touched = torch.from_numpy(marks[head.rows])
        if not (share := float(touched.float().mean())):
            return False
        has_grown = any(kb.symbols[name].size != before.symbols[name].size for name in head.columns)
        if has_grown or share >= _RENEWED_FROM:
            later.classifiers.renew(head.key)
        revised = next(other for other in later.classifiers.heads if other.key == head.key)
        penalty = held_classifier(later, revised, head.classifier, touched)
        self._holdings[head.key] = Holding(
            penalty, _LEAST_ROUNDS + math.ceil(share * _ROUNDS_IN_ALL)
        )
        return True

    def _taught_weights(self, head: Head) -> set[Parameter]:
        """Of the defaults that came after the head: the new ones, or all if it has trained."""
        later, kb = self.interpretation, self.interpretation.source
        decider, layer = later.decider(head.sort), kb.symbols[head.key].layer
        own = later.classifiers.weights_about(head, decider)
        if head.key not in self.heads:
            return own.intersection(self._weights)
        first = decider.among(lambda rule: kb.layer_of.get(rule.name, 0) <= layer)
        return own - later.classifiers.weights_about(head, first)

    def _needing_training(self) -> list[str]:
        later, reach, kb = self.interpretation, self.reach, self.interpretation.source
        of_rows = {
            s.name
            for sort in kb.sorts.values()
            if sort.is_observed
            for s in row_symbols(kb, sort.name)
            if s.is_learned
        }
        needed = reach.new_symbols | (self._reached - of_rows)
        for cause in (cause for cause in reach.causes if self._must_be_learned(cause)):
            needed |= cause.symbols
        if others := self._reached - needed:
            settled = recall.settled_atoms(later, others)
            recall.remember(later, others, settled)
            doubted = having_examples(kb).union(
                *(c.symbols for c in reach.causes if not self._is_laid_over(c))
            )
            doubtful = {name: atoms for name, atoms in settled.items() if name in doubted}
            needed |= {*recall.unlearned(self.earlier, later, reach, doubtful)}
        return [name for name in kb.symbols if name in needed & self._reached]

    def _with_whole_graphs(self, symbols: list[str]) -> list[str]:
        """A relation trains with all that reads its entities. Its old triples hold it in place."""
        kb = self.interpretation.source
        sorts = {kb.sorts[sort] for sort, names in kb.graphs.items() if {*names} & {*symbols}}
        learned = (name for name, symbol in kb.symbols.items() if not symbol.fixed)
        return [n for n in learned if n in symbols or sorts.intersection(kb.argument_sorts(n))]

    def _must_be_learned(self, cause: Cause) -> bool:
        """Whether neither conditioning nor the closure's conclusions can stand for it."""
        later, side, rule = self.interpretation, cause.side, cause.statement
        if cause.symbols <= later.networks.absent:
            return False
        if later.settings.defaults == "plain" or links(side.source, rule):
            return True
        is_reasoned = any(rule.name == r.name for group in side.training.reasoned for r in group)
        return not (is_reasoned or self._is_laid_over(cause))

    def _is_laid_over(self, cause: Cause) -> bool:
        """Whether it acts on decisions by conditioning, and is in no network's weights."""
        was_learned = cause.is_withdrawn and cause.statement.name not in cause.side.source.taught
        return cause.is_about_one_row and not was_learned

    def _moves(self, symbol: str, ids: Sequence[Tensor]) -> Tensor:
        return self.reach.atoms(symbol, ids) & (symbol in self.symbols)

    def _shared(self) -> Iterator[tuple[Parameter, int]]:
        """The embeddings and encoders that train, each with how many of its first rows do not.

        One that a symbol outside the lesson reads may move only for new individuals.
        """
        kb, networks = self.interpretation.kb, self.interpretation.networks
        learned = [name for name, symbol in kb.symbols.items() if symbol.is_learned]
        for name, sort in kb.sorts.items():
            readers = {symbol for symbol in learned if sort in kb.argument_sorts(symbol)}
            old = len(self.earlier.source.sorts.get(name, ()))
            if readers.isdisjoint(self.symbols):
                continue
            if readers.issubset(self.symbols):
                yield from ((weights, 0) for weights in networks.weights_of("domain", name))
            elif not sort.is_observed and old < len(sort):
                yield from ((weights, old) for weights in networks.weights_of("domain", name))


class _Untrained(Objective):
    """loss = 0: the lesson holds by conditioning, memory and the weights of defaults alone."""

    @property
    def name(self) -> str:
        return "none, since no network had to learn"

    def loss(self, step: int, progress: float) -> Tensor:
        return torch.zeros(())


@dataclass
class _Held(Objective):
    """loss = the `inner` loss + the mean over the revised symbols of α · KL(old ‖ current beliefs).

    `kept` has the embeddings whose first rows must stay, with those rows.
    """

    inner: RuleObjective
    penalties: list[Penalty]
    kept: list[tuple[Parameter, Tensor]]

    @property
    def name(self) -> str:
        return self.inner.name + HOLDING * bool(self.penalties)

    def loss(self, step: int, progress: float) -> Tensor:
        self.finish()
        loss = self.inner.loss(step, progress)
        return loss + sum(penalty() for penalty in self.penalties) / max(1, len(self.penalties))

    def more_steps(self) -> int:
        self.finish()
        return self.inner.more_steps()

    def finish(self) -> None:
        for vectors, rows in self.kept:
            vectors.data[: len(rows)] = rows

    def checkpointed(self) -> dict[str, object]:
        return self.inner.checkpointed()
