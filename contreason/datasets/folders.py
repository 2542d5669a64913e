"""Where a benchmark's data is kept."""

from __future__ import annotations

import os
from pathlib import Path

from contreason.cache import cache_folder

SAMPLE = "sample"


def data_folder(chosen: str | None) -> Path:
    return Path(chosen or os.environ.get("CONTREASON_DATA") or cache_folder() / "data")
