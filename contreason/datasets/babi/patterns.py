"""A file of patterns, which says what each sentence states and what each question asks."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from contreason import bundled
from contreason.datasets.babi.meanings import NOW, NTH, Meaning, parse_meaning, resolved
from contreason.datasets.babi.wording import (
    Phrase,
    Slot,
    Vocabulary,
    Wording,
    name_of,
    parse_wordings,
    references,
    spelled,
    words_of,
)
from contreason.diagnostics import Faults, InputError, Span, listing, read_text, suggest
from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.language.parsing.tokens import visible

MAX_PATTERNS_MB = 1
MAX_LINE = 500
MAX_FILES = 50
_DECLARATION = re.compile(r"\s*(phrase|spelling)\s+(\w+)\s*:")
_INCLUDE = re.compile(r'\s*include\s+["“]([^"“”\0]+)["”]\s*')


@dataclass(eq=False)
class Pattern:
    kb: KnowledgeBase
    wording: Wording
    written: list[ast.Statement]
    is_question: bool
    span: Span

    @cached_property
    def meaning(self) -> Meaning:
        slots = [part.name for part in self.wording if isinstance(part, Slot)]
        return resolved(self.kb, self.written, slots, is_question=self.is_question)


class Patterns:
    """The first pattern that fits a line reads it.

    A bundled file serves many knowledge files, so its patterns are checked against the knowledge
    only once a story uses them.

    Args:
        name: The file, or the name of a bundled one.
        kb: Has the predicates that the patterns state and ask.
    """

    def __init__(self, name: str | Path, kb: KnowledgeBase) -> None:
        self.kb, self.files = kb, [_found(str(name), Path(), None)]
        self._patterns: list[Pattern] = []
        self._vocabulary, faults = Vocabulary({}, {}), Faults()
        self._read(self.files[0], None, faults)
        faults.raise_any()
        for pattern in self._patterns:
            with faults:
                self._require_declared(pattern.wording)
                if not is_bundled(Path(pattern.span.file)):
                    _ = pattern.meaning
        faults.raise_any()
        self.match = cache(self._match)

    def _match(self, text: str, is_question: bool) -> tuple[Meaning, dict[str, str]] | None:
        """What a line means, and the name in each slot."""
        words = words_of(text.rstrip(".! \t"))
        used = set(words)
        for pattern in (p for p in self._patterns if p.is_question == is_question):
            if not used.issuperset(part for part in pattern.wording if isinstance(part, str)):
                continue
            if (names := self._vocabulary.match(pattern.wording, words)) is not None:
                return pattern.meaning, names
        return None

    def answer_named(self, text: str) -> str:
        return spelled(self._vocabulary.spellings.get("answer", {}), text) or text

    def _read(self, path: Path, span: Span | None, faults: Faults) -> None:
        lines = visible(read_text(path, MAX_PATTERNS_MB, span)).split("\n")
        for number, text in enumerate(lines, 1):
            if faults.are_enough:
                break
            line = Span(str(path), number, 1, len(text), text)
            code = text.partition("#")[0].rstrip()
            with faults:
                if len(code) > MAX_LINE:
                    raise InputError(f"a line of patterns has at most {MAX_LINE} characters", line)
                if included := _INCLUDE.fullmatch(code):
                    self._include(_found(included[1], path.parent, line), line, faults)
                elif declared := _DECLARATION.match(code):
                    declare = self._add_phrase if declared[1] == "phrase" else self._add_spelling
                    declare(declared[2], line, declared.end(), len(code))
                elif code:
                    self._add_pattern(line, code)

    def _include(self, path: Path, line: Span, faults: Faults) -> None:
        if not any(map(path.samefile, self.files)):
            if len(self.files) == MAX_FILES:
                raise InputError(f"patterns come from at most {MAX_FILES} files", line)
            self.files.append(path)
            self._read(path, line, faults)

    def _add_phrase(self, name: str, line: Span, start: int, end: int) -> None:
        options = parse_wordings(line, start, end)
        for part in references((options,)):
            raise InputError("a phrase has only words and brackets", part.span)
        self._vocabulary.phrases.setdefault(name, []).extend(options)

    def _add_spelling(self, name: str, line: Span, start: int, end: int) -> None:
        spelling = self._vocabulary.spellings.setdefault(name, {})
        for entry in re.compile(r"[^,\s][^,]*").finditer(line.text, start, end):
            sides = [name_of(words_of(side)) for side in entry[0].split("=")]
            stars = [side.count("*") for side in sides]
            if sides[2:] or not all(sides) or not stars[-1] <= stars[0] <= 1 or "|" in entry[0]:
                span = line._replace(column=entry.start() + 1, length=len(entry[0]))
                hint = "write entries such as: north, mice = mouse, *ies = *y"
                raise InputError("this is not an entry of a spelling", span, hint)
            spelling.setdefault(sides[0], sides[-1])

    def _add_pattern(self, line: Span, code: str) -> None:
        left, arrow, _ = code.partition("=>")
        if not arrow:
            hint = "other lines start with 'phrase NAME:', 'spelling NAME:' or 'include \"FILE\"'"
            raise InputError("a pattern needs '=>' between its wording and its meaning", line, hint)
        is_question, end = left.rstrip().endswith("?"), len(left.rstrip().rstrip(".?! "))
        if "?" in left[:end]:
            span = line._replace(column=left.index("?") + 1, length=1)
            raise InputError("a '?' can only end a wording", span, "for an optional word: [back]")
        wording, *others = parse_wordings(line, 0, end)
        if others:
            raise InputError("alternatives need brackets", line, "write (got | took)")
        taken = {NOW, NTH}
        for slot in (part for part in wording if isinstance(part, Slot)):
            if slot.name in taken:
                raise InputError(f"the name '{slot.name}' is taken", slot.span, "rename this slot")
            taken.add(slot.name)
        written = parse_meaning(line, len(left + arrow), len(code), is_question=is_question)
        self._patterns.append(Pattern(self.kb, wording, written, is_question, line))

    def _require_declared(self, wording: Wording) -> None:
        phrases, spellings = self._vocabulary
        for part in references(wording):
            kind, name, known = (
                ("phrase", part.name, phrases.keys())
                if isinstance(part, Phrase)
                else ("spelling", part.spelling, spellings.keys())
            )
            if name and name not in known:
                hint = suggest(name, known) or f"declare it in a line that starts '{kind} {name}:'"
                raise InputError(f"unknown {kind} '{name}'", part.span, hint)


def is_bundled(path: Path) -> bool:
    return path.parent == bundled.folder("patterns")


def _found(name: str, folder: Path, span: Span | None) -> Path:
    """A copy of a bundled file may include the original by its own name."""
    shipped = {path.name: path for path in bundled.files("patterns")}
    beside = folder / name.replace("\\", "/")
    if os.path.isfile(beside) and not (span and name in shipped and beside.samefile(span.file)):
        return beside
    if name not in shipped:
        hint = suggest(name, shipped) or f"the bundled ones are {listing(shipped, 20)}"
        raise InputError(f"there is no file of patterns '{name}'", span, hint)
    return shipped[name]
