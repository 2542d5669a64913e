"""The one entry: from a file or a run to the examples, the search and the written file."""

from __future__ import annotations

from contextlib import nullcontext
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from contreason.arguments import check_arguments
from contreason.diagnostics import InputError, counted, warn
from contreason.induction import checks
from contreason.induction.chains import induce_chains
from contreason.induction.defaults import Found, find_defaults
from contreason.induction.examples.base import Examples
from contreason.induction.examples.rows import TableRows
from contreason.induction.results import Induced, share
from contreason.induction.search.tree import Bounds
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.knowledge.split import hold_out
from contreason.language.printer import show_name
from contreason.logic.limits import Limits
from contreason.settings.relevance import unused, warn_of
from contreason.storage.files import drafted
from contreason.tables.labels import UNKNOWN, Positions, agreement

if TYPE_CHECKING:
    from contreason.concepts.task_run import TaskRun
    from contreason.rules.run import Run

_HOLDOUT = 0.2


def induce(
    source: KnowledgeBase | Run | TaskRun | str | Path,
    target: str | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    max_rules: int | None = None,
    max_conditions: int | None = None,
    holdout: float | None = None,
    seed: int = 0,
    limits: Limits | None = None,
) -> Induced:
    """Finds short defaults with exceptions that explain a symbol's labels, or a run's decisions.

    The rules that are there stand, and the result adds only what is missing.

    Args:
        source: A `.fol` file or a `KnowledgeBase`; or a run, or its folder.
        target: A predicate, a concept, a task's label or a graph's relation. It may be left out if
            only one has labels, and on a graph for all its relations.
        out: A file to write the result's `text` to.
        overwrite: Whether to replace that file.
        max_rules: The most defaults to write.
        max_conditions: The most comparisons that they may have in all.
        holdout: The share of a table's rows that is only scored, unless a `split` column says
            which; by default a fifth. A run keeps its own.
        seed: For those rows, which `train` holds out too under that seed, and for the search.
        limits: The budgets of exact reasoning; by default `Limits()`.
    """
    check_arguments(induce, locals())
    for name, number in (("max_rules", max_rules), ("max_conditions", max_conditions)):
        if number is not None and number < 1:
            raise InputError(f"the argument '{name}' takes a whole number from 1 up, not {number}")
    if not (0 <= (holdout or 0) < 1 and 0 <= seed < 2**63):
        raise InputError("'holdout' must be at least 0 and less than 1, and 'seed' at least 0")
    bounds = Bounds(max_rules or inf, max_conditions or inf)
    path = None if out is None else Path(out)
    checks.require_no_input(path, source)
    with drafted(path, overwrite=overwrite) if path else nullcontext() as draft:
        induced = _induced(source, target, bounds, holdout, int(seed), limits or Limits(), path)
        if draft:
            draft.write_text(induced.text, encoding="utf-8")
    return induced


def _induced(
    source: KnowledgeBase | Run | TaskRun | str | Path,
    name: str | None,
    bounds: Bounds,
    holdout: float | None,
    seed: int,
    limits: Limits,
    out: Path | None,
) -> Induced:
    run: Run | TaskRun | None = None
    if isinstance(source, KnowledgeBase) or (
        isinstance(source, str | Path) and not Path(source).is_dir()
    ):
        kb = as_knowledge(source)
        warn(kb.notes)
        checks.require_no_input(out, kb)
    else:
        from contreason.induction import runs

        run = runs.opened(source) if isinstance(source, str | Path) else source
        kb = runs.knowledge_of(run)
    targets = checks.targets_in(kb, name, needs_labels=run is None)
    target, is_graph = targets[0], targets[0].in_graph
    idle = unused("holdout", "on a run or a graph", bool(run) or is_graph)
    warn_of(["holdout"] * (holdout is not None), idle)
    if is_graph:
        judge = None if run is None else runs.judge_of_triples(run)
        return induce_chains(kb, targets, bounds, seed, limits, judge)
    if run is not None:
        examples, labels = runs.decisions_of(run, target, limits)
    else:
        drawn = hold_out(kb, seed, _HOLDOUT if holdout is None else holdout)
        held_out = np.array(sorted(drawn[kb.argument_sorts(target.name)[0].name]), np.int64)
        examples = TableRows(kb, target, labels := np.asarray(target.labels), held_out, limits)
    checks.require_something_to_learn(examples, is_run=run is not None)
    found = find_defaults(examples, bounds, seed)
    warn(checks.doubts(examples, found, is_run=run is not None))
    return _described(examples, found, labels, is_run=run is not None)


def _described(examples: Examples, found: Found, labels: Positions, *, is_run: bool) -> Induced:
    training, held_out = examples.training, np.intersect1d(examples.held_out, examples.members)
    accuracy = agreement(labels[held_out], found.answers[held_out])
    fidelity = agreement(examples.wanted[held_out], found.answers[held_out]) if is_run else None
    origin = "a run's decisions on" if is_run else "the labels of"
    name = show_name(examples.target.name)
    lines = [f"# Induced for {name} from {origin} {counted(len(training), 'training row')}."]
    scores = (("accuracy", accuracy), ("fidelity", fidelity))
    if shown := [f"{word} {score:.3f}" for word, score in scores if score is not None]:
        lines.append(f"# On {counted(len(held_out), 'held-out row')}: {', '.join(shown)}.")
    for default, covers, value in zip(found.defaults, found.covers, found.values, strict=True):
        comment = f"Covers {counted(default.rows, 'row')}"
        comment += f", {share(default.right, default.rows)} right" * bool(default.rows)
        standing = training[(covers & (found.answers == value))[training]]
        if 0 < len(standing) < default.rows:
            right = share(int((examples.wanted[standing] == value).sum()), len(standing))
            comment += f"; without its exceptions {len(standing):,}, {right} right"
        if default.exception_to:
            comment += f". An exception to {show_name(default.exception_to)}"
        lines += ["", f"# {comment}.", default.line]
    return Induced(
        examples.target.name,
        "\n".join([*lines, ""]),
        len(found.defaults),
        found.conditions,
        accuracy,
        fidelity,
        len(held_out),
        int((found.answers[examples.members] == UNKNOWN).sum()),
        found.defaults,
    )
