from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, field_validator

from contreason.concepts.perception import Perception
from contreason.concepts.shortcut_analysis.combinations import EnumeratedSupport
from contreason.datasets.cle4evr.objects import CONCEPTS
from contreason.datasets.concept_task import ConceptExperiment, DrawnTask
from contreason.datasets.task import SAMPLE
from contreason.diagnostics import InputError
from contreason.settings.learners import LearnerSettings
from contreason.settings.relevance import Unused, unused
from contreason.settings.training import Count
from contreason.settings.validation import Strict

if TYPE_CHECKING:
    from contreason.concepts.examples import Benchmark
    from contreason.training.loop import Hooks


class SceneSettings(LearnerSettings):
    """`scene_seed` draws the scenes and trains the detector, so that runs can share both."""

    boxes: Literal["true", "detector"] = "true"
    scene_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    scene_width: Annotated[int, Field(ge=64, le=860)] = 160
    detector_weights: Literal["pretrained", "scratch"] = "pretrained"
    detector_steps: Count = 1200
    real_crops: str | None = None

    @field_validator("boxes", mode="before")
    @classmethod
    def _as_text(cls, boxes: object) -> object:
        """Unquoted, `true` is a Boolean in TOML."""
        return "true" if boxes is True else boxes


class SceneCounts(Strict):
    """For each stage; and for all of them together, those out of distribution."""

    train: Count = 1100
    validation: Count = 100
    test: Count = 500
    ood: Annotated[int, Field(ge=0)] = 0


class SceneTask(DrawnTask):
    """Rendered objects, which have the concepts `shape` and `color`."""

    schema_of_settings = SceneSettings

    examples: SceneCounts = SceneCounts()

    def values_by_class(self, perception: Perception) -> Mapping[str, Sequence[object]]:
        if any(symbol.name not in CONCEPTS for symbol in perception.concepts):
            raise InputError(f"the only concepts of a scene's objects are {' and '.join(CONCEPTS)}")
        if not perception.lists_labels:
            raise InputError("a task on scenes has at most 10,000 combinations of labels")
        return {symbol.name: CONCEPTS[symbol.name] for symbol in perception.concepts}


class SceneExperiment(ConceptExperiment):
    schema = SceneTask
    task: SceneTask
    settings: SceneSettings
    support: EnumeratedSupport

    def benchmark(self, hooks: Hooks) -> Benchmark:
        from contreason.datasets.cle4evr.benchmark import scene_benchmark

        on_step = hooks.on_step or (lambda _: None)
        return scene_benchmark(self.task, self.support, self.settings, self.data, on_step)

    def unused(self) -> Unused:
        settings, of_detector = self.settings, "scene_width detector_weights detector_steps"
        reads_nothing = self.data == SAMPLE or settings.real_crops or not self.task.examples.ood
        return (
            super().unused()
            | unused(of_detector, "without --boxes detector", settings.boxes == "true")
            | unused("data", "on these scenes, which are rendered", reads_nothing)
            | unused("data real_crops", "on validation scenes", settings.split != "test")
        )
