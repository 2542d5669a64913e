"""What is fitted: for each definition with a `?::`, one distribution for all its groundings."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import Faults, InputError, Span
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.programs.definitions import program_of
from contreason.language import syntax as ast
from contreason.language.definitions import ROUNDING

Floats = NDArray[np.float64]

NO_HEAD = -1


@dataclass(frozen=True)
class Choice:
    """The learned `heads` of a definition and "no head" are its outcomes, and share the `room`.

    The outcomes of all choices stand in one vector, and these have the `places` in it.
    """

    definition: ast.Definition
    heads: list[int]
    room: float
    start: Floats
    """Each outcome's share of the room. None is 0."""
    places: slice

    def span(self, head: int) -> Span:
        span = self.definition.chances[head].span
        assert span is not None
        return span

    @property
    def outcomes(self) -> dict[int, int]:
        return {head: place for place, head in enumerate([*self.heads, NO_HEAD], self.places.start)}


def learned_choices(kb: KnowledgeBase) -> list[Choice]:
    choices: list[Choice] = []
    for definition in kb.definitions:
        chances = dict(enumerate(definition.chances))
        starts = {n: float(c.value) for n, c in chances.items() if isinstance(c, ast.LearnedChance)}
        if not starts:
            continue
        room = 1.0
        for chance in (chance for number, chance in chances.items() if number not in starts):
            if not isinstance(chance, ast.Value) or isinstance(chance.value, str):
                raise InputError("beside a learned chance, a chance must be a number", chance.span)
            room -= chance.value
        if room <= ROUNDING:
            message = "the stated chances of this choice add up to 1, so none is left to fit"
            raise InputError(message, chances[min(starts)].span)
        start = np.array([*starts.values(), room - sum(starts.values())]).clip(0) / room
        if start.min() <= ROUNDING:
            start = 0.99 * start / start.sum() + 0.01 / len(start)
        first = choices[-1].places.stop if choices else 0
        choices.append(Choice(definition, [*starts], room, start, slice(first, first + len(start))))
    if not choices:
        hint = "write '?::' in place of a number, as in: define ?::alarm if burglary"
        raise InputError("there is nothing to fit: no definition has a learned chance", None, hint)
    return choices


def with_every_outcome(kb: KnowledgeBase, choices: list[Choice]) -> KnowledgeBase:
    """Grounding drops an outcome that has no chance, as `t(1.0)::a` would give to "no head"."""
    started = {}
    for choice in choices:
        chances = list(choice.definition.chances)
        starts = dict(zip(choice.heads, choice.room * choice.start, strict=False))
        if any(abs(chances[n].value - p) > 1e-12 for n, p in starts.items()):  # type: ignore[union-attr]
            for head, start in starts.items():
                chances[head] = ast.LearnedChance(float(start), span=chances[head].span)
            started[choice.definition.name] = replace(choice.definition, chances=tuple(chances))
    if not started:
        return kb
    definitions, faults = tuple(started.get(d.name, d) for d in kb.definitions), Faults()
    program = program_of(definitions, Resolver(kb, faults), faults)
    return replace(kb, definitions=definitions, program=program)
