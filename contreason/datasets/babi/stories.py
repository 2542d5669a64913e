"""Stories in the bAbI format: read from a file, or generated."""

from __future__ import annotations

import random
import re
from pathlib import Path
from typing import NamedTuple

from contreason.datasets.babi.grammar import (
    Question,
    Sentence,
    normal,
    read_question,
    read_sentence,
)
from contreason.diagnostics import Faults, InputError, Span, read_text
from contreason.language.tokens import normal_name

MAX_STORY_MB = 64
MAX_SENTENCES = 1000
MAX_NAMES = 50


class Asked(NamedTuple):
    """A question that follows the first `after` sentences."""

    after: int
    question: Question
    answer: str


class Story(NamedTuple):
    sentences: list[Sentence]
    questions: list[Asked]

    @property
    def names(self) -> dict[str, list[str]]:
        """The individuals of each domain, from the sentences and questions but no answer."""
        found: dict[str, list[str]] = {}
        lines: list[Sentence | Question] = [*self.sentences, *(a.question for a in self.questions)]
        for domain, name in dict.fromkeys(mention for line in lines for mention in line.mentions):
            found.setdefault(domain, []).append(name)
        return found


def read_stories(path: Path) -> list[Story]:
    return parse_stories(read_text(path, MAX_STORY_MB), str(path))


def parse_stories(text: str, file: str) -> list[Story]:
    """A line numbered 1 starts a story. A question is followed by its answer."""
    stories: list[Story] = []
    faults, last = Faults(), 0
    for number, line in enumerate(normal_name(text).split("\n"), 1):
        if not line.strip():
            continue
        span = Span(file, number, 1, len(line), line)
        if not (numbered := re.fullmatch(r"\s*(\d{1,9})\s+(.*)", line)):
            faults.add("a line of a story starts with its number", span)
            continue
        if not stories or int(numbered[1]) <= last:
            stories.append(Story([], []))
        last = int(numbered[1])
        with faults:
            _add_line(stories[-1], numbered[2], span)
    faults.raise_any()
    if not any(story.questions for story in stories):
        raise InputError("this file has no story with a question", Span(file, 1))
    return [story for story in stories if story.questions]


def _add_line(story: Story, text: str, span: Span) -> None:
    asked, mark, rest = text.partition("?")
    if len(text) > 500:
        raise InputError("a line of a story has at most 500 characters", span)
    if not mark:
        if not (sentence := read_sentence(text)):
            raise InputError("the grammar does not cover this sentence", span)
        story.sentences.append(sentence)
    elif not (question := read_question(asked)):
        raise InputError("the grammar does not cover this question", span)
    elif not (answer := normal(re.sub(r"(\s+\d+)*\s*$", "", rest))):
        raise InputError("this question has no answer after it", span)
    else:
        story.questions.append(Asked(len(story.sentences), question, answer))
    if len(story.sentences) > MAX_SENTENCES:
        raise InputError(f"a story has at most {MAX_SENTENCES:,} sentences", span)
    if mark and any(len(names) > MAX_NAMES for names in story.names.values()):
        raise InputError(f"a story has at most {MAX_NAMES} names of one kind", span)


def generated_stories(count: int, seed: str) -> list[Story]:
    """Stories in the format of the first task: people move, and are asked after."""
    generator = random.Random(seed)
    people = ["Asha", "Bram", "Chen", "Dora"]
    places = ["attic", "barn", "cellar", "library", "orchard", "porch"]
    lines = []
    for _ in range(count):
        whereabouts: dict[str, tuple[str, int]] = {}
        for number in range(1, 16):
            if number % 3:
                person, place = generator.choice(people), generator.choice(places)
                whereabouts[person] = place, number
                lines.append(f"{number} {person} went to the {place}.")
            else:
                person, (place, source) = generator.choice(list(whereabouts.items()))
                lines.append(f"{number} Where is {person}?\t{place}\t{source}")
    return parse_stories("\n".join(lines), "<generated>")
