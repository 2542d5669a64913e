import random
import re
from itertools import product

import pandas as pd
import pytest

import contreason


@pytest.fixture(scope="module")
def triples():
    draw, people = random.Random(0), [f"p{number}" for number in range(60)]
    parent = {
        (child, draw.choice(people[: place // 2 + 1])) for place, child in enumerate(people[1:])
    }
    lives = {(one, f"town {draw.randrange(12)}") for one in people}
    roots = {
        (a, town) for a, b in parent for c, d in parent for e, town in lives if (b, d) == (c, e)
    }
    relations = {"parent": parent, "lives in": lives, "roots": draw.sample(sorted(roots), 45)}
    relations["likes"] = {tuple(draw.sample(people, 2)) for _ in range(100)}
    return sorted((head, name, tail) for name, pairs in relations.items() for head, tail in pairs)


def graph(triples, rules=""):
    frame = pd.DataFrame(triples, columns=["head", "relation", "tail"])
    return contreason.parse(f'graph Thing from "t"\n{rules}', tables={"t": frame})


def concluded(triples, formula):
    """By trying every grounding of the premises."""
    *premises, (relation, head, tail) = re.findall(r'("[^"]+"|\w+)\((\w), (\w)\)', formula)
    cases = [{}]
    for name, one, other in premises:
        pairs = [(h, t) for h, r, t in triples if r == name.strip('"')]
        cases = [
            case | {one: h, other: t}
            for case, (h, t) in product(cases, pairs)
            if case.get(one, h) == h and case.get(other, t) == t
        ]
    return {(case[head], relation.strip('"'), case[tail]) for case in cases}


def test_a_chain_of_three_is_found_with_its_confidence(triples):
    found = contreason.induce(graph(triples), "roots")
    (chain,) = found.defaults
    assert chain.formula == 'parent(X, Y) and parent(Y, Z) and "lives in"(Z, W) -> roots(X, W)'
    every = concluded(triples, chain.formula)
    assert (chain.rows, chain.right) == (len(every), len(every & set(triples)))
    assert f"confidence {45 / len(every):.0%}" in found.text
    assert (found.accuracy, found.conditions) == (45 / len(every), 3)
    assert contreason.induce(graph(triples, found.text), "roots").rules == 0


def test_a_random_relation_has_no_rule_and_the_bounds_hold(triples):
    assert contreason.induce(graph(triples), "likes").rules == 0
    assert contreason.induce(graph(triples), "roots", max_conditions=2).conditions <= 2
    assert contreason.induce(graph(triples), max_rules=1).rules == 1


@pytest.mark.parametrize("level", [1, 2, 3])
def test_on_countries_places_nest_and_neighbours_share_them(data, level):
    file = data / "graphs" / "countries" / f"countries_S{level}.tsv"
    found = contreason.induce(contreason.parse(f'graph Place from "{file}"'), "locatedIn")
    assert [default.formula for default in found.defaults][:2] == [
        "locatedIn(X, Y) and locatedIn(Y, Z) -> locatedIn(X, Z)",
        "neighborOf(X, Y) and locatedIn(Y, Z) -> locatedIn(X, Z)",
    ]
