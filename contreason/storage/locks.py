"""One writer at a time. The system holds each lock, so it ends with its process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import filelock

from contreason.diagnostics import InputError


@contextmanager
def locked(folder: Path, file: str | None = None, *, wait: bool = False) -> Iterator[None]:
    """Holds the folder, or one `file` in it. A folder made only for the lock is removed again."""
    place, mark = folder / (file or ""), folder / f".{file or 'contreason'}.lock"
    lock = filelock.FileLock(mark, timeout=-1 if wait else 0)
    with ExitStack() as undo:
        try:
            missing = [*takewhile(lambda path: not path.exists(), (folder, *folder.parents))]
            for made in reversed(missing):
                undo.callback(_remove_if_empty, made)
            folder.mkdir(parents=True, exist_ok=True)
            undo.enter_context(lock)
        except filelock.Timeout:
            hint = "wait for it to end, or choose another place"
            raise InputError(f"another command is writing to '{place}'", None, hint) from None
        except OSError as error:
            raise InputError(f"cannot write '{place}': {error.strerror}") from None
        try:
            yield
        finally:
            # While it is held: filelock turns down a lock on a file that has been removed.
            with suppress(OSError):
                mark.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
