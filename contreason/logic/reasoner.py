"""Exact answers from a knowledge file, with no training."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge, read_formula
from contreason.language import syntax as ast
from contreason.logic.defaults.closure import Closure
from contreason.logic.defaults.explanation import Explanation, case_of, explain
from contreason.logic.defaults.ranking import rank_defaults
from contreason.logic.grounding.grounder import Grounder
from contreason.logic.limits import Limits
from contreason.logic.theory import clash, contradiction, ground_theory


@dataclass(frozen=True)
class Answer:
    """`status` is `true`, `false`, `conflict` or `unknown`."""

    status: str
    probability: float


class Reasoner:
    """Answers formulas from a file. Raises `InputError` if its rules contradict each other."""

    def __init__(self, knowledge: KnowledgeBase | str | Path, limits: Limits | None = None) -> None:
        self.knowledge, limits = as_knowledge(knowledge), limits or Limits()
        self._grounder = Grounder(self.knowledge, limits)
        self._ranking = rank_defaults(self.knowledge, self.knowledge.rules, limits)
        self._theory = ground_theory(self._grounder, self.knowledge.rules, self._ranking.ranks)
        if clashing := clash(self._theory):
            raise InputError([contradiction(clashing)])
        self._closure = Closure(self._theory, limits)
        self.warnings = [*self.knowledge.notes, *self._ranking.warnings]

    @property
    def queries(self) -> dict[str, Answer]:
        """The answer to each of the file's queries."""
        return {query.name: self._answer(query) for query in self.knowledge.queries}

    def ask(self, formula: str) -> Answer:
        """The status and probability of any formula."""
        return self._answer(
            ast.Statement("query", "formula", read_formula(self.knowledge, formula))
        )

    def why(self, formula: str) -> Explanation:
        """The rules that bear on a formula, and which of them wins."""
        kb, closure = self.knowledge, self._closure
        query = ast.Statement("query", "formula", read_formula(kb, formula))
        grounder = self._grounder
        with grounder.apart():
            cases = list(grounder.instances(query))
        with grounder.apart():
            instances = [instance for rule in kb.rules for instance in grounder.instances(rule)]
        self._theory.add_concepts(grounder)
        weakest = min(cases, key=lambda case: closure.answer(case.formula)[1], default=None)
        case = case_of(kb, query.formula, weakest.assignment) if weakest else query.formula
        return explain(grounder, closure, instances, self._ranking.ranks, case)

    def _answer(self, query: ast.Statement) -> Answer:
        formula = self._grounder.question(query)
        self._theory.add_concepts(self._grounder)
        return Answer(*self._closure.answer(formula))
