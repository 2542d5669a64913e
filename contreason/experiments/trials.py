"""One run of a task, settled before any training: its settings, sources and recipe. No torch."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from contreason import bundled
from contreason.concepts.shortcut_analysis.catalogue import Catalogue
from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.datasets.examples.tables import ExampleTables
from contreason.datasets.folders import SAMPLE, data_folder
from contreason.diagnostics import Diagnostic, InputError
from contreason.experiments.shortcuts import catalogue_of, unguarded_shortcuts
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import load
from contreason.logic.checking import check
from contreason.settings.concept_tasks import ImageTask, SceneTask, TableTask
from contreason.settings.learners import ExampleSettings, LearnerSettings
from contreason.settings.tasks import KnowledgeTask, StoryTask, Task
from contreason.settings.training import Shared
from contreason.settings.validation import validate
from contreason.storage.documents import Recipe, recipe_of
from contreason.tables.folders import checksum_of

_NOT_THE_DATA = {"description", "strategies", "curricula", "settings", "presets", "adjust"}


class Trial:
    def __init__(
        self,
        task: Task,
        strategy: str | None,
        curriculum: str | Path | None,
        preset: str | None,
        data: str | Path | None,
        given: Mapping[str, Any],
    ) -> None:
        self.task, self.data = task, None if data is None else str(data)
        self.strategy = strategy or task.default_strategies[0]
        chosen = task.settings_for(preset, self.strategy, given)
        curriculum = (
            curriculum or chosen.pop("curriculum", None) or next(iter(task.curricula), None)
        )
        if isinstance(task, KnowledgeTask):
            curriculum = chosen["curriculum"] = str(curriculum or "completion")
        elif curriculum:
            raise InputError(
                "the stages of this task come from its data, so it takes no curriculum"
            )
        self.curriculum: str | None = (curriculum and str(curriculum)) or None
        self.settings: Shared = validate(task.schema_of_settings, chosen)
        self.published = {} if self.data == SAMPLE else task.published_for(self.strategy, chosen)
        if chosen.get("annotations") and chosen.get("supervision", 0) not in (0, "0", "advised"):
            raise InputError(
                "give either a share of examples to annotate or their number, not both"
            )

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        """That of the last stage."""
        if isinstance(self.task, KnowledgeTask | StoryTask):
            return load(self.task.knowledge)
        source = self.tables if isinstance(self.task, TableTask) else self.catalogue
        return source.perception.stages[-1]

    @cached_property
    def tables(self) -> ExampleTables:
        assert isinstance(self.task, TableTask)
        assert isinstance(self.settings, ExampleSettings)
        return ExampleTables(self.task, self.settings)

    @cached_property
    def catalogue(self) -> Catalogue:
        assert isinstance(self.task, ImageTask | SceneTask)
        return catalogue_of(self.task, self.settings.limits)

    @property
    def support(self) -> Support:
        is_own = isinstance(self.task, TableTask)
        return self.tables.support(self.settings.limits) if is_own else self.catalogue

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of the user's files. Every trial of a task has the same."""
        found = self.knowledge.checksums
        if isinstance(self.task, TableTask):
            return found | self.tables.checksums
        paths = (
            map(self.stories_file, ("train", "test")) if isinstance(self.task, StoryTask) else ()
        )
        return found | {str(path): checksum_of(path) for path in paths if path.is_file()}

    def recipe(self, checksums: Mapping[str, str] | None = None) -> Recipe:
        """It is the same wherever the files lie. `checksums` may come from another trial."""
        task = self.task.with_files(lambda path, _: Path(path).name)
        by_hand = self.curriculum and bundled.find(self.curriculum, "curricula")
        return recipe_of(
            self.settings,
            task=task.model_dump(mode="json", exclude={*_NOT_THE_DATA, "published"}),
            strategy=self.strategy,
            curriculum=checksum_of(by_hand) if by_hand else self.curriculum,
            data=[self.data == SAMPLE, *(checksums or self.checksums).values()],
        )

    def stories_file(self, split: str) -> Path:
        assert isinstance(self.task, StoryTask)
        path = data_folder(self.data)
        return path if path.is_file() else path / self.task.stories.replace("{split}", split)

    def warnings(self) -> list[Diagnostic]:
        settings = self.settings
        if not isinstance(settings, LearnerSettings):
            return check(self.knowledge) if isinstance(self.task, KnowledgeTask) else []
        own = self.tables.warnings if isinstance(self.task, TableTask) else []
        if settings.supervision or settings.annotations:
            return own
        try:
            return [*own, *unguarded_shortcuts(self.support)]
        except InputError:
            if isinstance(self.task, TableTask):
                return own
            raise
