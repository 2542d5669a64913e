"""Examples that are drawn for any program. No image is in two of them while there are enough."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from contreason.concepts.examples import Benchmark, EvaluationSet, Examples
from contreason.concepts.perception import Perception
from contreason.concepts.programs.drawing import Drawing
from contreason.concepts.shortcut_analysis.combinations import (
    Combination,
    Labeller,
    Support,
    traits_of,
)
from contreason.datasets.mnist.composition import MAX_EXAMPLES, images_of
from contreason.datasets.mnist.pools import Pool
from contreason.diagnostics import InputError, warn, warning
from contreason.logic.limits import Limits
from contreason.settings.learners import LearnerSettings

if TYPE_CHECKING:
    from contreason.datasets.mnist.task import ImageTask

_MOST_IMAGES, _EXAMPLES_FOR_SHORTCUTS = 2 * MAX_EXAMPLES, 200


def draw(
    task: ImageTask, perception: Perception, pools: Mapping[str, Pool], settings: LearnerSettings
) -> Benchmark:
    """The stages share out the training images, with the validation images unless those judge."""
    split, generator = settings.split, torch.Generator().manual_seed(settings.seed)
    traits = torch.tensor(traits_of(perception, task.concepts))
    drawings = _drawings(task, perception, settings.limits)
    parts = [pools["train"], *([pools["validation"]] if split == "test" else [])]
    training = Pool(*map(torch.cat, zip(*parts, strict=True)))
    shares = torch.randperm(len(training.classes), generator=generator).tensor_split(len(drawings))

    def examples(stage: int, pool: Pool, name: str) -> Examples:
        inputs = len(perception.stages[stage].inputs)
        asked = getattr(task.examples, name) if name in task.examples.model_fields_set else None
        count = asked or len(pool.classes) // inputs
        if count * perception.slots * len(drawings) > _MOST_IMAGES:
            raise InputError(f"this task's examples would have more than {_MOST_IMAGES:,} images")
        if not count or len(pool.classes.unique()) < len(traits):  # type: ignore[no-untyped-call]
            raise InputError(
                f"stage {stage + 1} has too few images for examples of {inputs} inputs"
            )
        turns = torch.randperm(max(count * inputs, len(pool.classes)), generator=generator)
        shuffled = pool.classes[turns[: count * inputs] % len(pool.classes)].view(count, inputs)
        classes, labels = drawings[stage].examples(shuffled, task.draw or "random", generator)
        enough = _enough_for(classes, pool)
        classes, labels = (classes, labels) if asked else (classes[:enough], labels[:enough])
        _require_examples(labels, stage)
        if name == "train" and enough < len(labels):
            message = f"stage {stage + 1} uses some training images in several examples"
            warn([warning(message, None, f"they are enough for about {enough:,} examples")])
        images = images_of(pool, classes, generator)
        return Examples.of_stage(perception, stage, images, labels, traits[classes])

    return Benchmark(
        [examples(n, training.part(share), "train") for n, share in enumerate(shares)],
        [EvaluationSet(examples(n, pools[split], split)) for n in range(len(drawings))],
        {},
    )


def drawn_support(task: ImageTask, perception: Perception, limits: Limits) -> Support:
    """Of a sample of each stage's examples, so that a count of shortcuts is an upper bound."""
    generator, stages = torch.Generator().manual_seed(0), []
    traits = traits_of(perception, task.concepts)
    for stage, (kb, drawing) in enumerate(
        zip(perception.stages, _drawings(task, perception, limits), strict=True)
    ):
        shape = _EXAMPLES_FOR_SHORTCUTS, len(kb.inputs)
        shuffled = torch.randint(len(traits), shape, generator=generator)
        classes, labels = drawing.examples(shuffled, task.draw or "random", generator)
        _require_examples(labels, stage)
        cases = dict(zip(map(tuple, classes.tolist()), labels, strict=True))
        spell = Labeller(perception, kb, limits).digits
        stages.append([Combination(case, label, spell(label)) for case, label in cases.items()])
    return Support(perception, traits, stages, limits)


def _drawings(task: ImageTask, perception: Perception, limits: Limits) -> list[Drawing]:
    traits = traits_of(perception, task.concepts)
    pairs = zip(perception.stages, task.stage, strict=True)
    return [Drawing(perception, kb, traits, stage.where, limits) for kb, stage in pairs]


def _require_examples(labels: list[int], stage: int) -> None:
    if not labels:
        hint = "an example satisfies the stage's 'where', and the rules give it exactly one label"
        raise InputError(f"stage {stage + 1} has no examples", None, hint)


def _enough_for(classes: Tensor, pool: Pool) -> int:
    """How many of the first examples the images suffice for."""
    available = torch.bincount(pool.classes)
    needed = functional.one_hot(classes, len(available)).sum(1).cumsum(0)
    return int((needed <= available).all(1).sum())
