"""A run's knowledge with one more file: revised, and planned for further training."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from contreason.curriculum.planning import stages_after
from contreason.curriculum.stage import CURRICULA, Stage
from contreason.diagnostics import Diagnostic, InputError, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import holds
from contreason.knowledge.definitions.unfolding import atoms_in
from contreason.knowledge.loading.assembly import reassembled
from contreason.knowledge.loading.sources import Reader, is_statement
from contreason.knowledge.row_rules import supervised_rules
from contreason.knowledge.split import hold_out, named_rows
from contreason.logic.checking import check_for_training
from contreason.logic.defaults.revision import merged, revise, without_retracted
from contreason.logic.graphs.horn import graph_rules
from contreason.rules.interpretation import Interpretation
from contreason.rules.state import RunState
from contreason.rules.teaching.doubts import forbidden_facts, narrowed_rules, refuse_clashes
from contreason.rules.teaching.revision import Revision
from contreason.rules.training import TrainingPlan
from contreason.settings.training import Settings
from contreason.settings.validation import validate
from contreason.storage.documents import checksum
from contreason.storage.manifests import as_bytes
from contreason.tables.files.frames import DataFrame

_SHAPING = ("hidden", "embedding", "encoder", "pretrained", "image_size", "graph_dimensions")


def lesson_readers(
    lesson: KnowledgeBase | str | Path, number: int, tables: Mapping[str, DataFrame] | None
) -> list[Reader]:
    """Text that could be no file's name stands for itself."""
    if isinstance(lesson, KnowledgeBase):
        return [Reader(layer, offline=True, is_new=True) for layer in lesson.layers]
    if isinstance(lesson, str) and is_statement(lesson):
        return [Reader.of_text(lesson, f"<lesson {number}>").with_tables(tables)]
    return [Reader.of_file(lesson).with_tables(tables)]


def plan_teaching(
    run: RunState, lesson: Sequence[Reader], changes: Mapping[str, Any]
) -> TrainingPlan:
    earlier = run.interpretation
    settings = _settings(earlier.settings, changes)
    whole = reassembled(earlier.source.layers, earlier.features, *lesson)
    _require_same_shapes(earlier.source, whole)
    _require_revisable(earlier.source, whole)
    # A fact stays retracted unless it is stated again.
    standing = {
        name: cases
        for name, cases in run.retracted.items()
        if name not in whole.newest and name in whole.layer_of
    }
    further = revise(without_retracted(whole, standing), settings.limits)
    retractions = merged(whole, standing, further)
    kb = without_retracted(whole, retractions)
    kb = replace(kb, notes=(*kb.notes, *_left_standing(kb)))
    if kb.evidence or kb.definitions:
        check_for_training(kb)  # What only grounding shows must stop a lesson before it is stored.
    decided = {name: len(sort) for name, sort in earlier.source.sorts.items()}
    fresh = hold_out(kb, settings.seed, settings.holdout, decided)
    held_out = {sort: rows | _still_held_out(earlier, kb, sort) for sort, rows in fresh.items()}
    before = {rule.name: rule for rule in earlier.source.trainable}
    old = {r.name for r in kb.trainable if r.name not in kb.newest or before.get(r.name) == r}
    old &= before.keys()
    known = [rule.name for rule in kb.trainable if rule.name in old]
    interpretation = earlier.successor(kb, settings, held_out)
    refuse_clashes(interpretation)
    revision, parent = Revision(earlier, interpretation), checksum(as_bytes(earlier.state()))
    forbidden = [
        *forbidden_facts(whole, kb, further, settings.limits),
        *narrowed_rules(whole, further),
    ]
    stages = _stages(revision, old)
    return TrainingPlan(revision, stages, known, retractions, parent, forbidden, run.lessons)


def _settings(earlier: Settings, changes: Mapping[str, Any]) -> Settings:
    """The number of stages and steps, and a hand-written curriculum, were for the old rules."""
    kept = earlier.model_dump(exclude={"stages", "steps"})
    if kept["curriculum"] not in CURRICULA:
        del kept["curriculum"]
    settings = validate(Settings, {**kept, **changes})
    for name in _SHAPING:
        if getattr(settings, name) != getattr(earlier, name):
            hint = "a new predicate can have its own size: predicate p(D) [hidden = (32, 32)]"
            raise InputError(f"'{name}' cannot change in a trained run", None, hint)
    return settings


