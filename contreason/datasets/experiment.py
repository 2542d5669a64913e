"""What every kind of task does. All but `Experiment.train` works without torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from contreason import bundled
from contreason.datasets.task import SAMPLE, Task
from contreason.diagnostics import Diagnostic, InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import load
from contreason.models.user.source import source_of
from contreason.settings.relevance import Unused
from contreason.settings.validation import validate
from contreason.storage.documents import Recipe, recipe_of
from contreason.tables.files.folders import checksum_of

if TYPE_CHECKING:
    from contreason.training.loop import Hooks

_NOT_THE_DATA = {"description", "strategies", "curricula", "settings", "presets", "adjust"}


class Trained(NamedTuple):
    """`files` gives those that store what was trained, by name."""

    metrics: dict[str, float]
    details: dict[str, Any]
    data: str | None = None
    files: Callable[[], dict[str, bytes]] | None = None


class Experiment(ABC):
    """One run of a task, settled before any training. Each kind of task has a subclass."""

    schema: ClassVar[type[Task]]

    def __init__(
        self,
        task: Task,
        strategy: str | None,
        curriculum: str | Path | None,
        preset: str | None,
        data: str | Path | None,
        given: Mapping[str, Any],
        first: Self | None = None,
    ) -> None:
        """`first` is the first run of the same sweep, which reads the files for all of them."""
        self.strategy, self._first = strategy or task.default_strategies[0], first
        self.task = task = task.with_options_of(self.strategy, given)
        self.data = None if data is None else str(data)
        chosen = task.settings_for(preset, self.strategy, given)
        name = curriculum or chosen.pop("curriculum", None) or next(iter(task.curricula), None)
        self.curriculum: str | None = None
        if "curriculum" in task.schema_of_settings.model_fields:
            self.curriculum = chosen["curriculum"] = str(name or "completion")
        elif name:
            message = "the stages of this task come from its data, so it takes no curriculum"
            raise InputError(message)
        self.settings = validate(task.all_settings, chosen)
        self.published = {} if self.data == SAMPLE else task.published_for(self.strategy, chosen)
        if chosen.get("annotations") and chosen.get("supervision", 0) not in (0, "0", "advised"):
            message = "give either a share of examples to annotate or their number, not both"
            raise InputError(message)

    @abstractmethod
    def train(self, hooks: Hooks, classes: Mapping[str, Any]) -> Trained:
        """`classes` has those that the user gave as objects, by their import paths."""

    @abstractmethod
    def unused(self) -> Unused:
        """The settings and arguments that have no effect on this run."""

    def warnings(self) -> list[Diagnostic]:
        return []

    @property
    def first(self) -> Self:
        return self._first or self

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        """That of the last stage."""
        return load(self.task.knowledge)

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of the user's files."""
        return self.knowledge.checksums

    def recipe(self, classes: Mapping[str, Any] | None = None) -> Recipe:
        """It is the same wherever the files lie. `classes` are as for `train`."""
        names = (self.strategy, getattr(self.settings, "encoder", ""))
        code = source_of((classes or {}).get(name, name) for name in names)
        task = self.task.with_files(lambda path, _: Path(path).name)
        by_hand = self.curriculum and bundled.find(self.curriculum, "curricula")
        return recipe_of(
            self.settings,
            task=task.model_dump(mode="json", exclude={*_NOT_THE_DATA, "published"}),
            strategy=self.strategy,
            curriculum=checksum_of(by_hand) if by_hand else self.curriculum,
            data=[self.data == SAMPLE, *self.first.checksums.values()],
            **({"code": code} if code else {}),
        )
