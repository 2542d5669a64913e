"""A per-user cache of JSON values, found by content. Losing it costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("CONTREASON_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "contreason"


def data_folder(chosen: str | None = None) -> Path:
    """Where a benchmark's data is kept."""
    return Path(chosen or os.environ.get("CONTREASON_DATA") or cache_folder() / "data")


def cached(kind: str, source: str, compute: Callable[[], str]) -> str:
    """The text made from `source`. `kind` names the format and its version."""
    path = cache_folder() / kind / _digest(source)
    with contextlib.suppress(OSError, UnicodeDecodeError):
        checksum, _, text = path.read_text(encoding="utf-8").partition("\n")
        if checksum == _digest(text):
            return text
    text = compute()
    # The checksum makes a half-written entry harmless, so no lock is needed.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{_digest(text)}\n{text}", encoding="utf-8")
    return text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