def _require_same_shapes(before: KnowledgeBase, after: KnowledgeBase) -> None:
    for head in (head for definition in after.definitions for head in definition.heads):
        if head.symbol in before.symbols and not before.symbols[head.symbol].is_defined:
            hint = "teach it as a 'rule' or a 'fact', or define a new predicate"
            raise InputError(
                f"'{head.symbol}' is no defined predicate in this run", head.span, hint
            )
    for name, sort in before.sorts.items():
        grown = after.sorts[name].individuals if name in after.sorts else ()
        if sort.source != "inputs" and grown[: len(sort)] != sort.individuals:
            raise InputError(f"this file would renumber the individuals of '{name}'", sort.span)


def _require_revisable(before: KnowledgeBase, after: KnowledgeBase) -> None:
    grew = any(
        name not in before.sorts
        or len(sort) > len(before.sorts[name])
        or len(sort.corrections) > len(before.sorts[name].corrections)
        for name, sort in after.sorts.items()
    )
    is_alike = after.symbols == before.symbols and after.domains == before.domains
    if is_alike and not (after.newest or grew or before.layer_of.keys() - after.layer_of.keys()):
        raise InputError(f"'{after.layers[-1].root}' has nothing new to teach")
    for rule in after.rules:
        is_new_fact = rule.name in after.newest and rule.kind == "fact"
        if is_new_fact and after.is_crisp(rule.formula) and not holds(after, rule.formula, {}):
            hint = "a fixed predicate can only gain tuples; a 'closed' one can be revised"
            if any(after.symbols[atom.symbol].is_defined for atom in atoms_in(rule.formula)):
                hint = "a fact derives nothing; add a 'define', or replace or withdraw one"
            raise InputError("this fact contradicts what is fixed", rule.span, hint)


def _left_standing(kb: KnowledgeBase) -> list[Diagnostic]:
    """An edited copy of a file adds to the run; it does not take the old copy's place."""
    root = kb.layers[-1].root
    older = (rule for rule in kb.rules if rule.name not in kb.newest and rule.kind != "closed")
    names = [rule.name for rule in older if rule.span and rule.span.file == root]
    hint = "to drop a rule, teach 'withdraw NAME'; or train the file anew"
    message = (
        f"these rules of the earlier '{root}' still hold, at their old lines: {listing(names)}"
    )
    return [warning(message, None, hint)] if names else []


def _still_held_out(earlier: Interpretation, kb: KnowledgeBase, sort: str) -> frozenset[int]:
    """A row drawn at random joins the training rows once a rule names it."""
    named = named_rows(kb, sort)
    stated = kb.sorts[sort].is_for_testing
    return frozenset(r for r in earlier.held_out.get(sort, ()) if stated(r) or r not in named)


def _stages(revision: Revision, old: set[str]) -> list[Stage]:
    """The labels, then the new rules; or the old ones, if only rows are new or rules withdrawn.

    A stage has no steps if no network has to learn in it.
    """
    kb, settings = revision.interpretation.source, revision.interpretation.settings
    supervised = dict.fromkeys(rule.name for rule in supervised_rules(kb))
    first = [Stage(tuple(supervised), steps=None if revision.heads else 0)] if supervised else []
    options = settings.curriculum, settings.stages, settings.seed, settings.limits
    linked = dict.fromkeys(rule.name for rule in graph_rules(kb) if revision.graphs)
    first += [Stage(tuple(linked))] if linked else []
    rest = stages_after(kb, {*old, *supervised, *linked}, *options)
    are_left = any(not kb.symbols[name].in_graph for name in revision.symbols)
    if not rest and (are_left or not first):
        names = (r.name for r in kb.trainable if r.name not in supervised and r.name not in linked)
        rest = [Stage(tuple(filter(revision.rehearses, names)))]
    if (steps := revision.steps) is not None:
        rest = [replace(stage, steps=steps and (stage.steps or steps)) for stage in rest]
    return [*first, *rest]
