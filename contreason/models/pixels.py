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
            faults.add(f"cannot read the image '{path}': {reason}", spans[row] if spans else None)
    faults.raise_any()
    return torch.from_numpy(pixels)


def _resized(path: Path, size: tuple[int, int]) -> Image.Image:
    with Image.open(path) as file:
        file.draft(None, (2 * max(size),) * 2)
        image = ImageOps.exif_transpose(file)
    # Pillow would clip deeper pixels at 255, and so turn the picture white.
    if image.mode.startswith(("I", "F")):
        scale = 255 if image.mode == "F" else 1 / 257
        image = Image.fromarray((np.asarray(image) * scale).round().clip(0, 255).astype(np.uint8))
    backed = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return backed.convert("RGB").resize(size, Image.Resampling.BILINEAR)
