"""Says why the parser stopped, in the user's terms."""

from __future__ import annotations

import re

from contreason.diagnostics import InputError, suggest
from contreason.language.parsing.tokens import OPENERS, Token, hyphen_error, hyphen_hint

_BRACKETS = {
    "_OPEN": "_CLOSE",
    "_SET": "_SET_END",
    "_OPTIONS": "_OPTIONS_END",
    "_INDEX": "_OPTIONS_END",
}
_FOREIGN_HINTS = {
    "<-": "write 'head :- a, b' as 'define head if a and b', or as the rule 'a and b -> head'",
    "\\+": "write 'not'; in a 'define' statement, it is negation as failure",
    "\\": "for Prolog's '\\=' and '\\==', write '!='; a name that holds it needs double quotes",
    "&&": "write 'and'",
    "||": "write 'or'",
    "?": "write 'exists x: ...' for a quantifier, or 'query ...' for a question",
    "%": "'%' starts a comment only at the start of a line; use '#'",
}
# What stands before the token that is unexpected, and what stands from it on.
_SLIPS = {
    ("[0-9]", r",[0-9]+ *(::|\)|$)"): "a number has a decimal point: 0.5",
    (r"(^|\s)\.", "[0-9]+ *::"): "a number starts with a digit: 0.5",
    ("[0-9]", "% *::"): "a chance lies between 0 and 1: 0.5",
    (r"\.\.", r"\."): "a range has two dots: 0..9",
    ("", "…"): "a range has two dots: 0..9",
    ("=", "<"): "write '<='",
    ("", r"[∑Σ]|for\b"): "write sum(x in Domain: term), or count(x in Domain: formula)",
}
_EXPECTED = {
    "NAME": "a name",
    "NUMBER": "a number",
    "_CLOSE": "')'",
    "_SET_END": "'}'",
    "_OPTIONS_END": "']'",
    "_OPEN": "'('",
    "_SET": "'{'",
    "_COMMA": "','",
    "_COLON": "':'",
    "_RANGE": "'..'",
    "_CHANCE": "'::'",
    "EQUALS": "'='",
    "_FROM": "'from'",
    "_ALL": "'all'",
    "_EXCEPT": "'except'",
    "_IN": "'in'",
    "_IF": "'if'",
    "$END": "the end of the statement",
}


def syntax_error(tokens: list[Token], position: int, expected: set[str]) -> InputError:
    """The error for a statement that cannot go on at `position`, which may be its end."""
    unclosed = _unclosed(tokens[:position])
    if tokens[0].kind != "_DEFINE" or any(token.kind == "_IF" for token in tokens[:position]):
        expected = expected - {"_IF"}  # The parser's table offers it after any atom.
    wanted = _describe(expected)
    if position == len(tokens):
        if unclosed and "QUANTIFIER" not in expected:
            return InputError(f"this '{unclosed[-1].value}' is never closed", unclosed[-1].span)
        last = tokens[-1].span
        end = last._replace(column=last.column + last.length, length=1)
        return InputError(f"the statement is incomplete: expected {wanted}", end)
    token = tokens[position]
    if hint := _slip_at(token):
        return InputError(f"unexpected '{token.spelling}': expected {wanted}", token.span, hint)
    if token.kind == "FOREIGN":
        return _foreign(token)
    if token.kind in _BRACKETS.values() and not unclosed:
        return InputError(f"this '{token.value}' closes nothing", token.span, "remove it")
    if position and tokens[position - 1].kind == "_END":
        return _after_full_stop(tokens, position)
    if token.kind == "_END" and unclosed:
        if position + 1 < len(tokens):
            return _after_full_stop(tokens, position + 1)
        return InputError(f"this '{unclosed[-1].value}' is never closed", unclosed[-1].span)
    if token.kind == "MINUS" and (error := hyphen_error(token.span)):
        return error
    message = f"unexpected '{token.spelling}': expected {wanted}"
    return InputError(message, token.span, _likely_fix(tokens, position, expected))


def _slip_at(token: Token) -> str | None:
    start = token.span.column - 1
    before, rest = token.span.text[max(0, start - 2) : start], token.span.text[start : start + 20]
    found = (h for (b, r), h in _SLIPS.items() if re.search(f"{b}$", before) and re.match(r, rest))
    return next(found, None)


