"""Warnings for what holds only because an inferred domain has no unnamed individuals."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.shapes import possible_truths
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.limits import Limits, TooHardError
from contreason.logic.theory import Theory

MOST_UNNAMED = 8
_HINT = "to choose the individuals, declare them: domain Thing = {a, b, c}"


class DomainSize:
    """Reasons again with an unnamed individual for each witness that the formulas may need."""

    def __init__(self, kb: KnowledgeBase, limits: Limits) -> None:
        self._kb, self._limits = kb, limits
        sort = kb.sorts.get(ast.IMPLICIT_DOMAIN)
        self._named = sort.individuals if sort and sort.span is None and not kb.definitions else ()
        self._theories: dict[int, Theory | None] = {}

    def behind_contradiction(self) -> Iterator[Diagnostic]:
        with contextlib.suppress(TooHardError):
            if self._named and self._needed and self._theory(self._needed):
                message = f"the contradiction depends on the domain's size: {self._extent}"
                yield warning(f"{message}, and with more individuals there is none", None, _HINT)

    def behind_answers(self, queries: Iterable[ast.Statement]) -> Iterator[Diagnostic]:
        for query in queries if self._named else ():
            unnamed = self._needed + max(_witnesses(query.formula, side) for side in (True, False))
            if not unnamed:
                continue
            subject = f"the answer to '{show(query.formula)}'"
            try:
                now, wider = self._status(query, 0), self._status(query, unnamed)
            except TooHardError:
                message = f"{subject} may depend on the domain's size: {self._extent}"
                yield Diagnostic(message, query.span, _HINT, "note")
                return
            if now != wider:
                message = f"{subject} depends on the domain's size: it is {now} as {self._extent}"
                yield warning(f"{message}, but {wider} with more individuals", query.span, _HINT)

    @property
    def _extent(self) -> str:
        return f"the domain has only {listing(self._named)}"

    @cached_property
    def _needed(self) -> int:
        rules = self._kb.rules
        return sum(_witnesses(r.formula, truth) for r in rules for truth in possible_truths(r))

    def _status(self, query: ast.Statement, unnamed: int) -> str:
        theory = self._theory(unnamed)
        return theory.answer(theory.ground(query))[0] if theory else "contradictory"

    def _theory(self, unnamed: int) -> Theory | None:
        """`None` if it is inconsistent."""
        if (unnamed := min(unnamed, MOST_UNNAMED)) not in self._theories:
            kb, name = self._kb, ast.IMPLICIT_DOMAIN
            sort = replace(kb.sorts[name], individuals=(*self._named, *[""] * unnamed))
            domains = {**kb.domains, name: Domain(name, name, range(len(sort)))}
            wider = replace(kb, sorts={**kb.sorts, name: sort}, domains=domains)
            theory = Theory(wider, kb.rules, self._limits)
            theory.assume_uniform_concepts()
            self._theories[unnamed] = None if theory.clash() else theory
        return self._theories[unnamed]


def _witnesses(formula: ast.Tree, holds: bool | None) -> int:
    """How many variables claim an individual if the formula has this truth; `None` is either."""
    opposite = None if holds is None else not holds
    match formula:
        case ast.Quantified(quantifier, bindings, body):
            claims = holds in (None, quantifier == "exists")
            return len(bindings) * claims + _witnesses(body, holds)
        case ast.Not(operand):
            return _witnesses(operand, opposite)
        case ast.Connective("->", (antecedent, conclusion)):
            return _witnesses(antecedent, opposite) + _witnesses(conclusion, holds)
        case ast.Connective(operator, operands):
            return sum(
                _witnesses(o, holds if operator in ("and", "or") else None) for o in operands
            )
    return 0
