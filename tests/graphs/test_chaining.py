"""What rules conclude from a graph's triples."""

import random

import pandas as pd
import pytest

import contreason
from contreason.logic.defaults.revision import revise
from contreason.logic.graphs.chaining import Chaining


def chained(triples, rules, **limits):
    frame = pd.DataFrame([triple.split() for triple in triples])
    kb = contreason.parse(f'graph E from "t"\n{rules}', tables={"t": frame})
    return Chaining(kb, contreason.Limits(**limits))


def weights(chaining, relation, side="true"):
    names, pairs = chaining.kb.sorts["E"].individuals, getattr(chaining, side)[relation]
    places = zip(pairs.heads, pairs.tails, pairs.weights, strict=True)
    return {f"{names[head]} {names[tail]}": weight for head, tail, weight in places}


@pytest.mark.parametrize(
    "rules",
    [
        "r(X, Y) and r(Y, Z) -> r(X, Z)",
        "r(X, Y) <-> s(Y, X)",
        "(exists y: r(X, y) and s(y, Z)) or r(Z, X) -> s(X, Z)",
        "r(X, Y) and X != Y -> s(X, X) and (forall z: s(Y, z) -> r(z, X))",
        "not s(X, Y) -> not r(Y, X)\nfact s(e0, e1)\nr(e0, e1) -> r(e1, e0)",
    ],
)
def test_strict_rules_conclude_just_what_exact_reasoning_entails(rules):
    draws, names = random.Random(rules), [f"e{n}" for n in range(5)]
    triples = ["e0 r e1", "e2 s e3", "e3 r e4"]
    triples += [f"{draws.choice(names)} {r} {draws.choice(names)}" for r in "rrs"]
    chaining = chained(triples, rules)
    reasoner = contreason.Reasoner(chaining.kb)
    for relation in "rs":
        pairs = ((a, b) for a in names for b in names)
        true = (p for p in pairs if reasoner.ask(f"{relation}({', '.join(p)})").status == "true")
        assert weights(chaining, relation) == dict.fromkeys(map(" ".join, true), 1)


def test_a_long_chain_is_followed_to_its_end():
    triples = ["e0 before e1", *(f"e{n} next e{n + 1}" for n in range(40))]
    chaining = chained(triples, "before(X, Y) and next(Y, Z) -> before(X, Z)")
    assert weights(chaining, "before")["e0 e40"] == 1
    assert not list(chaining.warnings())


def villages(count):
    """Two rings of villages, and a road between them at every third one."""
    for n in range(count):
        for side, land in (("a", "north"), ("b", "south")):
            yield f"{side}{n} in {land}"
            yield from (f"{side}{n} near {side}{(n + step) % count}" for step in (-2, -1, 1, 2))
        yield from [f"a{n} near b{n}", f"b{n} near a{n}"] * (n % 3 == 0)


NEAR = 'near(X, Y) and "in"(Y, Z) -> "in"(X, Z)'


@pytest.mark.parametrize("kind", ["default", "rule"])
def test_a_minority_of_votes_fades_and_a_strict_rule_that_the_data_doubts_is_told(kind):
    triples = [triple for triple in villages(45) if triple != "a0 in north"]
    chaining = chained(triples, f"{kind} spread: {NEAR}")
    found = weights(chaining, "in")
    assert found["a0 north"] == 1
    assert found["a0 south"] == pytest.approx(1 / 16, abs=0.02)
    assert "a1 south" not in found
    told = ["seems to have exceptions" in note.message for note in chaining.warnings()]
    assert told == [True] * (kind == "rule")
    denied = chained(triples, f'{kind} spread: {NEAR}\nfact not "in"(a0, south)').kb
    assert not revise(denied, contreason.Limits())


def test_the_more_specific_default_wins_and_equals_conflict():
    triples = ["a p b", "c p d", "c q d", "e p f", "e u f", "g p h", "x r y"]
    chaining = chained(
        triples,
        """
        default p(X, Y) -> r(X, Y)
        default p(X, Y) and q(X, Y) -> not r(X, Y)
        default u(X, Y) -> not r(X, Y)
        fact not r(g, h)
        """,
    )
    assert weights(chaining, "r").keys() == {"a b", "x y"}
    assert weights(chaining, "r", "false").keys() == {"c d", "g h"}
    assert weights(chaining, "r", "torn").keys() == {"e f"}


def test_a_constraint_denies_triples_and_blocks_a_default():
    rules = "r(X, Y) and r(X, Z) -> Y = Z\ndefault p(X, Y) -> r(X, Y)"
    chaining = chained(["a r b", "a p c", "b p c"], rules)
    assert weights(chaining, "r").keys() == {"a b", "b c"}
    assert weights(chaining, "r", "false").keys() == {"a a", "a c", "b a", "b b"}


def test_a_join_past_its_budget_is_sampled_and_told():
    chaining = chained(list(villages(20)), f"default spread: {NEAR}", groundings=50)
    assert ["'spread' has too many" in note.message for note in chaining.warnings()] == [True]


def test_a_contradiction_is_found_among_millions_of_groundings():
    triples = [*(f"a{n} r b{n}" for n in range(100)), "b0 r c", "c r a0"]
    rules = "step: r(X, Y) and r(Y, Z) -> r(X, Z)\nacyclic: r(X, Y) -> not r(Y, X)"
    [found] = contreason.check(chained(triples, rules).kb)
    assert "contradict" in found.message
    assert not contreason.check(chained(triples[:-1], rules).kb)
