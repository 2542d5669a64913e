"""Tells the files that contreason wrote from a user's own of the same name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from contreason.diagnostics import InputError
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS, TIDY, WEIGHTS

# They are found in a file that has been cut short too, which --overwrite must be able to replace.
_MARKS = {
    MANIFEST: rb'"format":\s*"contreason-run"',
    RESULTS: rb'"format":\s*"contreason-results"',
    CHECKPOINT: rb'"index":\{"dtype":"U8"',
    TIDY: rb"\Arun,phase,strategy,curriculum,",
}


def require_ours(
    folder: Path, names: Iterable[str] = (MANIFEST, WEIGHTS, CHECKPOINT, RESULTS)
) -> None:
    for name in names:
        if (folder / name).exists() and not _is_ours(folder, name):
            message = f"'{folder / name}' already exists, and contreason did not write it"
            raise InputError(message, None, "move it, or choose another folder")


def _is_ours(folder: Path, name: str) -> bool:
    if name == WEIGHTS:
        return _is_ours(folder, MANIFEST) or _is_ours(folder, CHECKPOINT)
    path = folder / name
    return path.is_file() and re.search(_MARKS[name], path.read_bytes()) is not None
