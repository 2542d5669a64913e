"""Reads and sets the state of whatever changes in training."""

from __future__ import annotations

import random
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch


class GlobalRandom:
    """torch's own generators, which dropout and new weights draw from."""

    def state_dict(self) -> dict[str, Any]:
        is_used = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
        return {
            "cpu": torch.get_rng_state(),
            "cuda": is_used and torch.cuda.get_rng_state_all(),
            "mps": torch.mps.get_rng_state() if torch.mps.is_available() else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        torch.set_rng_state(state["cpu"])
        if state["cuda"]:
            torch.cuda.set_rng_state_all(state["cuda"][: torch.cuda.device_count()])
        if state.get("mps") is not None and torch.mps.is_available():
            torch.mps.set_rng_state(state["mps"])


def state_of(parts: Mapping[str, Any]) -> dict[str, Any]:
    state: dict[str, Any] = {}
    for name, part in parts.items():
        match part:
            case list():
                state[name] = part
            case torch.Generator():
                state[name] = part.get_state()
            case random.Random():
                state[name] = part.getstate()
            case _:
                state[name] = dict(part.state_dict())
    return state


def restore(parts: Mapping[str, Any], state: Mapping[str, Any]) -> None:
    for name, part in parts.items():
        match part:
            case list():
                part[:] = deepcopy(state[name])
            case torch.Generator():
                part.set_state(state[name])
            case random.Random():
                part.setstate(state[name])
            case _:
                part.load_state_dict(state[name])
