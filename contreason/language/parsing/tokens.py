"""Text to tokens, line by line. Every spelling of an operator becomes one terminal."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from contreason.diagnostics import InputError, Span

MAX_TOKENS = 2_000_000
"""Of one line, with the spaces between them."""


class Token(NamedTuple):
    kind: str
    value: str
    span: Span
    quoted: bool = False

    @property
    def spelling(self) -> str:
        return self.span.text[self.span.column - 1 : self.span.column - 1 + self.span.length]


# (terminal, canonical spelling): every spelling
_SPELLINGS = {
    ("NOT", "not"): "not ~ ! ¬",
    ("AND", "and"): "and & ∧ /\\",
    ("OR", "or"): "or | ∨ \\/",
    ("XOR", "xor"): "xor ⊕",
    ("IMPLIES", "->"): "-> => → ⇒ ⟶ ⟹ --> –> —> implies",
    ("IFF", "<->"): "<-> <=> ↔ ⟷ ⇔ ⟺ iff",
    ("QUANTIFIER", "forall"): "forall all ∀",
    ("QUANTIFIER", "exists"): "exists ∃",
    ("TRUTH", "true"): "true ⊤",
    ("TRUTH", "false"): "false ⊥",
    ("EQUALS", "="): "= ==",
    ("COMPARE", "!="): "!= ≠",
    ("COMPARE", "<="): "<= ≤",
    ("COMPARE", ">="): ">= ≥",
    ("COMPARE", "<"): "<",
    ("COMPARE", ">"): ">",
    ("COMPARE", "~="): "~= ≈",
    ("PLUS", "+"): "+",
    ("MINUS", "-"): "- − –",
    ("TIMES", "*"): "* ×",
    ("DIVIDE", "/"): "/ ÷",
    ("POWER", "^"): "^",
    ("_IN", "in"): "in ∈",
    ("_WHERE", "where"): "where",
    ("_OPEN", "("): "( （",
    ("_CLOSE", ")"): ") ）",
    ("_SET", "{"): "{",
    ("_SET_END", "}"): "}",
    ("_OPTIONS", "["): "[",
    ("_OPTIONS_END", "]"): "]",
    ("_COMMA", ","): ", ，",
    ("_COLON", ":"): ": ：",
    ("_CHANCE", "::"): "::",
    ("_RANGE", ".."): "..",
    ("_END", "."): ". ;",
    ("FOREIGN", "<-"): "<- :- ← ⇐",
    ("FOREIGN", "\\+"): "\\+",
    ("FOREIGN", "&&"): "&&",
    ("FOREIGN", "||"): "||",
}
TERMINALS = {text: meaning for meaning, texts in _SPELLINGS.items() for text in texts.split()}

# These words open a statement. Anywhere else they are ordinary names.
OPENERS = {
    "domain": "_DOMAIN",
    "graph": "_GRAPH",
    "predicate": "_PREDICATE",
    "concept": "CONCEPT",
    "function": "FUNCTION",
    "label": "LABEL",
    "input": "_INPUT",
    "include": "_INCLUDE",
    "withdraw": "_WITHDRAW",
    "define": "_DEFINE",
    "closed": "CLOSED",
    "fixed": "FIXED",
    **dict.fromkeys(("fact", "rule", "default", "query", "evidence"), "KIND"),
}
_UNRESERVED = {"function", "graph", "withdraw", "define", "evidence"}
_KEYWORDS = {*TERMINALS, *OPENERS, "from", "features"} - _UNRESERVED
_SYMBOLS = "|".join(
    re.escape(text) for text in sorted(TERMINALS, key=len, reverse=True) if not text.isalpha()
)


def normal_name(text: str) -> str:
    """One spelling for names that look the same, whichever keyboard typed them."""
    return unicodedata.normalize("NFC", text).replace("’", "'").replace("\u00a0", " ")


def visible(text: str) -> str:
    """As `normal_name`, less the marks without width that pasting or joining files leaves."""
    return normal_name(text).replace("\ufeff", "").replace("\u200b", "")


def needs_quotes(name: str) -> bool:
    plain = name and all(_is_name_character(char) for char in name)
    return not plain or name in _KEYWORDS or bool(re.fullmatch(r"\d+([eE]\d*)?", name))


def hyphen_hint(span: Span | None) -> str | None:
    """How to write the word at this place, if it is one such as `well-known`."""
    for word in re.finditer(r"(?<![\w'])[^\W\d][\w']*(?:-[\w']+)+", span.text if span else ""):
        if span and word.start() < span.column <= word.end():
            joined = word[0].replace("-", "_")
            return f'a name with a hyphen needs double quotes: write "{word[0]}", or {joined}'
    return None


def hyphen_error(span: Span | None) -> InputError | None:
    hint = hyphen_hint(span)
    return InputError("this hyphen is read as a minus sign", span, hint) if hint else None


def tokenise(text: str, file: str) -> Iterator[list[Token]]:
    """The tokens of each line that has any. What is no token comes back as `FOREIGN`."""
    # `\w` leaves out the vowel signs and accents that many scripts write names with.
    marks = "".join(char for char in set(text) if unicodedata.category(char).startswith("M"))
    letter = rf"[\w'’{marks}]"
    pattern = re.compile(
        r"(?P<skip>[\s\u200b\ufeff]+|(?:#|//).*)"
        r'|(?P<quoted>"(?:[^"]|"")*"|[“„][^“”"]*[“”"])'
        rf"|(?P<number>[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?(?!{letter}))"
        rf"|(?P<word>{letter}+)"
        rf"|(?P<symbol>(?!<-[0-9])(?:{_SYMBOLS})|<)"
        r"|(?P<foreign>.)"
    )
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line.lstrip().startswith("%"):
            continue
        if len(line) > MAX_TOKENS and next(islice(pattern.finditer(line), MAX_TOKENS, None), None):
            message = f"a line has at most {MAX_TOKENS:,} words, signs and spaces"
            raise InputError(message, Span(file, number), "split it, or list the data in a table")
        tokens = [
            _token(match, Span(file, number, match.start() + 1, len(match[0]), line))
            for match in pattern.finditer(line)
            if match.lastgroup != "skip"
        ]
        if tokens:
            yield tokens


def _token(match: re.Match[str], span: Span) -> Token:
    text = match[0]
    if match.lastgroup == "quoted":
        return Token("NAME", normal_name(text[1:-1].replace('""', '"')), span, quoted=True)
    if match.lastgroup == "number":
        return Token("NUMBER", text, span)
    if text in TERMINALS:
        return Token(*TERMINALS[text], span)
    return Token("NAME" if match.lastgroup == "word" else "FOREIGN", normal_name(text), span)


def _is_name_character(char: str) -> bool:
    return char.isalnum() or char in "_'" or unicodedata.category(char).startswith("M")
