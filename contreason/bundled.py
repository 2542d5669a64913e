"""The knowledge files, curricula, tasks and patterns that ship with the package."""

from __future__ import annotations

import os
from pathlib import Path

SUFFIXES = {"kb": ".fol", "curricula": ".toml", "tasks": ".toml", "patterns": ".patterns"}


def folder(kind: str) -> Path:
    """A wheel holds the folders inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    return package / kind if (package / kind).is_dir() else package.parent / kind


def files(kind: str) -> list[Path]:
    return sorted(folder(kind).glob(f"*{SUFFIXES[kind]}"))


def find(name: str | Path, kind: str) -> Path | None:
    """The user's own file of that name if there is one, else the bundled one."""
    spellings = [str(name), f"{name}{SUFFIXES[kind]}"]
    candidates = [Path(spelling) for spelling in spellings]
    candidates += [path for path in files(kind) if path.name in spellings]
    return next((path for path in candidates if os.path.isfile(path)), None)
