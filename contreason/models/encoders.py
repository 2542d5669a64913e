"""Networks from one input to the logits of its concepts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor, nn

from contreason.diagnostics import InputError
from contreason.models.images.torchvision_encoders import torchvision_encoder
from contreason.models.user.code import imported
from contreason.settings.training import BUILT_IN_ENCODERS, Encoding

Builder = Callable[[tuple[int, ...], int], nn.Module]
"""Takes the shape of one input and the number of outputs."""


def encoder_named(settings: Encoding, *, stored: bool = False) -> Builder:
    """With `stored`, weights will be loaded into it, so none are downloaded."""
    name = settings.encoder
    if name not in BUILT_IN_ENCODERS and ":" not in name:
        return torchvision_encoder(name, pretrained=settings.pretrained, download=not stored)
    if settings.pretrained:
        message = f"the encoder '{name}' has no pretrained weights"
        raise InputError(message, None, "name a torchvision model: --set encoder=resnet18")
    if ":" not in name:
        return partial(_built_in, name)
    if not callable(build := imported(name)):
        raise InputError(f"the encoder '{name}' is no class or function")
    return build


def checked_encoder(build: Builder, shape: tuple[int, ...], outputs: int) -> nn.Module:
    """Tries it on a batch, so that a misfit is named before any training."""
    try:
        encoder = build(shape, outputs)
        with torch.no_grad():
            found = tuple(encoder.eval()(torch.zeros(2, *shape)).shape)
    except (RuntimeError, TypeError, AttributeError, AssertionError) as error:
        hint = f"it is made as Encoder({shape}, {outputs}); the setting image_size is the side"
        message = f"the encoder fails on inputs of the shape {shape}: {str(error).splitlines()[0]}"
        raise InputError(message, None, hint) from error
    if found != (2, outputs):
        raise InputError(f"the encoder must give {outputs} logits an input, not {found[1:]}")
    return encoder.train()


def load_weights(module: nn.Module, stored: Mapping[str, Tensor]) -> None:
    try:
        module.load_state_dict(stored)
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"the run's weights do not fit this network: {reason}") from None


def _built_in(name: str, shape: tuple[int, ...], outputs: int) -> nn.Module:
    if len(shape) == 1:
        hidden = nn.Linear(shape[0], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
        return nn.Sequential(*hidden, nn.Linear(64, outputs))
    layers = {"small": _small, "medium": _medium, "paper": _paper}[name](shape[0])
    pooling = [nn.AdaptiveMaxPool2d(4)] if shape[-1] > 40 else []
    features = nn.Sequential(*layers, *pooling, nn.Flatten())
    with torch.no_grad():
        width = features.eval()(torch.zeros(1, *shape)).shape[1]
    top = [nn.Linear(width, 128), nn.ReLU()] if name != "paper" else []
    encoder = nn.Sequential(*features, *top, nn.Linear(128 if top else width, outputs))
    return encoder.to(memory_format=torch.channels_last)


def _small(channels: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs, kernel, padding in ((channels, 16, 6, 0), (16, 32, 3, 1), (32, 64, 3, 1)):
        convolution = nn.Conv2d(inputs, outputs, kernel, 2, padding, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return layers


def _medium(channels: int) -> list[nn.Module]:
    """Pooling comes before batch norm, which then has a quarter of the work."""
    layers: list[nn.Module] = []
    for inputs, outputs, kernel in ((channels, 16, 5), (16, 32, 3), (32, 64, 3)):
        convolution = nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2, bias=False)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return layers


def _paper(channels: int) -> list[nn.Module]:
    """Table 2 of Marconato et al. (2023)."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((channels, 64), (64, 128), (128, 256)):
        layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.ReLU(inplace=True), _HalfDropout()]
    return layers[:-1]


class _HalfDropout(nn.Module):
    """Dropout of one half. Drawing one random bit a unit is several times faster on a CPU."""

    def forward(self, signal: Tensor) -> Tensor:
        if not self.training:
            return signal
        words = torch.empty(-(-signal.numel() // 8), dtype=torch.long, device=signal.device)
        bits = words.random_(-(2**63), None).view(torch.uint8).bitwise_and_(2)
        return signal * bits.as_strided(signal.shape, signal.stride()).to(signal.dtype)
