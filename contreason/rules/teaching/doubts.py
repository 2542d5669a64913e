"""What a lesson says that the run cannot believe, or does not, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from contreason.diagnostics import Diagnostic, InputError, counted, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.row_rules import as_row_rules, is_bound, row_rules
from contreason.knowledge.shapes import is_defeasible
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.checking import check_for_training
from contreason.logic.defaults.revision import Retractions
from contreason.logic.graphs.guards import for_consistency
from contreason.logic.grounding.groups import kinds_of, rule_groups
from contreason.logic.limits import Limits
from contreason.logic.rows.bounds import Bounds
from contreason.logic.rows.evidence import Rows, distinct_rows
from contreason.logic.theory import Theory
from contreason.rules.asking import measures
from contreason.rules.deciding.row_model import Decided
from contreason.rules.interpretation import Interpretation
from contreason.rules.scoring.compliance import compliance
from contreason.tables.labels import UNKNOWN


def new_warnings(before: KnowledgeBase, after: KnowledgeBase) -> list[Diagnostic]:
    """Those that the knowledge did not deserve before. A note that a test was skipped is kept."""
    found, known = check_for_training(after), set[Diagnostic]()
    if any(doubt.severity == "warning" for doubt in found):
        with suppress(InputError):  # The lesson may have mended a fault.
            known = {doubt for doubt in check_for_training(before) if doubt.severity == "warning"}
    return [doubt for doubt in found if doubt not in known]


def refuse_clashes(later: Interpretation) -> None:
    """A new strict rule must leave every stored row a decision."""
    kb = later.source
    stated = [rule for rule in _stated(kb) if not is_defeasible(rule)]
    for sort in (sort for sort in kb.sorts.values() if Bounds(kb, sort.name, stated).rules):
        if sort.is_observed:
            clashes = later.row_model.decide_stored(sort.name).clashes()
            for names in dict.fromkeys(map(tuple, clashes.values())):
                rows = [sort.constant(row).name for row in clashes if (*clashes[row],) == names]
                _refuse([rule for rule in kb.trainable if rule.name in names], stated, rows)
    for sort in (sort for sort in kb.sorts.values() if row_rules(kb, stated, sort.name)):
        for rules in later.decider(sort.name).theories:
            patterns = rules.patterns(Rows.all_of(kb, sort.name))
            first, kinds = distinct_rows(patterns)
            for kind, row in enumerate(first.tolist()):
                clash = rules.given(patterns[row].tobytes()).clash()
                written = [rules.written(rule, row).statement for rule in clash]
                alike = np.flatnonzero(kinds == kind)[:3].tolist() if written else ()
                _refuse(written, stated, [sort.constant(other).name for other in alike])


def _refuse(clashing: list[ast.Statement], stated: list[ast.Statement], rows: list[str]) -> None:
    if new := [rule for rule in clashing if rule in stated]:
        names = [rule.name for rule in clashing if rule is not new[-1]]
        raise InputError(
            f"'{new[-1].name}' contradicts {listing(names) or 'itself'}, "
            f"on rows such as {listing(rows[:3])}",
            new[-1].span,
            "for an exception, write 'default' in both; or withdraw one of them",
        )


def forbidden_facts(
    whole: KnowledgeBase, kb: KnowledgeBase, retracted: Retractions, limits: Limits
) -> Iterator[Diagnostic]:
    """The lesson's own facts that are `retracted`. `whole` still has them, and `kb` has not."""
    for fact in (
        rule for rule in whole.rules if rule.name in retracted and rule.name in whole.newest
    ):
        strict = (
            r for r in kb.trainable if not (is_defeasible(r) or r.is_label or r.name == fact.name)
        )
        group = next(rules for rules in rule_groups(kb, [*strict, fact]) if fact in rules)
        tested = for_consistency(replace(kb, statements=tuple(group)), limits)
        clash = Theory(tested, tested.rules, limits, among=kinds_of(tested, tested.rules)).clash()
        names = listing(rule.name for rule in clash if rule.name != fact.name) or "the strict rules"
        message = f"'{fact.name}' is retracted where it contradicts {names}"
        yield warning(message, fact.span, "to keep it, withdraw that rule or make it a default")


