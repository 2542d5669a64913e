"""Warnings for stated probabilities that the rest of the file alters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import is_random
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.grounding.groups import rule_groups
from contreason.logic.limits import Limits, TooHardError
from contreason.logic.theory import Theory

_MOST_SHOWN = 5
_RELATIVE_TOLERANCE = 1e-3
_HINT = (
    "probabilistic facts are independent choices, and those combinations that break a rule or"
    " another fact are dropped; give probabilities only to formulas that are free of each other"
)


def altered_probabilities(kb: KnowledgeBase, limits: Limits) -> list[Diagnostic]:
    """The rules must be consistent."""
    found, notes = dict[str, Diagnostic](), []
    try:
        for fact, answer in _answers(kb, limits):
            stated = fact.probability or 0
            if abs(answer - stated) > _RELATIVE_TOLERANCE * min(stated, 1 - stated) + 1e-8:
                message = f"'{show(fact.formula)}' is stated with probability {stated:g}"
                message += f", but comes out at {answer:.4g}"
                found[fact.name] = warning(message, fact.span, _HINT)
    except TooHardError:
        message = "this file is too large for a quick test of its stated probabilities"
        notes.append(Diagnostic(message, None, "ask for each fact", "note"))
    if rest := [*found][_MOST_SHOWN:]:
        notes.insert(0, warning(f"further stated probabilities do not come back: {listing(rest)}"))
    return [*found.values()][:_MOST_SHOWN] + notes


def _answers(kb: KnowledgeBase, limits: Limits) -> Iterator[tuple[ast.Statement, float]]:
    stated = Counter(r.formula for r in kb.trainable if is_random(r))
    # A formula that is given two probabilities has a warning of its own.
    tested = {formula for formula, count in stated.items() if count == 1}
    groups = rule_groups(kb, kb.trainable) if tested else []
    rules = [rule for some in groups if any(r.formula in tested for r in some) for rule in some]
    if rules:
        theory = Theory(kb, rules, limits)
        theory.assume_uniform_concepts()
        for fact in rules:
            if is_random(fact) and fact.formula in tested:
                yield fact, theory.probability_of(fact)
