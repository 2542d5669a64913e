"""Plain ground facts are most of a large file, so they are read without making terms of them."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from contreason.language import syntax as ast
from contreason.language.prolog.names import name_of
from contreason.language.prolog.terms import LAYOUT, STOP, Source

MOST_UNLISTED = 500
"""If a predicate has more such facts, they are the `rows` of one definition."""

_CONSTANT = re.compile(r"""[a-z][A-Za-z0-9_]*+|0|-?[1-9][0-9]{0,17}+|'[^'\\\n]*+'|"[^"\\\n]*+\"""")
_CHANCE = r"0(?:\.[0-9]{1,30})?|1(?:\.0{1,30})?|[1-9](?:\.[0-9]{1,30})?[eE]-0*[1-9][0-9]?"
_FACT = re.compile(
    rf"{LAYOUT}((?:({_CHANCE}) *+:: *+)?([a-z][A-Za-z0-9_]*+))"
    rf"\( *+((?:{_CONSTANT.pattern})(?: *+, *+(?:{_CONSTANT.pattern})){{0,99}}+) *+\) *+{STOP}"
)


class Fact(NamedTuple):
    start: int
    chance: str | None
    arguments: list[str]


class GroundFacts:
    """`found` has them by name and arity, and by whether they have a chance."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.found: dict[tuple[str, int, bool], list[Fact]] = {}

    def take(self, position: int, reserved: Container[tuple[str, int]]) -> int | None:
        """Where the next clause ends, if it is such a fact."""
        if not (match := _FACT.match(self._text, position)):
            return None
        _, chance, name, inside = match.groups()
        arguments = _CONSTANT.findall(inside)
        if (name, len(arguments)) in reserved:
            return None
        stated = self.found.setdefault((name, len(arguments), bool(chance)), [])
        stated.append(Fact(match.start(1), chance, arguments))
        return match.end()


def listing(first: ast.Definition, facts: list[Fact], source: Source) -> ast.Definition:
    return replace(
        first,
        rows=tuple([tuple(map(name_of, fact.arguments)) for fact in facts]),
        row_chances=tuple([float(fact.chance) for fact in facts if fact.chance]),
        row_lines=tuple([source.line(fact.start) for fact in facts]),
    )
