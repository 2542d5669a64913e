from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from contreason.diagnostics import InputError

WITHOUT_DOUBLES = {"mps"}


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """For new weights, dropout and the like. The caller's own random state comes back after."""
    kind = device.type if device.type in ("cuda", "mps") else None
    with torch.random.fork_rng([device] if kind else [], device_type=kind or "cuda"):
        # torch.manual_seed would also seed the devices that are not forked.
        torch.default_generator.manual_seed(seed)
        if kind == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif kind == "mps":
            torch.mps.manual_seed(seed)
        yield


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float if device.type in WITHOUT_DOUBLES else torch.double


def device_named(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).split("\n")[0].split(". ")[0]
        hint = "try cpu or auto"
        raise InputError(f"cannot use the device '{name}': {reason}", None, hint) from None
