from __future__ import annotations

import tomllib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from contreason import bundled
from contreason.cli import output
from contreason.curriculum.stage import CURRICULA
from contreason.report.text import table

_TITLES = {"kb": "knowledge", "curricula": "curricula", "tasks": "tasks", "patterns": "patterns"}


def add_arguments(parser: ArgumentParser) -> None:
    """This command has none of its own."""


def run(options: Namespace) -> None:
    found = {title: dict(map(_entry, bundled.files(kind))) for kind, title in _TITLES.items()}
    found["curricula"] = CURRICULA | found["curricula"]
    result = {
        title: [{"name": name, "description": text} for name, text in entries.items()]
        for title, entries in found.items()
    }
    tables = (table([(title, "description"), *entries.items()]) for title, entries in found.items())
    output.emit(options, result, *tables, f"The files are under {bundled.folder('kb').parent}")


def _entry(path: Path) -> tuple[str, str]:
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".toml":
        return path.name, text.partition("\n")[0].lstrip("# ")
    return path.stem, tomllib.loads(text).get("description", "")
