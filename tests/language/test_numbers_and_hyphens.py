from itertools import product

import pytest

import contreason


@pytest.mark.parametrize(
    ("guard", "holds"),
    [
        ("x < y", lambda x, y: x < y),
        ("y = x + 1", lambda x, y: y == x + 1),
        ("x >= 9 and x * 2 != y", lambda x, y: x >= 9 and x * 2 != y),
    ],
)
def test_numbered_individuals_compare_by_their_numbers(guard, holds):
    text = "domain N = {10, 9, 2, 20}\nclosed predicate r(N, N)\n"
    reasoner = contreason.Reasoner(contreason.parse(f"{text}forall x, y where {guard}: r(x, y)"))
    for x, y in product((10, 9, 2, 20), repeat=2):
        assert reasoner.ask(f"r({x}, {y})").probability == holds(x, y)


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_ordered_individuals_train_and_rank_defaults(cli, write, semantics):
    text = """domain N = 1..4
        predicate big(N), before(N, N)
        default X > 1 -> big(X)
        default X > 3 -> not big(X)
        rule before(X, Y) <-> X < Y
        query big(3) and not big(4) and before(1, 2) and not before(2, 1)"""
    assert "true" in cli("ask", write("k.fol", text)).out
    assert "3 > 1" in cli("ask", "k.fol", "big(3)", "--why").out
    assert cli("train", "k.fol", "--steps", 4, "--semantics", semantics).code == 0


@pytest.mark.parametrize(
    "text",
    [
        "rule well-known(X) -> liked(X)",
        "predicate well-known",
        "domain P = {well-known}",
        "rule well-known: p -> q",
        "fact likes(well-known)",
        "fact well-known = anna",
        "concept c in {red}\nfact c = well-known",
        'domain P from "t.csv"\nrule kind(X) = well-known -> p(X)',
    ],
)
def test_a_hyphen_in_a_name_is_named_with_its_cure(cli, write, text):
    write("t.csv", "id,kind,age\na,well-known,3\nb,new,4\n")
    refused = cli("check", write("k.fol", text))
    assert refused.code == 2
    assert 'write "well-known", or well_known' in refused.err
    assert "this is a number" not in refused.err
