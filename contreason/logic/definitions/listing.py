"""Which answers to a call ProbLog lists: all but those that fail whatever the chances bring."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from contreason.knowledge.definitions.ground import Absence, Answer, Body, Chosen, Literal
from contreason.knowledge.definitions.recursion import components

_NEVER, _MAYBE, _SURELY = -1, 0, 1


def possible(answers: Sequence[Answer]) -> list[Answer]:
    """Tabling leaves a negation within a recursion open. It is settled here, in Kleene's logic."""
    truths: dict[Answer, int] = {}
    unsure = [answer for answer in answers if not answer.sure]
    for group in components(unsure, _read):
        truths |= dict.fromkeys(group, _NEVER)
        members, readers = set(group), dict[Answer, list[Answer]]()
        for answer in group:
            for read in members.intersection(_read(answer)):
                readers.setdefault(read, []).append(answer)
        for answer in (pending := list(group)):
            truth = max(_of_body(body, truths, members) for body in answer.bodies)
            if truth > truths[answer]:
                truths[answer] = truth
                pending += readers.get(answer, ())
    return [answer for answer in answers if truths.get(answer) != _NEVER]


def answers_in(literal: Literal) -> Sequence[Answer]:
    if isinstance(literal, Absence):
        return list(literal.answers.values())
    return [literal] if isinstance(literal, Answer) else []


def _read(answer: Answer) -> Iterator[Answer]:
    for literal in (literal for body in answer.bodies for literal in body.literals):
        yield from (one for one in answers_in(literal) if not one.sure)


def _of_body(body: Body, truths: dict[Answer, int], group: set[Answer]) -> int:
    """Of contradictions, ProbLog sees only that between a body's last two literals."""

    def truth(literal: Literal) -> int:
        if not isinstance(literal, Absence):
            return truths.get(literal, _SURELY) if isinstance(literal, Answer) else _MAYBE
        # A cycle through `not` stays open, so that it is reported later.
        found = (_MAYBE if one in group else truth(one) for one in literal.answers.values())
        return -max(found, default=_NEVER)

    last = [literal for literal in body.literals if not isinstance(literal, Chosen)][-2:]
    denied = [(one.call.predicate, *one.answers) for one in last if isinstance(one, Absence)]
    if any(isinstance(one, Answer) and (one.predicate, one.values) in denied for one in last):
        return _NEVER
    return min(map(truth, body.literals))
