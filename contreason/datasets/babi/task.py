from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from contreason import bundled
from contreason.cache import data_folder
from contreason.datasets.babi.patterns import Patterns
from contreason.datasets.babi.sample import generated_stories
from contreason.datasets.babi.stories import Story, parse_stories, read_stories
from contreason.datasets.experiment import Experiment, Trained
from contreason.datasets.task import SAMPLE, Task
from contreason.diagnostics import InputError
from contreason.settings.relevance import Unused, unused
from contreason.settings.training import FUZZY_SETTINGS, Count, Share, Shared, Width
from contreason.tables.files.folders import checksum_of

if TYPE_CHECKING:
    from contreason.training.loop import Hooks

_SAMPLE_STORIES = 200
_DEFAULT_PATTERNS = "babi.patterns"
_OF_NETWORKS = "steps learning_rate hidden embedding device"


class StorySettings(Shared):
    """Here `steps` is for each sentence, and `rehearsal` the share that `random` draws."""

    steps: Annotated[int, Field(ge=0)] = 60
    learning_rate: Annotated[float, Field(gt=0, le=1e6)] = 0.015
    rehearsal: Share = 0.3
    hidden: tuple[Width, ...] = (48,)
    embedding: Width = 8
    split: Literal["train", "test"] = "test"
    stories: Count | None = None


class StoryTask(Task):
    """`stories` is a path under the data folder, with `{split}` for `train` or `test`.

    Without `--data`, a file beside the task's own comes first.
    """

    schema_of_settings = StorySettings
    known_strategies = ("revision", "untrained", "none", "random", "all", "symbolic")
    validating: ClassVar = {"split": "train"}
    chief_metric = "accuracy"
    files: ClassVar = {**Task.files, "patterns": "patterns"}

    stories: str
    patterns: str | None = None
    has_sample: bool = False
    _folder: str = "."

    @model_serializer(mode="wrap")
    def _as_stored(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Stored recipes have no key for the default patterns."""
        return {
            key: value for key, value in dump(self).items() if self.patterns or key != "patterns"
        }

    @property
    def default_strategies(self) -> tuple[str, ...]:
        return self.strategies or ("symbolic" if self.patterns else "revision",)

    def with_files(self, located: Callable[[str, str], str]) -> Self:
        task = super().with_files(located)
        task._folder = located(".", "")
        return task

    def stories_in(self, data: str | None, split: str) -> Path:
        name, folder = self.stories.replace("{split}", split), data_folder(data)
        if data is None and os.path.isfile(beside := Path(self._folder, name)):
            return beside
        return folder if folder.is_file() else folder / name


class StoryExperiment(Experiment):
    schema = StoryTask
    task: StoryTask
    settings: StorySettings

    def train(self, hooks: Hooks, classes: Mapping[str, Any]) -> Trained:
        from contreason.datasets.babi.answers import accuracy, mistakes, reasoned
        from contreason.datasets.babi.learning import train_on_stories

        start, stories = time.perf_counter(), self._stories()[: self.settings.stories]
        kb, settings = self.knowledge, self.settings
        if self.strategy == "symbolic":
            replies = symbolic = [r for s in stories for r in reasoned(kb, s, settings.limits)]
            objective = "none: no network is trained, and the answers are the reasoning's own"
        else:
            found = train_on_stories(kb, stories, self.strategy, settings, hooks.on_step)
            replies, symbolic, objective = found
        metrics = {"accuracy": accuracy(replies), "symbolic_accuracy": accuracy(symbolic)}
        details = {"questions": len(replies), "objective": objective, "mistakes": mistakes(replies)}
        label = "generated stories" if self.data == SAMPLE else None
        return Trained(metrics | {"seconds": time.perf_counter() - start}, details, label)

    def unused(self) -> Unused:
        under = f"under the strategy {self.strategy}"
        return (
            unused(f"semantics defaults {FUZZY_SETTINGS} checkpoint_seconds", "on stories")
            | unused("rehearsal", under, self.strategy != "random")
            | unused("steps learning_rate", under, self.strategy == "untrained")
            | unused(_OF_NETWORKS, under, self.strategy == "symbolic")
        )

    @cached_property
    def checksums(self) -> dict[str, str]:
        splits = (self.task.stories_in(self.data, split) for split in ("train", "test"))
        paths = [
            *filter(Path.is_file, splits),
            *(self._patterns.files if self.task.patterns else ()),
        ]
        return self.knowledge.checksums | {str(path): checksum_of(path) for path in paths}

    @property
    def _patterns(self) -> Patterns:
        name = self.task.patterns or bundled.folder("patterns") / _DEFAULT_PATTERNS
        return Patterns(name, self.knowledge)

    def _stories(self) -> list[Story]:
        if self.data == SAMPLE:
            if not self.task.has_sample:
                hint = "generated stories have the format of babi-qa1"
                raise InputError("this task has no sample", None, hint)
            text = generated_stories(_SAMPLE_STORIES, self.settings.split)
            return parse_stories(text, "<generated>", self._patterns)
        if not (path := self.task.stories_in(self.data, self.settings.split)).is_file():
            hint = "put the file there, or pass --data with its folder or with a file of stories"
            sample = "; --data sample generates some" * self.task.has_sample
            raise InputError(f"there are no stories at '{path}'", None, hint + sample)
        return read_stories(path, self._patterns)
