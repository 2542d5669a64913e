"""Lines of tokens to statements, with lark. A bad statement does not hide the next one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import lark

from contreason.diagnostics import Faults, InputError, Span
from contreason.language.declarations import Item
from contreason.language.parsing.builder import Builder
from contreason.language.parsing.listings import Rows, without_listings
from contreason.language.parsing.notations import notation_hint
from contreason.language.parsing.syntax_errors import syntax_error, touch
from contreason.language.parsing.tokens import OPENERS, Token, tokenise
from contreason.language.syntax import Atom, Definition, Formula, Statement, Term, children

MAX_DEPTH = 150
MAX_MEMBERS = 1_000_000

_MAX_BRACKETS = 10 * MAX_DEPTH
_INFIX = {"AND", "OR", "XOR", "IMPLIES", "IFF", "EQUALS", "COMPARE", "PLUS", "TIMES", "_IN"}
_INFIX |= {"_COMMA", "_WHERE", "_COLON", "DIVIDE", "POWER"}
_CONTINUES = _INFIX | {"MINUS", "_CLOSE", "_SET_END", "_OPTIONS_END"}
_DANGLES = _INFIX | {"MINUS", "NOT", "QUANTIFIER", "_OPEN", "_SET", "_OPTIONS"}

# The words that start a clause of a declaration, and the tokens after which they do.
_CLAUSES = {
    "from": ("NAME", "NUMBER", "_CLOSE", "_SET_END", "_OPTIONS_END"),
    "features": ("NAME", "_CLOSE", "_OPTIONS_END"),
    "except": ("_ALL",),
}


def parse(text: str, file: str, faults: Faults) -> list[Item]:
    """The statements of a file that can be read. Errors go to `faults`."""
    items: list[Item] = []
    text, listings = without_listings(text)
    with faults:
        chunks, unwritten = _Chunks(map(_with_all_features, tokenise(text, file))), 0
        while chunks.next and not faults.are_enough:
            tokens, made = chunks.take(), []
            with faults:
                made = _statement(tokens, chunks)
            items += made
            unwritten += max(0, sum(map(_size, made)) - len(tokens))
            if unwritten > MAX_MEMBERS:
                message = f"a file's ranges and arrays have at most {MAX_MEMBERS:,} members in all"
                raise InputError(message, tokens[0].span)
    return [
        _listed(item, item.span.line, listings[item.span.line])
        if isinstance(item, Definition) and item.span and item.span.line in listings
        else item
        for item in items
    ]


def _size(item: Item) -> int:
    return len(getattr(item, "individuals", None) or getattr(item, "names", ()))


def _listed(first: Definition, line: int, rows: Rows) -> Definition:
    return replace(first, rows=rows, row_lines=tuple(range(line, line + len(rows))))


def parse_formula(text: str, file: str = "formula") -> Formula:
    tokens = [token for line in tokenise(text, file) for token in line]
    if not tokens:
        raise InputError("the formula is empty")
    item, *_ = _statement(tokens, _Chunks(()))
    if not isinstance(item, Statement) or item.probability is not None:
        raise InputError("expected a formula", tokens[0].span)
    return item.formula


def parse_term(text: str, file: str = "term") -> Term:
    tokens = [token for line in tokenise(text, file) for token in line]
    if not tokens:
        raise InputError("the term is empty")
    # The grammar starts from statements, so it is read as the argument of an atom.
    first, last = tokens[0].span, tokens[-1].span
    before = [Token("NAME", "value", first, quoted=True), Token("_OPEN", "(", first)]
    item, *_ = _statement([*before, *tokens, Token("_CLOSE", ")", last)], _Chunks(()))
    if (
        not (isinstance(item, Statement) and isinstance(item.formula, Atom))
        or item.formula.arguments[1:]
    ):
        raise InputError("expected a term", first)
    return item.formula.arguments[0]


def _with_all_features(line: list[Token]) -> list[Token]:
    """In `features all`, the second word is no quantifier."""
    for index, token in enumerate(line[1:], 1):
        is_all = token.value == "forall" and token.spelling == "all"
        if is_all and _is_word(line[index - 1], "features"):
            line[index] = token._replace(kind="_ALL")
    return line


class _Chunks:
    """The lines that plainly belong together, joined. `next` is empty at the end."""

    def __init__(self, lines: Iterable[list[Token]]) -> None:
        self._lines = iter(lines)
        self.next, self._line = list[Token](), next(self._lines, [])
        self.take()

    def take(self) -> list[Token]:
        taken, self.next = self.next, []
        while self._line and (not self.next or _joins(self.next, self._line)):
            self.next += self._line
            self._line = next(self._lines, [])
        return taken


def _joins(chunk: list[Token], line: list[Token]) -> bool:
    is_body = _is_word(line[0], "if") and _defines(chunk)
    is_joined = is_body or chunk[-1].kind in _DANGLES or _continues(chunk[-1], line)
    return is_joined and not _opens_statement(line)


def _continues(last: Token, line: list[Token]) -> bool:
    following = line[1].kind if len(line) > 1 else None
    clause = _is_word(line[0], "from") and following == "NAME"
    clause |= last.kind == "_ALL" and _is_word(line[0], "except")
    if line[0].kind == "DIVIDE" and following == "TIMES":  # A comment of another language.
        return False
    return line[0].kind in _CONTINUES or clause or _is_word(line[0], "features")


def _statement(tokens: list[Token], chunks: _Chunks) -> list[Item]:
    """Takes more chunks while it is incomplete."""
    while True:
        try:
            return _build(tokens)
        except _UnexpectedError as error:
            if error.position < len(tokens) or not _fits(tokens, chunks.next):
                fault = syntax_error(error.tokens, error.position, error.expected).diagnostics[0]
                hint = notation_hint(tokens[0].span.text, _parses) or fault.hint
                raise InputError(fault.message, fault.span, hint) from None
            tokens = tokens + chunks.take()
        except InputError as error:
            # Markov logic's "and" parses as a power.
            has_caret = any(token.kind == "POWER" for token in tokens)
            if has_caret and (hint := notation_hint(tokens[0].span.text, _parses)):
                fault = error.diagnostics[0]
                raise InputError(fault.message, fault.span, hint) from None
            raise


def _parses(line: str) -> bool:
    try:
        return all(map(_build, tokenise(line, "")))
    except (_UnexpectedError, InputError):
        return False


def _fits(tokens: list[Token], following: list[Token]) -> bool:
    if not following or _opens_statement(following):
        return False
    try:
        _build(tokens + following[:1])
    except _UnexpectedError as error:
        return error.position > len(tokens)
    except InputError:
        pass
    return True


class _UnexpectedError(Exception):
    def __init__(self, tokens: list[Token], position: int, expected: set[str]) -> None:
        self.tokens, self.position, self.expected = tokens, position, expected


def _build(raw: list[Token]) -> list[Item]:
    steps = ((token.kind == "_OPEN") - (token.kind == "_CLOSE") for token in raw)
    if len(raw) > _MAX_BRACKETS and max(accumulate(steps)) > _MAX_BRACKETS:
        raise _too_deep(raw[0].span)
    tokens = _in_context(raw)
    parser = _lark().parse_interactive("")
    position = 0
    try:
        for token in tokens:
            carrier = lark.Token(token.kind, token.kind)
            carrier.value = token
            parser.feed_token(carrier)
            position += 1
        items: list[Item] = parser.feed_eof()  # type: ignore[no-untyped-call]
    except lark.UnexpectedToken as error:
        raise _UnexpectedError(tokens, position, set(error.expected)) from None
    except RecursionError:  # Constant arithmetic is worked out before the depth is known.
        raise _too_deep(tokens[0].span) from None
    for item in items:
        for part in ("formula", "condition", "source"):
            if formula := getattr(item, part, None):
                _check_depth(formula, tokens[0].span)
    return [_placed(item, tokens[0].span) for item in items]


def _placed(item: Item, span: Span) -> Item:
    """A statement stands where its first token does, and is named after that line."""
    if not isinstance(item, Statement):
        return item
    prefix = item.kind if item.kind in ("query", "define", "evidence") else "rule"
    name = f"{prefix}_{span.line}" if item.unnamed else item.name
    return type(item)(**{**vars(item), "name": name, "span": item.span or span})


def _in_context(raw: list[Token]) -> list[Token]:
    """Settles the tokens whose meaning depends on their place in the statement."""
    tokens = list(raw)
    for index in _index_brackets(raw):
        tokens[index] = tokens[index]._replace(kind="_INDEX")
    opened = _opens_statement(tokens)
    if opened:
        for index in range(2 if tokens[0].value in ("closed", "fixed") else 1):
            tokens[index] = tokens[index]._replace(kind=OPENERS[tokens[index].value])
    if tokens[0].kind == "_DEFINE":
        _settle_heads(tokens)
    if not opened or tokens[0].kind in ("KIND", "_DEFINE"):
        first = int(opened)
        kinds = [token.kind for token in tokens[first : first + 2]]
        if kinds in (["NAME", "_COLON"], ["NAME", "_OPTIONS"], ["NUMBER", "_COLON"]):
            tokens[first] = tokens[first]._replace(kind="TITLE")
    else:
        for index, token in enumerate(tokens[2:], 2):
            if _is_word(token, *_CLAUSES) and tokens[index - 1].kind in _CLAUSES[token.value]:
                tokens[index] = token._replace(kind=f"_{token.value.upper()}")
    for index in _quantifier_dots(tokens):
        tokens[index] = tokens[index]._replace(kind="_COLON")
    for index, token in enumerate(tokens):
        if _is_word(token, "count", "sum") and _binds_variables(tokens, index + 1):
            tokens[index] = token._replace(kind="AGGREGATE")
    return tokens


def _settle_heads(tokens: list[Token]) -> None:
    """Up to a definition's `if`, `?` is a chance to learn, and `;` stands between two heads."""
    for index, token in enumerate(tokens[1:], 1):
        if _is_word(token, "if") and tokens[index - 1].kind in ("NAME", "TRUTH", "_CLOSE"):
            tokens[index] = token._replace(kind="_IF")
            return
        if token.kind == "FOREIGN" and token.value == "?":
            tokens[index] = token._replace(kind="LEARNED")
        elif token.kind == "_END" and token.spelling == ";" and index + 1 < len(tokens):
            tokens[index] = token._replace(kind="OR")


