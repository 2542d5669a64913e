from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from contreason.cli import shared
from contreason.diagnostics import printable
from contreason.starters.projects import STARTERS, write_project


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="default: this one")
    parser.add_argument(
        "--kind",
        choices=STARTERS,
        default="knowledge",
        help="rules over a table (the default), or labelled examples with images",
    )


def run(options: Namespace) -> None:
    folder = Path(options.folder)
    files = write_project(folder, options.kind)
    commands = [f"contreason {words}" for words in STARTERS[options.kind].commands]
    entering = [printable(f"cd {shlex.quote(str(folder))}")] * (folder != Path())
    shared.emit(
        options,
        {"files": [*map(str, files)], "commands": commands},
        printable(f"Wrote {len(files)} files to {folder.resolve()}. Try:"),
        "\n".join(f"    {line}" for line in (*entering, *commands)),
    )
