from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from contreason.cli import output, shared
from contreason.diagnostics import InputError, printable
from contreason.starters.projects import STARTERS, write_project


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="default: this one")
    parser.add_argument(
        "--kind",
        choices=STARTERS,
        help="rules over a table (the default), or labelled examples with images",
    )
    parser.add_argument("--from", dest="table", metavar="TABLE", help="start from your own table")
    shared.add(parser, "--target", note="a column of that table")
    shared.add(parser, "--decimal")


def run(options: Namespace) -> None:
    folder = Path(options.folder)
    if options.table or options.target:
        if not (options.table and options.target) or options.kind == "examples":
            raise InputError("--from TABLE and --target COLUMN go together, and take no --kind")
        from contreason.starters.from_table import write_knowledge

        files = [write_knowledge(folder, Path(options.table), options.target, options.decimal)]
        steps = [f"{verb} {shlex.quote(files[0].name)}" for verb in ("check", "train")]
    else:
        shared.warn_of_flags(options, "decimal", "without --from")
        kind = options.kind or "knowledge"
        files, steps = write_project(folder, kind), [*STARTERS[kind].commands]
    commands = [f"contreason {words}" for words in steps]
    written = files[0] if len(files) == 1 else f"{len(files)} files to {folder.resolve()}"
    entering = [printable(f"cd {shlex.quote(str(folder))}")] * (folder != Path())
    output.emit(
        options,
        {"files": [*map(str, files)], "commands": commands},
        printable(f"Wrote {written}. Try:"),
        "\n".join(printable(f"    {line}") for line in (*entering, *commands)),
    )
