"""Tasks in which an encoder learns concepts from labels: on benchmarks, and on the user's data."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from contreason.settings.learners import (
    STRATEGIES,
    ExampleSettings,
    LearnerSettings,
    SceneSettings,
)
from contreason.settings.tasks import Locator, Task
from contreason.settings.training import Count
from contreason.settings.validation import Strict


class ConceptStage(Strict):
    """`knowledge` is a further `.fol` file."""

    knowledge: str | None = None

    def with_files(self, located: Locator) -> Self:
        knowledge = self.knowledge and located(self.knowledge, "kb")
        return self.model_copy(update={"knowledge": knowledge})


class ConceptTask(Task):
    schema_of_settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    known_strategies = STRATEGIES
    validating: ClassVar = {"split": "validation"}
    chief_metric = "class_il_labels"

    stage: tuple[ConceptStage, ...]

    def takes_own(self, strategy: str) -> bool:
        return ":" in strategy

    def with_files(self, located: Locator) -> Self:
        stages = tuple(stage.with_files(located) for stage in self.stage)
        return super().with_files(located).model_copy(update={"stage": stages})


class DrawnStage(ConceptStage):
    """`where` is a formula over the concepts and labels."""

    where: str = "true"


class ExampleCounts(Strict):
    """For each combination of classes."""

    train: Count = 336
    validation: Count = 84
    test: Count = 60


class ImageTask(ConceptTask):
    """`concepts` lists each concept's value for each class of the source's images."""

    source: Literal["mnist"]
    concepts: dict[str, tuple[bool | int | str, ...]]
    examples: ExampleCounts = ExampleCounts()
    stage: Annotated[tuple[DrawnStage, ...], Field(min_length=1)]
    out_of_distribution: bool = False


class SceneCounts(Strict):
    """For each stage; and for all of them together, those out of distribution."""

    train: Count = 1100
    validation: Count = 100
    test: Count = 500
    ood: Annotated[int, Field(ge=0)] = 0


class SceneTask(ConceptTask):
    """Rendered objects, which have the concepts `shape` and `color`."""

    schema_of_settings = SceneSettings

    examples: SceneCounts = SceneCounts()
    stage: Annotated[tuple[DrawnStage, ...], Field(min_length=1)]


class TableStage(ConceptStage):
    """Its rows are a file of `examples`, or those of the task's file that have this `value`."""

    examples: str | None = None
    value: str | int | None = None

    def with_files(self, located: Locator) -> Self:
        examples = self.examples and located(self.examples, "")
        return super().with_files(located).model_copy(update={"examples": examples})


class TableTask(ConceptTask):
    """The user's own examples. `inputs` has each input's column of images, or its features."""

    schema_of_settings = ExampleSettings

    examples: str | None = None
    stage_column: str | None = None
    inputs: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    stage: tuple[TableStage, ...] = ()

    def with_files(self, located: Locator) -> Self:
        examples = self.examples and located(self.examples, "")
        return super().with_files(located).model_copy(update={"examples": examples})
