"""Reads a task file of any kind."""

from __future__ import annotations

import os
from pathlib import Path

from contreason import bundled
from contreason.diagnostics import InputError, listing
from contreason.settings.concept_tasks import ImageTask, SceneTask, TableTask
from contreason.settings.tasks import KnowledgeTask, StoryTask, Task
from contreason.settings.validation import TomlFile, validate

_KINDS: dict[str, type[Task]] = {
    "knowledge": KnowledgeTask,
    "examples": TableTask,
    "images": ImageTask,
    "scenes": SceneTask,
    "stories": StoryTask,
}


def read_task(name: Task | str | Path) -> Task:
    """The task, with the files it names found beside it or else among the bundled ones."""
    if isinstance(name, Task):
        return name
    file = TomlFile(name, "tasks")
    has_examples = "examples" in file.values or "stage" in file.values
    kind = str(file.values.get("kind", "examples" if has_examples else "knowledge"))
    if kind not in _KINDS:
        raise InputError(f"no task is of the kind '{kind}'", file.locate("kind"), listing(_KINDS))
    task = validate(_KINDS[kind], file.values | {"kind": kind}, file)
    for settings in (task.settings, *task.presets.values(), *(a.set for a in task.adjust)):
        validate(task.schema_of_settings, settings, file)

    def located(relative: str, kind: str) -> str:
        beside = file.path.parent / relative.replace("\\", "/")
        if os.path.isfile(beside) or not kind:
            return str(beside)
        is_bundled = file.path.parent == bundled.folder("tasks") and kind == "kb"
        return str(bundled.folder(kind) / relative) if is_bundled else relative

    return task.with_files(located)
