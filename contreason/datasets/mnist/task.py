from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from contreason.concepts.perception import Perception
from contreason.concepts.shortcut_analysis.combinations import EnumeratedSupport
from contreason.datasets.concept_task import ConceptExperiment, DrawnTask
from contreason.datasets.task import SAMPLE
from contreason.settings.training import Count
from contreason.settings.validation import Strict

if TYPE_CHECKING:
    from contreason.concepts.examples import Benchmark
    from contreason.training.loop import Hooks


class ExampleCounts(Strict):
    """For each combination of classes."""

    train: Count = 336
    validation: Count = 84
    test: Count = 60


class ImageTask(DrawnTask):
    """`concepts` lists each concept's value for each class of the source's images."""

    source: Literal["mnist"]
    concepts: dict[str, tuple[bool | int | str, ...]]
    examples: ExampleCounts = ExampleCounts()
    out_of_distribution: bool = False

    def values_by_class(self, perception: Perception) -> Mapping[str, Sequence[object]]:
        return self.concepts


class ImageExperiment(ConceptExperiment):
    schema = ImageTask
    task: ImageTask
    support: EnumeratedSupport

    def benchmark(self, hooks: Hooks) -> Benchmark:
        from contreason.datasets.mnist.composition import compose
        from contreason.datasets.mnist.pools import SAMPLE_LABEL, mnist_pools

        pools = mnist_pools(self.data)
        made = compose(self.task, self.support, pools, self.settings.split, self.settings.seed)
        return replace(made, source=SAMPLE_LABEL if self.data == SAMPLE else None)
