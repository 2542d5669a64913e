"""Seeded stratified programs with cycles, choices and evidence, and their answers by brute force.

An atom is a tuple of its predicate and its arguments. A capital letter is a variable.
"""

import random
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

MOST_WORLDS = 20_000


class Rule(NamedTuple):
    """One of the atoms in each group of `positive` holds. `_` stands only in `negative`."""

    chances: list
    heads: list
    positive: list = ()
    negative: list = ()
    unequal: list = ()


class Program:
    def __init__(self, seed):
        self._draws = draws = random.Random(seed)
        self.constants = "abc"[: draws.choice([2, 2, 3])]
        self.arities = {name: draws.choice([0, 1, 1, 2]) for name in "efpqrs"}
        self.strata = dict(zip("efpqrs", [0, 0, *sorted(draws.choices([1, 2], k=4))], strict=True))
        self.worlds = MOST_WORLDS + 1
        while self.worlds > MOST_WORLDS:
            self.rules = [self._fact(name) for name in [*"ef", *draws.choices("eeffpqr", k=7)]]
            self.rules += [self._rule(name) for name in [*"pqrs", *draws.choices("pqrs", k=3)]]
            draws.shuffle(self.rules)
            self._ground = self._grounded()
            self.worlds = prod(len(rule.chances) + 1 for rule in self._ground)
        self.atoms = [
            (name, *arguments)
            for name, arity in self.arities.items()
            for arguments in product(self.constants, repeat=arity)
        ]
        self._weights, self._truths = self._enumerated()
        open_atoms = [atom for atom in self.atoms if 0 < self._truths[atom].mean() < 1]
        observed = draws.sample(open_atoms, min(len(open_atoms), draws.choice([0, 1, 1, 2])))
        self.evidence = {atom: draws.random() < 0.6 for atom in observed}

    def _atom(self, name, terms):
        return (name, *self._draws.choices(terms, k=self.arities[name]))

    def _chances(self, heads):
        is_certain = heads == 1 and self._draws.random() < 0.6
        return [] if is_certain else self._draws.choices([0.1, 0.25, 0.3, 1 / heads], k=heads)

    def _fact(self, name):
        heads = [self._atom(name, self.constants) for _ in range(self._draws.choice([1, 1, 2, 3]))]
        return Rule(self._chances(len(heads)) or self._chances(1), heads)

    def _rule(self, name):
        draws, level = self._draws, self.strata[name]
        lower, same = ([n for n, s in self.strata.items() if s <= level - k] for k in (1, 0))
        terms = "XXYYZ" + draws.choice(self.constants)
        positive = [[self._atom(n, terms)] for n in draws.choices(same, k=draws.choice([1, 1, 2]))]
        known = [term for (atom,) in positive for term in atom[1:]] + [terms[-1]]
        if draws.random() < 0.2:
            positive.append([self._atom(n, known) for n in draws.choices(same, k=2)])
        negated = draws.choices(lower, k=draws.choice([0, 0, 0, 1, 1, 2]))
        peers = [n for n, s in self.strata.items() if s == level]
        heads = [
            self._atom(n, known) for n in [name, *draws.choices(peers, k=draws.random() < 0.2)]
        ]
        return Rule(
            self._chances(len(heads)),
            heads,
            positive,
            [self._atom(n, [*known, "_"]) for n in negated],
            [draws.sample(known, 2)] if known[1:] and draws.random() < 0.2 else [],
        )

    def _instances(self, rule):
        variables = sorted({t for (atom, *_) in rule.positive for t in atom if t.isupper()})
        for values in product(self.constants, repeat=len(variables)):
            given = dict(zip(variables, values, strict=True))

            def ground(atoms, given=given):
                choices = (
                    [self.constants if t == "_" else [given.get(t, t)] for t in atom]
                    for atom in atoms
                )
                return [instance for some in choices for instance in product(*some)]

            if all(left != right for left, right in ground(rule.unequal)):
                positive = [ground(group) for group in rule.positive]
                yield Rule(rule.chances, ground(rule.heads), positive, ground(rule.negative))

    def _grounded(self):
        """The instances whose positive atoms can hold."""
        instances = [one for rule in self.rules for one in self._instances(rule)]
        live = []
        while True:
            heads = {head for rule in live for head in rule.heads}
            found = [r for r in instances if all(heads.intersection(g) for g in r.positive)]
            if len(found) == len(live):
                return live
            live = found

    def _enumerated(self):
        """Each world's weight, and each atom's truth in the least model of each world."""
        weights, rest, picks = np.ones(self.worlds), np.arange(self.worlds), []
        for rule in self._ground:
            rest, pick = np.divmod(rest, len(rule.chances) + 1)
            weights *= np.array([*rule.chances, max(0, 1 - sum(rule.chances))])[pick]
            picks.append(pick)
        truths = {atom: np.zeros(self.worlds, bool) for atom in self.atoms}
        for stratum in range(3):
            size = -1
            while size < (size := sum(truth.sum() for truth in truths.values())):
                for rule, pick in zip(self._ground, picks, strict=True):
                    holds = np.full(self.worlds, self.strata[rule.heads[0][0]] <= stratum)
                    for group in rule.positive:
                        holds &= np.any([truths[atom] for atom in group], axis=0)
                    for atom in rule.negative:
                        holds &= ~truths[atom]
                    for number, head in enumerate(rule.heads):
                        truths[head] |= holds & (pick == number)
        return weights, truths

    def answers(self):
        """Of each ground atom, or `None` if the evidence is impossible."""
        weights = self._weights * prod(self._truths[a] == v for a, v in self.evidence.items())
        if (total := weights.sum()) < 1e-12:
            return None
        return {written(atom): weights[self._truths[atom]].sum() / total for atom in self.atoms}

    def as_prolog(self):
        lines = [_clause(rule, "; ", " :- ", ", ", "\\+", "\\=") + "." for rule in self.rules]
        lines += [f"evidence({written(a)},{str(v).lower()})." for a, v in self.evidence.items()]
        lines += [f"query({written((name, *'XY'[:n]))})." for name, n in self.arities.items()]
        return "\n".join(lines)

    def as_fol(self):
        lines = [f"domain D = {{{', '.join(self.constants)}}}"]
        lines += [f"predicate {written((name, *'D' * n))}" for name, n in self.arities.items()]
        lines += [f"define {_clause(r, ' or ', ' if ', ' and ', 'not ', '!=')}" for r in self.rules]
        lines += [f"evidence {'not ' * (not v)}{written(a)}" for a, v in self.evidence.items()]
        lines += [f'query "{written(atom)}": {written(atom)}' for atom in self.atoms]
        return "\n".join(lines)


def written(atom):
    return atom[0] + (f"({','.join(atom[1:])})" if atom[1:] else "")


def _clause(rule, either, neck, both, negation, differs):
    chances = [f"{chance}::" for chance in rule.chances] or [""]
    heads = (chance + written(head) for chance, head in zip(chances, rule.heads, strict=True))
    goals = [f"({either.join(map(written, group))})" for group in rule.positive]
    goals += [f"{left} {differs} {right}" for left, right in rule.unequal]
    goals += [negation + written(atom) for atom in rule.negative]
    return either.join(heads) + (neck + both.join(goals) if goals else "")