def narrowed_rules(whole: KnowledgeBase, retracted: Retractions) -> Iterator[Diagnostic]:
    """The earlier rules that yield to the lesson on stored rows, but also bind new ones."""
    for rule in (r for r in whole.rules if r.name in retracted and r.name not in whole.newest):
        parts = as_row_rules(whole, rule)
        if not isinstance(parts, str) and parts[0].row is None:
            rows = counted(len(retracted[rule.name]), "stored row")
            yield warning(
                f"'{rule.name}' contradicts this lesson on {rows}, where it is retracted; "
                "it still binds new rows",
                rule.span,
                "withdraw it, or write 'default', if new rows have such exceptions too",
            )


def unbelieved(
    earlier: Interpretation, later: Interpretation, decided: Mapping[str, Decided]
) -> Iterator[Diagnostic]:
    """`decided` has the later run's decisions on the stored rows of each sort."""
    kb = later.source
    for rule in _stated(kb):
        is_trained = not (is_defeasible(rule) or is_bound(kb, rule))
        if is_trained and isinstance(reason := as_row_rules(kb, rule), str):
            yield from _not_learned(later, rule, reason)
    defaults = tuple(rule for rule in _stated(kb) if rule.kind == "default")
    for sort, (rows, decisions, _) in decided.items():
        only = rows._replace(kb=replace(kb, statements=defaults))
        kept = compliance(only, sort, {}, decisions.values)
        for rule in (rule for rule in defaults if rule.name in kept):
            applies, broken = kept[rule.name].applies, kept[rule.name].broken_by_decisions
            if 2 * broken > applies:
                yield warning(
                    f"'{rule.name}' is not believed on {broken:,} of the {applies:,} rows that it "
                    "applies to: their labels, or other rules, outweigh it",
                    rule.span,
                    "against labels, write 'rule' in place of 'default'; against a strict rule, "
                    "teach that rule again under its name, with the exception in its condition",
                )
        for name, values in decisions.values.items():
            yield from _unheeded_labels(earlier.source, kb, name, values)


def _stated(kb: KnowledgeBase) -> list[ast.Statement]:
    return [rule for rule in kb.trainable if rule.name in kb.newest and not rule.is_label]


def _not_learned(later: Interpretation, rule: ast.Statement, reason: str) -> Iterator[Diagnostic]:
    guarded = next(other for other in later.guarded.trainable if other.name == rule.name)
    case = measures.weakest_case(later, guarded.formula)
    truth = measures.measure(later, ast.query(case))[0]
    if abs(truth - (1 if rule.probability is None else rule.probability)) > 0.5:
        yield warning(
            f"'{rule.name}' is not believed: {show(case)} has the truth {truth:.2f}",
            rule.span,
            f"it is only trained, since {reason}; more --steps may help",
        )


def _unheeded_labels(
    before: KnowledgeBase, kb: KnowledgeBase, name: str, values: np.ndarray
) -> Iterator[Diagnostic]:
    labels, old = kb.symbols[name].labels, name in before.symbols and before.symbols[name].labels
    if labels is None or not isinstance(old, np.ndarray):
        return
    corrected = np.flatnonzero((old != labels[: len(old)]) & (old != UNKNOWN))
    if len(missed := corrected[labels[corrected] != values[corrected]]):
        names = (kb.argument_sorts(name)[0].constant(row).name for row in missed.tolist())
        yield warning(
            f"{len(missed):,} of the {len(corrected):,} corrected labels of '{name}' are not what "
            f"their rows are decided: {listing(names, 3)}",
            None,
            "a label is one example among the others; to settle a row, state a 'fact' about it",
        )
