"""What induction refuses, and what it warns of."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from contreason.diagnostics import Diagnostic, InputError, counted, listing, suggest, warning
from contreason.induction.defaults import Found
from contreason.induction.examples.base import Examples
from contreason.induction.examples.rows import TableRows
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.loading.rows.features import NOT_A_NUMBER
from contreason.language.printer import show_name
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS, WEIGHTS
from contreason.tables.labels import UNKNOWN

MAX_VALUES = 200
_ENOUGH_ROWS = 20
"""Among fewer, a column may match the labels by chance."""


def require_no_input(out: Path | None, source: object) -> None:
    read = [*map(Path, source.checksums)] if out and isinstance(source, KnowledgeBase) else []
    if isinstance(source, str | Path):
        read = [Path(source, name) for name in ("", MANIFEST, WEIGHTS, RESULTS, CHECKPOINT)]
    if out and out.is_file() and any(path.is_file() and out.samefile(path) for path in read):
        raise InputError(f"'{out}' is an input of this command", None, "choose another --out")


def targets_in(kb: KnowledgeBase, name: str | None, *, needs_labels: bool) -> list[Symbol]:
    """The symbol of that name; or else the only one with labels, or all of a graph's relations."""
    learned = {s.name: s for s in kb.symbols.values() if s.is_learned}
    labelled = [s for s in learned.values() if (s.source or s.kind == "label") and not s.is_real]
    relations = [symbol for symbol in learned.values() if symbol.in_graph]
    if name is None and len(labelled) != 1:
        if relations and not labelled:
            return relations
        names = listing(symbol.name for symbol in labelled or learned.values())
        raise InputError(
            "name the symbol to explain with --target", None, names and f"one of {names}"
        )
    if name is not None and name not in kb.symbols:
        hint = suggest(name, learned) or f"the learned ones are {listing(learned) or 'none'}"
        if sort := next((sort for sort in kb.sorts.values() if sort.find(name)), None):
            declaration = f"concept y({show_name(sort.name)}) from {show_name(name)}"
            hint = f"that is a column: name the symbol that it labels, or declare: {declaration}"
        raise InputError(f"there is no symbol '{name}'", None, hint)
    target = labelled[0] if name is None else kb.symbols[name]
    if not target.in_graph:
        _require_usable(kb, target, needs_labels)
    return [target]


def _require_usable(kb: KnowledgeBase, target: Symbol, needs_labels: bool) -> None:
    name, span = target.name, target.span
    if not target.is_learned:
        kind = "defined" if target.is_defined else "fixed"
        raise InputError(f"'{name}' is {kind}, so there is nothing to learn about it", span)
    if target.is_real:
        hint = "declare a predicate for a range, as in: predicate high(Row) from price > 100"
        raise InputError(f"'{name}' is about real numbers, and defaults need classes", span, hint)
    if target.size > MAX_VALUES:
        raise InputError(f"'{name}' has {target.size:,} values; the limit is {MAX_VALUES}", span)
    if target.kind == "label":
        if needs_labels:
            hint = "train the task with 'contreason run', and induce from that run"
            raise InputError(
                f"'{name}' is a task's label, and this file has no examples", span, hint
            )
        return
    if len(target.domains) != 1:
        hint = "for chains of relations, read them with a 'graph' line"
        raise InputError(f"'{name}' is not about one row, and is no graph's relation", span, hint)
    sort = kb.argument_sorts(name)[0]
    if needs_labels and target.source is None:
        declaration = f"{target.kind} {show_name(name)}({show_name(target.domains[0])})"
        hint = f"write '{declaration} from COLUMN', or induce from a run that has learned it"
        raise InputError(f"'{name}' has no labels", span, hint)
    if not sort.features and (needs_labels or not sort.images):
        hint = "add 'features all'" if sort.tables else "its domain must be a table"
        hint = "train a run, and induce from that" if sort.images else hint
        hint = "name one of the task's labels" if sort.source == "inputs" else hint
        raise InputError(f"'{sort.name}' has no columns to explain '{name}' by", sort.span, hint)


def require_something_to_learn(examples: Examples, *, is_run: bool) -> None:
    target, wanted = examples.target, examples.wanted[examples.training]
    name, values = target.name, np.unique(wanted)
    if not len(values):
        raise InputError(f"no training row has a {'decision' if is_run else 'label'} for '{name}'")
    if len(values) == 1:
        value = target.choices[values[0]]
        shown = f"'{value}'" if target.values else str(value).lower()
        subject = f"the run decides that '{name}'" if is_run else f"'{name}'"
        message = (
            f"{subject} is constant: it is {shown} in all {counted(len(wanted), 'training row')}"
        )
        raise InputError(message, target.span, "defaults need rows of at least two classes")
    if is_run or len(wanted) < _ENOUGH_ROWS:
        return
    for column in examples.columns:
        bins = column.bins[examples.training]
        is_copy = len(np.unique(bins * target.size + wanted)) == len(np.unique(bins)) == len(values)
        texts = {condition.text for condition in column.conditions}
        if is_copy and not any(texts.intersection(rule.conditions) for rule in examples.stated):
            message = f"'{column.name}' gives '{name}' away: it has one value for each label"
            raise InputError(message, target.span, _without(column.name))


def doubts(examples: Examples, found: Found, *, is_run: bool) -> Iterator[Diagnostic]:
    target, training = examples.target, examples.training
    if count := int((found.answers[examples.members] == UNKNOWN).sum()):
        message = f"your rules leave {counted(count, 'row')} with no answer for '{target.name}'"
        yield warning(message, target.span, "'ask --why' shows which of them disagree")
    if not isinstance(examples, TableRows) or target.source is None:
        return
    is_perfect = (found.answers == examples.wanted)[training].all()
    is_enough = len(training) >= _ENOUGH_ROWS
    if is_perfect and is_enough and len(found.columns) == 1 and not examples.stated:
        message = f"'{found.columns[0]}' alone decides every training row"
        yield warning(
            f"{message}, so it may give '{target.name}' away", None, _without(found.columns[0])
        )
    unseen = [title for title, why in examples.sort.left_out.items() if why == NOT_A_NUMBER]
    if unseen and not is_run:
        message = f"these columns are no features, so no condition reads them: {listing(unseen)}"
        yield warning(message, examples.sort.span, "add 'features all'")


def _without(title: str) -> str:
    return f"if new rows will not have it, write: features all except ({show_name(title)})"