def _foreign(token: Token) -> InputError:
    if token.value in '"“„':
        return InputError("this quotation mark is never closed", token.span)
    if not token.spelling.isprintable():
        code = f"U+{ord(token.spelling[0]):04X}"
        return InputError(f"unexpected character {code}", token.span, "save the file as UTF-8 text")
    hint = _FOREIGN_HINTS.get(token.value, "a name that holds it needs double quotes")
    return InputError(f"'{token.spelling}' is not part of the language", token.span, hint)


def _after_full_stop(tokens: list[Token], position: int) -> InputError:
    stop = tokens[position - 1]
    if position > 1 and touch(tokens[position - 2], stop) and touch(stop, tokens[position]):
        name = "".join(token.spelling for token in tokens[position - 2 : position + 1])
        if tokens[position - 2].kind == "NAME":
            return InputError(f"a name cannot hold '{stop.spelling}'", stop.span, f'write "{name}"')
    hint = "write one statement a line; for a disjunction, write 'or'"
    return InputError(f"'{stop.spelling}' ends the statement, but more follows", stop.span, hint)


def _likely_fix(tokens: list[Token], position: int, expected: set[str]) -> str | None:
    token = tokens[position]
    in_formula = tokens[0].value not in OPENERS or tokens[0].kind in ("KIND", "NAME", "_DEFINE")
    after_formula = "AND" in expected or (in_formula and not expected & {"_COMMA", "NAME"})
    if position and (hint := hyphen_hint(tokens[position - 1].span)):
        return hint
    if token.kind == "_COMMA" and after_formula and "_OPTIONS_END" not in expected:
        return "write 'and' between formulas"
    if token.kind == "TIMES" and position and tokens[position - 1].kind == "TIMES":
        return "a power is written with '^'"
    if token.kind == "_OPTIONS" and position and tokens[position - 1].kind == "NOT":
        return "write 'forall x: ...' for a quantifier"
    if token.kind == "_OPTIONS" and position and tokens[position - 1].kind == "NAME":
        return "an index follows its array without a space, as in a[0]"
    if any(bracket.kind == "_INDEX" for bracket in _unclosed(tokens[:position])):
        if tokens[0].kind == "_INPUT":
            return "give each dimension a range, as in cell[0..3][0..3]"
        return "give each index its own brackets, as in cell[1][2]"
    if tokens[0].kind == "_DEFINE" and all(t.kind != "_IF" for t in tokens[:position]):
        return "write: define head(X) if body(X); a head is one atom, without 'not'"
    if position == 1 and tokens[0].kind == "NUMBER":
        return "write a weight as 'rule [weight = 1.5]: ...' and a probability as '0.3::atom'"
    if position == 1 and tokens[0].value == "graph":
        return 'write: graph Entity from "triples.tsv"'
    if position == 1 and tokens[0].kind == "NAME":
        return suggest(tokens[0].value, [*OPENERS, "forall", "exists", "not"])
    if token.spelling.isalpha() and token.kind != "NAME" and "NAME" in expected:
        return f"'{token.spelling}' is a keyword; as a name it needs double quotes"
    if token.kind == "NAME" and after_formula:
        if token.value == "v":
            return "write 'or'"
        close = suggest(token.value, ["and", "or", "xor", "implies", "iff"])
        return close or "join formulas with a connective; a name with spaces needs double quotes"
    if token.kind == "MINUS" and tokens[position - 1].kind == "NAME":
        return "a name with a hyphen needs double quotes"
    return None


def _describe(expected: set[str]) -> str:
    if "QUANTIFIER" in expected:
        return "a formula"
    if "LEARNED" in expected:
        return "a head"
    if "_IF" in expected:
        return "'if'"
    if "TRUTH" in expected:
        return "a term"
    if "AND" in expected:
        return "a connective"
    return " or ".join(text for kind, text in _EXPECTED.items() if kind in expected)


def _unclosed(tokens: list[Token]) -> list[Token]:
    opened: list[Token] = []
    for token in tokens:
        if token.kind in _BRACKETS:
            opened.append(token)
        elif opened and token.kind == _BRACKETS[opened[-1].kind]:
            opened.pop()
    return opened


def touch(left: Token, right: Token) -> bool:
    return left.span.column + left.span.length == right.span.column
