"""Warnings for what ruins training without any error."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import MAX_CASES, TooManyCasesError
from contreason.knowledge.facts import stated_literals
from contreason.knowledge.shapes import (
    concluded,
    named_individuals,
    possible_truths,
    shape_of,
    signed_atoms,
)
from contreason.knowledge.sorts import Sort

Labels = dict[str, dict[int, bool]]
"""For each predicate of one argument, what the knowledge says of some rows."""


def _evidence(kb: KnowledgeBase) -> dict[str, set[bool]]:
    """For each learned symbol, the truths that some rule or fact concludes for it."""
    signs: dict[str, set[bool]] = {name: set() for name, s in kb.symbols.items() if not s.fixed}
    # A graph's triples are ranked above the others, which stands in for negative evidence.
    signs |= {name: {False, True} for relations in kb.graphs.values() for name in relations}
    for rule in kb.trainable:
        conclusion = shape_of(rule.formula).conclusion
        for atom, sign in signed_atoms(rule.formula if kb.is_crisp(conclusion) else conclusion):
            if atom.symbol in signs:
                signs[atom.symbol] |= {sign == truth for truth in possible_truths(rule)}
    return signs


def one_sided_predicates(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    # What a definition reads is taught through it.
    read = {atom.symbol for one in kb.program.conditions() for atom in kb.learned_atoms(one)}
    for name, signs in _evidence(kb).items():
        if (symbol := kb.symbols[name]).is_defined or name in read:
            continue
        if not signs:
            yield warning(
                f"no rule or fact teaches '{name}', so its network would give arbitrary answers",
                symbol.span,
                "state facts about it, or declare it a 'fixed predicate'",
            )
        elif signs == {True} and symbol.domains:
            yield warning(
                f"'{name}' has only positive evidence, so it may become true of everything",
                symbol.span,
                "say where it is false, or declare it a 'closed predicate'",
            )
        elif signs == {False} and symbol.domains:
            yield warning(
                f"'{name}' has only negative evidence, so it may become false of everything",
                symbol.span,
                "say where it is true",
            )


def featureless_tables(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    for sort in kb.sorts.values():
        if sort.source == "table" and not sort.is_observed:
            message = f"'{sort.name}' has no feature, so each row gets a learned embedding"
            yield warning(
                message,
                sort.span,
                "nothing learned will carry over to new rows; 'features all' takes text too",
            )


def total_rows(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    for sort in (sort for sort in kb.sorts.values() if len(sort.tables) == 1 and len(sort) > 3):
        columns = [column for column in sort.columns if column.dtype == float]
        sums = (math.isclose(np.nansum(c[:-1]), c[-1], rel_tol=1e-6) for c in columns)
        if any(column[-1] > 1 for column in columns) and all(sums):
            message = "this row is the total of those above it, but counts as an individual"
            yield warning(message, sort.tables[0].span(len(sort) - 1, 0), "delete it")


def rules_about_test_rows(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    for rule in kb.trainable if any(any(s.splits) for s in kb.sorts.values()) else ():
        for named in named_individuals(rule.formula):
            if (sort := kb.sorts[named.sort]).is_observed and sort.is_for_testing(named.index):
                message = f"'{named.name}' is a test row, so training leaves out '{rule.name}'"
                yield warning(message, named.span)


def twin_rows(sort: Sort) -> list[list[int]]:
    """The groups of rows that have the same features."""
    groups: dict[object, list[int]] = {}
    checksums = [picture.checksum for picture in sort.images]
    for row, features in enumerate(checksums or zip(*sort.columns, strict=True)):
        groups.setdefault(features, []).append(row)
    return [rows for rows in groups.values() if len(rows) > 1]


def stated_labels(kb: KnowledgeBase) -> Labels:
    labels: Labels = {}
    for rule in kb.trainable:
        shape = shape_of(rule.formula)
        unary = any(len(kb.symbols[name].domains) == 1 for name in concluded(kb, rule))
        rows = max((len(kb.domain_of(binding).members) for binding in shape.bindings), default=1)
        affordable = min(max(rows, 10**5), MAX_CASES)
        with contextlib.suppress(TooManyCasesError):
            for symbol, arguments, sign in stated_literals(kb, rule, affordable) if unary else ():
                if len(arguments) == 1 and not kb.symbols[symbol].fixed:
                    labels.setdefault(symbol, {})[arguments[0]] = sign
    return labels


def inseparable_rows(
    kb: KnowledgeBase, sort: Sort, twins: list[list[int]], labels: Labels
) -> Iterator[Diagnostic]:
    for name, truths in labels.items():
        # Real labels are noisy.
        if kb.argument_sorts(name)[0] is not sort or kb.symbols[name].source:
            continue
        clashes = []
        for rows in twins:
            sides = [[row for row in rows if truths.get(row) is side] for side in (True, False)]
            if all(sides):
                true, false = (listing((sort.constant(r).name for r in side), 20) for side in sides)
                clashes.append(f"true of {true} but false of {false}")
        if clashes:
            more = f"; and {len(clashes) - 20} more groups" if len(clashes) > 20 else ""
            yield warning(
                f"rows with identical features differ on '{name}': {'; '.join(clashes[:20])}{more}",
                kb.symbols[name].span,
                "no network can tell them apart; add a feature that does",
            )
