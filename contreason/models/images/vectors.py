"""A domain of images, which one encoder turns into vectors for all the predicates."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from contreason.knowledge.sorts import Sort
from contreason.models.encoders import checked_encoder, encoder_named, load_weights
from contreason.models.images.pixels import read_images
from contreason.models.images.torchvision_encoders import TorchvisionEncoder
from contreason.models.scaling import Scaling
from contreason.settings.training import Settings

_BATCH = 512


class ImageVectors(nn.Module):
    """Only the images that a step asks for are encoded, each once."""

    pixels: Tensor
    described: Tensor | None

    def __init__(self, sort: Sort, settings: Settings, stored: Mapping[str, Tensor]) -> None:
        super().__init__()
        shape = (3, settings.image_size, settings.image_size)
        old = stored.get("pixels", torch.empty(0, *shape, dtype=torch.uint8))
        new = read_images([picture.path for picture in sort.images[len(old) :]], shape[1:])
        self.register_buffer("pixels", torch.cat([old, new]), persistent=False)
        self.width, self._scaling = settings.embedding, Scaling(shape)
        build = encoder_named(settings, stored=bool(stored))
        self.encoder = checked_encoder(build, shape, self.width)
        if ":" not in settings.encoder and not settings.pretrained:
            _norm_each_image(self.encoder)
        if stored:
            load_weights(self.encoder, {k: v for k, v in stored.items() if k != "pixels"})
        self.register_buffer("described", None, persistent=False)
        self.forget()

    def forget(self) -> None:
        self._seen: tuple[Tensor, Tensor] | None = None

    def stored(self) -> dict[str, Tensor]:
        return {"pixels": self.pixels, **self.encoder.state_dict()}

    def forward(self, ids: Tensor | slice) -> Tensor:
        everyone = torch.arange(len(self.pixels), device=self.pixels.device)
        wanted, nothing = everyone[ids], everyone.new_zeros(0, self.width).float()
        places, vectors = self._seen or (torch.full_like(everyone, -1), nothing)
        if len(new := wanted[places[wanted] < 0].unique()):  # type: ignore[no-untyped-call]
            places[new] = len(vectors) + everyone[: len(new)]
            vectors = torch.cat([vectors, *map(self._encoded, new.split(_BATCH))])
            self._seen = places, vectors
        return vectors[places[wanted]]

    def of_pixels(self, pixels: Tensor) -> Tensor:
        """Of other images: bytes, or numbers from 0 to 1."""
        vectors: Tensor = self.encoder(
            pixels.float() if pixels.is_floating_point() else self._scaling(pixels)
        )
        return vectors

    def _encoded(self, ids: Tensor) -> Tensor:
        encoder = self.encoder
        if isinstance(encoder, TorchvisionEncoder) and encoder.frozen:
            if self.described is None:
                batches = map(self._scaling, self.pixels.split(_BATCH // 8))  # type: ignore[no-untyped-call]
                self.described = torch.cat([encoder.describe(batch) for batch in batches])
            return encoder.head.forward(self.described[ids])
        vectors: Tensor = encoder(self._scaling(self.pixels[ids]))
        return vectors


def _norm_each_image(encoder: nn.Module) -> None:
    """A rule's batch may be all of one kind, which batch norm would centre away."""
    for name, layer in list(encoder.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            encoder.set_submodule(name, nn.GroupNorm(1, layer.num_features))
