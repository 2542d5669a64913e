"""torchvision's classifiers as encoders."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from contreason.diagnostics import InputError, suggest
from contreason.settings.training import BUILT_IN_ENCODERS

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_AROUND_ZERO = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)


def torchvision_encoder(
    name: str, *, pretrained: bool, download: bool
) -> Callable[[tuple[int, ...], int], nn.Module]:
    from torchvision import models

    if name not in (known := models.list_models(models)):
        hint = suggest(name, [*BUILT_IN_ENCODERS, *known])
        hint = hint or "give small, paper, a torchvision model such as resnet18, or module:Class"
        raise InputError(f"there is no encoder '{name}'", None, hint)
    return partial(TorchvisionEncoder, name, pretrained, download)


class TorchvisionEncoder(nn.Module):
    """A classifier with a new last layer. A `frozen` one, which is pretrained, learns only that."""

    scaling: Tensor
    """The centre and the spread of each channel, as the weights were trained with."""

    def __init__(
        self, name: str, frozen: bool, download: bool, shape: tuple[int, ...], outputs: int
    ) -> None:
        super().__init__()
        if len(shape) == 1:
            raise InputError(f"the encoder '{name}' takes images, not features")
        self.frozen = frozen
        trunk, scaling = _classifier(name, pretrained=frozen and download)
        self.trunk = trunk.requires_grad_(not frozen)
        self.register_buffer("scaling", torch.tensor(scaling))
        last, layer = list(self.trunk.named_modules())[-1]
        if isinstance(layer, nn.Linear):
            self.trunk.set_submodule(last, nn.Identity())
        with torch.no_grad():
            self.head = nn.Linear(self.eval().describe(torch.zeros(1, *shape)).shape[1], outputs)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.trunk.train(mode and not self.frozen)
        return self

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        # A run of format 1 stores no scaling, and always had this one.
        state.setdefault(f"{prefix}scaling", torch.tensor(_IMAGENET))
        super()._load_from_state_dict(state, prefix, *rest)

    def describe(self, images: Tensor) -> Tensor:
        centre, spread = self.scaling[..., None, None]
        found = self.trunk((images - centre) / spread)
        # In training, the Inception family adds its auxiliary outputs.
        described: Tensor = found[0] if isinstance(found, tuple) else found
        return described

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.describe(images))
        return logits


def _classifier(name: str, *, pretrained: bool) -> tuple[nn.Module, Sequence[Sequence[float]]]:
    from torchvision import models

    model: nn.Module = models.get_model(name)
    if pretrained:
        weights = models.get_model_weights(name).DEFAULT
        try:
            with contextlib.redirect_stdout(sys.stderr):
                trained = models.get_model(name, weights=weights)
        except (OSError, RuntimeError) as error:
            hint = f"put {weights.url} in '{torch.hub.get_dir()}/checkpoints'"
            raise InputError(f"cannot get the weights of '{name}': {error}", None, hint) from None
        # A stored run is opened without them, so the model must be the one made without them.
        model.load_state_dict(trained.state_dict(), strict=False)
        # GoogLeNet and Inception rescale once more inside, but only when made with weights.
        if getattr(trained, "transform_input", False):
            return model, _AROUND_ZERO
        transforms = weights.transforms()
        return model, (transforms.mean, transforms.std)
    return model, _IMAGENET
