"""Where a fault is in the user's input, and the one way it is reported."""

from __future__ import annotations

import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_EXCERPT_WIDTH = 120
_MAX_SHOWN = 50
_MAX_FAULTS = 200


class Span(NamedTuple):
    """A stretch of one line. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1
    length: int = 1
    text: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    message: str
    span: Span | None = None
    hint: str | None = None
    severity: str = "error"

    def __str__(self) -> str:
        place = f"{self.span}: " if self.span else ""
        lines = [f"{place}{self.severity}: {self.message}"]
        if self.span and self.span.text:
            lines += _excerpt(self.span)
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(printable(line) for line in lines)


class InputError(ValueError):
    """A fault in the user's files, formulas or settings. `str()` gives the full report.

    Args:
        fault: A message, or several diagnostics. Either becomes `diagnostics`.
        span: The place in a file that a message is about.
        hint: What to do about it.
    """

    def __init__(
        self, fault: str | Sequence[Diagnostic], span: Span | None = None, hint: str | None = None
    ) -> None:
        self.diagnostics = (Diagnostic(fault, span, hint),) if isinstance(fault, str) else (*fault,)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        shown = [str(diagnostic) for diagnostic in self.diagnostics[:_MAX_SHOWN]]
        if len(self.diagnostics) > _MAX_SHOWN:
            shown.append(f"... and {len(self.diagnostics) - _MAX_SHOWN} more errors")
        return "\n".join(shown)


class Faults:
    """Collects the errors raised inside its `with` blocks, so that all are reported at once."""

    def __init__(self) -> None:
        self.found: list[Diagnostic] = []

    def __enter__(self) -> Faults:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, InputError):
            self.found += error.diagnostics
        return isinstance(error, InputError)

    def add(self, message: str, span: Span | None, hint: str | None = None) -> None:
        self.found.append(Diagnostic(message, span, hint))

    @property
    def are_enough(self) -> bool:
        """Whether reading on would only cost time, as in a large file of another kind."""
        return len(self.found) >= _MAX_FAULTS

    def raise_any(self) -> None:
        if self.found:
            unique = dict.fromkeys(self.found)
            raise InputError(sorted(unique, key=lambda fault: fault.span or Span("", 0)))


def warning(message: str, span: Span | None = None, hint: str | None = None) -> Diagnostic:
    return Diagnostic(message, span, hint, "warning")


class InputWarning(UserWarning):
    """A diagnostic as a Python warning, where a function has no other way to give it."""


def warn(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        warnings.warn(InputWarning(diagnostic), stacklevel=3)


def suggest(name: str, candidates: Iterable[str]) -> str | None:
    """A "did you mean" hint, if one of the candidates is close to `name`."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"did you mean '{by_folded[close[0]]}'?" if close else None


def listing(items: Iterable[str], most: int = 8) -> str:
    """The items with commas between, cut short after `most`."""
    every = list(items)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """`text` with control characters made harmless, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(
        " " if char == "\t" else "\ufffd" if unicodedata.category(char) in ("Cc", "Cs") else char
        for char in text
    )


def display_width(text: str) -> int:
    """How many terminal columns `text` takes."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def read_text(path: Path, limit_mb: int, span: Span | None = None) -> str:
    """The text of a user's file. `span` is the place that names the file."""
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise InputError(f"'{path}' is larger than the limit of {limit_mb} MB", span)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(
            "this file is not UTF-8 text",
            Span(str(path), line),
            'save it as UTF-8 (in Excel: "CSV UTF-8")',
        ) from None
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror}", span) from None


def _excerpt(span: Span) -> list[str]:
    start = max(0, span.column - 1 - _EXCERPT_WIDTH // 2) if len(span.text) > _EXCERPT_WIDTH else 0
    shown = span.text[start : start + _EXCERPT_WIDTH].rstrip()
    before = span.text[start : span.column - 1]
    indent = display_width(before)
    carets = max(1, min(span.length, _EXCERPT_WIDTH - len(before)))
    return [f"    {shown}", "    " + " " * indent + "^" * carets]
