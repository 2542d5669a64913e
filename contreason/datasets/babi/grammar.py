"""One bAbI sentence to facts, or one question to an atom. It keeps no state and lists no names."""

from __future__ import annotations

import re
from typing import NamedTuple

from contreason.language.printer import show_name

Mentions = tuple[tuple[str, str], ...]
"""The domain and the name of each individual that a line mentions."""

_IRREGULAR = {
    "children": "child", "deer": "deer", "fish": "fish", "geese": "goose", "lice": "louse",
    "men": "man", "mice": "mouse", "oxen": "ox", "people": "person", "sheep": "sheep",
    "wolves": "wolf", "calves": "calf", "elves": "elf", "women": "woman",
}  # fmt: skip
_NAME, _NOUN = r"[^\s,.?!\0]+", r"[^,.?!\0]+?"
_SLOTS = {
    "p": ("Person", _NAME),
    "q": ("Person", _NAME),
    "l": ("Place", _NOUN),
    "m": ("Place", _NOUN),
    "t": ("Thing", _NOUN),
    "k": ("Kind", _NOUN),
    "ks": ("Kind", _NOUN),
    "js": ("Kind", _NOUN),
}
_WENT = r"(?:moved|went|journeyed|travell?ed|walked|ran|returned)(?: back)? to the"
# Later facts are newer. Each side of "either" has a probability, so that it is reopened.
_SENTENCES = {
    f"<p> and <q> {_WENT} <l>": ["at({p}, {l})", "at({q}, {l})"],
    f"<p> {_WENT} <l>": ["at({p}, {l})"],
    "<p> is either in the <l> or (?:in )?the <m>": [
        "0.5::at({p}, {l})",
        "0.5::at({p}, {m})",
        "at({p}, {l}) or at({p}, {m})",
    ],
    "<p> is (?:not|no longer) in the <l>": ["not at({p}, {l})"],
    "<p> is in the <l>": ["at({p}, {l})"],
    "<p> (?:got|took|grabbed|picked up) the <t>(?: there)?": ["holds({p}, {t})"],
    "<p> (?:dropped|left|discarded|put down) the <t>(?: there)?": ["not holds({p}, {t})"],
    "<ks> are afraid of <js>": ["fears({ks}, {js})"],
    "<p> is an? <k>": ["is_a({p}, {k})"],
}
_QUESTIONS = {
    "where is the <t>": "lies",
    "where is <p>": "at",
    "is <p> in the <l>": "at",
    "what is <p> afraid of": "afraid",
}


class Sentence(NamedTuple):
    """Each fact is a probability, or `None`, and a formula."""

    mentions: Mentions
    facts: tuple[tuple[float | None, str], ...]


class Question(NamedTuple):
    """With one mention, it asks for the symbol's second argument; with two, whether it holds."""

    mentions: Mentions
    symbol: str


def read_sentence(text: str) -> Sentence | None:
    for pattern, templates in _SENTENCES.items():
        if (names := _match(pattern, text)) is not None:
            quoted = {slot: show_name(name) for slot, name in names.items()}
            split = (template.rpartition("::") for template in templates)
            facts = ((float(p) if p else None, fact.format(**quoted)) for p, _, fact in split)
            return Sentence(_mentions(names), tuple(facts))
    return None


def read_question(text: str) -> Question | None:
    for pattern, symbol in _QUESTIONS.items():
        if (names := _match(pattern, text)) is not None:
            return Question(_mentions(names), symbol)
    return None


def normal(text: str) -> str:
    return " ".join(text.casefold().split())


def _match(pattern: str, text: str) -> dict[str, str] | None:
    expanded = re.sub(r"<(\w+)>", lambda slot: f"(?P{slot[0]}{_SLOTS[slot[1]][1]})", pattern)
    found = re.fullmatch(expanded, normal(text).rstrip(".?! "))
    if found is None:
        return None
    slots = found.groupdict().items()
    return {slot: _singular(name) if slot.endswith("s") else name for slot, name in slots}


def _mentions(names: dict[str, str]) -> Mentions:
    return tuple((_SLOTS[slot][0], name) for slot, name in names.items())


def _singular(plural: str) -> str:
    stem = re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|(?<!ie)s$", "", plural)
    return _IRREGULAR.get(plural) or re.sub(r"ies$", "y", stem)
