"""The left side of a pattern: which lines it reads, and the words that fill its slots."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from contreason.diagnostics import InputError, Span

MAX_DEPTH = 10
_PUNCTUATION = frozenset(",.?!")
_PIECE = re.compile(r"\{[^{}]*\}|<[^<>]*>|[()\[\]|{}<>]|[^\s()\[\]|{}<>]+")
_SLOT = re.compile(r"\{\s*([^\W\d_]\w*)\s*(?:(\.\.\.|…)|:\s*(\w+))?\s*\}")
_CLOSING = {"(": ")", "[": "]"}

Words = tuple[str, ...]
Spelling = Mapping[str, str]
"""The name that each form is read as. A `*` in both stands for the same text."""


class Slot(NamedTuple):
    name: str
    is_long: bool
    spelling: str | None
    span: Span


class Phrase(NamedTuple):
    name: str
    span: Span


Wording = tuple["str | Slot | Phrase | list[Wording]", ...]
"""Words, slots, phrases, and lists of alternatives."""
_Readings = dict[int, dict[str, str]]
"""For each count of words that can have been read, the preferred way to fill the slots."""


def words_of(text: str) -> Words:
    """Without regard to case. A mark is a word of its own, and so is the `'s` of a possessive."""
    apart = re.sub(r"[,.?!]|'s\b", r" \g<0> ", text.casefold().replace("\u2019", "'"))
    return tuple(apart.split())


def name_of(words: Sequence[str]) -> str:
    return re.sub(r" (?='s\b)", "", " ".join(words))


def spelled(spelling: Spelling, text: str) -> str | None:
    """A form without `*` comes first, and then the first with one that fits."""
    if text in spelling:
        return spelling[text]
    for form, name in spelling.items():
        start, star, end = form.partition("*")
        if star and len(text) >= len(form) and text.startswith(start) and text.endswith(end):
            return name.replace("*", text[len(start) : len(text) - len(end)])
    return None


def parse_wordings(line: Span, start: int, end: int) -> list[Wording]:
    """The alternatives that this part of the line lists."""
    unclosed: list[tuple[Span, list[Wording]]] = []
    options: list[Wording] = [()]
    for piece in _PIECE.finditer(line.text, start, end):
        text, span = piece[0], line._replace(column=piece.start() + 1, length=len(piece[0]))
        if text in _CLOSING:
            if len(unclosed) == MAX_DEPTH:
                raise InputError(f"brackets are nested more than {MAX_DEPTH} deep", span)
            unclosed.append((span, options))
            options = [()]
        elif text in ("|", ")", "]") and not options[-1]:
            hint = "for words that may be left out, write [back]"
            raise InputError(f"expected a word before '{text}'", span, hint)
        elif text == "|":
            options.append(())
        elif text in (")", "]"):
            if not unclosed or _CLOSING[line.text[unclosed[-1][0].column - 1]] != text:
                raise InputError(f"this '{text}' closes no bracket of its kind", span)
            inner, options = options + [()] * (text == "]"), unclosed.pop()[1]
            options[-1] += (inner,)
        else:
            options[-1] += _parts(text, span, is_nested=bool(unclosed))
    if unclosed:
        raise InputError("this bracket is never closed", unclosed[-1][0])
    if not options[-1]:
        raise InputError("expected a word", line._replace(column=end + 1, length=1))
    return options


def _parts(text: str, span: Span, *, is_nested: bool) -> Wording:
    if text[0] in "{}":
        if not (slot := _SLOT.fullmatch(text)):
            hint = "write {name} for one word, {name...} for several, or {name: spelling}"
            raise InputError("this is not a slot", span, hint)
        if is_nested:
            hint = "write one pattern with the slot, and one without"
            raise InputError("a slot cannot stand in brackets", span, hint)
        return (Slot(slot[1], bool(slot[2] or slot[3]), slot[3], span),)
    if text[0] in "<>":
        if not (phrase := re.fullmatch(r"<\s*(\w+)\s*>", text)):
            raise InputError("this is not the name of a phrase", span, "write <name>")
        return (Phrase(phrase[1], span),)
    return words_of(text)


def references(wording: Wording) -> Iterator[Slot | Phrase]:
    for part in wording:
        if isinstance(part, list):
            yield from (found for option in part for found in references(option))
        elif not isinstance(part, str):
            yield part


class Vocabulary(NamedTuple):
    """What the `phrase` and `spelling` lines of a file declare."""

    phrases: dict[str, list[Wording]]
    spellings: dict[str, dict[str, str]]

    def match(self, wording: Wording, words: Words) -> dict[str, str] | None:
        """The name in each slot. It never backtracks, so no pattern can make it hang."""
        return self._after(wording, words, {0: {}}).get(len(words))

    def _after(self, wording: Wording, words: Words, readings: _Readings) -> _Readings:
        for part in wording:
            if not readings:
                break
            if isinstance(part, str):
                readings = {n + 1: s for n, s in readings.items() if words[n : n + 1] == (part,)}
            elif isinstance(part, Slot):
                readings = self._filled(part, words, readings)
            else:
                before, readings = readings, {}
                for option in self.phrases[part.name] if isinstance(part, Phrase) else part:
                    for end, slots in self._after(option, words, before).items():
                        readings.setdefault(end, slots)
        return readings

    def _filled(self, slot: Slot, words: Words, readings: _Readings) -> _Readings:
        found: _Readings = {}
        for start, slots in readings.items():
            for end in range(start + 1, len(words) + 1):
                if words[end - 1] in _PUNCTUATION or (end > start + 1 and not slot.is_long):
                    break
                if end in found and not slot.spelling:
                    break  # An earlier start has reached all that follow, too.
                if end not in found:
                    text = name_of(words[start:end])
                    name = spelled(self.spellings[slot.spelling], text) if slot.spelling else text
                    found |= {end: slots | {slot.name: name}} if name else {}
        return found
