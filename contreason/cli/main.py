"""Finds the command, and turns faults into messages and exit codes.

Only the chosen command's module is imported, so `--help` and `check` never load torch.
"""

from __future__ import annotations

import argparse
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from contreason import __version__
from contreason.cli.overview import COMMANDS, example_of, overview
from contreason.diagnostics import InputError, InputWarning, warning


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Imports and syntax trees make many lasting objects, which each collection walks in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_seldom_collecting()
def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="contreason",
        usage="contreason [--version] COMMAND ...",
        description=f"A model that you correct by telling it a rule.\n\n{overview()}",
        epilog=f"Try: {example_of('train')}\n'contreason COMMAND --help' has each one's flags.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"contreason {__version__}")
    commands = parser.add_subparsers(
        prog="contreason", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    for name, (summary, _) in COMMANDS.items():
        command = commands.add_parser(
            name,
            description=f"{summary[0].upper()}{summary[1:]}.\n\nExample: {example_of(name)}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if words[:1] == [name]:
            module = import_module(f"contreason.cli.commands.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object")
            options = command.parse_intermixed_args(words[1:])
            break
    else:
        parser.parse_args(words or ["--help"])
        return 2
    try:
        with _plain_warnings():
            status: int | None = module.run(options)
        sys.stdout.flush()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        advice = "; the same command with --resume goes on" if hasattr(options, "resume") else ""
        print(f"interrupted{advice}", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does; Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        print(InputError(f"cannot use '{error.filename}': {error.strerror}"), file=sys.stderr)
        return 2
    return status or 0


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Python's warnings read like the others, with no line of our source."""
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = lambda text, *_, **__: print(
            text if isinstance(text, InputWarning) else warning(str(text)), file=sys.stderr
        )
        yield
