"""Each row's function values, decided together with its predicates and concepts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from torch import Tensor

from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import RowRule, is_bound
from contreason.logic.rows.bounds import Bounds, Moved
from contreason.logic.rows.evidence import Rows, as_evidence, functions_in
from contreason.logic.rows.roots import Numbers
from contreason.rules.deciding.decisions import Decider, Decisions
from contreason.rules.deciding.reasons import Explainer, RowExplanation, quoting, reason_for
from contreason.tables.labels import UNKNOWN, Positions

_LEAST = 1e-300


class BoundedDecider:
    """Adds to a decider the rules that compare one row's functions.

    `decider` reads the functions' values as evidence, from the rows that `move` gives.
    """

    def __init__(self, plain: Decider) -> None:
        kb, self._plain = plain.kb, plain
        self.bounds = Bounds(kb, plain.sort, plain.statements)
        mixed = {
            rule.name: replace(rule, formula=as_evidence(rule.formula, kb))
            for rule in plain.statements
            if is_bound(kb, rule)
            and not all(kb.symbols[atom.symbol].is_real for atom in kb.learned_atoms(rule.formula))
        }
        self.decider = plain
        if mixed:
            kb = replace(kb, statements=tuple(mixed.get(s.name, s) for s in kb.statements))
            statements = (mixed.get(rule.name, rule) for rule in plain.statements)
            self.decider = Decider(kb, plain.sort, statements, plain.limits)

    def move(self, rows: Rows, logits: Mapping[str, Tensor], scales: Mapping[str, float]) -> Moved:
        """The likeliest values that obey the rules, if each function errs by half its scale.

        A symbol without labels gives way to functions that have them.
        """
        errors = {name: scale / 2 for name, scale in scales.items()}
        if self.decider is self._plain or not self.bounds.rules:
            return self.bounds.nearest(rows, errors)
        symbols = self._plain.kb.symbols
        defers = all(symbols[name].source for name in self.bounds.functions)
        heard = [name for name in logits if symbols[name].source or not defers]
        free = _surprise(self._plain.decide(rows, logits), heard)

        def further(places: Ids, moved: Rows) -> Numbers:
            found = self.decider.decide(
                moved, {name: some[places] for name, some in logits.items()}
            )
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(_surprise(found, heard) - free[places], posinf=np.inf).clip(0)

        return self.bounds.nearest(rows, errors, further)


def _surprise(decisions: Decisions, symbols: list[str]) -> Numbers:
    """−log of the networks' belief in each row's decision; infinite where it has none."""
    first = next(iter(decisions.values.values()))
    total, everyone = np.where(first == UNKNOWN, np.inf, 0), np.arange(len(first))
    for name in symbols:
        total -= np.log(decisions.beliefs[name][everyone, decisions.values[name]].clip(_LEAST))
    return total


def without_clashing_rows(moved: Moved, decisions: Decisions) -> Rows:
    """A row has a decision on all its symbols or on none. This changes `decisions`."""
    undecided = np.isin(np.arange(len(moved.rows.ids)), list(moved.clashes))
    for values in decisions.values.values():
        undecided |= values == UNKNOWN
    for name, values in decisions.values.items():
        values[undecided], decisions.probabilities[name][undecided] = UNKNOWN, np.nan
    kept = {name: np.where(undecided[:, None], np.nan, v) for name, v in moved.rows.values.items()}
    return moved.rows._replace(values=kept)


class BoundedExplainer(Explainer):
    """`estimated` has the rows with the networks' own values."""

    def __init__(
        self,
        bounded: BoundedDecider,
        estimated: Rows,
        moved: Moved,
        decisions: Decisions,
        premises: Mapping[str, Mapping[str, Positions]],
    ) -> None:
        super().__init__(bounded.decider, moved.rows, decisions, premises)
        self._bounds, self.estimated, self._clashes = bounded.bounds, estimated, moved.clashes

    def clash(self, row: int) -> list[RowRule]:
        return self._clashes.get(row) or super().clash(row)

    def explain(self, symbol: str, row: int, name: str) -> RowExplanation:
        if symbol not in self._rows.values:
            return super().explain(symbol, row, name)
        own, value = (rows.values[symbol][row] for rows in (self.estimated, self._rows))
        if self.clash(row):
            return self._clashing(row, name, skipped=symbol)
        if not (rules := self._forcing(symbol, row) if (own != value).any() else []):
            return RowExplanation("the network decides", "network", (), {})
        names = dict.fromkeys(rule.statement.name for rule in rules)
        cells = self._cells_of(rules, row, skipped=symbol)
        text = f"rule {' and rule '.join(names)} move{'s' * (len(names) < 2)} it from {own[0]:.6g}"
        reasons = tuple(reason_for("forces", rule, name) for rule in rules)
        return RowExplanation(text + quoting(cells), "rule", reasons, cells)

    def _forcing(self, symbol: str, row: int) -> list[RowRule]:
        """Those that the network's own value would break; or else those that read predicates."""
        one = self._rows.part(slice(row, row + 1))
        own = self.estimated.values[symbol][row : row + 1]
        broken = self._bounds.broken(one._replace(values={**one.values, symbol: own}))[0]
        alone = self._bounds.alone
        return [rule for rule, is_broken in zip(alone, broken, strict=True) if is_broken] or [
            rule
            for rule in self._bounds.rules
            if rule not in alone
            and symbol in functions_in(rule.shape.body)
            and rule.row in (None, one.identities[0])
        ]
