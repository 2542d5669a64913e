"""The registry of the kinds of task, and the reading of a task file. No torch."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from contreason import bundled
from contreason.arguments import check_arguments
from contreason.concepts.shortcut_analysis.maps import Maps, Shortcuts
from contreason.datasets.babi.task import StoryExperiment
from contreason.datasets.cle4evr.task import SceneExperiment
from contreason.datasets.examples.task import TableExperiment
from contreason.datasets.experiment import Experiment
from contreason.datasets.knowledge.task import KnowledgeExperiment
from contreason.datasets.mnist.task import ImageExperiment
from contreason.datasets.stream.task import StreamExperiment
from contreason.datasets.task import Task
from contreason.diagnostics import InputError, listing
from contreason.logic.limits import Limits
from contreason.settings.validation import TomlFile, validate

KINDS: dict[str, type[Experiment]] = {
    "knowledge": KnowledgeExperiment,
    "examples": TableExperiment,
    "images": ImageExperiment,
    "scenes": SceneExperiment,
    "stories": StoryExperiment,
    "stream": StreamExperiment,
}


def shortcuts(task: Task | str | Path, limits: Limits | None = None) -> Shortcuts:
    """After each stage, the maps of concept values that keep all labels right; and advice.

    A map α fits if K(α(c), y) holds for the concepts c and label y of every example so far.

    Args:
        task: A task file of examples, images or scenes, or the name of a bundled one.
        limits: The budgets of the counting.
    """
    check_arguments(shortcuts, locals())
    return Maps(read_task(task).support(limits or Limits())).result()


def _kind_of(values: Mapping[str, Any]) -> str:
    """Of a task file that does not say."""
    stages = values["stage"] if isinstance(values.get("stage"), list) else []
    keys = {*values, *(key for stage in stages if isinstance(stage, dict) for key in stage)}
    if "examples" not in keys and keys & {"table", "stage_column"}:
        return "stream"
    return "examples" if keys & {"examples", "stage"} else "knowledge"


def read_task(name: Task | str | Path) -> Task:
    """The task, with the files it names found beside it or else among the bundled ones."""
    if isinstance(name, Task):
        return name
    file = TomlFile(name, "tasks")
    kind = str(file.values.get("kind", _kind_of(file.values)))
    if kind not in KINDS:
        raise InputError(f"no task is of the kind '{kind}'", file.locate("kind"), listing(KINDS))
    task = validate(KINDS[kind].schema, file.values | {"kind": kind}, file)
    tables = task.settings, *task.presets.values(), *(a.set for a in task.adjust)
    # The user's code is imported only where nothing else explains a setting.
    if unknown := {key for table in tables for key in table} - {*task.all_settings.model_fields}:
        for strategy in task.strategies:
            task = task.with_options_of(strategy, unknown)
    for settings in tables:
        validate(task.all_settings, settings, file)

    def located(relative: str, kind: str) -> str:
        beside = file.path.parent / relative.replace("\\", "/")
        if os.path.isfile(beside) or not kind:
            return str(beside)
        is_bundled = file.path.parent == bundled.folder("tasks") and kind != "curricula"
        return str(bundled.folder(kind) / relative) if is_bundled else relative

    return task.with_files(located)
