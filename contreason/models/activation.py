"""ELU through exp2, which on some CPUs is twenty times as fast as the expm1 of torch's own."""

from __future__ import annotations

from math import e, log2
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

LOG2_E = log2(e)
_MANY, _LEAST_EXPONENT = 2048, -64


def is_transformed() -> bool:
    """Whether `torch.func` or autocast is at work, which only torch's own operations heed."""
    return torch._C._are_functorch_transforms_active() or torch.is_autocast_enabled("cpu")


def elu(sums: Tensor) -> Tensor:
    """It may overwrite the sums."""
    if sums.numel() < _MANY or not sums.is_cpu or sums.element_size() < 4 or is_transformed():
        return functional.elu_(sums)
    return _Elu.apply(sums)  # type: ignore[no-any-return]


def untracked_elu(sums: Tensor) -> Tensor:
    """max(s, min(eˢ − 1, 0)), outside autograd."""
    return sums.mul(LOG2_E).clamp_(_LEAST_EXPONENT, 0).exp2_().sub_(1).clamp_(min=sums)


class _Elu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, sums: Tensor) -> Tensor:
        context.save_for_backward(units := untracked_elu(sums))
        return units

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, *context.saved_tensors)
