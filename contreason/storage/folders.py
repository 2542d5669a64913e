"""Where a run goes. No torch, so that a bad place is refused before any work."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from contreason.diagnostics import InputError

MANIFEST = "run.json"
WEIGHTS = "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
RESULTS = "results.json"
TIDY = "results.csv"


@contextmanager
def folder_for(out: str | None, name: str, *, resume: bool) -> Iterator[Path]:
    """`out`, or else a new folder under `runs`; to resume, the last one there of this name."""
    if out is not None:
        yield Path(out)
    elif resume and (earlier := list(takewhile(Path.exists, _numbered(name)))):
        yield earlier[-1]
    else:
        require_writable(Path("runs"))
        folder = next(filter(_claim, _numbered(name)))
        try:
            yield folder
        finally:
            with suppress(OSError):
                folder.rmdir()
                folder.parent.rmdir()


def _numbered(name: str) -> Iterator[Path]:
    return (Path("runs") / (f"{name}-{number}" if number > 1 else name) for number in count(1))


def _claim(folder: Path) -> bool:
    """Making it settles which of two commands that start together gets it."""
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        return False
    except OSError as error:
        raise InputError(f"cannot save a run in '{folder}': {error.strerror}") from None
    return True


def require_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"cannot save a run in '{folder}': '{existing}' is a file")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot save a run in '{folder}': '{existing}' is not writable")


def require_one_of(*, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        hint = "--resume goes on with a run, and --overwrite throws it away"
        raise InputError("give either --resume or --overwrite, not both", None, hint)
