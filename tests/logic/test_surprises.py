"""Answers that are right by the semantics, but need a word of warning or explanation."""

import warnings
from pathlib import Path

import pytest

import contreason

GRID = """domain Cell = {a, b, c, north, south}
domain Region = {north, south}
fixed predicate next(Cell, Cell)
predicate lies(Cell, Cell)
fact next(a, b) and next(b, c)
fact lies(a, north) and not lies(a, south)
query lies(b, north)
"""
SPREADS = "rule spreads: forall x, y, r in Region where next(x, y): lies(x, r) -> lies(y, r)"
WEATHER = "fact 0.9::hot\nfact 0.9::dry\nfact 0.5::hot and dry\nquery hot and dry"
PETS = "rule cat(X) -> not barks(X)\nrule exists x: pet(x) and cat(x)\n"
SOME_BARK = "exists x: pet(x) and barks(x)"


def messages(text):
    return "\n".join(map(str, contreason.check(contreason.parse(text))))


@pytest.mark.parametrize("command", [["check"], ["ask"], ["train", "--steps", 3]])
@pytest.mark.parametrize(
    ("text", "says"),
    [
        (GRID + SPREADS, "'spreads' has no groundings"),
        (WEATHER, "'hot and dry' is stated with probability 0.5, but comes out at 0.81"),
        (f"{PETS}query {SOME_BARK}", "it is false as the domain has only someone, but unknown"),
    ],
    ids=["no groundings", "probability", "domain size"],
)
def test_each_command_gives_the_warning(cli, write, command, text, says):
    outcome = cli(command[0], write("k.fol", text), *command[1:])
    assert outcome.code == 0
    assert outcome.err.count(says) == 1


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        (SPREADS, "puts both in Region"),
        ("default d: next(X, X) -> lies(X, X)", "'d' has no groundings"),
        ("query q: forall x where next(x, a): lies(x, a)", "'q' has no groundings"),
        ("rule r: lies(X, a) -> exists y where next(y, y): lies(y, X)", "this quantifier of 'r'"),
    ],
)
def test_an_empty_guard_is_found_wherever_it_stands(statement, says):
    assert says in messages(GRID + statement)


def test_a_guard_that_something_satisfies_is_not_doubted():
    assert "groundings" not in messages(GRID + SPREADS.replace("x, y,", "x in Cell, y in Cell,"))


def test_a_test_of_a_column_that_no_row_meets_still_guards_new_rows(write):
    write("t.csv", "id,age\na,30\nb,40\n")
    found = messages('domain P from "t.csv"\npredicate old(P)\nrule r: age(X) > 90 -> old(X)')
    assert "'r' has no groundings today" in found
    assert "new rows" in found


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("0.3::rain\nrule rain -> wet\nfact not wet", "comes out at 0\n"),
        ("0.5::a\n0.5::b\nrule a -> b", "comes out at 0.3333"),
        ("concept c in 1..2\n0.2::c = 1\n0.2::c = 2", "comes out at 0.5"),
        ("".join(f"0.5::p{i}\nfact p{i}\n" for i in range(7)), "further stated probabilities"),
    ],
)
def test_rules_and_facts_can_alter_a_stated_probability(text, says):
    assert says in messages(text)


def test_a_probability_that_comes_back_is_not_doubted():
    assert "stated" not in messages("0.3::rain\n0.6::hose or leak\nrule rain or hose -> wet")


def test_the_domains_size_is_doubted_only_where_it_decides(cli, write):
    assert "domain's size" in cli("ask", write("k.fol", PETS), SOME_BARK).err
    assert "domain's size" in cli("ask", "k.fol", "pet(X)").err
    assert "domain's size" not in cli("ask", "k.fol", "exists x: pet(x) and not barks(x)").err
    declared = write("d.fol", "domain Pet = {tom}\n" + PETS)
    assert "domain's size" not in cli("ask", declared, SOME_BARK).err


def test_a_contradiction_for_want_of_individuals_says_so(cli, write):
    path = write("k.fol", "fact cat(tom)\nrule exists x: not cat(x)\nquery cat(tom)")
    for command in ("ask", "check"):
        assert "the contradiction depends on the domain's size" in cli(command, path).err


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("kb/*.fol")), ids=lambda p: p.name
)
def test_no_bundled_file_is_doubted(path):
    with warnings.catch_warnings(action="ignore"):
        found = "\n".join(note.message for note in contreason.check(path))
    assert not any(words in found for words in ("groundings", "stated", "domain's size"))


def test_why_says_when_a_count_settles_a_clash(cli, write):
    text = """default quakers: quaker(X) -> pacifist(X)
        default students: student(X) -> pacifist(X)
        default republicans: republican(X) -> not pacifist(X)
        fact quaker(dick) and student(dick) and republican(dick)
        rule pacifist(X) -> marches(X)"""
    for formula in ("pacifist(dick)", "marches(dick)"):
        out = cli("ask", write("k.fol", text), formula, "--why").out
        assert "'republicans' clashes with" in out
        assert "only because fewer defaults are then broken" in out
    assert "fewer" not in cli("ask", "eligibility.fol", "pays(eve)", "--why").out


@pytest.mark.parametrize("kind", ["rule", "default"])
def test_why_names_the_rule_that_gives_an_answer_backwards(cli, write, kind):
    text = f"{kind} flees: chicken(X) and scared(X) -> flies(X)\nfact chicken(tom)\n"
    path = write("k.fol", text + "fact not flies(tom)")
    why = cli("ask", path, "scared(tom)", "--why", "--json").json["answers"]["formula"]["why"]
    assert [reason["role"] for reason in why["reasons"]] == ["decides", "supports", "supports"]
    assert why["reasons"][0]["name"] == "flees"
    assert "backwards from 'flees': assuming scared(tom)" in why["notes"][0]


def test_why_says_so_when_a_default_wins_backwards():
    text = """rule flees: chicken(X) and scared(X) -> flies(X)
        default walks: chicken(X) -> not flies(X)
        fact chicken(tom)"""
    (note,) = contreason.Reasoner(contreason.parse(text)).why("scared(tom)").notes
    assert "backwards from 'flees'" in note
