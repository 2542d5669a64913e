"""The JSON of stored formats: each has a name and a version, and damage is named. No torch."""

from __future__ import annotations

import hashlib
import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from contreason import __version__
from contreason.diagnostics import InputError, listing
from contreason.settings.validation import Strict

VERSION = 2
"""What this release writes. It reads the earlier ones too."""
_SEAL = "content_sha256"
Shape = TypeVar("Shape")
Recipe = dict[str, Any]
"""All that a run's numbers follow from. A run is resumed or skipped only under the same one."""


def as_json(form: str, content: Mapping[str, object], indent: int | None = 1) -> bytes:
    header = {"format": f"contreason-{form}", "version": VERSION}
    stored = json.loads(json.dumps({**header, **content}))
    return json.dumps(stored | {_SEAL: _seal_of(stored)}, indent=indent).encode()


def require_whole(stored: Mapping[str, Any], path: Path) -> None:
    """Version 1 has no checksum of its whole content."""
    if (stored["version"] > 1 or _SEAL in stored) and stored.get(_SEAL) != _seal_of(stored):
        raise damaged(path, f"{path.name} does not match its checksum")


def _seal_of(stored: Mapping[str, Any]) -> str:
    content = {key: value for key, value in stored.items() if key != _SEAL}
    return checksum(json.dumps(content, sort_keys=True).encode())


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise damaged(path, f"cannot read {path.name}: {error.strerror}") from None


def read_json(form: str, path: Path) -> dict[str, Any]:
    return parse_json(form, path, read_bytes(path))


def parse_json(form: str, path: Path, text: bytes | str) -> dict[str, Any]:
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        raise damaged(path, f"{path.name} is not JSON") from None
    if not isinstance(stored, dict) or stored.get("format") != f"contreason-{form}":
        raise InputError(f"'{path.parent}' is not a run: its {path.name} is of another program")
    if stored.get("version") not in range(1, VERSION + 1):
        message = f"'{path}' has format version {stored.get('version')}"
        message += f", and this release reads up to {VERSION}"
        raise InputError(message, None, "upgrade contreason")
    return stored


def shaped(shape: type[Shape], stored: object, path: Path) -> Shape:
    try:
        return pydantic.TypeAdapter(shape).validate_python(stored)
    except pydantic.ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(path, f"'{place}' in {path.name} is missing or wrong") from None


def damaged(path: Path, reason: str) -> InputError:
    return InputError(f"the run in '{path.parent}' is damaged: {reason}")


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "torchvision", "numpy", "pysdd")}
    return {"contreason": __version__, "python": platform.python_version(), **libraries}


def recipe_of(settings: Strict, **sources: object) -> Recipe:
    """The `sources` are kept as checksums. The settings left out change no number by design."""
    incidental = {"device", "checkpoint_seconds", "curriculum", "real_crops"}
    recipe = settings.model_dump(mode="json", exclude=incidental)
    checksums = {name: checksum(json.dumps(source).encode()) for name, source in sources.items()}
    return recipe | checksums


def differing(recipe: Recipe, stored: Recipe) -> list[str]:
    return [name for name in recipe if stored.get(name, recipe[name]) != recipe[name]]


def require_same(recipe: Recipe, stored: Recipe, folder: Path) -> None:
    if names := differing(recipe, stored):
        message = f"'{folder}' already holds a run, which differs in its {listing(names)}"
        raise InputError(message, None, "choose another folder, or pass --overwrite")
