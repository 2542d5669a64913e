"""A Pygments lexer for `.fol`, made from the tokeniser's own words."""

from __future__ import annotations

import re
from typing import ClassVar

from pygments import token
from pygments.lexer import RegexLexer

from contreason.language.parsing.tokens import OPENERS, TERMINALS


def _any_of(words: list[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


_END = r"(?![\w'’])"
PATTERNS = {
    "comment": r"^[ \t]*%.*|(?:#|//).*",
    "string": r'"(?:[^"\n]|"")*"|[“„][^“”"\n]*[“”"]',
    "opener": rf"^[ \t]*(?:(?:closed|fixed)\s+)?(?:{_any_of([*OPENERS])})(?=\s+[^-&|<=\s]|:)",
    "clause": r"(?<![\w'’])(?:(?:from|features|except|if)(?=\s)"
    r"|(?:count|sum)(?=\([\w, ]+(?::| in | where )))",
    "word": rf"(?<![\w'’])(?:{_any_of([text for text in TERMINALS if text.isalpha()])}){_END}",
    "number": rf"(?<![\w'’])[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?{_END}",
    "variable": rf"(?<![\w'’])(?:[A-Zu-z][0-9]?|_){_END}(?!\()",
    "operator": _any_of(
        [
            "?",
            *(
                t
                for t, (kind, _) in TERMINALS.items()
                if not t.isalpha() and (kind[0] != "_" or t in ("::", "∈", ".."))
            ),
        ]
    ),
}
"""In the order in which they are tried. The TextMate grammar has the same ones."""

_STYLES = {
    "comment": token.Comment.Single,
    "string": token.String,
    "opener": token.Keyword.Declaration,
    "clause": token.Keyword,
    "word": token.Operator.Word,
    "number": token.Number,
    "variable": token.Name.Variable,
    "operator": token.Operator,
}


class FolLexer(RegexLexer):  # type: ignore[misc]
    name = "contreason"
    aliases: ClassVar = ["fol"]
    filenames: ClassVar = ["*.fol"]
    tokens: ClassVar = {
        "root": [
            *((pattern, _STYLES[kind]) for kind, pattern in PATTERNS.items()),
            (r"[\w'’]+", token.Name),
            (r"\n|[^\S\n]+", token.Whitespace),
            (r".", token.Punctuation),
        ]
    }
