from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from contreason.concepts.perception import MAX_COMBINATIONS, Perception
from contreason.concepts.shortcut_analysis.combinations import EnumeratedSupport, Support, traits_of
from contreason.datasets.concept_task import ConceptExperiment, DrawnTask
from contreason.datasets.task import SAMPLE
from contreason.diagnostics import Diagnostic, InputError
from contreason.logic.limits import Limits
from contreason.settings.training import Count
from contreason.settings.validation import Strict

if TYPE_CHECKING:
    from contreason.concepts.examples import Benchmark
    from contreason.training.loop import Hooks


class ExampleCounts(Strict):
    """For each combination of classes. Where examples are drawn, those given are for each stage."""

    train: Count = 336
    validation: Count = 84
    test: Count = 60


class ImageTask(DrawnTask):
    """`concepts` lists each concept's value for each of the `classes` of the source's images."""

    newer = ("classes", "draw")

    source: Literal["mnist"]
    classes: tuple[Annotated[int, Field(ge=0, le=9)], ...] = ()
    concepts: dict[str, tuple[bool | int | str, ...]]
    draw: Literal["random", "balanced", "near_misses"] | None = None
    examples: ExampleCounts = ExampleCounts()
    out_of_distribution: bool = False

    def values_by_class(self, perception: Perception) -> Mapping[str, Sequence[object]]:
        return self.concepts

    def is_drawn(self, perception: Perception) -> bool:
        """Whether its examples are drawn, and not listed for each combination of classes."""
        classes = len(traits_of(perception, self.concepts))
        is_padded = any(len(kb.inputs) < perception.slots for kb in perception.stages)
        is_drawn = bool(self.draw or is_padded or classes**perception.slots > MAX_COMBINATIONS)
        if is_drawn and self.out_of_distribution:
            message = "'out_of_distribution' needs combinations of classes that can be listed"
            raise InputError(message, None, "this task's examples are drawn: remove it")
        return is_drawn

    def support(self, limits: Limits) -> Support:
        if not self.is_drawn(perception := Perception.of(self.knowledge, self.stage)):
            return self.enumerated(perception, limits)
        from contreason.datasets.mnist.drawn import drawn_support

        return drawn_support(self, perception, limits)


class ImageExperiment(ConceptExperiment):
    schema = ImageTask
    task: ImageTask

    @cached_property
    def perception(self) -> Perception:
        return Perception.of(self.task.knowledge, self.task.stage)

    def benchmark(self, hooks: Hooks) -> Benchmark:
        from contreason.datasets.mnist.composition import compose
        from contreason.datasets.mnist.drawn import draw
        from contreason.datasets.mnist.pools import SAMPLE_LABEL, mnist_pools

        task, settings, is_drawn = self.task, self.settings, self.task.is_drawn(self.perception)
        wanted, given = task.classes or range(10), len(traits_of(self.perception, task.concepts))
        if not given == len(wanted) == len(set(wanted)):
            message = (
                f"the task must give each concept a value for each of {len(set(wanted))} classes"
            )
            raise InputError(message, None, "to use only some digits, list them: classes = [0, 1]")
        pools = {name: pool.of(task.classes) for name, pool in mnist_pools(self.data).items()}
        if is_drawn:
            made = draw(task, self.perception, pools, settings)
        else:
            assert isinstance(self.support, EnumeratedSupport)
            made = compose(task, self.support, pools, settings.split, settings.seed)
        return replace(made, source=SAMPLE_LABEL if self.data == SAMPLE else None)

    def warnings(self) -> list[Diagnostic]:
        """Drawing examples to count shortcuts on is left to the command `shortcuts`."""
        return [] if self.task.is_drawn(self.perception) else super().warnings()
