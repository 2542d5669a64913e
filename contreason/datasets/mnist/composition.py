"""Examples put together from single images. The knowledge gives their labels and stages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from contreason.concepts.examples import Benchmark, EvaluationSet, Examples
from contreason.concepts.shortcut_analysis.combinations import Combination, EnumeratedSupport
from contreason.datasets.mnist.pools import Pool
from contreason.datasets.mnist.task import ImageTask
from contreason.diagnostics import InputError

MAX_EXAMPLES = 1_000_000


def compose(
    task: ImageTask, support: EnumeratedSupport, pools: Mapping[str, Pool], split: str, seed: int
) -> Benchmark:
    """Each combination of classes that a stage holds gets the same number of examples."""
    unseen = support.unseen if task.out_of_distribution else []
    held, counts = sum(map(len, support.stages)), task.examples
    if held * counts.train + (held + len(unseen)) * getattr(counts, split) > MAX_EXAMPLES:
        raise InputError(f"this task would have more than {MAX_EXAMPLES:,} examples")
    generator, traits = torch.Generator().manual_seed(seed), torch.tensor(support.traits)

    def examples(combinations: Sequence[Combination], stage: int, name: str) -> Examples:
        rows = torch.arange(len(combinations)).repeat_interleave(getattr(counts, name))
        chosen = torch.tensor([combination.classes for combination in combinations])[rows]
        labels = [combinations[row].label for row in rows.tolist()]
        images = images_of(pools[name], chosen, generator)
        return Examples.of_stage(support.perception, stage, images, labels, traits[chosen])

    return Benchmark(
        [examples(held, stage, "train") for stage, held in enumerate(support.stages)],
        [EvaluationSet(examples(held, stage, split)) for stage, held in enumerate(support.stages)],
        {"ood": EvaluationSet(examples(unseen, len(support.stages) - 1, split))} if unseen else {},
    )


def images_of(pool: Pool, classes: Tensor, generator: torch.Generator) -> Tensor:
    """No image is used twice before every image of its class has been used once."""
    rows = torch.empty_like(classes)
    for value in classes.unique():  # type: ignore[no-untyped-call]
        wanted, members = classes == value, (pool.classes == value).nonzero().flatten()
        turns = torch.randperm(int(wanted.sum()), generator=generator) % len(members)
        rows[wanted] = members[torch.randperm(len(members), generator=generator)][turns]
    return pool.images[rows]
