"""The loss of some rules. Where defaults meet, the closure says what each atom should be."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from contreason.knowledge.shapes import is_fact, literals, shape_of
from contreason.language import syntax as ast
from contreason.logic.defaults.findings import Finding, Inquiry
from contreason.logic.defaults.unlabelled import unlabelled_rows
from contreason.logic.grounding.grounder import GroundAtom
from contreason.rules.interpretation import Interpretation
from contreason.rules.targets import SettledFrame, Targets, targets_of
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame

GUESS_WEIGHT = 0.5
STEPS_A_GUESS = 60


class RuleObjective:
    """Only the named rules count, so a rule defeats nothing before it is taught."""

    def __init__(self, interpretation: Interpretation, names: Iterable[str]) -> None:
        self._interpretation, self._kb = interpretation, interpretation.training_kb
        self._limits, chosen = interpretation.settings.limits, set(names)
        groups = ([r for r in rules if r.name in chosen] for rules in interpretation.reasoned)
        self._groups = [rules for rules in groups if rules]
        self._reasoned = {rule.name for rules in self._groups for rule in rules}
        self._unlabelled = [
            unlabelled_rows(self._kb, rules, interpretation.feature_sorts, self._limits)
            for rules in self._groups
        ]
        self.guesses = any(self._unlabelled)
        self._findings: dict[int, tuple[dict[GroundAtom, int], list[Finding]]] = {}
        self._lessons: dict[str, Targets] = {}
        self._clauses: dict[Clause, tuple[list[str], bool]] = {}
        self.reconsider(trust=0)

    def reconsider(self, trust: float = GUESS_WEIGHT) -> None:
        """Reasons again from what the networks now believe of the unlabelled rows."""
        guesses = [
            {symbol: self._likeliest(symbol, rows) for symbol, rows in unlabelled.items()}
            for unlabelled in self._unlabelled
        ]
        self.load_state_dict({"guesses": guesses, "trust": trust})

    def state_dict(self) -> dict[str, Any]:
        return self._premises

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._premises = state
        self._clauses.clear()
        for number, rules in enumerate(self._groups):
            unlabelled = self._unlabelled[number]
            beliefs = {
                GroundAtom(symbol, (row,)): value
                for symbol, rows in unlabelled.items()
                for row, value in zip(rows, state["guesses"][number][symbol], strict=True)
            }
            if number not in self._findings or self._findings[number][0] != beliefs:
                findings = Inquiry(self._kb, rules, self._limits, beliefs).findings()
                self._findings[number] = beliefs, list(findings)
            guessed = {
                (self._kb.argument_sorts(symbol)[0].name, row)
                for symbol, rows in unlabelled.items()
                for row in rows
            }
            population, trust = self._interpretation.population, state["trust"]
            self._lessons.update(targets_of(self._findings[number][1], population, guessed, trust))

    def loss(self, clauses: Sequence[Clause], frame: Frame) -> Tensor:
        """The lessons of the symbols that the clauses mention, and the clauses on what is open."""
        symbols: dict[str, None] = {}
        unsettled = []
        for clause in clauses:
            mentioned, is_open = self._consider(clause)
            symbols.update(dict.fromkeys(mentioned))
            unsettled += [clause] if is_open else []
        losses = [self._lessons[name].loss(frame.networks, frame.sampling) for name in symbols]
        total = torch.stack(losses).mean() if losses else torch.zeros(())
        if not unsettled:
            return total
        settled = SettledFrame(frame, self._lessons) if self._lessons else frame
        return total + self._interpretation.semantics.loss(unsettled, settled)

    def errors(self) -> Tensor:
        """How far each taught atom is from its target."""
        networks = self._interpretation.networks
        with networks.measuring():
            errors = [lesson.error(networks).cpu() for lesson in self._lessons.values()]
        return torch.cat([torch.zeros(1), *errors])

    def _consider(self, clause: Clause) -> tuple[list[str], bool]:
        if clause not in self._clauses:
            rule = clause.statements[0]
            atoms = self._interpretation.kb.learned_atoms(clause.formula)
            symbols = list(dict.fromkeys(atom.symbol for atom in atoms))
            if rule.name not in self._reasoned:
                self._clauses[clause] = [], True
                return self._clauses[clause]
            taught = [name for name in symbols if name in self._lessons]
            is_settled = (
                rule.kind == "closed"
                or self._states_literals(rule)
                or all(name in taught and self._lessons[name].is_complete for name in symbols)
            )
            self._clauses[clause] = taught, not is_settled
        return self._clauses[clause]

    def _states_literals(self, rule: ast.Statement) -> bool:
        stated = literals(shape_of(rule.formula).conclusion)
        return is_fact(self._kb, rule) and rule.probability is None and stated is not None

    def _likeliest(self, symbol: str, rows: list[int]) -> list[int]:
        return self._interpretation.chances(symbol, [(row,) for row in rows]).argmax(-1).tolist()
