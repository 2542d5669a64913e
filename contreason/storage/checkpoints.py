"""The checkpoint of an unfinished run: one safetensors file, with JSON for all but the tensors."""

from __future__ import annotations

import time
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from contreason.storage import documents
from contreason.storage.documents import Recipe
from contreason.storage.files import write_files
from contreason.storage.folders import CHECKPOINT
from contreason.storage.writing import require_free

_INDEX = "index"


class Checkpoints:
    """Refuses a folder that holds another run, unless told to overwrite it. Claim it first."""

    def __init__(
        self, folder: Path, recipe: Recipe, seconds: float, *, resume: bool, overwrite: bool
    ) -> None:
        self._path, self._recipe, self._seconds = folder / CHECKPOINT, recipe, seconds
        self._last, self._is_possible = time.monotonic(), True
        goes_on = resume and self._path.exists()
        require_free(folder, overwrite=overwrite or goes_on)
        self.saved = self._read() if goes_on else None

    def is_due(self) -> bool:
        return self._is_possible and time.monotonic() - self._last >= self._seconds

    def keep(self, state: dict[str, Any]) -> None:
        tensors: dict[str, Tensor] = {}
        try:
            content = {"recipe": self._recipe, "state": _packed(state, tensors)}
        except TypeError as error:
            if self._is_possible:
                advice = "Give your strategy its own state_dict and load_state_dict."
                warnings.warn(f"This run cannot be resumed: {error}. {advice}", stacklevel=1)
            self._is_possible = False
            return
        content["sha256"] = _checksum(tensors)
        index = documents.as_json("checkpoint", content, indent=None)
        tensors[_INDEX] = torch.frombuffer(bytearray(index), dtype=torch.uint8)
        write_files({self._path: safetensors.torch.save(tensors)})
        self._last = time.monotonic()

    def _read(self) -> dict[str, Any]:
        path = self._path
        try:
            tensors = safetensors.torch.load(documents.read_bytes(path))
            index = documents.parse_json("checkpoint", path, tensors.pop(_INDEX).numpy().tobytes())
            if index["sha256"] != _checksum(tensors):
                raise documents.damaged(path, f"{path.name} does not match its checksum")
            documents.require_whole(index, path)
            documents.require_same(self._recipe, index["recipe"], path.parent)
            state: dict[str, Any] = _unpacked(index["state"], tensors)
        except (safetensors.SafetensorError, KeyError):
            raise documents.damaged(path, f"cannot read {path.name}") from None
        return state


def _packed(value: Any, tensors: dict[str, Tensor]) -> object:
    if isinstance(value, Tensor):
        # Its layout in memory decides which kernels run, and so the last digits.
        name, order = str(len(tensors)), _outermost_first(value)
        tensors[name] = value.detach().permute(order).cpu().contiguous().clone()
        return {"tensor": [name, order, str(value.device)]}
    if type(value) is dict:
        return {"dict": [[_packed(part, tensors) for part in item] for item in value.items()]}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_packed(part, tensors) for part in value]}
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")


def _outermost_first(tensor: Tensor) -> list[int]:
    """`Tensor.dim_order` gives the same, but takes most of a second to import sympy."""
    strides, sizes = tensor.stride(), tensor.shape
    return sorted(range(tensor.dim()), key=lambda d: (-strides[d], -sizes[d]))


def _unpacked(value: Any, tensors: dict[str, Tensor]) -> Any:
    match value:
        case {"tensor": [name, order, device]}:
            inverse = [*map(order.index, range(len(order)))]
            return tensors[name].permute(inverse).to(device, copy=True)
        case {"dict": items}:
            return {_unpacked(key, tensors): _unpacked(part, tensors) for key, part in items}
        case {"list": parts} | {"tuple": parts}:
            return (list if "list" in value else tuple)(_unpacked(part, tensors) for part in parts)
    return value


def _checksum(tensors: dict[str, Tensor]) -> str:
    return documents.checksum(safetensors.torch.save(tensors))
