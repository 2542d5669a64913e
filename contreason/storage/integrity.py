"""Finds a `run.json` that has changed since it was written. No torch."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from contreason.storage import documents


def require_intact(stored: Mapping[str, Any], path: Path) -> None:
    documents.require_whole(stored, path)
    try:
        agrees = stored["version"] > 1 or _agrees_with_itself(stored)
    except (LookupError, TypeError, ValueError, AttributeError):
        agrees = False
    if not agrees:
        raise documents.damaged(path, f"{path.name} does not match its checksums")


def _agrees_with_itself(stored: Mapping[str, Any]) -> bool:
    """Version 1 has a checksum of each text, and its settings once more in its recipe."""
    checksums, is_task = stored["checksums"], stored["kind"] == "task"
    layers = [stored["first"], *filter(None, stored["further"])] if is_task else stored["layers"]
    texts = {name: text for _, files in layers for name, text in files.items()}
    found = {name: documents.checksum(text.encode()) for name, text in texts.items()}
    if not layers or any(root not in files for root, files in layers):
        return False
    settings, recipe = stored["settings"], stored["recipe"]
    if any(
        settings[key] != recipe[key] for key in settings.keys() & recipe.keys() - {"curriculum"}
    ):
        return False
    if is_task:
        return all(checksums.get(name, value) == value for name, value in found.items())
    return bool(found == checksums)
