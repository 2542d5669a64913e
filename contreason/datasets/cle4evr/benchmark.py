"""A benchmark of rendered scenes, with the true boxes or with a detector's."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import safetensors.torch
import torch
from torch import Tensor

from contreason.cache import data_folder
from contreason.concepts.examples import Benchmark
from contreason.concepts.shortcut_analysis.combinations import EnumeratedSupport
from contreason.datasets.cle4evr.detection import find_boxes, train_detector
from contreason.datasets.cle4evr.detector import new_detector, pretrained_detector
from contreason.datasets.cle4evr.orders import rendered
from contreason.datasets.cle4evr.scenes import Batch, batches_of, real_crops, share_found
from contreason.datasets.cle4evr.task import SceneSettings, SceneTask
from contreason.storage.files import drafted
from contreason.training.devices import device_named, seeded
from contreason.training.loop import Callback, Progress

_SOURCE = "contreason's own renders"
_DETECTOR = "detector-2"
"""In the cache's keys. Its number must grow whenever the detector or its training changes."""


def scene_benchmark(
    task: SceneTask,
    support: EnumeratedSupport,
    settings: SceneSettings,
    data: str | None,
    on_step: Callback,
) -> Benchmark:
    further, stages = {}, len(support.stages)
    real = Path(settings.real_crops or data_folder(data) / "cle4evr" / "ood_test")
    is_usual = real.is_dir() and task.examples.ood and len(support.perception.inputs) == 2
    if settings.split == "test" and (settings.real_crops or is_usual):
        further["real_ood"] = real_crops(real, support)
    batches, traits = batches_of(task, support, settings), torch.tensor(support.traits)
    found = rendered(
        [batch.order for batch in batches],
        lambda done, total: on_step(Progress(1, 1, done, total, 0, "rendering scenes")),
    )
    images = [torch.from_numpy(batch["images"]) for batch in found]
    true = [torch.from_numpy(batch["boxes"]) for batch in found]
    source, metrics = _SOURCE, {}
    if settings.boxes == "true":
        tests = [batch.cropped(crops, traits) for batch, crops in zip(batches, images, strict=True)]
    else:
        boxes, origin = _detected(batches, images, true[0], settings, on_step)
        parts = zip(batches, images, true, boxes, strict=True)
        tests = [batch.detected(scenes, real, seen, traits) for batch, scenes, real, seen in parts]
        shares = list(map(share_found, boxes[stages:], true[stages:]))
        metrics = {"objects_found": fmean(shares[:stages])}
        metrics |= {"ood_objects_found": shares[stages]} if shares[stages:] else {}
        source += f", with a detector trained {origin}"
    if len(tests) > 2 * stages:
        further = {"ood": tests[-1]} | further
    training = [test.examples for test in tests[:stages]]
    return Benchmark(training, tests[stages : 2 * stages], further, source, metrics)


def _detected(
    batches: Sequence[Batch],
    images: Sequence[Tensor],
    first_boxes: Tensor,
    settings: SceneSettings,
    on_step: Callback,
) -> tuple[list[Tensor], str]:
    """The boxes of each batch, by a detector that has seen only the first; and how it began."""
    device = device_named(settings.device)
    with seeded(settings.scene_seed, device):
        detector = pretrained_detector() if settings.detector_weights == "pretrained" else None
        origin, rate = ("from scratch", 2e-3) if detector is None else ("from COCO's weights", 1e-4)
        recipe = [_DETECTOR, origin, settings.detector_steps, [batch.order for batch in batches]]
        name = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:24]
        path = batches[0].order.path.with_name(f"boxes-{name}.safetensors")
        try:
            boxes = safetensors.torch.load_file(path)
        except (OSError, safetensors.SafetensorError):
            detector = (new_detector() if detector is None else detector).to(device)

            def report(at: Progress) -> None:
                on_step(at._replace(activity=f"training a detector {origin}"))

            examples = images[0].to(device), first_boxes.to(device)
            train_detector(detector, *examples, settings.detector_steps, rate, report)
            boxes = {}
            for number, scenes in enumerate(images):
                on_step(Progress(1, 1, number, len(images), 0, "finding objects"))
                found = find_boxes(detector, scenes.to(device), first_boxes.shape[1])
                boxes[str(number)] = found.cpu()
            with drafted(path, wait=True) as draft:
                draft.write_bytes(safetensors.torch.save(boxes))
    return [boxes[str(number)] for number in range(len(batches))], origin
