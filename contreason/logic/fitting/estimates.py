"""From a file and its cases to the fitted chances and their standard errors."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

from contreason.diagnostics import Diagnostic, InputError, Span
from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.language.printer import show, show_statement
from contreason.logic.defaults.revision import with_consistent_labels
from contreason.logic.fitting.cases import Cases
from contreason.logic.fitting.choices import Choice, Floats, with_every_outcome
from contreason.logic.fitting.compiling import CaseCompiler
from contreason.logic.fitting.doubts import (
    FEWEST_CASES,
    about_the_file,
    about_the_peak,
    impossible_case,
)
from contreason.logic.fitting.information import Information, information
from contreason.logic.fitting.maximum import Surface
from contreason.logic.fitting.writing import numerals
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

_MOST_ROWS = 5


@dataclass(frozen=True)
class FittedChance:
    """The `chance` of a `head` of the `definition` that has this `name` and place.

    So many direct observations as its `effective_cases` would give the same `standard_error`. That
    is `None` where the cases do not settle the chance, and at either end of its range.
    """

    name: str
    file: str
    line: int
    definition: str
    head: str
    chance: float
    standard_error: float | None
    effective_cases: float | None


class Estimates(NamedTuple):
    chances: list[FittedChance]
    log_likelihood: float
    warnings: list[Diagnostic]
    numerals: dict[Span, str]


def estimate(
    kb: KnowledgeBase, choices: list[Choice], cases: Cases, limits: Limits, starts: int, seed: int
) -> Estimates:
    kb = with_consistent_labels(with_every_outcome(kb, choices), limits)
    theory = Theory(kb, kb.rules, limits).consistent()
    theory.assume_uniform_concepts()
    formulas = [theory.ground(ast.query(formula)) for formula in cases.formulas]
    theory.observe(kb.evidence)
    likelihood = CaseCompiler(theory, formulas, cases.cells, choices).likelihood
    if rows := sorted(set(likelihood.impossible))[:_MOST_ROWS]:
        raise InputError([impossible_case(theory, formulas, cases, row) for row in rows])
    surface = Surface(likelihood, choices)
    peaks = surface.peaks(starts, seed)
    shares, known = peaks[0].shares, information(surface, peaks[0].shares)
    written: dict[Span, str] = {}
    for choice in choices:
        *texts, _ = numerals(choice.room * shares[choice.places])
        written |= zip(map(choice.span, choice.heads), texts, strict=True)
    return Estimates(
        [_fitted(choice, head, shares, known) for choice in choices for head in choice.heads],
        peaks[0].log_likelihood,
        [*about_the_file(theory, formulas, cases), *about_the_peak(surface, peaks, known)],
        written,
    )


def _fitted(choice: Choice, head: int, shares: Floats, known: Information | None) -> FittedChance:
    definition, place, span = choice.definition, choice.outcomes[head], choice.span(head)
    share, count = float(shares[place]), None if known is None else float(known.cases[place])
    error = sqrt(share * (1 - share) / count) if count and count >= FEWEST_CASES else 0
    return FittedChance(
        name=definition.name,
        file=span.file,
        line=span.line,
        definition=show_statement(definition),
        head=show(definition.heads[head]),
        chance=choice.room * share,
        standard_error=choice.room * error or None,
        effective_cases=count,
    )
