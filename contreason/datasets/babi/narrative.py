"""Facts that arrive in turn, and what is believed after each turn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from contreason.diagnostics import InputError
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.loading.assembly import read_formula
from contreason.logic.defaults.revision import Claim, retain
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

Facts = Iterable[tuple[float | None, str]]
Truths = dict[GroundAtom, float]


class Narrative:
    """The background rules, over the names of one story."""

    def __init__(
        self, background: KnowledgeBase, names: Mapping[str, Sequence[str]], limits: Limits
    ) -> None:
        for name in names.keys() - background.sorts.keys():
            raise InputError(f"the stories need the domain '{name}', which the knowledge lacks")
        sorts = {
            name: replace(sort, individuals=tuple(names.get(name, ())))
            for name, sort in background.sorts.items()
        }
        domains = {name: Domain(name, name, range(len(sort))) for name, sort in sorts.items()}
        self.kb = replace(background, sorts=sorts, domains=domains)
        self._theory = Theory(self.kb, self.kb.rules, limits).consistent()
        self._stated: list[Claim] = []
        self._derived: list[Claim] = []

    def hear(self, facts: Facts) -> Truths:
        """Revises all earlier facts. What was once derived stays, but yields to any fact."""
        stated = [*self._claims(facts), *self._stated]
        claims = [*stated, *self._derived]
        kept = retain(self._theory, claims)
        self._stated = list(compress(stated, kept))
        truths = self._truths(list(compress(claims, kept)))
        flag = self._theory.graph.flag
        self._derived = [Claim(flag(atom)) for atom, truth in truths.items() if truth == 1]
        return truths

    def alone(self, facts: Facts) -> Truths:
        """What follows from these facts with no earlier ones."""
        claims = self._claims(facts)
        return self._truths(list(compress(claims, retain(self._theory, claims))))

    def _claims(self, facts: Facts) -> list[Claim]:
        return [
            Claim.of(self._theory.grounder.evaluate(read_formula(self.kb, text), {}), probability)
            for probability, text in facts
        ][::-1]

    def _truths(self, claims: Sequence[Claim]) -> Truths:
        graph = self._theory.graph
        certain = [claim.formula for claim in claims if claim.probability is None]
        values: dict[int, float] = {**self._theory.forced_values(certain)}
        for formula, probability in claims:
            if probability is not None and (literal := graph.as_assignment(formula)):
                values[literal[0]] = probability if literal[1] else 1 - probability
        keys = graph.keys
        return {key: t for v, t in values.items() if isinstance(key := keys[v], GroundAtom)}
