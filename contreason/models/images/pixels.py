"""Image files, of any size, format and mode, as RGB bytes of one size."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from contreason.diagnostics import Faults, InputError, Span

MAX_PIXEL_GB = 2
_NEED_PLUGINS = {".avif", ".heic", ".heif"}


def read_images(paths: Sequence[Path], size: tuple[int, int], spans: Sequence[Span] = ()) -> Tensor:
    """`size` is the width and height. `spans` are the places that name the files."""
    width, height = size
    if 3 * width * height * len(paths) > MAX_PIXEL_GB * 2**30:
        message = f"{len(paths):,} images of {width}×{height} pass the limit of {MAX_PIXEL_GB} GB"
        raise InputError(message, None, "lower their size: --set image_size=32")
    pixels = np.empty((len(paths), 3, height, width), np.uint8)
    faults, first = Faults(), dict[Path, int]()
    for row, path in enumerate(paths):
        if first.setdefault(path, row) < row:
            pixels[row] = pixels[first[path]]
            continue
        try:
            pixels[row] = np.asarray(_resized(path, size)).transpose(2, 0, 1)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            reason = getattr(error, "strerror", None) or "it is damaged, or of an unknown format"
            if (
                suffix := path.suffix.lower()
            ) in _NEED_PLUGINS - Image.registered_extensions().keys():
                reason = f"Pillow cannot decode {suffix} files; convert them to JPEG or PNG"
            faults.add(f"cannot read the image '{path}': {reason}", spans[row] if spans else None)
    faults.raise_any()
    return torch.from_numpy(pixels)


def _white(mode: str, brightest: float) -> float:
    """No file says it: cameras put 12 bits in 16, and floats end at 1 or where their source did."""
    usual = [*[1] * (mode == "F"), *[255] * (mode in ("F", "I")), 2**12 - 1, 2**16 - 1]
    # Filters leave floats a little above their white.
    slack = 1.5 if mode == "F" else 1
    return next((white for white in usual if brightest <= slack * white), brightest)


def _resized(path: Path, size: tuple[int, int]) -> Image.Image:
    with Image.open(path) as file:
        file.draft(None, (2 * max(size),) * 2)
        image = ImageOps.exif_transpose(file)
    # Pillow would clip deeper pixels at 255, and so turn the picture white.
    if image.mode.startswith(("I", "F")):
        levels = np.nan_to_num(np.asarray(image, float), posinf=0)
        scaled = levels * (255 / _white(image.mode, levels.max()))
        image = Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))
    backed = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return backed.convert("RGB").resize(size, Image.Resampling.BILINEAR)
