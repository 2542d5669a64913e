"""The loss of some rules. Where defaults meet, the closure says what each atom should be."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from contreason.knowledge.shapes import is_fact, literals, shape_of
from contreason.language import syntax as ast
from contreason.logic.consequences import Conclusion
from contreason.logic.defaults.unlabelled import unlabelled_rows
from contreason.logic.grounding.grounder import GroundAtom
from contreason.rules.asking import measures
from contreason.rules.interpretation import Interpretation
from contreason.rules.learning.rehearsal import Rehearsal
from contreason.rules.learning.stacked_targets import mean_loss
from contreason.rules.learning.targets import Moves, SettledFrame, Targets, targets_of
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame
from contreason.settings.training import LOSS_NAMES
from contreason.training.objective import Objective

GUESS_WEIGHT = 0.5
STEPS_A_GUESS = 60
STEPS_A_STAGE = 300
_MOST_EXTRA_ROUNDS = 20
_LEARNED = 0.04
_DISTILLATION = "distillation of the lexicographic closure into targets"


class RuleObjective(Objective):
    """loss = mean over symbols of CE(closure's targets, network) + L(the rules left open).

    The first term distils the lexicographic closure, in groups of rules that have a default. `L` is
    the Real Logic loss, 1 − satisfaction, under fuzzy semantics, and the semantic loss, the mean of
    −log P(rule), under exact semantics. Atoms that have a target are constants in it.

    Args:
        names: The rules taught so far. Only they count, so a rule defeats nothing before its stage.
        rehearsal: Draws the clauses of each step.
        until_learned: Whether to ask for more steps while some target is missed.
        moves: The atoms whose targets are taught; by default all.
        is_repeated: Whether it takes many steps, so that preparing its loss pays.
    """

    def __init__(
        self,
        interpretation: Interpretation,
        names: Iterable[str],
        rehearsal: Rehearsal[Clause],
        *,
        until_learned: bool = False,
        moves: Moves | None = None,
        is_repeated: bool = True,
    ) -> None:
        self._moves, self._is_repeated = moves, is_repeated
        self._prepared: dict[bool, list[Callable[[Frame], Tensor]]] = {}
        self._rehearsal, self._until_learned = rehearsal, until_learned
        self._past_errors: list[float] = []
        self._interpretation, self._kb = interpretation, interpretation.training.kb
        self._limits, chosen = interpretation.settings.limits, set(names)
        self._groups, self._reasonings = [], []
        for number, group in enumerate(interpretation.training.reasoned):
            if rules := [rule for rule in group if rule.name in chosen]:
                self._groups.append(rules)
                self._reasonings.append(interpretation.training.reasoning(number))
        self._reasoned = {rule.name for rules in self._groups for rule in rules}
        self._unlabelled = [
            unlabelled_rows(self._kb, rules, interpretation.feature_sorts, self._limits)
            for rules in self._groups
        ]
        self._findings: dict[int, list[Conclusion]] = {}
        self._targets: dict[str, Targets] = {}
        self._clauses: dict[Clause, tuple[list[str], bool]] = {}
        self._reconsider(trust=0)

    @property
    def name(self) -> str:
        symbols, unsettled = self._terms(self._rehearsal.candidates)
        logical = LOSS_NAMES[self._interpretation.settings.semantics]
        if symbols:
            return _DISTILLATION + f", and the {logical} on what it leaves open" * bool(unsettled)
        return logical if unsettled else "none"

    def loss(self, step: int, progress: float) -> Tensor:
        if step and step % STEPS_A_GUESS == 0 and any(self._unlabelled):
            self._reconsider(GUESS_WEIGHT)
        frame = self._interpretation.training_frame(progress)
        frame = SettledFrame(frame, self._targets) if self._targets else frame
        drawn, mode = self._rehearsal.draw(), frame.networks.training
        if not (terms := self._prepared.get(mode)):
            terms = self._terms_on(drawn, frame)
        return reduce(torch.add, [term(frame) for term in terms] or [torch.zeros(())])

    def _terms_on(self, clauses: list[Clause], frame: Frame) -> list[Callable[[Frame], Tensor]]:
        (symbols, unsettled), semantics = self._terms(clauses), self._interpretation.semantics
        is_lasting = self._rehearsal.is_fixed and self._is_repeated
        terms = [mean_loss([self._targets[name] for name in symbols], frame)] if symbols else []
        if unsettled:
            terms.append(
                semantics.prepared(unsettled, frame)
                if is_lasting
                else partial(semantics.loss, unsettled)
            )
        if is_lasting:
            self._prepared[frame.networks.training] = terms
        return terms

    def more_steps(self) -> int:
        """Goes on while some target is missed, unless that has stopped helping."""
        if not self._until_learned:
            return 0
        errors, past = self.errors(), self._past_errors
        past.append(float(errors.square().sum()))
        is_stuck = len(past) > 1 and past[-1] > 0.97 * past[-2]
        is_done = errors.max() < _LEARNED or len(past) > _MOST_EXTRA_ROUNDS
        return 0 if is_stuck or is_done else STEPS_A_STAGE

    def checkpointed(self) -> dict[str, object]:
        return {"teacher": self, "errors": self._past_errors}

    def _reconsider(self, trust: float) -> None:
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
        self._prepared.clear()
        for number, rules in enumerate(self._groups):
            unlabelled = self._unlabelled[number]
            beliefs = {
                GroundAtom(symbol, (row,)): value
                for symbol, rows in unlabelled.items()
                for row, value in zip(rows, state["guesses"][number][symbol], strict=True)
            }
            reasoning = self._reasonings[number]
            findings = self._findings[number] = reasoning.conclusions(rules, beliefs)
            guessed = {
                (self._kb.argument_sorts(symbol)[0].name, row)
                for symbol, rows in unlabelled.items()
                for row in rows
            }
            population, trust = self._interpretation.population, state["trust"]
            reasoning.targets = targets_of(
                findings, population, guessed, trust, self._moves, reasoning.targets
            )
            self._targets.update(reasoning.targets)

    @property
    def conclusions(self) -> list[Conclusion]:
        """The closure's, from what the networks last guessed."""
        return [found for group in self._findings.values() for found in group]

    def errors(self) -> Tensor:
        """How far each taught atom is from its target."""
        networks = self._interpretation.networks
        with networks.measuring():
            errors = [
                targets.error(networks).cpu()
                for name, targets in self._targets.items()
                if name not in networks.absent
            ]
        return torch.cat([torch.zeros(1), *errors])

    def _terms(self, clauses: list[Clause]) -> tuple[list[str], list[Clause]]:
        """The clauses' symbols that have targets, and the clauses that those leave open."""
        symbols = dict.fromkeys(name for clause in clauses for name in self._consider(clause)[0])
        return list(symbols), [clause for clause in clauses if self._consider(clause)[1]]

    def _consider(self, clause: Clause) -> tuple[list[str], bool]:
        if clause not in self._clauses:
            rule = clause.statements[0]
            if rule.name not in self._reasoned:
                self._clauses[clause] = [], True
                return self._clauses[clause]
            if "read" not in clause.cache:
                atoms = self._interpretation.kb.learned_atoms(clause.formula)
                symbols = list(dict.fromkeys(atom.symbol for atom in atoms))
                clause.cache["read"] = symbols, rule.kind == "closed" or self._states_literals(rule)
            symbols, is_stated = clause.cache["read"]
            taught = [name for name in symbols if name in self._targets]
            is_settled = is_stated or all(
                name in taught and self._targets[name].is_complete for name in symbols
            )
            absent = self._interpretation.networks.absent
            self._clauses[clause] = [name for name in taught if name not in absent], not is_settled
        return self._clauses[clause]

    def _states_literals(self, rule: ast.Statement) -> bool:
        stated = literals(shape_of(rule.formula).conclusion)
        if any(self._kb.symbols[atom.symbol].is_defined for atom, _ in stated or ()):
            return False
        return is_fact(self._kb, rule) and rule.probability is None and stated is not None

    def _likeliest(self, symbol: str, rows: list[int]) -> list[int]:
        return (
            measures.chances(self._interpretation, symbol, [(row,) for row in rows])
            .argmax(-1)
            .tolist()
        )
