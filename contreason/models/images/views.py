"""A network for each concept, which sees only one aspect of an image.

Where two concepts always go together in training, one network for both reads either from the
other. A view takes away what a concept must not be read from.
"""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from contreason.diagnostics import InputError, listing, suggest
from contreason.models.encoders import Builder

_FAINT_EDGE = 0.01
"""The change in brightness from one pixel to the next at which an edge counts half."""
_PATCHES = 9
_WIDTH = 32


def with_views(build: Builder, views: Mapping[str, str], columns: Mapping[str, slice]) -> Builder:
    """`columns` has each concept's place among the outputs. One with no view sees the whole."""
    for name in (name for name in views if name not in columns):
        hint = suggest(name, columns) or f"the concepts are {listing(columns)}"
        raise InputError(f"'views' names '{name}', which is no concept", None, hint)

    def network(view: str, shape: tuple[int, ...], outputs: int) -> nn.Module:
        if view == "edges":
            return nn.Sequential(Edges(), build((3, *shape[1:]), outputs))
        return _colours(shape[0], outputs) if view == "colours" else build(shape, outputs)

    def apart(shape: tuple[int, ...], _: int) -> nn.Module:
        if len(shape) == 1 and set(views.values()) != {"whole"}:
            hint = "of features, the only view is 'whole'"
            raise InputError("only images have edges and colours", None, hint)
        sizes = {name: at.stop - at.start for name, at in columns.items()}
        return _SideBySide(network(views.get(n, "whole"), shape, sizes[n]) for n in sizes)

    return apart if views else build


class _SideBySide(nn.ModuleList):
    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([network(inputs) for network in self], 1)


class Edges(nn.Module):
    """The structure tensor: where edges are and how they run, but not what colours they part."""

    def forward(self, images: Tensor) -> Tensor:
        padded = functional.pad(images.contiguous(), [1] * 4, mode="replicate")
        across, down = _sobel(padded), _sobel(padded.mT).mT
        xx, yy, xy = (across * across).mean(1), (down * down).mean(1), (across * down).mean(1)
        strength = xx + yy
        tensor = torch.stack([xx - yy, 2 * xy, strength], 3).movedim(3, 1)
        return tensor / (strength[:, None] + _FAINT_EDGE**2)


def _sobel(padded: Tensor) -> Tensor:
    change = padded[..., 2:] - padded[..., :-2]
    return (change[..., :-2, :] + 2 * change[..., 1:-1, :] + change[..., 2:, :]) / 8


def _colours(channels: int, outputs: int) -> nn.Module:
    """It finds which colours occur among the patches, but not where or how often."""
    layers: list[nn.Module] = [nn.AdaptiveAvgPool2d(_PATCHES)]
    for inputs in (channels, _WIDTH):
        layers += [nn.Conv2d(inputs, _WIDTH, 1, bias=False), nn.BatchNorm2d(_WIDTH), nn.ReLU()]
    return nn.Sequential(*layers, nn.MaxPool2d(_PATCHES), nn.Flatten(), nn.Linear(_WIDTH, outputs))
