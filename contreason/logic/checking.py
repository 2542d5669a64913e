"""Every warning about a knowledge base."""

from __future__ import annotations

import contextlib
from pathlib import Path

from contreason.arguments import check_arguments
from contreason.diagnostics import Diagnostic
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.checks import pitfalls
from contreason.knowledge.checks.vacuity import vacuous_statements
from contreason.knowledge.definitions.pitfalls import definition_pitfalls, unfitted_chances
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.logic.consequences import Consequences
from contreason.logic.defaults.revision import with_consistent_labels
from contreason.logic.definitions.open_goals import instances_of
from contreason.logic.domain_size import DomainSize
from contreason.logic.graphs.chaining import chaining_of
from contreason.logic.graphs.guards import for_consistency
from contreason.logic.grounding.groups import kinds_of, rule_groups
from contreason.logic.limits import QUICK, Limits, TooHardError
from contreason.logic.rows.bounded_labels import overruled_labels
from contreason.logic.stated_chances import altered_probabilities
from contreason.logic.theory import Theory, contradiction


def check(knowledge: KnowledgeBase | str | Path, limits: Limits = QUICK) -> list[Diagnostic]:
    """The warnings about a knowledge base. Its errors are raised when it is loaded.

    Args:
        knowledge: A knowledge base, a `.fol` file, or the name of a bundled one.
        limits: The budgets for the test of consistency. Past them, a note stands in for it.
    """
    check_arguments(check, locals())
    kb = as_knowledge(knowledge)
    return [*check_for_training(kb, limits), *unfitted_chances(kb)]


def check_for_training(kb: KnowledgeBase, limits: Limits = QUICK) -> list[Diagnostic]:
    """All but that a chance is not fitted, since training learns it."""
    warnings = [*kb.notes, *pitfalls.featureless_tables(kb), *pitfalls.rules_about_test_rows(kb)]
    warnings += [*pitfalls.total_rows(kb), *vacuous_statements(kb, limits.groundings)]
    warnings += definition_pitfalls(kb)
    # Where inputs or labels are declared, the evidence is in data that the file does not hold.
    has_own_data = all(sort.source != "inputs" for sort in kb.sorts.values())
    if has_own_data and all(symbol.kind != "label" for symbol in kb.symbols.values()):
        warnings += pitfalls.one_sided_predicates(kb)
    for sort in kb.sorts.values():
        if twins := pitfalls.twin_rows(sort):
            warnings += pitfalls.inseparable_rows(kb, sort, twins, _labels(kb, limits))
    warnings += overruled_labels(kb)
    try:
        warnings += chaining_of(kb, Limits()).warnings()
        kb = for_consistency(kb, Limits())
        consistent = with_consistent_labels(kb, limits)
        warnings += consistent.notes[len(kb.notes) :]
        alike = kinds_of(consistent, kb.trainable) if kb.trainable == kb.rules else None
        theory = Theory(consistent, kb.rules, limits, among=alike)
        if clashing := theory.clash():
            if any(rule.is_label for rule in clashing):
                # Labels yield to strict rules, unless those clash among themselves on some row.
                stated = [rule for rule in kb.rules if not rule.is_label]
                clashing = Theory(consistent, stated, limits, among=alike).clash() or clashing
            warnings.append(contradiction(clashing, "warning"))
            warnings += DomainSize(kb, limits).behind_contradiction()
        else:
            warnings += theory.ranking.warnings
            _try_the_program(consistent, limits)
            warnings += altered_probabilities(consistent, limits)
            warnings += DomainSize(kb, limits).behind_answers(kb.queries)
    except TooHardError:
        message = "the consistency test was skipped, since this file is too large for a quick one"
        warnings.append(Diagnostic(message, None, "raise --max-groundings, or use 'ask'", "note"))
    return warnings


def _try_the_program(kb: KnowledgeBase, limits: Limits) -> None:
    """Raises what only grounding shows, such as impossible evidence."""
    if kb.evidence or kb.definitions:
        theory = Theory(kb, kb.rules if kb.evidence else (), limits)
        theory.observe(kb.evidence)
        theory.instances(
            q for query in kb.queries for q in instances_of(theory.grounder.data, query)
        )


def _labels(kb: KnowledgeBase, limits: Limits) -> pitfalls.Labels:
    """What the facts say of each row and, if that is quickly found, what the rules conclude."""
    labels = pitfalls.stated_labels(kb)
    for rules in rule_groups(kb, kb.trainable):
        with contextlib.suppress(TooHardError):
            for symbol, arguments, basis, target in Consequences(kb, rules, limits).conclusions():
                if basis == "decided" and len(arguments[0]) == 1 and not kb.symbols[symbol].values:
                    truths = labels.setdefault(symbol, {})
                    truths.update((row, target[1] == 1) for (row,) in arguments)
    return labels
