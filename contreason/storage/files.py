"""Writing files so that each is either whole or as it was."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from contreason.diagnostics import InputError
from contreason.storage.locks import locked


def draft_of(path: Path) -> Path:
    """The name is fixed, so the next writer takes over a draft that a kill has left."""
    return path.with_name(f".{path.name}.part")


@contextmanager
def drafted(path: Path, *, overwrite: bool = True, wait: bool = False) -> Iterator[Path]:
    """Locks `path` and gives a draft to write, which takes its place if the block ends well."""
    if path.is_dir():
        raise InputError(f"cannot write '{path}': it is a folder")
    if path.exists() and not path.is_file() and overwrite:
        # A pipe or a device is written to, and never replaced.
        yield path
        return
    target = path.resolve() if path.is_symlink() else path
    with locked(target.parent, target.name, wait=wait):
        remove_drafts([target])
        if path.exists() and not overwrite:
            hint = "choose another, or pass --overwrite"
            raise InputError(f"'{path}' already exists", None, hint)
        try:
            with _naming_faults(path):
                yield draft_of(target)
                _flush(draft_of(target))
                draft_of(target).replace(target)
        finally:
            remove_drafts([target])


def write_files(contents: Mapping[Path, bytes], obsolete: Iterable[Path] = ()) -> None:
    """All are drafted before any is replaced, in the order given. The caller holds their lock.

    So while the first file has no draft, the drafts of the others are whole and due.
    """
    paths = [*contents]
    try:
        for path in paths:
            with _naming_faults(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft_of(path).unlink(missing_ok=True)
                draft_of(path).write_bytes(contents[path])
                _flush(draft_of(path))
    except BaseException:
        remove_drafts(reversed(paths))
        raise
    for path in obsolete:
        path.unlink(missing_ok=True)
    for path in paths:
        with _naming_faults(path):
            draft_of(path).replace(path)


def remove_drafts(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            draft_of(path).unlink()


def _flush(draft: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write '{path}': {error.strerror}") from None
