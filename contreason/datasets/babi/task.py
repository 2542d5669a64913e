from __future__ import annotations

import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from contreason.cache import data_folder
from contreason.datasets.babi.stories import Story, generated_stories, read_stories
from contreason.datasets.experiment import Experiment, Trained
from contreason.datasets.task import SAMPLE, Task
from contreason.diagnostics import InputError
from contreason.settings.relevance import Unused, unused
from contreason.settings.training import FUZZY_SETTINGS, Count, Share, Shared, Width
from contreason.tables.folders import checksum_of

if TYPE_CHECKING:
    from contreason.training.loop import Hooks

_SAMPLE_STORIES = 200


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
    """`stories` is a path under the data folder, with `{split}` for `train` or `test`."""

    schema_of_settings = StorySettings
    known_strategies = ("revision", "untrained", "none", "random", "all")
    validating: ClassVar = {"split": "train"}
    chief_metric = "accuracy"

    stories: str
    has_sample: bool = False


class StoryExperiment(Experiment):
    schema = StoryTask
    task: StoryTask
    settings: StorySettings

    def train(self, hooks: Hooks, classes: Mapping[str, Any]) -> Trained:
        from contreason.datasets.babi.learning import train_on_stories

        start, stories = time.perf_counter(), self._stories()[: self.settings.stories]
        metrics, objective = train_on_stories(
            self.knowledge, stories, self.strategy, self.settings, hooks.on_step
        )
        details = {"questions": sum(len(s.questions) for s in stories), "objective": objective}
        label = "generated stories" if self.data == SAMPLE else None
        return Trained(metrics | {"seconds": time.perf_counter() - start}, details, label)

    def unused(self) -> Unused:
        under = f"under the strategy {self.strategy}"
        return (
            unused(f"semantics defaults {FUZZY_SETTINGS} checkpoint_seconds", "on stories")
            | unused("rehearsal", under, self.strategy != "random")
            | unused("steps learning_rate", under, self.strategy == "untrained")
        )

    @cached_property
    def checksums(self) -> dict[str, str]:
        paths = filter(Path.is_file, map(self._file, ("train", "test")))
        return self.knowledge.checksums | {str(path): checksum_of(path) for path in paths}

    def _file(self, split: str) -> Path:
        path = data_folder(self.data)
        return path if path.is_file() else path / self.task.stories.replace("{split}", split)

    def _stories(self) -> list[Story]:
        if self.data == SAMPLE:
            if not self.task.has_sample:
                hint = "generated stories have the format of babi-qa1"
                raise InputError("this task has no sample", None, hint)
            return generated_stories(_SAMPLE_STORIES, self.settings.split)
        if not (path := self._file(self.settings.split)).is_file():
            hint = "put the file there, or pass --data with its folder or with a file of stories"
            sample = "; --data sample generates some" * self.task.has_sample
            raise InputError(f"there are no stories at '{path}'", None, hint + sample)
        return read_stories(path)
