"""Taking a run's folder, and replacing its files as one. No torch."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from contreason.diagnostics import InputError
from contreason.storage.files import draft_of, remove_drafts, write_files
from contreason.storage.folders import (
    CHECKPOINT,
    MANIFEST,
    RESULTS,
    TIDY,
    WEIGHTS,
    require_writable,
)
from contreason.storage.locks import locked
from contreason.storage.ownership import require_ours


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Locks the folder of a run or a sweep, and settles what a killed writer left in it."""
    if folder.is_dir() and not os.access(folder, os.W_OK):
        # Its finished run can still be handed back.
        yield
        return
    require_writable(folder)
    with locked(folder):
        _settle(folder)
        try:
            yield
        finally:
            _settle(folder)


def require_free(folder: Path, *, overwrite: bool) -> None:
    require_writable(folder)
    require_ours(folder)
    if overwrite:
        return
    if (folder / CHECKPOINT).exists():
        hint = "pass --resume to go on with it, or --overwrite to start anew"
        raise InputError(f"'{folder}' holds an unfinished run", None, hint)
    if any((folder / name).exists() for name in (MANIFEST, WEIGHTS, RESULTS)):
        hint = "choose another, or pass --overwrite"
        raise InputError(f"'{folder}' already holds a run", None, hint)


def store_run(folder: Path, files: Mapping[str, bytes]) -> None:
    """In a claimed folder. The new run stands from the moment that its manifest does."""
    require_ours(folder)
    names = (RESULTS, WEIGHTS, MANIFEST)
    contents = {folder / name: files[name] for name in reversed(names) if name in files}
    write_files(contents, obsolete=[folder / name for name in names if name not in files])
    (folder / CHECKPOINT).unlink(missing_ok=True)


def _settle(folder: Path) -> None:
    """Finishes a save that got as far as its manifest, and drops every other draft."""
    if not draft_of(folder / MANIFEST).exists():
        with suppress(FileNotFoundError):
            draft_of(folder / WEIGHTS).replace(folder / WEIGHTS)
        with suppress(FileNotFoundError, ValueError):
            # Results are also written alone, and then their draft may be cut short.
            json.loads(draft_of(folder / RESULTS).read_bytes())
            draft_of(folder / RESULTS).replace(folder / RESULTS)
    names = (CHECKPOINT, TIDY, RESULTS, WEIGHTS, MANIFEST)
    remove_drafts(folder / name for name in names)
    for name in names:
        # Version 1 put the number of the process in a draft's name.
        for draft in folder.glob(f".{name}.[0-9]*.part"):
            draft.unlink()
