"""Finds a run's `run.json`, and notices if it has changed since it was written. No torch."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from contreason.diagnostics import InputError, listing
from contreason.storage import documents
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS


def manifest_in(folder: Path) -> tuple[Path, dict[str, Any]]:
    """A run's folder and its `run.json`."""
    path = run_folder(folder) / MANIFEST
    return path.parent, documents.read_json("run", path)


def run_folder(folder: Path) -> Path:
    """A sweep of one run stands for that run."""
    if not (folder / MANIFEST).is_file():
        inner = sorted(path.parent for path in folder.glob(f"*/{MANIFEST}"))
        if len(inner) == 1 and (folder / RESULTS).is_file():
            return inner[0]
        if (folder / CHECKPOINT).is_file():
            hint = "repeat its command with --resume"
            raise InputError(f"the run in '{folder}' is unfinished", None, hint)
        others = f"name one of {listing(map(str, inner))}" if inner else None
        reason = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"'{folder}' is not a run: {reason}", None, others)
    return folder


def recipe_in(folder: Path) -> documents.Recipe:
    folder, stored = manifest_in(folder)
    require_intact(stored, folder / MANIFEST)
    return documents.shaped(documents.Recipe, stored.get("recipe"), folder / MANIFEST)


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
