from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from contreason.concepts.columns import Inputs
from contreason.concepts.perception import Perception
from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.datasets.concept_task import ConceptExperiment, ConceptStage, ConceptTask
from contreason.datasets.experiment import Trained
from contreason.diagnostics import Diagnostic, InputError
from contreason.logic.limits import Limits
from contreason.settings.learners import LearnerSettings
from contreason.settings.relevance import Unused, unused
from contreason.settings.training import BUILT_IN_ENCODERS, ImageSize, Share
from contreason.settings.validation import validate

if TYPE_CHECKING:
    from contreason.concepts.examples import Benchmark
    from contreason.datasets.examples.tables import ExampleTables
    from contreason.training.loop import Hooks


class ExampleSettings(LearnerSettings):
    """`split_seed` draws the held-out rows, so that no seed is tested on another's validation."""

    supervision: Share | Literal["advised"] = 1.0
    image_size: ImageSize = 32
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


class TableStage(ConceptStage):
    """Its rows are a file of `examples`, or those of the task's file that have this `value`."""

    files: ClassVar = {**ConceptStage.files, "examples": ""}

    examples: str | None = None
    value: str | int | None = None


class TableTask(ConceptTask):
    """The user's own examples. `inputs` has each input's column of images, or its features."""

    schema_of_settings = ExampleSettings
    files: ClassVar = {**ConceptTask.files, "examples": ""}

    examples: str | None = None
    stage_column: str | None = None
    # A recipe has it among the checksums, so that the recipes of format 1 still match.
    decimal: Literal[".", ","] | None = Field(None, exclude=True)
    inputs: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    stage: tuple[TableStage, ...] = ()

    def tables(self, settings: ExampleSettings) -> ExampleTables:
        from contreason.datasets.examples.tables import ExampleTables

        return ExampleTables(self, settings)

    def support(self, limits: Limits) -> Support:
        return self.tables(validate(ExampleSettings, self.settings)).support(limits)


class TableExperiment(ConceptExperiment):
    schema = TableTask
    task: TableTask
    settings: ExampleSettings

    @cached_property
    def tables(self) -> ExampleTables:
        return self.task.tables(self.settings)

    @cached_property
    def support(self) -> Support:
        return self.tables.support(self.settings.limits)

    @property
    def perception(self) -> Perception:
        return self.tables.perception

    @property
    def inputs(self) -> Inputs:
        return self.tables.inputs

    @cached_property
    def checksums(self) -> dict[str, str]:
        # The same bytes are other numbers under another mark.
        declared = {"(decimal)": self.task.decimal} if self.task.decimal else {}
        return super().checksums | self.tables.checksums | declared

    def benchmark(self, hooks: Hooks) -> Benchmark:
        from contreason.datasets.examples.benchmark import table_benchmark

        return table_benchmark(self.tables, self.settings)

    def train(self, hooks: Hooks, classes: Mapping[str, Any]) -> Trained:
        trained = super().train(hooks, classes)
        return trained._replace(details=trained.details | {"columns": self.inputs.columns})

    def unused(self) -> Unused:
        of_images = "image_size shift" + " encoder" * (self.settings.encoder in BUILT_IN_ENCODERS)
        return (
            super().unused()
            | unused("data", "on a task that names its examples")
            | unused(of_images, "without images", not self.first.inputs.are_images)
        )

    def warnings(self) -> list[Diagnostic]:
        found = self.tables.warnings
        # Shortcuts can be counted only if every stage has fully annotated rows.
        with suppress(InputError):
            return [*found, *super().warnings()]
        return found
