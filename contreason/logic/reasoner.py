"""Exact answers from a knowledge file, with no training."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from contreason.arguments import check_arguments
from contreason.diagnostics import Diagnostic, InputError, warn
from contreason.display import html_table
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.checks.vacuity import vacuous_statements
from contreason.knowledge.definitions.pitfalls import (
    definition_pitfalls,
    facts_about_the_derived,
    unfitted_chances,
)
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.knowledge.loading.questions import prolog_goal, read_formula
from contreason.language import syntax as ast
from contreason.logic.candidates import Ranking, derivable
from contreason.logic.defaults.explanation import Explanation, case_of
from contreason.logic.defaults.revision import with_consistent_labels
from contreason.logic.definitions.derivations import with_derivations
from contreason.logic.definitions.open_goals import for_everyone, instances_of
from contreason.logic.definitions.worlds import World, likeliest_world
from contreason.logic.domain_size import DomainSize
from contreason.logic.grounding.propositions import TRUE
from contreason.logic.large_sums import summarised
from contreason.logic.limits import QUICK, Limits
from contreason.logic.stated_chances import altered_probabilities
from contreason.logic.theory import Theory, contradiction


@dataclass(frozen=True)
class Answer:
    """`status` is `true`, `false`, `conflict` or `unknown`."""

    status: str
    probability: float

    def _repr_html_(self) -> str:
        return html_table(["status", "probability"], [[self.status, self.probability]])


class Reasoner:
    """Answers formulas from a file. Raises `InputError` if its rules contradict each other.

    P(formula) = Σₐ P(a) · (the share of a's kept models in which it holds) / Σₐ P(a), over the
    assignments a of the probabilistic facts and concepts that have a model.

    Args:
        knowledge: A knowledge base, a `.fol` file, or the name of a bundled one.
        limits: The budgets for grounding and compiling; by default `Limits()`.
    """

    def __init__(self, knowledge: KnowledgeBase | str | Path, limits: Limits | None = None) -> None:
        check_arguments(Reasoner.__init__, locals())
        limits = limits or Limits()
        self.knowledge = kb = with_consistent_labels(as_knowledge(knowledge), limits)
        self._limits, self._domain_size = limits, DomainSize(kb, QUICK)
        theory, _ = self._grounded(ast.query(ast.Truth(True)))
        if clashing := theory.clash():
            causes = [*facts_about_the_derived(kb), *self._domain_size.behind_contradiction()]
            raise InputError([contradiction(clashing), *causes])
        theory.observe(kb.evidence)
        self._ranking = theory.ranking

    @cached_property
    def _theory(self) -> Theory:
        theory = Theory(self.knowledge, self.knowledge.rules, self._limits)
        theory.assume_uniform_concepts()
        return theory

    def _grounded(self, query: ast.Statement) -> tuple[Theory, int]:
        if isinstance(query.formula, ast.AnswerAtom) and query.formula.is_sure:
            return self._theory, TRUE
        found = summarised(self.knowledge, self._limits, query)
        return found or (self._theory, self._theory.ground(query))

    @cached_property
    def warnings(self) -> list[Diagnostic]:
        """What may make the answers other than the file's writer expects."""
        kb = self.knowledge
        return [
            *kb.notes,
            *vacuous_statements(kb, QUICK.groundings),
            *definition_pitfalls(kb),
            *unfitted_chances(kb),
            *self._ranking.warnings,
            *altered_probabilities(kb, QUICK),
            *self._domain_size.behind_answers(kb.queries),
        ]

    @property
    def queries(self) -> dict[str, Answer]:
        """The answer to each of the file's queries."""
        grounded = {name: self._grounded(query) for name, query in self._queries.items()}
        answer = cache(lambda theory, formula: Answer(*theory.answer(formula)))
        return {name: answer(*found) for name, found in grounded.items()}

    @cached_property
    def _queries(self) -> dict[str, ast.Statement]:
        kb = self.knowledge
        if not any(query.is_prolog for query in kb.queries):
            return {query.name: query for query in kb.queries}
        grounder = self._theory.grounder
        with grounder.apart():
            found = {q.name: q for query in kb.queries for q in instances_of(grounder.data, query)}
        return dict(sorted(found.items()))

    def rank(self, formula: str, *, top: int | None = None) -> Ranking:
        """The individuals of whom a defined atom may be derived, as in `rank("reach(a, X)")`.

        Args:
            formula: One defined atom with free variables.
            top: How many candidates to list, the likeliest first; by default all.
        """
        check_arguments(Reasoner.rank, locals())
        if top is not None and top < 1:
            raise InputError(f"the argument 'top' takes a whole number from 1 up, not {top}")
        return derivable(self._theory, read_formula(self.knowledge, formula), top)

    def most_likely(self) -> World:
        """The likeliest `world` given the evidence, and its `probability` given the evidence."""
        return likeliest_world(self._theory)

    def _formula(self, text: str) -> ast.Formula:
        if any(query.is_prolog for query in self.knowledge.queries) and text in self._queries:
            return self._queries[text].formula
        formula = read_formula(self.knowledge, text)
        if not prolog_goal(self.knowledge, text):
            return formula
        with self._theory.grounder.apart():
            return for_everyone(self._theory.grounder.data, formula)

    def ask(self, formula: str) -> Answer:
        """The status and probability of any formula.

        Args:
            formula: In the syntax of the file. Free variables such as `X` are universal.
        """
        check_arguments(Reasoner.ask, locals())
        query = ast.query(self._formula(formula))
        theory, ground = self._grounded(query)
        answer = Answer(*theory.answer(ground))
        if all(query.formula != stated.formula for stated in self.knowledge.queries):
            warn(self._domain_size.behind_answers([query]))
        return answer

    def why(self, formula: str) -> Explanation:
        """The rules that bear on a formula, and which of them wins.

        Args:
            formula: As for `ask`. Of a `forall`, the least likely case is explained.
        """
        check_arguments(Reasoner.why, locals())
        case = self._formula(formula)
        if weakest := self._theory.least_likely(ast.query(case)):
            case = case_of(self.knowledge, case, weakest.assignment)
        return with_derivations(self._theory, case, self._theory.explain(case))
