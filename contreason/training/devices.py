from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from contreason.diagnostics import InputError


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """For new weights, dropout and the like. The caller's own random state comes back after."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def device_named(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).split("\n")[0].split(". ")[0]
        hint = "try cpu or auto"
        raise InputError(f"cannot use the device '{name}': {reason}", None, hint) from None
