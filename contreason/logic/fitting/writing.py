"""The user's own file with a number for each learned chance, and all else as it was written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import floor, log10
from pathlib import Path

import numpy as np

from contreason.diagnostics import Faults, InputError, Span
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.sources import Reader, beside, on_disk
from contreason.language import syntax as ast
from contreason.language.declarations import (
    DomainDeclaration,
    GraphDeclaration,
    Include,
    SymbolDeclaration,
)
from contreason.language.parsing.parser import parse
from contreason.language.prolog.reader import is_prolog, parse_prolog
from contreason.language.prolog.terms import LAYOUT
from contreason.logic.fitting.choices import Floats

_Edits = dict[Span, str]

_MARK, _LINE_END = "\ufeff", r"\r\n?|\n"
_LEARNED_IN_PROLOG = re.compile(rf"t\({LAYOUT}[^\s)%/]+{LAYOUT}\)")


def numerals(chances: Floats) -> list[str]:
    """Of the outcomes of one choice. They keep their sum, and none that may occur becomes 0."""
    decimals = max(6, 2 - floor(log10(chances[chances > 0].min())))
    rounded = np.diff(chances.cumsum().round(decimals), prepend=0)
    return [re.sub(r"(?<=\d)0+$", "", f"{chance:.{decimals}f}") for chance in rounded]


class Source:
    """The text of a knowledge base. An included file with a learned chance is written into it."""

    def __init__(self, kb: KnowledgeBase) -> None:
        if kb.layers[1:]:
            raise InputError("fit takes a file, and not the knowledge of a run that was taught")
        (self._layer,) = kb.layers
        self.name = self._layer.root
        self._texts = {**self._layer.files, self.name: self._as_saved(self.name)}

    def written(self, numbers: Mapping[Span, str], folder: Path) -> str:
        """With these numbers in their places, and with paths that lead from the folder."""
        return self._written(self.name, numbers, folder, {})

    def _written(
        self, name: str, numbers: Mapping[Span, str], folder: Path, is_fitted: dict[str, bool]
    ) -> str:
        """`is_fitted` says of each file so far whether it has a chance, or includes one."""
        edits, text = {s: n for s, n in numbers.items() if s.file == name}, self._texts[name]
        is_fitted[name] = bool(edits)
        for path, span, include in _paths(self._layer.files[name], name):
            target = beside(span, path)
            if include:
                target = Reader(self._layer, offline=True).locate(include)
                is_new = target not in is_fitted
                inner = self._written(target, numbers, folder, is_fitted) if is_new else ""
                if is_fitted[target]:
                    is_fitted[name] = True
                    edits |= _in_place_of(span, target, inner)
                    continue
            if target == beside(span, path) and not Path(path).is_absolute():
                edits |= _moved(span, on_disk(target), on_disk(name).parent, folder)
        return _edited(text, edits, is_prolog=is_prolog(name))

    def _as_saved(self, name: str) -> str:
        """Loading drops a byte order mark and changes the ends of lines."""
        text = self._layer.files[name]
        with suppress(OSError, UnicodeDecodeError):
            saved = on_disk(name).read_bytes().decode() if on_disk(name).is_file() else ""
            if re.sub(_LINE_END, "\n", saved.removeprefix(_MARK)) == text:
                return saved
        return text


def _paths(text: str, file: str) -> Iterator[tuple[str, Span, Include | None]]:
    for item in (parse_prolog if is_prolog(file) else parse)(text, file, Faults()):
        match item:
            case Include(path, span=Span() as span):
                yield path, span, item
            case (
                DomainDeclaration(path=ast.Name(path, span=Span() as span))
                | GraphDeclaration(path=ast.Name(path, span=Span() as span))
                | SymbolDeclaration(fixed=True, source=ast.Atom(path, span=Span() as span))
            ):
                yield path, span, None


def _in_place_of(path: Span, file: str, text: str) -> _Edits:
    """The `include` becomes a comment, and the text follows it."""
    if is_prolog(file):
        message = f"'{file}' has learned chances, which cannot be written into this file"
        raise InputError(message, path, "fit that file itself, or move its clauses here")
    lines = [f"# {path.text}", *[text.rstrip("\n"), f"# end of {Path(file).name}"] * bool(text)]
    return {path._replace(column=1, length=len(path.text)): "\n".join(lines)}


def _moved(span: Span, target: Path, old: Path, new: Path) -> _Edits:
    if old.resolve() == new.resolve():
        return {}
    path = target.parent.resolve() / target.name
    # Two drives have no relative path between them.
    with suppress(ValueError):
        path = Path(os.path.relpath(path, new.resolve()))
    if is_prolog(span.file):
        return {span: "'" + path.as_posix() + "'"}
    return {span: '"' + path.as_posix().replace('"', '""') + '"'}


def _edited(text: str, edits: _Edits, *, is_prolog: bool) -> str:
    starts = [int(text.startswith(_MARK)), *(end.end() for end in re.finditer(_LINE_END, text))]
    pieces, done = [], 0
    for span, new in sorted(edits.items()):
        pieces += [text[done : (start := starts[span.line - 1] + span.column - 1)], new]
        learned = _LEARNED_IN_PROLOG.match(text, start) if is_prolog else None
        done = learned.end() if learned else start + span.length
    return "".join([*pieces, text[done:]])
