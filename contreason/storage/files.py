"""Writing files so that each is either whole or as it was."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from contreason.diagnostics import InputError


def write_files(contents: Mapping[Path, bytes]) -> None:
    """All are written in full before any replaces an older one, in the order given."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.part") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write '{path}': {error.strerror}") from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
