"""Each row's decision: the likeliest assignment that obeys every strict rule about one row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.row_rules import row_rules
from contreason.knowledge.shapes import is_defeasible
from contreason.language import syntax as ast
from contreason.logic.limits import Limits
from contreason.logic.rows.defaults import resting_on_examples, settled
from contreason.logic.rows.evidence import Rows
from contreason.logic.rows.theory import RowTheory, row_theories
from contreason.models.floor import UNLIKELY, floored_log
from contreason.semantics.exact.conditioning import Conditioning, clamped
from contreason.tables.labels import UNKNOWN, Positions


class Decisions(NamedTuple):
    """For each symbol, an entry for each row.

    `beliefs` are the networks' own probabilities of each value, and `probabilities` those given
    the rules. `values` are positions. A row with no decision has NaN and `UNKNOWN`.
    """

    beliefs: dict[str, NDArray[np.float64]]
    probabilities: dict[str, NDArray[np.float64]]
    values: dict[str, Positions]


class Decider:
    """Lays the row rules among `statements` over any beliefs about the rows of one sort."""

    def __init__(
        self, kb: KnowledgeBase, sort: str, statements: Iterable[ast.Statement], limits: Limits
    ) -> None:
        self.kb, self.sort, self.statements, self.limits = kb, sort, list(statements), limits
        self.theories = row_theories(kb, row_rules(kb, self.statements, sort), limits)
        self.theory_of = {name: rules for rules in self.theories for name in rules.symbols}

    @cached_property
    def conditionings(self) -> dict[RowTheory, Conditioning]:
        return {rules: Conditioning(*rules.strict) for rules in self.theories if rules.strict}

    @cached_property
    def by_columns(self) -> dict[RowTheory, list[str]]:
        """The symbols that defaults decide, as `ask FILE` would, wherever they settle them."""
        groups = [rules for rules in self.theories if any(map(is_defeasible, rules.rules))]
        learned = resting_on_examples(self.kb) if groups else set()
        learned |= {name for name in self.theory_of if self.kb.symbols[name].is_defined}
        return {rules: [s for s in rules.symbols if s not in learned] for rules in groups}

    def among(self, keeps: Callable[[ast.Statement], bool]) -> Decider:
        kept = list(filter(keeps, self.statements))
        is_same = len(kept) == len(self.statements)
        return self if is_same else Decider(self.kb, self.sort, kept, self.limits)

    def concluded_from(self, rows: Rows, premises: Mapping[str, Positions]) -> dict[str, Positions]:
        """What the closure makes of the other symbols, in the groups that have defaults."""
        found: dict[str, Positions] = {}
        for rules in self.by_columns:
            given = {name: premises[name] for name in rules.symbols if name in premises}
            others = (name for name in rules.symbols if name not in given)
            found |= settled(rules, others, rules.patterns(rows), given)
        return found

    def conditioned_logits(self, rows: Rows, logits: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Of some symbols alone. A rule about others too counts where it rules a value out."""
        kb = self.kb
        within = self.among(lambda r: all(a.symbol in logits for a in kb.learned_atoms(r.formula)))
        beliefs, found, _ = within.decide(rows, logits)
        if within is not self:
            allowed = self.decide_evenly(rows, logits).probabilities
            found = {n: some.clip(UNLIKELY) * (allowed[n] != 0) for n, some in found.items()}
        return {
            name: floored_log(torch.tensor(np.where(np.isnan(some), beliefs[name], some))).float()
            for name, some in found.items()
        }

    def decide_evenly(self, rows: Rows, symbols: Iterable[str]) -> Decisions:
        """With no belief either way, which shows what the rules alone allow."""
        sizes = {name: self.kb.symbols[name].size for name in (*symbols, *self.theory_of)}
        return self.decide(rows, {n: torch.zeros(len(rows.ids), size) for n, size in sizes.items()})

    def decide(self, rows: Rows, logits: Mapping[str, Tensor]) -> Decisions:
        """`logits` has each symbol's, in the shape (rows, values)."""
        weights = {
            name: some.detach().cpu().double().log_softmax(1) for name, some in logits.items()
        }
        beliefs = {name: some.exp().numpy() for name, some in weights.items()}
        patterns = {rules: rules.patterns(rows) for rules in self.theories}
        for rules, symbols in self.by_columns.items():
            for name, positions in settled(rules, symbols, patterns[rules], {}).items():
                weights[name] = clamped(weights[name], torch.from_numpy(positions)).log_softmax(1)
        probabilities = {name: some.exp().numpy() for name, some in weights.items()}
        values = {name: some.argmax(1) for name, some in probabilities.items()}
        possible = np.ones(len(rows.ids), bool)
        for rules, conditioning in self.conditionings.items():
            for start in range(0, len(rows.ids), conditioning.batch):
                part = slice(start, start + conditioning.batch)
                stacked = conditioning.stacked(
                    {name: weights[name][part] for name in rules.symbols},
                    torch.from_numpy(patterns[rules][part]),
                )
                marginals, has_any = conditioning.marginals(stacked)
                possible[part] &= has_any.numpy()
                for name, best in conditioning.likeliest(stacked).items():
                    probabilities[name][part], values[name][part] = marginals[name], best
        for name in values:
            probabilities[name][~possible], values[name][~possible] = np.nan, UNKNOWN
        return Decisions(beliefs, probabilities, values)
