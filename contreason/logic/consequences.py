"""What a group of rules concludes about every ground atom, given some beliefs as evidence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.knowledge.shapes import is_fact
from contreason.language import syntax as ast
from contreason.logic.defaults.ranking import Ranking, Worlds, rank_defaults
from contreason.logic.defaults.revision import Claim, retain
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.grounding.groups import Kinds, kinds_of
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

Beliefs = Mapping[GroundAtom, int]


class Conclusion(NamedTuple):
    """`target` has a probability for each of the symbol's values; false comes before true.

    `basis` is `decided`, `conflict`, `chance` (it hangs on probabilistic facts) or `believed`.
    """

    symbol: str
    arguments: list[Individuals]
    basis: str
    target: tuple[float, ...]


class Consequences:
    """Unlike a `Reasoner`, it bears a contradiction: the clashing rules yield where they must.

    Beliefs count in their order, as far as they fit with the strict rules and facts.
    `likely_ranks` and `worlds`, such as those of fewer rules, change no result and may save time.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        rules: Sequence[ast.Statement],
        limits: Limits,
        beliefs: Beliefs | None = None,
        among: Kinds | None = None,
        likely_ranks: Mapping[str, int] | None = None,
        worlds: Worlds | None = None,
    ) -> None:
        self.kb = kb
        marks: dict[tuple[str, int], frozenset[tuple[str, int]]] = {}
        for atom, value in (beliefs or {}).items():
            if len(atom.individuals) == 1:
                key = kb.argument_sorts(atom.symbol)[0].name, atom.individuals[0]
                marks[key] = marks.get(key, frozenset()) | {(atom.symbol, value)}
        self._kinds = among or kinds_of(kb, rules, marks)
        theory = Theory(kb, map(_as_certain, rules), limits, among=self._kinds)
        theory.ranking = rank_defaults(theory, likely_ranks, worlds)
        ranks = dict(theory.ranking.ranks)
        above_defaults = max(ranks.values(), default=0) + 1
        while clashing := theory.clash():
            general = [rule for rule in clashing if not is_fact(kb, rule)]
            ranks.update((r.name, above_defaults + (not general)) for r in general or clashing)
            theory = Theory(kb, theory.rules, limits, among=self._kinds, ranking=Ranking(ranks, []))
        self.theory, self._has_defaults = theory, bool(theory.defaults)
        self.believed = self._admit(beliefs or {})

    def status(self, formula: ast.Formula) -> str:
        return self.theory.answer(self.theory.ground(ast.query(formula)))[0]

    def conclusions(self) -> Iterator[Conclusion]:
        """Nothing is concluded of an atom that the rules leave open."""
        graph, chances = self.theory.graph, self.theory.chances
        atoms = [(v, key) for v, key in enumerate(graph.keys) if isinstance(key, GroundAtom)]
        entailed = {} if self._has_defaults else self.theory.entailed_values()
        for variable, atom in atoms:
            outcome: tuple[str, Mapping[int, float]] | None = None
            if variable in self.believed:
                outcome = "believed", {self.believed[variable]: 1.0}
            elif self._has_defaults:
                outcome = self.theory.closure.outcome(variable)
            elif variable in entailed:
                outcome = "decided", {entailed[variable]: 1.0}
            elif variable in chances:
                outcome = "chance", dict(enumerate(chances[variable]))
            if outcome and self.kb.symbols[atom.symbol].kind != "label":
                target = tuple(outcome[1].get(value, 0.0) for value in range(graph.sizes[variable]))
                yield Conclusion(atom.symbol, self.alike(atom), outcome[0], target)

    def alike(self, atom: GroundAtom) -> list[Individuals]:
        """The arguments of all the atoms that this one stands for."""
        if self._kinds is None or len(atom.individuals) != 1:
            return [atom.individuals]
        kinds = self._kinds[self.kb.argument_sorts(atom.symbol)[0].name]
        return [(row,) for row in kinds.get(atom.individuals[0], atom.individuals)]

    def _admit(self, beliefs: Beliefs) -> dict[int, int]:
        graph = self.theory.graph
        tests = [
            (variable, value)
            for atom, value in beliefs.items()
            if (variable := graph.find(atom)) is not None and variable not in self.theory.chances
        ]
        claims = [Claim(graph.test(*test)) for test in tests]
        admitted = dict(compress(tests, retain(self.theory, claims)))
        for test in admitted.items():
            self.theory.assume(graph.test(*test))
        return admitted


def _as_certain(rule: ast.Statement) -> ast.Statement:
    if rule.probability != 0:
        return rule
    return replace(rule, formula=ast.negation(rule.formula), probability=None)
