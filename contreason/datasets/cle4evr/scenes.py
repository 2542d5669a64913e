"""Which scenes a benchmark has, and their objects as examples."""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.concepts.examples import EvaluationSet, Examples
from contreason.concepts.shortcut_analysis.combinations import Combination, EnumeratedSupport
from contreason.datasets.cle4evr.objects import COLORS, SHAPES
from contreason.datasets.cle4evr.orders import CROP, Order
from contreason.datasets.cle4evr.task import SceneSettings, SceneTask
from contreason.diagnostics import InputError
from contreason.models.images.pixels import read_images
from contreason.tables.files.reading import read_table
from contreason.tables.numbers import read_complete

MAX_SCENES = 100_000
_SPLITS = ("train", "validation", "test")
_SAME_OBJECT = 0.5


class Batch(NamedTuple):
    """The scenes of one stage and split."""

    order: Order
    labels: list[int]
    stage: int

    def cropped(self, crops: Tensor, traits: Tensor) -> EvaluationSet:
        """From crops of the true boxes."""
        labels, concepts = torch.tensor(self.labels), traits[torch.tensor(self.order.classes)]
        return EvaluationSet(Examples(crops, labels, concepts, torch.full_like(labels, self.stage)))

    def detected(
        self, scenes: Tensor, true: Tensor, found: Tensor, traits: Tensor
    ) -> EvaluationSet:
        """A box that was found gets the concepts of the true box that it overlaps most."""
        from torchvision.ops import roi_align

        rows = found.isfinite().flatten(1).all(1).nonzero().flatten()
        if not len(rows):
            hint = "train it for longer: --set detector_steps=1200"
            raise InputError("the detector finds too few objects in every scene", None, hint)
        sides = torch.tensor([scenes.shape[-1], scenes.shape[-2]] * 2)
        crops = [
            roi_align(scenes[r, None].float(), [found[r] * sides], CROP, aligned=True) for r in rows
        ]
        whole = self.cropped(scenes, traits).examples[rows]
        nearest = overlaps(found[rows], true[rows]).argmax(2)
        concepts = whole.concepts[torch.arange(len(rows))[:, None], nearest]
        examples = Examples(torch.stack(crops).round().byte(), whole.labels, concepts, whole.stages)
        return EvaluationSet(examples, len(found) - len(rows))


def batches_of(task: SceneTask, support: EnumeratedSupport, settings: SceneSettings) -> list[Batch]:
    """Each stage's training scenes, then each one's test set, then any out of distribution."""
    counts, stages = task.examples, len(support.stages)
    if stages * (counts.train + getattr(counts, settings.split)) + counts.ood > MAX_SCENES:
        raise InputError(f"this task would have more than {MAX_SCENES:,} scenes")
    if len(support.perception.inputs) > 2:
        raise InputError("a scene has at most two objects")

    def batch(held: Sequence[Combination], number: int, split: str, count: int) -> Batch:
        seed = [settings.scene_seed, number, _SPLITS.index(split)]
        chosen = _balanced(held, count, random.Random(str(seed)))
        width = settings.scene_width if settings.boxes == "detector" else None
        order = Order([combination.classes for combination in chosen], seed, width)
        return Batch(order, [combination.label for combination in chosen], min(number, stages - 1))

    batches = [
        batch(held, number, split, getattr(counts, split))
        for split in ("train", settings.split)
        for number, held in enumerate(support.stages)
    ]
    if counts.ood and settings.split == "test" and support.unseen:
        seen = {number for held in support.stages for case in held for number in case.classes}
        strange = [case for case in support.unseen if seen.isdisjoint(case.classes)]
        batches.append(batch(strange or support.unseen, stages, "test", counts.ood))
    return batches


def overlaps(found: Tensor, true: Tensor) -> Tensor:
    """Intersection over union: by scene, found box and true box."""
    from torchvision.ops import box_iou

    return torch.stack([box_iou(*pair) for pair in zip(found, true, strict=True)])


def share_found(found: Tensor, true: Tensor) -> float:
    """Of the scenes: those in which every object has its own box."""
    return float((overlaps(found, true).amax(1) > _SAME_OBJECT).all(1).float().mean())


def real_crops(folder: Path, support: EnumeratedSupport) -> EvaluationSet:
    """The authors' pictures: `labels.csv`, and `image/INDEX.jpg` with two crops side by side."""
    table = read_table(folder / "labels.csv")

    def numbers(title: str) -> Tensor:
        found = torch.tensor(read_complete(table, table.column(title, None))).long()
        if title != "index" and not (0 <= found.min() <= found.max() < len(SHAPES)):
            raise InputError(f"'{title}' in '{table.file}' must be from 0 to {len(SHAPES) - 1}")
        return found

    classes = [numbers(f"shape{side}") * len(COLORS) + numbers(f"color{side}") for side in (1, 2)]
    concepts = torch.tensor(support.traits)[torch.stack(classes, 1)]
    labels = [support.labeller.label(inputs) for inputs in concepts.tolist()]
    if None in labels:
        raise InputError(f"the knowledge does not give each row of '{table.file}' one label")
    paths = [folder / "image" / f"{index}.jpg" for index in numbers("index").tolist()]
    crops = torch.stack(read_images(paths, (2 * CROP, CROP)).chunk(2, -1), 1)
    stages = torch.full((len(labels),), len(support.stages) - 1)
    return EvaluationSet(Examples(crops, torch.tensor(labels), concepts, stages))


def _balanced(held: Sequence[Combination], count: int, draws: random.Random) -> list[Combination]:
    """The labels take turns, and so do the combinations of each."""
    by_label: dict[int, list[Combination]] = {}
    for combination in draws.sample(held, len(held)):
        by_label.setdefault(combination.label, []).append(combination)
    return [next(cases) for cases in islice(cycle(map(cycle, by_label.values())), count)]
