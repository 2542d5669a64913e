from __future__ import annotations

from collections.abc import Iterable
from itertools import compress
from typing import Any

import torch
from torch import Tensor


class Adam:
    """torch's fused Adam kernel. Making a `torch.optim.Adam` imports seconds' worth of compiler."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, decay: float = 0) -> None:
        self.rate, self._decay = rate, decay
        learned = [parameter for parameter in parameters if parameter.requires_grad]
        kinds: dict[tuple[torch.device, torch.dtype], list[int]] = {}
        for place, parameter in enumerate(learned):
            kinds.setdefault((parameter.device, parameter.dtype), []).append(place)
        # Each parameter's count of steps is a view, so that one operation adds to them all.
        self._kinds = [(at, torch.zeros(len(at), device=kind[0])) for kind, at in kinds.items()]
        counts = {place: c for at, all_ in self._kinds for place, c in zip(at, all_, strict=True)}
        self._state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), counts[place])
            for place, p in enumerate(learned)
        ]

    def __len__(self) -> int:
        return len(self._state)

    def reset(self) -> None:
        """Forgets the gradients so far, like a new optimiser."""
        for _, *moments in self._state:
            for tensor in moments:
                tensor.zero_()

    def state_dict(self) -> dict[str, Any]:
        return {"moments": [moments for _, *moments in self._state]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for (_, *moments), stored in zip(self._state, state["moments"], strict=True):
            for tensor, value in zip(moments, stored, strict=True):
                tensor.copy_(value)

    def step(self) -> None:
        """Moves the parameters that have a gradient, and clears it."""
        for places, steps in self._kinds:
            gradients = [self._state[place][0].grad for place in places]
            are_moved = [gradient is not None for gradient in gradients]
            if not any(are_moved):
                continue
            moved = (self._state[place] for place in compress(places, are_moved))
            parameters, means, squares, counts = zip(*moved, strict=True)
            steps.add_(1 if all(are_moved) else torch.tensor(are_moved, device=steps.device))
            with torch.no_grad():
                torch._fused_adam_(
                    parameters, [g for g in gradients if g is not None], means, squares, [], counts,
                    lr=self.rate, beta1=0.9, beta2=0.999, weight_decay=self._decay, eps=1e-8,
                    amsgrad=False, maximize=False,
                )  # fmt: skip
            for parameter in parameters:
                parameter.grad = None
