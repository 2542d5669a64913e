"""A run's decisions as examples. This is the only part of induction that needs torch."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from contreason.concepts.task_run import TaskRun, open_task_run, recorded
from contreason.diagnostics import InputError
from contreason.induction.chains import Judge
from contreason.induction.examples.base import Examples
from contreason.induction.examples.concepts import ConceptRows
from contreason.induction.examples.rows import TableRows
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.row_rules import as_row_rules
from contreason.knowledge.shapes import is_defeasible
from contreason.language import syntax as ast
from contreason.logic.limits import Limits
from contreason.rules.deciding.prediction import Estimate
from contreason.rules.run import Run, open_run
from contreason.storage.reading import manifest_in
from contreason.tables.labels import UNKNOWN, Positions


def opened(folder: str | Path, encoder: str | None = None) -> Run | TaskRun:
    is_task = manifest_in(Path(folder))[1].get("kind") == "task"
    return (open_task_run if is_task else open_run)(folder, encoder=encoder)


def knowledge_of(run: Run | TaskRun) -> KnowledgeBase:
    return run.knowledge if isinstance(run, Run) else recorded(run)[0].stages[-1]


def decisions_of(run: Run | TaskRun, target: Symbol, limits: Limits) -> tuple[Examples, Positions]:
    """With each row's label."""
    if isinstance(run, TaskRun):
        return _of_task(run, target, limits)
    kb, sort = run.knowledge, run.knowledge.argument_sorts(target.name)[0]
    values = run._interpretation.row_model.decide_stored(sort.name).decisions.values
    held_out = np.array(sorted(run._interpretation.held_out[sort.name]), np.int64)
    is_member = np.isin(np.arange(len(sort)), kb.domains[target.domains[0]].members)
    wanted = np.where(is_member, values.pop(target.name), UNKNOWN)
    labels = np.full(len(sort), UNKNOWN) if target.labels is None else target.labels
    if not sort.features:
        values = {name: some for name, some in values.items() if kb.symbols[name].is_learned}
        if not values:
            message = f"the run has learned no other concept of '{sort.name}' to explain it by"
            raise InputError(message, target.span)
        found = {name: [some] for name, some in values.items()}
        return ConceptRows(kb, target, wanted, held_out, limits, found), labels
    if target.labels is None:
        kb = replace(kb, statements=tuple(r for r in kb.statements if _binds_new_rows(kb, r)))
    return TableRows(kb, target, wanted, held_out, limits), labels


def _binds_new_rows(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """The other rules and facts were the run's examples, and so stand in the place of labels."""
    if rule not in kb.trainable or is_defeasible(rule):
        return True
    parts = as_row_rules(kb, rule)
    return not isinstance(parts, str) and all(part.row is None for part in parts)


def _of_task(run: TaskRun, target: Symbol, limits: Limits) -> tuple[Examples, Positions]:
    perception, record = recorded(run)
    if record is None:
        hint = "train it again; if its labels have very many combinations, none are recorded"
        raise InputError("this run has not recorded its decisions", None, hint)
    kb = perception.stages[-1]
    labels = perception.labels(kb)
    sizes, place = [label.size for label in labels], labels.index(target)
    wanted, given = (
        np.where(joint < 0, UNKNOWN, np.unravel_index(joint.clip(0), sizes)[place])
        for joint in (record.decisions.long().numpy(), record.labels.long().numpy())
    )
    concepts = record.concepts.long().numpy()
    found = {
        s.name: [*concepts[:, :, place].T]
        for place, s in enumerate(perception.concepts)
        if s.name in kb.symbols
    }
    held_out = np.flatnonzero(record.is_held_out.numpy())
    return ConceptRows(kb, target, wanted, held_out, limits, found), given


def judge_of_triples(run: Run | TaskRun) -> Judge:
    def judge(triples: list[tuple[str, str, str]]) -> float:
        import pandas as pd

        assert isinstance(run, Run)
        rows = run.predict(pd.DataFrame(triples, columns=["head", "relation", "tail"]))
        pairs = zip(rows, triples, strict=True)
        estimates = (row.predicates[relation] for row, (_, relation, _) in pairs)
        return sum(isinstance(e, Estimate) and bool(e.decision) for e in estimates) / len(triples)

    return judge
