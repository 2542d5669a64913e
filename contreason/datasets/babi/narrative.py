"""Facts that arrive in turn, and what is believed after each turn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from contreason.datasets.babi.cast import Cast
from contreason.datasets.babi.meanings import is_recorded
from contreason.datasets.babi.stories import Sentence, at_line
from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.knowledge.crisp import individuals
from contreason.knowledge.definitions.lookup import Lookup
from contreason.knowledge.shapes import is_defeasible, literals
from contreason.language import syntax as ast
from contreason.logic.defaults.revision import Claim, retain
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

Truths = dict[GroundAtom, float]


class Narrative:
    """The knowledge over the names of one story, and the sentences so far.

    A fact about a fixed or defined predicate is recorded, and its denial strikes it out. Any other
    fact is revised against the strict rules.
    """

    def __init__(self, cast: Cast, limits: Limits) -> None:
        self._cast, self._limits = cast, limits
        self._kb = kb = cast.knowledge(cast.sizes)
        self._lookup = Lookup(kb)
        self._records: dict[str, dict[Individuals, None]] = {}
        self._stated: list[tuple[ast.Statement, Claim]] = []
        self._derived: list[GroundAtom] = []
        self._entailed: Truths = {}
        uncertain = [symbol for symbol in kb.symbols.values() if not symbol.fixed]
        self._theory = self._strict_theory() if uncertain or kb.rules else None
        self._has_chances = any(r.probability for r in kb.rules) or any(
            definition.chances for definition in kb.definitions
        )
        self._needs_closure = self._has_chances or (
            any(map(is_defeasible, kb.rules)) or any(symbol.is_defined for symbol in uncertain)
        )

    def hear(self, sentence: Sentence) -> None:
        """Revises all earlier facts. What was once derived stays, but yields to any fact."""
        news = [fact for fact in sentence.facts if not self._record(fact)]
        if self._theory is None:
            return
        with at_line(sentence.span):
            if len(news) < len(sentence.facts):
                self._theory = self._strict_theory()
                self._stated = self._claims(self._theory, (fact for fact, _ in self._stated))
            theory = self._theory
            stated = [*self._claims(theory, reversed(news)), *self._stated]
            derived = (Claim(theory.graph.flag(atom)) for atom in self._derived)
            claims = [*(claim for _, claim in stated), *derived]
            kept = retain(theory, claims)
            self._stated = list(compress(stated, kept))
            self._entailed = _entailed(theory, list(compress(claims, kept)))
            self._derived = [atom for atom, truth in self._entailed.items() if truth == 1]

    def forget(self) -> None:
        """All that has been revised."""
        self._stated, self._derived = [], []

    def truths(self, atoms: Iterable[GroundAtom]) -> Truths:
        """Of those that the facts entail, or that defaults, definitions and chances bear on."""
        if not self._needs_closure:
            return {atom: self._entailed[atom] for atom in atoms if atom in self._entailed}
        kb = self.knowledge(self._cast.sizes)
        derived = (ast.Statement("fact", "", _formula(kb, atom)) for atom in self._derived)
        facts = enumerate([*(fact for fact, _ in self._stated), *derived])
        told = [replace(fact, name=f"#{number}") for number, fact in facts]
        theory, truths = Theory(kb, [*kb.rules, *told], self._limits), Truths()
        theory.observe(kb.evidence)
        for atom in atoms:
            status, probability = theory.answer(theory.ground(ast.query(_formula(kb, atom))))
            if status in ("true", "false") or self._has_chances:
                truths[atom] = probability
        return truths

    def knowledge(self, sizes: Mapping[str, int]) -> KnowledgeBase:
        """With what is recorded, over the first so many names of each sort."""
        kb = self._cast.knowledge(sizes)
        symbols, facts = dict(kb.symbols), {}
        for name, rows in self._records.items():
            if (symbol := symbols[name]).is_defined:
                values = [self._lookup.values_of(sort.name) for sort in kb.argument_sorts(name)]
                facts[name] = [
                    tuple(some[i] for some, i in zip(values, row, strict=True)) for row in rows
                ]
            else:
                symbols[name] = replace(symbol, true_for=frozenset(rows))
        return replace(kb, symbols=symbols, program=kb.program.with_facts(facts))

    def _record(self, fact: ast.Statement) -> bool:
        """Whether it is one to record."""
        stated, symbols = literals(fact.formula), self._kb.symbols
        if not stated or not is_recorded(symbols[stated[0][0].symbol]):
            return False
        for atom, holds in stated:
            if atom.symbol not in self._records:
                self._records[atom.symbol] = dict.fromkeys(symbols[atom.symbol].true_for or ())
            rows, row = self._records[atom.symbol], individuals(atom.arguments, {})
            rows[row] = None
            if not holds:
                del rows[row]
        return True

    def _strict_theory(self) -> Theory:
        kb = self.knowledge(self._cast.sizes)
        return Theory(kb, kb.rules, self._limits).consistent()

    @staticmethod
    def _claims(
        theory: Theory, facts: Iterable[ast.Statement]
    ) -> list[tuple[ast.Statement, Claim]]:
        return [
            (f, Claim.of(theory.grounder.evaluate(f.formula, {}), f.probability)) for f in facts
        ]


def _formula(kb: KnowledgeBase, atom: GroundAtom) -> ast.Atom:
    return kb.ground_atom(atom.symbol, atom.individuals)


def _entailed(theory: Theory, claims: Sequence[Claim]) -> Truths:
    graph = theory.graph
    certain = [claim.formula for claim in claims if claim.probability is None]
    values: dict[int, float] = {**theory.forced_values(certain)}
    for formula, probability in claims:
        if probability is not None and (literal := graph.as_assignment(formula)):
            values[literal[0]] = probability if literal[1] else 1 - probability
    keys = graph.keys
    return {key: t for v, t in values.items() if isinstance(key := keys[v], GroundAtom)}
