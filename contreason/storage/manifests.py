"""The run folder: `run.json` and `weights.safetensors`. docs/runs.md gives the format."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pydantic
import safetensors.torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.settings.relevance import unused, warn_of
from contreason.settings.training import Encoding
from contreason.storage import documents
from contreason.storage.files import draft_of
from contreason.storage.folders import MANIFEST, WEIGHTS
from contreason.storage.reading import manifest_in, require_intact


class Manifest(pydantic.BaseModel):
    made_with: dict[str, str] = pydantic.Field(default_factory=documents.versions)
    checksums: dict[str, str]
    recipe: documents.Recipe


Kind = TypeVar("Kind", bound=Manifest)
_WRONG_KIND = {
    "task": "is a task's run: use 'predict' or 'report', or contreason.open_task_run",
    "knowledge": "is a run on a knowledge file: use contreason.open_run",
}


def run_files(manifest: Manifest, tensors: Mapping[str, Tensor]) -> dict[str, bytes]:
    weights = as_bytes(tensors)
    content = {"weights_sha256": documents.checksum(weights), **manifest.model_dump(mode="json")}
    return {MANIFEST: documents.as_json("run", content), WEIGHTS: weights}


def as_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    )


def read_run(folder: Path, kind: type[Kind]) -> tuple[Kind, dict[str, Tensor]]:
    folder, stored = manifest_in(folder)
    found, wanted = str(stored.get("kind")), kind.model_fields["kind"].default
    if found != wanted and found in _WRONG_KIND:
        raise InputError(f"'{folder}' {_WRONG_KIND[found]}")
    manifest = documents.shaped(kind, stored, folder / MANIFEST)
    require_intact(stored, folder / MANIFEST)
    return manifest, safetensors.torch.load(
        _weights(folder / WEIGHTS, stored.get("weights_sha256"))
    )


def _weights(path: Path, checksum: object) -> bytes:
    """A save that was killed just after its manifest has left them in their draft."""
    with suppress(OSError):
        if documents.checksum(weights := draft_of(path).read_bytes()) == checksum:
            return weights
    if documents.checksum(weights := documents.read_bytes(path)) != checksum:
        raise documents.damaged(path, f"{WEIGHTS} does not match its checksum")
    return weights


def permitted_encoder(settings: Encoding, named: str | None) -> str:
    """What a run names is never imported: only what the user names now."""
    if ":" not in settings.encoder:
        is_other = named not in (None, settings.encoder)
        warn_of(["encoder"], unused("encoder", "on a run with a built-in one", is_other))
        return settings.encoder
    if named is None or ":" not in named:
        message = f"this run needs your own encoder '{settings.encoder}', and runs no code unasked"
        raise InputError(message, None, f"if you trust it, pass --encoder {settings.encoder}")
    return named
