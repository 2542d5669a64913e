"""The rules about one row that lessons have laid over networks, in place of training them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.row_rules import row_rules
from contreason.logic.rows.defaults import having_examples
from contreason.logic.rows.evidence import Rows
from contreason.logic.rows.theory import symbols_in
from contreason.rules.deciding.decisions import Decider, Decisions
from contreason.semantics.exact.conditioning import clamped
from contreason.tables.labels import UNKNOWN

_NOTICED = 1e-3


class LessonsLaidOver:
    """A symbol without a classifier believes these rules as if its network had learned them.

    Args:
        deciders: Has the row rules of each sort.
        classified: The symbols that have a classifier. They show a lesson in their decisions only.
    """

    def __init__(
        self, kb: KnowledgeBase, deciders: Callable[[str], Decider], classified: Collection[str]
    ) -> None:
        self._kb, self._deciders, self._classified = kb, deciders, classified
        self._untaught = lru_cache(4)(lambda rules: rules.among(lambda r: r.name not in kb.taught))

    @cached_property
    def symbols(self) -> set[str]:
        """Those whose decisions hang on a lesson's rule."""
        kb = self._kb
        taught = [rule for rule in kb.trainable if rule.name in kb.taught]
        theories = (
            self._deciders(sort).theory_of[name]
            for sort in kb.sorts
            for rule in row_rules(kb, taught, sort)
            for name in symbols_in(kb, rule)
        )
        read = {name for theory in theories for name in theory.symbols}
        return {n for n in read if kb.symbols[n].is_learned and n not in self._classified}

    def concluded(
        self, rows: Rows, logits: Mapping[str, Tensor], decider: Decider
    ) -> dict[str, Tensor]:
        """Where a lesson changes what defaults conclude of a row, that overrules the `logits`."""
        if self.symbols.isdisjoint(logits):
            return {}
        observed = having_examples(self._kb).intersection(logits)
        premises = {name: logits[name].argmax(1).cpu().numpy() for name in observed}
        now = decider.concluded_from(rows, premises)
        without, found = self._untaught(decider).concluded_from(rows, premises), {}
        for name in self.symbols.intersection(now):
            values = torch.as_tensor(np.where(now[name] == without.get(name), UNKNOWN, now[name]))
            found[name] = clamped(logits[name], values.to(logits[name].device))
        return found

    def revise_beliefs(
        self, found: Decisions, rows: Rows, logits: Mapping[str, Tensor], decider: Decider
    ) -> None:
        """Where a lesson moves a row's probabilities, those take the place of its beliefs."""
        if self.symbols.isdisjoint(logits):
            return
        without = self._untaught(decider).decide(rows, logits).probabilities
        for name in self.symbols.intersection(logits):
            given = found.probabilities[name]
            moved = np.abs(given - without[name]).max(1) > _NOTICED
            found.beliefs[name][moved] = given[moved]
