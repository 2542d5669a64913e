"""A task's reasoning shortcuts, found before any training. No torch."""

from __future__ import annotations

from itertools import groupby, zip_longest
from pathlib import Path

from contreason.concepts.perception import Perception
from contreason.concepts.shortcut_analysis.catalogue import Catalogue
from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.concepts.shortcut_analysis.maps import Maps, Shortcuts
from contreason.datasets.cle4evr.objects import CONCEPTS
from contreason.datasets.examples.tables import ExampleTables
from contreason.diagnostics import Diagnostic, InputError, warning
from contreason.logic.limits import BudgetError, Limits
from contreason.settings.concept_tasks import ImageTask, SceneTask, TableTask
from contreason.settings.learners import ExampleSettings
from contreason.settings.task_files import read_task
from contreason.settings.tasks import Task
from contreason.settings.validation import validate


def shortcuts(task: Task | str | Path, limits: Limits | None = None) -> Shortcuts:
    """After each stage, the maps of concept values that keep all labels right; and advice."""
    task, limits = read_task(task), limits or Limits()
    if isinstance(task, TableTask):
        return Maps(
            ExampleTables(task, validate(ExampleSettings, task.settings)).support(limits)
        ).result()
    if not isinstance(task, ImageTask | SceneTask):
        raise InputError("only a task with inputs and labels has concepts to take shortcuts with")
    return Maps(catalogue_of(task, limits)).result()


def unguarded_shortcuts(support: Support) -> list[Diagnostic]:
    """The warning for a run that annotates nothing, if the task has shortcuts."""
    try:
        maps = Maps(support).stages[-1].maps
    except BudgetError:
        return [warning("no concept is annotated, and this task's shortcuts are too many to count")]
    message = f"{maps:,} maps of the concepts fit all of this task's labels, and none is annotated"
    hint = "see 'contreason shortcuts', or pass --supervision advised"
    return [warning(message, None, hint)] if maps > 1 else []


def catalogue_of(task: ImageTask | SceneTask, limits: Limits) -> Catalogue:
    perception = Perception(task.knowledge, [stage.knowledge for stage in task.stage])
    of_scenes = {s.name: CONCEPTS[s.name] for s in perception.concepts if s.name in CONCEPTS}
    if isinstance(task, SceneTask) and len(of_scenes) < len(perception.concepts):
        raise InputError(f"the only concepts of a scene's objects are {' and '.join(CONCEPTS)}")
    concepts = task.concepts if isinstance(task, ImageTask) else of_scenes
    return Catalogue(perception, concepts, [stage.where for stage in task.stage], limits)


def worth_annotating(support: Support) -> list[tuple[int, int, int]]:
    """The stage, concept and value of each annotation: the advised, then all the others.

    A value that the labels pin down can still be missed by gradient descent, so the rest are taken
    from each stage in turn.
    """
    maps, names = Maps(support), [symbol.name for symbol in support.perception.concepts]
    by_stage = (list(own) for _, own in groupby(maps.first_seen, maps.first_seen.__getitem__))
    in_turn = (seen for turn in zip_longest(*by_stage) for seen in turn if seen is not None)
    values = dict.fromkeys([*maps.advice(), *in_turn])
    return [(maps.first_seen[seen], names.index(seen.concept), seen.value) for seen in values]