def _defines(tokens: list[Token]) -> bool:
    return tokens[0].value == "define" and _opens_statement(tokens)


def _index_brackets(tokens: list[Token]) -> Iterator[int]:
    """The places of each `[` that opens an index: it touches a name, and holds no option."""
    for index, (before, token) in enumerate(pairwise(tokens), 1):
        if token.kind == "_OPTIONS" and before.kind in ("NAME", "_OPTIONS_END"):
            ends = ("EQUALS", "_OPTIONS", "_OPTIONS_END")
            end = next((kind for kind in _kinds(tokens, index + 1) if kind in ends), None)
            if end != "EQUALS" and touch(before, token):
                yield index


def _binds_variables(tokens: list[Token], start: int) -> bool:
    """Whether they go on as `(x in`, `(x, y:` or `(x where` do, and as no arguments can."""
    kinds = _kinds(tokens, start)
    after = (kind for kind in kinds if kind not in ("NAME", "_COMMA"))
    return next(kinds, None) == "_OPEN" and next(after, None) in ("_IN", "_COLON", "_WHERE")


def _kinds(tokens: list[Token], start: int) -> Iterator[str]:
    return (tokens[index].kind for index in range(start, len(tokens)))


def _quantifier_dots(tokens: list[Token]) -> Iterator[int]:
    """The places of each `.` that ends a quantifier's variables, as in `forall x. p(x)`."""
    awaiting_name = in_header = in_options = False
    for index, token in enumerate(tokens):
        if token.kind == "QUANTIFIER":
            in_header = awaiting_name = True
        elif not in_header:
            continue
        elif in_options or token.kind == "_OPTIONS":
            in_options = token.kind != "_OPTIONS_END"
        elif token.kind in ("_COMMA", "_IN") or (token.kind == "NAME" and awaiting_name):
            awaiting_name = token.kind != "NAME"
        else:
            in_header = False
            if token.spelling == ".":
                yield index


