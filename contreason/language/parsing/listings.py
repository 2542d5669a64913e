"""A long run of lines such as `define edge(a, b)` is read as one table, without the parser."""

from __future__ import annotations

import re
from itertools import groupby

from contreason.language.parsing.tokens import TERMINALS

LEAST_LINES = 200
Rows = tuple[tuple[str, ...], ...]

_NAME = r"(?:0|[1-9][0-9]{0,17}|(?![A-Z][0-9]?\b)[A-Za-z]\w*)"
_FACT = re.compile(rf"\s*define +({_NAME})\(({_NAME}(?: *, *{_NAME})*)\)\.?\s*", re.ASCII)


def without_listings(text: str) -> tuple[str, dict[int, Rows]]:
    """The text with only the first line of each run, and the arguments that this line stands for.

    A run's last line stays too, since the next one may go on with its body.
    """
    lines, listings, number = re.split(r"\r\n?|\n", text), {}, 0
    for key, group in groupby([*map(_fact, lines)], lambda fact: fact and (fact[0], len(fact))):
        run = list(group)
        if key and len(run) >= LEAST_LINES:
            listings[number + 1] = tuple(fact[1:] for fact in run[:-1])
            lines[number + 1 : number + len(run) - 1] = [""] * (len(run) - 2)
        number += len(run)
    return "\n".join(lines), listings


def _fact(line: str) -> tuple[str, ...]:
    """The predicate and its arguments; nothing if the line is anything else."""
    found = _FACT.fullmatch(line)
    words = (found[1], *found[2].replace(" ", "").split(",")) if found else ()
    return words if TERMINALS.keys().isdisjoint(words) else ()
