"""The lessons that a run has had, with what each changed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from contreason.diagnostics import Diagnostic
from contreason.knowledge.base import KnowledgeBase
from contreason.language.printer import show_name, show_statement
from contreason.rules.interpretation import Interpretation
from contreason.rules.teaching.doubts import unbelieved
from contreason.rules.teaching.moved import DecisionChange, decision_changes, on_stored_rows


@dataclass(frozen=True)
class Lesson:
    """What one layer brought. Number 0 is the first training.

    `statements` has each one's text by its name, and `rows` counts each domain's new individuals.
    `trained` are the symbols whose weights moved. `unbelieved` says what of the lesson is not
    believed, and why. Only the first three fields are known of a lesson stored in format 1.
    """

    number: int
    source: str
    statements: dict[str, str]
    withdrawn: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    trained: list[str] = field(default_factory=list)
    decisions: dict[str, DecisionChange] = field(default_factory=dict)
    unbelieved: list[str] = field(default_factory=list)


def statements_of(kb: KnowledgeBase, layers: range) -> dict[str, str]:
    """Those that these layers brought, as far as they still stand."""
    rules = (
        rule
        for rule in (*kb.definitions, *kb.rules, *kb.evidence)
        if kb.layer_of.get(rule.name) in layers
    )
    return {r.name: f"{r.kind} {show_name(r.name)}: {show_statement(r)}" for r in rules}


def unrecorded(kb: KnowledgeBase, count: int) -> list[Lesson]:
    """The first `count` layers, of which a run holds no more than their text."""
    return [Lesson(n, kb.layers[n].root, statements_of(kb, range(n, n + 1))) for n in range(count)]


def recorded(
    earlier: Interpretation, later: Interpretation, trained: list[str], doubts: Sequence[Diagnostic]
) -> tuple[Lesson, list[Diagnostic]]:
    """The lesson between two runs, and the `doubts` about it with all that is not believed."""
    before, kb, decided = earlier.source, later.source, on_stored_rows(later)
    found = [*doubts, *unbelieved(earlier, later, decided)]
    added = {name: len(sort) - len(before.sorts.get(name, ())) for name, sort in kb.sorts.items()}
    return Lesson(
        len(kb.layers) - 1,
        kb.layers[-1].root,
        statements_of(kb, range(len(before.layers), len(kb.layers))),
        [name for name in before.layer_of if name not in kb.layer_of],
        {name: count for name, count in added.items() if count},
        trained,
        decision_changes(earlier, later, decided),
        [doubt.message for doubt in found],
    ), found
