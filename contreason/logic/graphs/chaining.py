"""Forward chaining over a graph: the triples that Horn clauses conclude, each with a weight."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import Diagnostic, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.joins import ORIGIN, Sample
from contreason.knowledge.relations import Ids, Rows
from contreason.language import syntax as ast
from contreason.logic.defaults.overrides import overrides
from contreason.logic.graphs.horn import HornClause, graph_rules, horn_clauses
from contreason.logic.graphs.triples import NO_PAIRS, KnownTriples, Pairs, Weights
from contreason.logic.limits import Limits

SUPPORTED = 0.5
"""From this weight on, a triple counts as true."""

_LEAST_WEIGHT = 0.02
_ENOUGH_TO_TELL = 20
_MOST_ROUNDS, _ROUNDS_TO_SETTLE = 1000, 8
_JOINS_IN_ALL = 20
"""How many times its budget for one join the chaining may spend on all."""


class Conclusions(NamedTuple):
    """What one clause concludes; or, under the first of them, all the ground facts of one kind."""

    clause: HornClause
    pairs: Pairs

    @property
    def firmness(self) -> int:
        """A fact is firmer than a strict rule, and that is firmer than a default."""
        return 0 if self.clause.rule.kind == "default" else 1 if self.clause.premises else 2


class Chaining:
    """Applies the clauses to the known triples, round after round, until nothing new comes.

    A grounding's vote is the product of its premises' weights. A strict rule gives a triple its
    best vote as its weight, so all that the facts entail has the weight 1. A default gives it

        its best vote · (its votes in all / the most votes of any rival)²,

    where a vote counts less the later its premises were concluded. The rivals are the clause's
    conclusions with the same head; or with the same tail, if it concludes more tails than heads. So
    a lone reason counts in full, while a minority among many fades instead of spreading.

    Attributes:
        clauses: Those of each rule that could be written as Horn clauses.
        true, false: For each relation, the pairs of which it is concluded, and denied.
        stated: The part of `true` that facts give, as the listed triples.
        entailed: The false and the true pairs that follow from facts and strict rules alone.
        earliness: For each pair that was ever concluded, a weight that falls with its first round.
        torn: The pairs on which two defaults disagree, with neither the more specific.
        standing: Each clause's conclusions, less those that are defeated.
        doubted: The strict rules that are weighed like defaults, each with the reason.
        cut_short: The rules whose joins were sampled, or which had not come to rest.
    """

    def __init__(self, kb: KnowledgeBase, limits: Limits) -> None:
        self.kb, self._limits, self._spent = kb, limits, 0
        found = {rule.name: horn_clauses(kb, rule) for rule in graph_rules(kb)}
        self.clauses = {name: some for name, some in found.items() if some is not None}
        self.cut_short: dict[str, ast.Statement] = {}
        self.doubted: dict[str, Diagnostic] = {}
        self.true = {name: NO_PAIRS for names in kb.graphs.values() for name in names}
        self.torn = dict(self.true)
        self.standing: dict[str, list[Conclusions]] = {name: [] for name in self.true}
        self._drawn: dict[str, dict[object, Conclusions]] = {name: {} for name in self.true}
        every = [clause for some in self.clauses.values() for clause in some]
        self._state([c for c in every if not c.premises and not self._is_voted(c)])
        self.stated, self.earliness = dict(self.true), dict(self.true)
        rules = [clause for clause in every if clause.premises]
        for clause in (c for c in rules if c.sign and c.rule.kind != "default"):
            self._test(clause)
        self._chain([clause for clause in rules if not self._is_voted(clause)])
        self.entailed = {name: self._certain(name) for name in self.true}
        if any(map(self._is_voted, every)):
            # What is entailed comes before all that follows, and votes almost like a listed triple.
            self.earliness = {
                n: Pairs(p.codes, (1 + p.weights) / 2) for n, p in self.earliness.items()
            }
            self._state([c for c in every if not c.premises and self._is_voted(c)])
            self._note_news(self.true, 1)
            self._chain(rules)
        self.false = {name: self._denied(name) for name in self.true}

    def warnings(self) -> Iterator[Diagnostic]:
        yield from self.doubted.values()
        for name, rule in self.cut_short.items():
            message = f"'{name}' has too many conclusions, so training sees only some of them"
            yield warning(
                message, rule.span, "narrow the rule, or train with more --max-groundings"
            )

    def groundings(self, known: KnownTriples, clause: HornClause, *tests: ast.Formula) -> Rows:
        """Those whose premises are known, and which pass the further `tests`."""
        guard = ast.conjunction(clause.tests, *clause.premises, *tests)
        plan = known.plan(clause.bindings, guard)
        if clause.rule.is_listing:
            return plan.join({}, 1).rows
        rows, is_sample = plan.join({}, 1, Sample.of(self._limits.groundings))
        self._spent += len(rows[ORIGIN])
        if is_sample:
            self.cut_short[clause.rule.name] = clause.rule
        return rows

    @staticmethod
    def votes(known: KnownTriples, clause: HornClause, rows: Rows) -> Weights:
        votes = np.full(len(rows[ORIGIN]), clause.rule.weight if clause.premises else 1.0)
        for premise in clause.premises:
            votes = votes * known.weights(premise, rows)
        return votes

    def _is_voted(self, clause: HornClause) -> bool:
        return clause.rule.kind == "default" or clause.rule.name in self.doubted

    def _denied(self, name: str) -> Pairs:
        return Pairs.union(one.pairs for one in self.standing[name] if not one.clause.sign)

    def _certain(self, name: str) -> tuple[Pairs, Pairs]:
        false, true = (p.part(p.weights == 1) for p in (self._denied(name), self.true[name]))
        return false, true

    def _state(self, clauses: list[HornClause]) -> None:
        known = KnownTriples(self.kb, self.true)
        ground: dict[tuple[str, bool], tuple[HornClause, list[Ids]]] = {}
        for clause in clauses:
            if clause.bindings or clause.rule.kind == "default":
                self._drawn[clause.head.symbol][clause] = self._draw(known, clause)
            elif known.evaluate(clause.tests, {}):
                _, codes = ground.setdefault((clause.head.symbol, clause.sign), (clause, []))
                codes.append(known.codes(clause.head, {}))
        for (name, sign), (clause, codes) in ground.items():
            pairs = Pairs.of(np.array(codes), np.ones(len(codes)))
            self._drawn[name]["ground", sign] = Conclusions(clause, pairs)
        for name in {clause.head.symbol for clause in clauses}:
            self._settle(name)

    def _chain(self, clauses: list[HornClause]) -> None:
        moved, last_news = set(self.true), 0
        for rounds in count(1):
            due = [c for c in clauses if moved & {premise.symbol for premise in c.premises}]
            # Triples that vote for each other may pass their weights to and fro without end.
            if not due or rounds > last_news + _ROUNDS_TO_SETTLE:
                return
            if rounds > _MOST_ROUNDS or self._spent > _JOINS_IN_ALL * self._limits.groundings:
                self.cut_short |= {clause.rule.name: clause.rule for clause in due}
                return
            known = KnownTriples(self.kb, dict(self.true))
            for clause in due:
                self._drawn[clause.head.symbol][clause] = self._draw(known, clause)
            drawn = {clause.head.symbol for clause in due}
            moved = set(filter(self._settle, drawn))
            last_news = rounds if self._note_news(drawn, rounds) else last_news

    def _note_news(self, names: Iterable[str], rounds: int) -> bool:
        """Whether one of these relations has a pair that it never had before."""
        has_news = False
        for name in names:
            seen, codes = self.earliness[name], self.true[name].codes
            now = Pairs(codes, np.full(len(codes), 1 / (1 + rounds)))
            self.earliness[name] = Pairs.union([seen, now])
            has_news |= len(self.earliness[name].codes) > len(seen.codes)
        return has_news

    def _draw(self, known: KnownTriples, clause: HornClause) -> Conclusions:
        pairs, shares = self._votes_and_shares(known, clause)
        if self._is_voted(clause):
            pairs = pairs._replace(weights=pairs.weights * shares**2)
        return Conclusions(clause, pairs.part(pairs.weights >= _LEAST_WEIGHT))

    def _votes_and_shares(self, known: KnownTriples, clause: HornClause) -> tuple[Pairs, Weights]:
        """Each conclusion with its best vote, and its share of the votes beside its rivals."""
        rows = self.groundings(known, clause)
        votes = self.votes(known, clause, rows)
        codes = np.broadcast_to(known.codes(clause.head, rows), len(votes))
        pairs = Pairs.of(codes, votes.clip(max=1))
        if not (clause.sign and clause.premises and votes.any()):
            return pairs, np.ones(len(pairs.codes))
        votes = votes * self.votes(KnownTriples(self.kb, self.earliness), clause, rows)
        totals = np.bincount(pairs.codes.searchsorted(codes), votes).astype(float)
        side = max(pairs.heads, pairs.tails, key=lambda ids: len(np.unique(ids)))
        return pairs, totals / _most(side, totals)

    def _test(self, clause: HornClause) -> None:
        """If a rule has no exceptions, a conclusion is as likely to be listed with few votes."""
        pairs, shares = self._votes_and_shares(KnownTriples(self.kb, self.stated), clause)
        is_listed = self.stated[clause.head.symbol].weight_of(pairs.codes) > 0
        few, many = is_listed[shares <= 0.5], is_listed[shares > 0.5]
        expected = len(few) * many.mean() if len(many) else 0
        if expected >= _ENOUGH_TO_TELL and 2 * few.sum() < expected:
            self.doubted[clause.rule.name] = warning(
                f"'{clause.rule.name}' seems to have exceptions, so it trains like a default: "
                f"{many.mean():.0%} of its conclusions that have most votes are listed, "
                f"but {few.mean():.0%} of the {len(few):,} others",
                clause.rule.span,
                "write 'default' in place of 'rule'",
            )

    def _settle(self, name: str) -> bool:
        """Weighs the conclusions about a relation against each other. Says if its triples moved."""
        drawn, before, torn = list(self._drawn[name].values()), self.true[name], []
        self.standing[name] = []
        for one in drawn:
            codes, weights = one.pairs
            stays = np.ones(len(codes), bool)
            for other in (other for other in drawn if other.clause.sign != one.clause.sign):
                against = other.pairs.weight_of(codes)
                if self._prevails(other, one):
                    stays &= against < np.minimum(weights, SUPPORTED)
                elif not self._prevails(one, other):
                    is_tie = (against == weights) & (one.firmness == 0)
                    torn.append(one.pairs.part(is_tie))
                    # Between strict rules, a triple that is known stays, and no other is added.
                    wins_tie = ((before.weight_of(codes) > 0) == one.clause.sign) & ~is_tie
                    stays &= (weights > against) | ((weights == against) & wins_tie)
                else:
                    stays &= weights >= np.minimum(against, SUPPORTED)
            self.standing[name].append(one._replace(pairs=one.pairs.part(stays)))
        now = Pairs.union(one.pairs for one in self.standing[name] if one.clause.sign)
        self.true[name], self.torn[name] = now, Pairs.union(torn)
        gaps = (abs(a.weights - b.weight_of(a.codes)) for a, b in ((now, before), (before, now)))
        return any(gap.max(initial=0) > 2 * _LEAST_WEIGHT for gap in gaps)

    def _prevails(self, one: Conclusions, other: Conclusions) -> bool:
        if one.firmness or other.firmness:
            return one.firmness > other.firmness
        return other.clause.rule.name in self._exceptions.get(one.clause.rule.name, ())

    @cached_property
    def _exceptions(self) -> Mapping[str, list[str]]:
        return overrides(self.kb, self._limits)


def chaining_of(kb: KnowledgeBase, limits: Limits) -> Chaining:
    """The last few are kept, as loading, checking and training each ask for the same one."""
    return (_remembered if kb.graphs else Chaining)(kb, limits)


_remembered = lru_cache(maxsize=3)(Chaining)


def _most(groups: Ids, values: Weights) -> Weights:
    """For each value, the greatest in its group."""
    np.maximum.at(most := np.zeros(groups.max() + 1), groups, values)
    return most[groups]
