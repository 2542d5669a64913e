"""Trains a detector on some scenes, and finds the objects in others.

Boxes are left, top, right and bottom, as shares of the picture's sides.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from contreason.training.loop import Callback, Hooks, Trainer
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

_BATCH, _FINDING_BATCH, _WARM_UP = 4, 16, 50
_MOST_SQUEEZE = 0.3, 0.5
"""Of a scene's width and height."""
_MOST_SHEAR = 0.15, 0.3


@dataclass
class DetectionObjective(Objective):
    """loss = objectness + proposal offsets + classification + box offsets, on warped scenes."""

    detector: nn.Module
    images: Tensor
    boxes: Tensor
    optimiser: Adam
    steps: int
    rate: float
    name = "Faster R-CNN loss"

    def loss(self, step: int, progress: float) -> Tensor:
        cosine = (1 + math.cos(math.pi * step / self.steps)) / 2
        self.optimiser.rate = self.rate * cosine * min(1, (step + 1) / _WARM_UP)
        rows = torch.randint(len(self.images), (_BATCH,))
        varied = [_varied(self.images[row] / 255, self.boxes[row]) for row in rows]
        targets = [
            {"boxes": boxes * _sides(self.images), "labels": boxes.new_ones(len(boxes)).long()}
            for _, boxes in varied
        ]
        terms = self.detector([image for image, _ in varied], targets)
        return torch.stack([*terms.values()]).sum()


def train_detector(
    detector: nn.Module, images: Tensor, boxes: Tensor, steps: int, rate: float, on_step: Callback
) -> None:
    optimiser = Adam(detector.parameters(), rate)
    objective = DetectionObjective(detector.train(), images, boxes, optimiser, steps, rate)
    Trainer(optimiser, [steps], Hooks(on_step)).fit(lambda _: objective)
    detector.eval().requires_grad_(False)


def find_boxes(detector: nn.Module, images: Tensor, count: int) -> Tensor:
    """Each scene's `count` surest boxes from left to right, or NaN if it has fewer."""
    boxes = torch.full((len(images), count, 4), torch.nan, device=images.device)
    for start in range(0, len(images), _FINDING_BATCH):
        for row, found in enumerate(detector(images[start : start + _FINDING_BATCH] / 255), start):
            if len(surest := found["boxes"][:count]) == count:
                boxes[row] = surest[(surest[:, 0] + surest[:, 2]).argsort()] / _sides(images)
    return boxes


def _sides(images: Tensor) -> Tensor:
    return torch.tensor([images.shape[-1], images.shape[-2]] * 2, device=images.device)


def _varied(image: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Warped, mirrored and recoloured, since later stages bring other shapes and colours."""
    image, boxes = _warped(image, boxes)
    for axis in (0, 1):
        if torch.rand(()) < 0.5:
            image, boxes = image.flip(-1 - axis), boxes.clone()
            boxes[:, [axis, axis + 2]] = 1 - boxes[:, [axis + 2, axis]]
    ground = image.mean((1, 2), keepdim=True)
    mixing = torch.eye(3)[torch.randperm(3)] * (2 * torch.rand(3, 1).round() - 1)
    mixing = (mixing * (0.6 + torch.rand(())) + 0.2 * torch.randn(3, 3)).to(image.device)
    return (ground + torch.einsum("dc,chw->dhw", mixing, image - ground)).clamp(0, 1), boxes


def _warped(image: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """A box becomes the one around its corners, which teaches room for pointed shapes."""
    squeeze = 1 - torch.rand(2) * torch.tensor(_MOST_SQUEEZE)
    shear = (2 * torch.rand(2) - 1) * torch.tensor(_MOST_SHEAR)
    warp = (squeeze[:, None] * (torch.eye(2) + shear.diag().flip(1))).to(image.device)
    inverse = functional.pad(warp.inverse(), (0, 1))
    grid = functional.affine_grid(inverse[None], [1, *image.shape], align_corners=False)
    warped = functional.grid_sample(image[None], grid, "bilinear", "border", align_corners=False)
    centres = 0.5 + ((boxes[:, :2] + boxes[:, 2:]) / 2 - 0.5) @ warp.T
    halves = (boxes[:, 2:] - boxes[:, :2]) / 2 @ warp.abs().T
    return warped[0], torch.cat([centres - halves, centres + halves], 1)
