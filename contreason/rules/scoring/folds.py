"""Cross-validates a knowledge file, with its rules and with its labels alone."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from contreason.arguments import check_arguments
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.knowledge.relations import Ids
from contreason.knowledge.split import hold_out, named_rows
from contreason.logic.rows.evidence import Rows
from contreason.rules.interpretation import Interpretation
from contreason.rules.scoring.evaluation import Evaluation, label_score, scored, stored_labels
from contreason.rules.training import first_plan
from contreason.settings.training import Settings
from contreason.settings.validation import validate
from contreason.tables.labels import UNKNOWN
from contreason.training.loop import Hooks


@dataclass(frozen=True)
class CrossValidation(Evaluation):
    """Of the decisions that each row got while it was held out.

    `without_rules` is the same for training on the labels alone. `accuracies` has, for each symbol
    and fold, the accuracy with the rules and without them. For functions, `errors` has the RMSE.
    """

    without_rules: Evaluation
    accuracies: dict[str, list[tuple[float, float]]]
    errors: dict[str, list[tuple[float, float]]] = field(default_factory=dict)


def cross_validate(
    knowledge: KnowledgeBase | str | Path,
    folds: int = 5,
    *,
    on_fold: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> CrossValidation:
    """Trains twice for each fold of the labelled rows: with the rules, and without them.

    Args:
        knowledge: A `.fol` file, the name of a bundled one, or a `KnowledgeBase`.
        folds: How many parts the rows are dealt into, class by class.
        on_fold: Is called with the number of trainings done, and their total.
        **settings: As for `train`.
    """
    check_arguments(cross_validate, locals())
    kb, chosen = as_knowledge(knowledge), validate(Settings, settings)
    sorts = {kb.argument_sorts(symbol.name)[0].name for symbol in kb.labelled}
    if len(sorts) != 1:
        hint = "a symbol takes labels as in 'predicate p(Row) from COLUMN'"
        raise InputError(
            f"cross-validation needs one domain with labels, not {len(sorts)}", None, hint
        )
    ids, turns = _dealt(kb, sort := sorts.pop(), folds, chosen.seed)
    rules = {rule.name for rule in kb.trainable if not rule.is_label}
    bare = replace(kb, statements=tuple(s for s in kb.statements if s.name not in rules))
    labels = stored_labels(kb.labelled, ids)
    plain = chosen.model_copy(update={"curriculum": "baseline", "stages": None})
    evaluations, scores = [], {name: np.zeros((folds, 2)) for name in labels}
    for side, (given, options) in enumerate([(kb, chosen), (bare, plain)]):
        probabilities, values, numbers = dict[str, Any](), dict[str, Any](), dict[str, Any]()
        for fold in range(folds):
            if on_fold:
                on_fold(side * folds + fold, 2 * folds)
            is_in = turns == fold
            trained = _trained_without(given, options, sort, ids[is_in])
            rows, found, _ = trained.row_model.decide_stored(sort, ids[is_in])
            for name, some in rows.values.items():
                numbers.setdefault(name, np.zeros((len(ids), some.shape[1])))[is_in] = some
            for name, some in found.probabilities.items():
                probabilities.setdefault(name, np.zeros((len(ids), some.shape[1])))[is_in] = some
                values.setdefault(name, np.zeros(len(ids), int))[is_in] = found.values[name]
            for name in labels:
                outcomes = (numbers | values)[name][is_in]
                scores[name][fold, side] = label_score(kb.symbols[name], ids[is_in], outcomes) or 0
        rows = Rows.stored(kb, ids)._replace(values=numbers)
        evaluations.append(scored(rows, sort, labels, probabilities, values))
    if on_fold:
        on_fold(2 * folds, 2 * folds)
    ruled, unruled = evaluations
    broken = {name: replace(rule, guaranteed=False) for name, rule in unruled.rules.items()}
    pairs = {name: [(a, b) for a, b in some.tolist()] for name, some in scores.items()}
    errors = {name: pairs.pop(name) for name in labels if kb.symbols[name].width}
    without = replace(unruled, rules=broken)
    return CrossValidation(ruled.metrics, ruled.rules, without, pairs, errors)


def _trained_without(kb: KnowledgeBase, settings: Settings, sort: str, ids: Ids) -> Interpretation:
    """With these rows held out, beside those that a `split` column sets aside."""
    held_out = hold_out(kb, settings.seed, 0)
    held_out[sort] |= set(ids.tolist())
    return first_plan(kb, settings, held_out=held_out).follow(Hooks()).interpretation


def _dealt(kb: KnowledgeBase, sort: str, folds: int, seed: int) -> tuple[Ids, Ids]:
    """The rows that are scored, and their folds. A row that a rule names stays in training."""
    labels = np.array([symbol.labels for symbol in kb.labelled]).T
    named = named_rows(kb, sort)
    labelled = np.flatnonzero((labels != UNKNOWN).any(1)).tolist()
    rows = [row for row in labelled if row not in named and not kb.sorts[sort].is_for_testing(row)]
    if not 2 <= folds <= len(rows):
        raise InputError(f"{len(rows)} labelled rows make from 2 to {len(rows)} folds, not {folds}")
    order = sorted(random.Random(seed).sample(rows, len(rows)), key=lambda r: labels[r].tolist())
    return np.array(rows), np.argsort(order) % folds
