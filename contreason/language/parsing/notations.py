"""Recognises a line that was pasted from another notation, and proposes our spelling of it."""

from __future__ import annotations

import re
from collections.abc import Callable

_LONGEST = 400
_LATEX = {
    "forall": "forall", "exists": "exists", "neg": "not", "lnot": "not", "land": "and",
    "wedge": "and", "lor": "or", "vee": "or", "to": "->", "rightarrow": "->", "implies": "->",
    "leftrightarrow": "<->", "iff": "<->", "neq": "!=", "in": "in", "oplus": "xor",
}  # fmt: skip
_ADVICE = {
    r"^:-\s*(dynamic|discontiguous|table|use_module)\b": "a Prolog directive is not needed here",
    r"^(query|evidence)\(.*\)\s*(\.|:-)": "a file is read as ProbLog if its name ends in .pl",
    r"^nn\s*\(": "for DeepProbLog's nn(...), declare a concept: concept digit(Image) in 0..9",
    r"^(tff|thf)\s*\(.*\btype\b": "for a TPTP type, declare it: predicate bird(Animal)",
    r"^include\s*\(": 'write: include "file.fol"',
    r"^/\*|\*/$": "a comment starts with '#', and ends with its line",
    r"^\w+\s*=\s*\{": "for a Markov-logic type, put 'domain' before it",
    r"[(,]\s*\+\w": "Markov logic's +x has no counterpart: write a rule for each individual",
    r"^(?!define).*::[^;]*;[^;]*::": "for one of several, write: define 0.5::heads or 0.5::tails",
    r"::.*:-": "for a rule with a chance, write: define 0.3::head if body",
    r"^\d+,\d+\s*::": "write a probability with a decimal point: 0.3::atom",
    r"^\((forall|exists|=>|and|or|not)\s*\(": "a connective stands between formulas: a -> b",
    r"(?i)^if\b.*\bthen\b": "write 'if a then b' as 'a -> b'",
}


def notation_hint(line: str, parses: Callable[[str], bool]) -> str | None:
    """For a line that does not parse. A translation is proposed only if it does."""
    if len(line := line.strip()) > _LONGEST:
        return None
    for pattern, advice in _ADVICE.items():
        if re.search(pattern, line):
            return advice
    text = re.sub(r"\s*\.?\s*(%.*)?$", "", line)
    text, quoted = re.subn(r"(?<![\w'’])['‘]([^'‘’\"]+)['’]", r'"\1"', text)
    for notation, translate in _TRANSLATORS.items():
        if (ours := translate(text)) and parses(ours := " ".join(ours.split())):
            return f"this looks like {notation}; write: {ours}"
    return f"names go in double quotes: {text}" if quoted and parses(text) else None


def _prolog(text: str) -> str | None:
    if text.startswith("?-"):
        return f"query {_goals(text[2:])}"
    head, neck, body = text.partition(":-")
    if not neck:
        return None
    if not head.strip():
        return f"not ({_goals(body)})"
    note = "  # for negation as failure, write: define head if body" * ("\\+" in body)
    return f"{_goals(body)} -> {head}{note}"


def _goals(body: str) -> str:
    """Commas and semicolons join goals, except among a predicate's arguments."""
    words = {",": " and ", ";": " or ", "\\+": " not ", "\\=": "!=", "\\==": "!=", "=<": "<="}
    words |= {" is ": " = ", "=:=": "=", "=\\=": "!="}
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(rf"\w\([^()]*\)|{pattern}", lambda found: words.get(found[0], found[0]), body)


def _tptp(text: str) -> str | None:
    opening = ""
    if annotated := re.fullmatch(r"(?:fof|cnf|tff)\s*\(\s*(\S+)\s*,\s*(\w+)\s*,(.*)\)", text):
        kind = "query" if annotated[2] == "conjecture" else "rule"
        opening, text = f"{kind} {annotated[1]}: ", annotated[3]

    def quantifier(found: re.Match[str]) -> str:
        return f" {'forall' if found[1] == '!' else 'exists'} {found[2].replace(':', ' in ')}: "

    ours = re.sub(r"([!?])\s*\[([^\]]*)\]\s*:", quantifier, text)
    ours = re.sub(r"\$(true|false)", r"\1", ours.replace("<~>", " xor "))
    ours = re.sub(r"^(.*)~([|&])(.*)$", r"not (\1 \2 \3)", ours)
    return opening + ours if opening or ours != text else None


def _markov(text: str) -> str | None:
    weighted = re.fullmatch(r"([+-]?[\d.]+(?:[eE][+-]?\d+)?)\s+(.*)", text)
    ours = re.sub(r"(?<=\))\s*v\s", " or ", weighted[2] if weighted else text).replace("^", " and ")
    ours = re.sub(r"\bEXIST\s+([\w, ]*?\w)\s+(?=!?\w*\()", r"exists \1: ", ours)
    ours = re.sub(r"\bFORALL\s+([\w, ]*?\w)\s+(?=!?\w*\()", r"forall \1: ", ours)
    if not weighted:
        return ours if ours != text else None
    body = f"not ({ours})" if weighted[1].startswith("-") else ours
    return f"rule [weight = {weighted[1].lstrip('+-')}]: {body}"


def _latex(text: str) -> str | None:
    ours = re.sub(r"\\(?:text|math)\w+\{([^}]*)\}|\\text\{([^}]*)\}", r"\1\2", text.strip("$"))
    ours = re.sub(r"\\([A-Za-z]+)", lambda word: f" {_LATEX.get(word[1].lower(), word[0])} ", ours)
    return re.sub(r"\\[,;:! ]", " ", ours).replace("\\_", "_") if "\\" in text else None


_TRANSLATORS = {"TPTP": _tptp, "Prolog": _prolog, "Markov logic": _markov, "LaTeX": _latex}
