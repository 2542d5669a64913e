"""Stories in the bAbI format, read through a file of patterns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from contreason.datasets.babi.cast import Cast
from contreason.datasets.babi.meanings import NOW
from contreason.datasets.babi.patterns import MAX_LINE, Patterns, is_bundled
from contreason.datasets.babi.wording import name_of, words_of
from contreason.diagnostics import Diagnostic, Faults, InputError, Span, read_text, warn, warning
from contreason.language import syntax as ast
from contreason.language.parsing.tokens import visible

MAX_STORY_MB = 64
MAX_SENTENCES = 1000
_MOST_DOUBTS = 3


class Sentence(NamedTuple):
    facts: tuple[ast.Statement, ...]
    span: Span


class Question(NamedTuple):
    """It follows the first `after` sentences, by which the story had `sizes` names of each sort.

    Each part of the `answer` is there as it is written, and as the name that it spells.
    """

    after: int
    sizes: dict[str, int]
    atom: ast.Atom
    answer: tuple[tuple[str, str], ...]
    span: Span


class Story(NamedTuple):
    cast: Cast
    sentences: list[Sentence]
    questions: list[Question]


def read_stories(path: Path, patterns: Patterns) -> list[Story]:
    return parse_stories(read_text(path, MAX_STORY_MB), str(path), patterns)


def parse_stories(text: str, file: str, patterns: Patterns) -> list[Story]:
    """A line numbered 1 starts a story. A question is followed by its answer."""
    stories: list[Story] = []
    faults, doubts, last = Faults(), list[Diagnostic](), 0
    for number, found in enumerate(re.finditer("(?m)^.*", visible(text)), 1):
        if faults.are_enough:
            break
        if not (line := found[0]).strip():
            continue
        span = Span(file, number, 1, len(line), line)
        if not (numbered := re.fullmatch(r"\s*(\d{1,9})[.):]?\s+(.*)", line)):
            faults.add("a line of a story starts with its number", span)
            continue
        if not stories or int(numbered[1]) <= last:
            if stories and int(numbered[1]) > 1:
                message = f"a new story starts here, since {numbered[1]} does not follow {last}"
                doubts.append(warning(message, span, "if it is the same one, renumber its lines"))
            stories.append(Story(Cast(patterns.kb), [], []))
        last = int(numbered[1])
        with faults, at_line(span):
            _add_line(stories[-1], numbered[2], span, patterns)
    faults.raise_any()
    warn(doubts[:_MOST_DOUBTS])
    if not any(story.questions for story in stories):
        raise InputError("this file has no story with a question", Span(file, 1))
    return [story for story in stories if story.questions]


@contextmanager
def at_line(span: Span) -> Iterator[None]:
    """A fault lies at this line, or else a note says that this line brought it to light."""
    try:
        yield
    except InputError as error:
        faults = [replace(fault, span=fault.span or span) for fault in error.diagnostics]
        if all(fault.span != span for fault in faults):
            faults.append(Diagnostic("the error came up at this line", span, severity="note"))
        raise InputError(faults) from None


def _add_line(story: Story, text: str, span: Span, patterns: Patterns) -> None:
    wording, mark, rest = text.partition("?")
    if len(text) > MAX_LINE:
        raise InputError(f"a line of a story has at most {MAX_LINE} characters")
    if not mark and len(story.sentences) == MAX_SENTENCES:
        raise InputError(f"a story has at most {MAX_SENTENCES:,} sentences")
    if not (found := patterns.match(wording, bool(mark))):
        hint = f"add one to {(path := patterns.files[0]).name}"
        if is_bundled(path):
            hint = f'name your own patterns in the task file; they can include "{path.name}"'
        raise InputError(f"no pattern reads this {'question' if mark else 'sentence'}", None, hint)
    (statements, domains), names = found
    now = len(story.sentences) + (not mark)
    terms = {
        s: story.cast.individual(domains[s], name) for s, name in names.items() if s in domains
    }
    terms |= {NOW: story.cast.moment(domains[NOW], now)} if NOW in domains else {}
    facts = tuple(replace(fact, formula=ast.substitute(fact.formula, terms)) for fact in statements)
    if not mark:
        return story.sentences.append(Sentence(facts, span))
    atom = facts[0].formula
    assert isinstance(atom, ast.Atom)
    answer = tuple((part, patterns.answer_named(part)) for part in _answer_in(rest))
    story.questions.append(Question(now, story.cast.sizes, atom, answer, span))


def _answer_in(text: str) -> list[str]:
    """The numbers of the lines that support it may follow, after a tab or else after spaces."""
    answer, tab, _ = text.lstrip(" ").removeprefix("\t").partition("\t")
    answer = answer if tab else re.sub(r"(\s+\d+)+$", "", answer.strip())
    parts = [name_of(words_of(part.rstrip('". ').lstrip('" '))) for part in answer.split(",")]
    if not all(parts):
        raise InputError("this question has no answer after it")
    return parts
