"""The text of one clause as a Prolog term, by the priorities that ProbLog gives its operators."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from typing import Literal, NamedTuple

from contreason.diagnostics import InputError, Span
from contreason.language.prolog.subset import outside

MAX_DEPTH = 60
MAX_DIGITS = 1000
MAX_TOKENS = 100_000
"""Of one clause."""

_PRIORITIES = {
    (1200, "xfx"): ":- <- -->",
    (1100, "xfy"): "; |",
    (1050, "xfy"): "-> *->",
    (1000, "xfy"): ",",
    (1000, "xfx"): ":: ~",
    (700, "xfx"): r"= \= == \== is =:= =\= < > =< >= @< @> @=< @>= =.. =@= \=@= ~= as",
    (600, "xfy"): ":",
    (500, "yfx"): r"+ - /\ \/ xor # ><",
    (400, "yfx"): "* / // mod rem div rdiv << >>",
    (400, "xfy"): "^",
    (200, "xfx"): "**",
}
_INFIX = {name: key for key, names in _PRIORITIES.items() for name in names.split()}
_PREFIX = {":-": 1199, "?-": 1199, "\\+": 900, "not": 900, "-": 200, "+": 200, "\\": 200}
_PREFIX |= dict.fromkeys(("dynamic", "discontiguous", "table"), 1150)
_ENDS_OPERAND = {".", ")", "", *_INFIX} - {"-", "+"}
_MISSPELT = {"<=": "=<", "!=": "\\= or =\\=", "=>": ">=", "&": "a comma"}
_SIGNS = [sign for sign in (*_INFIX, *_PREFIX, *_MISSPELT, "!", "?") if not sign.isalpha()]
_SIGNS.sort(key=len, reverse=True)

LAYOUT = r"(?:[\s\u200b\ufeff]++|%[^\n]*+|/\*(?s:.*?)\*/)*+"
QUOTED = r"""'(?:\\'|[^'])*+'|"(?:\\"|[^"])*+\""""
STOP = r"\.(?=[\s\u200b\ufeff%]|/\*|\Z)"
_WORD = r"\w[\w\u0300-\u036f]*"  # macOS may store an accent apart from its letter.
_TOKEN = re.compile(
    rf"{LAYOUT}(?:(?P<number>0x[0-9a-fA-F]+|[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)|(?P<word>{_WORD})"
    rf"|(?P<quoted>{QUOTED})|(?P<stop>{STOP})|(?P<unclosed>/\*|['\"])"
    rf"|(?P<sign>{'|'.join(map(re.escape, _SIGNS))})|(?P<other>.)|(?P<end>\Z))"
)


class Term(NamedTuple):
    """An atom is a compound without arguments. A run of `,` or of `;` is one compound."""

    kind: Literal["compound", "variable", "number", "string"]
    text: str
    span: Span
    arguments: tuple[Term, ...] = ()
    depth: int = 0

    def is_a(self, name: str, arity: int | None = None) -> bool:
        is_named = self.kind == "compound" and self.text == name
        return is_named and (len(self.arguments) == arity if arity else bool(self.arguments))

    @property
    def number(self) -> int | float:
        return int(self.text) if self.text.lstrip("-").isdigit() else float(self.text)


class Source:
    """A file's text, with the place of each offset in it."""

    def __init__(self, text: str, file: str) -> None:
        self.text, self._file, self._lines = text, file, text.split("\n")
        self._starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def line(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def span(self, start: int, length: int = 1) -> Span:
        line = self.line(start)
        column = start - self._starts[line - 1] + 1
        return Span(self._file, line, column, length, self._lines[line - 1])


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class Clause:
    """The tokens from `start` to the next full stop, which is at `end`."""

    def __init__(self, source: Source, start: int) -> None:
        self._source, self._tokens, self._next = source, list[_Token](), 0
        for found in _TOKEN.finditer(source.text, start):
            kind = found.lastgroup or ""
            self._tokens.append(_Token(kind, found[kind], found.start(kind)))
            if kind in ("stop", "end", "unclosed") or len(self._tokens) > MAX_TOKENS:
                break
        self.end = found.end() if kind == "stop" else len(source.text)

    def term(self) -> Term | None:
        """`None` if the file has only comments left."""
        if len(self._tokens) > MAX_TOKENS:
            message = f"a clause has at most {MAX_TOKENS:,} words and signs"
            raise InputError(message, self._span(self._tokens[0]), "split it into several")
        if self._tokens[0].kind == "end":
            return None
        term = self._term(1200, 0)
        self._expect(".")
        return term

    def _term(self, limit: int, depth: int) -> Term:
        if depth > MAX_DEPTH:
            raise _too_deep(self._span(self._tokens[self._next]))
        left, held = self._operand(limit, depth)
        while (token := self._tokens[self._next]).text in _INFIX:
            priority, shape = _INFIX[token.text]
            if priority > limit:
                break
            if held > priority - (shape != "yfx"):
                raise self._unexpected(token, "")
            is_run, operands = token.text in (",", ";"), [left]
            while len(operands) == 1 or (is_run and self._tokens[self._next].text == token.text):
                self._next += 1
                operands.append(self._term(priority - (is_run or shape != "xfy"), depth + 1))
            left, held = self._compound(token, operands), priority
        return left

    def _operand(self, limit: int, depth: int) -> tuple[Term, int]:
        """With its priority."""
        token = self._tokens[self._next]
        kind, text, _ = token
        if text in ("[", "{"):
            raise outside("a list" if text == "[" else "a term in braces", self._span(token))
        is_stray = text in (",", ";", "|") or (text in ("#", "//") and not self._next)
        if is_stray or (kind in ("stop", "end", "unclosed", "other") and text != "("):
            raise self._unexpected(token, "a term")
        self._next += 1
        following = self._tokens[self._next]
        if text == "(":
            inner = self._term(1200, depth + 1)
            self._expect(")")
            return inner, 0
        if kind == "number":
            return self._number(token), 0
        if text[0] == '"':
            return Term("string", text, self._span(token)), 0
        if kind == "word" and not text[0].islower():
            if text[0] != "_" and not text[0].isupper():
                hint = f"put it in single quotes: '{text[:40]}'"
                raise InputError("an atom starts with a small letter", self._span(token), hint)
            return Term("variable", text, self._span(token)), 0
        if following == ("other", "(", token.start + len(text)) and text not in ("\\+", ":-"):
            return self._compound(token, self._arguments(depth)), 0
        if text not in _PREFIX or following.text in _ENDS_OPERAND:
            return Term("compound", text, self._span(token)), 0
        operand = self._term(min(_PREFIX[text], max(limit, 200)), depth + 1)
        if text == "-" and operand.kind == "number":
            return Term("number", str(-operand.number), self._span(token)), 0
        return self._compound(token, [operand]), min(_PREFIX[text], limit)

    def _arguments(self, depth: int) -> list[Term]:
        arguments: list[Term] = []
        while not arguments or self._tokens[self._next].text == ",":
            self._next += 1
            arguments.append(self._term(999, depth + 1))
        self._expect(")")
        return arguments

    def _number(self, token: _Token) -> Term:
        text, span = token.text, self._span(token)
        is_whole = text.isdigit() or text.startswith("0x")
        if len(text) > MAX_DIGITS or not (is_whole or math.isfinite(float(text))):
            raise InputError("this number is too large", span)
        value = int(text, 16 if "x" in text else 10) if is_whole else float(text)
        return Term("number", str(value), span)

    def _compound(self, token: _Token, arguments: list[Term]) -> Term:
        if (depth := 1 + max(argument.depth for argument in arguments)) > MAX_DEPTH:
            raise _too_deep(self._span(token))
        return Term("compound", token.text, self._span(token), tuple(arguments), depth)

    def _expect(self, text: str) -> None:
        token = self._tokens[self._next]
        if token.text != text or (text == "." and token.kind != "stop"):
            raise self._unexpected(token, "a full stop" if text == "." else f"'{text}'")
        self._next += 1

    def _unexpected(self, token: _Token, wanted: str) -> InputError:
        span, before = self._span(token), self._tokens[self._next - 1]
        if token.kind == "unclosed":
            what = "comment" if token.text == "/*" else "quote"
            return InputError(f"this {what} is never closed", span)
        if right := _MISSPELT.get(token.text):
            return InputError(f"'{token.text}' is no operator here", span, f"write {right}")
        is_later = self._next and span.line > self._span(before).line
        if token.kind == "end" or (is_later and wanted == "a full stop"):
            return InputError(f"expected {wanted} after this", self._span(before))
        if token.text in _INFIX and wanted != "a term" and token.text != "#":
            hint = "put brackets around one side, or end the clause before it with a full stop"
            return InputError(f"'{token.text}' cannot follow what stands before it", span, hint)
        hints = {".": "put a space after a full stop"}
        hints |= dict.fromkeys(("#", "//"), "a comment starts with '%'")
        hints |= dict.fromkeys("‘’“”", "write a straight quote") | dict.fromkeys("–−", "write '-'")
        hint_for = hints.get(token.text) if token.kind != "stop" else None
        return InputError(f"expected {wanted}, but found '{token.text[:40]}'", span, hint_for)

    def _span(self, token: _Token) -> Span:
        return self._source.span(token.start, len(token.text))


def _too_deep(span: Span) -> InputError:
    hint = "split it into several clauses"
    return InputError(f"this clause is nested more than {MAX_DEPTH} deep", span, hint)