def _opens_statement(tokens: list[Token]) -> bool:
    if not _is_word(tokens[0], *OPENERS):
        return False
    if OPENERS[tokens[0].value] == "KIND" and tokens[0].value != "evidence":
        return True
    if len(tokens) == 1:
        return False
    if tokens[0].value in ("define", "evidence"):
        starts = tokens[1].kind in ("NAME", "NUMBER", "NOT", "QUANTIFIER") or tokens[1].value == "?"
        return starts and not (
            _is_word(tokens[1], *_CLAUSES) and tokens[2:3] and tokens[2].kind != "_OPEN"
        )
    if tokens[0].value == "graph":
        # A statement may go on in a line such as `graph from "x.csv"`, where it is a name.
        has_names = [token.kind for token in tokens[1:3]] == ["NAME", "NAME"]
        return has_names and not _is_word(tokens[1], *_CLAUSES)
    if tokens[0].value in ("closed", "fixed"):
        return _is_word(tokens[1], "predicate")
    return tokens[1].kind == "NAME"


def _is_word(token: Token, *words: str) -> bool:
    return token.kind == "NAME" and not token.quoted and token.value in words


def _check_depth(formula: Formula, span: Span) -> None:
    level: list[Any] = [formula]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in children(node)]
        if not level:
            return
    raise _too_deep(span)


def _too_deep(span: Span) -> InputError:
    hint = "split it into several rules"
    return InputError(f"this formula is nested more than {MAX_DEPTH} deep", span, hint)


@cache
def _lark() -> lark.Lark:
    """Built anew in each process, since lark's cache is a pickle."""
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", lexer="basic", transformer=Builder())
