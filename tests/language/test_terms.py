"""How terms are read, printed and typed, and what the data alone makes of them."""

import pandas as pd
import pytest

import contreason
from contreason.language.printer import show

ROWS = pd.DataFrame(
    {
        "name": ["ann", "ben", "cat", "dan"],
        "east": [0, 3, 0.5, 10],
        "north": [0, 4, 0, None],
        "debt": [2, 0, 5, 1],
        "town": ["york", "hull", "york", "bath"],
        "born": ["2001-01-31", "2001-03-01", "1999-05-05", "2010-10-10"],
        "cost": [1.5, 2, None, 4],
    }
)
HEAD = """domain P from "rows.csv" features (east, north)
function f(P) from cost, v(P) in R^3, mass(P) [unit = kg], tall(P) [unit = m], offset
predicate p(P), high(R), near(P, R^3)
concept k(P) in 0..2, hue(P) in {red, blue}
"""


def parsed(text, head=HEAD, rows=ROWS):
    return contreason.parse(head + text, tables={"rows.csv": rows})


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("f(ann) ≈ 1.5 ÷ offset", "f(ann) ~= 1.5 / offset"),
        ("-f(ann)^2 > (-2)^2^3 / -f(ben)", "-1 * f(ann)^2 > (-2)^2^3 / (-1 * f(ben))"),
        ("(f(ann)^2)^-1 = 2^(1 + f(ann))", "(f(ann)^2)^-1 = 2^(1 + f(ann))"),
        ("near(X, 2 * v(X) - (1, 2, f(X)))", "forall X in P: near(X, 2 * v(X) - (1, 2, f(X)))"),
        ("count(x, y where x != y: p(x)) < 2", "count(x in P, y in P where x != y: p(x)) < 2"),
        (
            "sum(x where p(x): north(x)) < 2",
            "sum(x in P where not missing(north(x)) and p(x): north(x)) < 2",
        ),
        ("forall c: exists x: hue(x) = c", "forall c in {red, blue}: exists x in P: hue(x) = c"),
        ("k(X) = C -> k(ann) >= C", "forall X in P: forall C in 0..2: k(X) = C -> k(ann) >= C"),
        (
            "exists [p = 3] c, d in k where c < d: k(ann) = c and k(ben) = d",
            "exists [p = 3] c in 0..2, d in 0..2 where c < d: k(ann) = c and k(ben) = d",
        ),
        ("count(c: k(ann) > c) = 1", "count(c in 0..2: k(ann) > c) = 1"),
        (
            "sum(i in 1..3 where i != 2: i * k(ann)) = 4",
            "sum(i in 1..3 where i != 2: i * k(ann)) = 4",
        ),
        ("forall i in {ann, ben}: p(i)", "forall i in {ann, ben}: p(i)"),
    ],
)
def test_a_term_prints_as_text_that_reads_back_the_same(written, canonical):
    formula = parsed(f"query {written}").queries[0].formula
    assert show(formula) == canonical
    assert parsed(f"query {canonical}").queries[0].formula == formula


@pytest.mark.parametrize(
    ("formula", "holds"),
    [
        ("distance(ann, ben) = 5", True),
        ("distance(cat, (0.5, 2)) = 2", True),
        ("distance(ann, dan) > 0 or distance(ann, dan) != 0", False),
        ("count(x, y where x != y: distance(x, y) < 1) = 2", True),
        ("forall x: count(y: town(y) = town(x)) <= 1", False),
        ("sum(x: north(x) * 2) = 8", True),
        ("sum(x where town(x) = york: max(east(x), 1) / debt(x)) = 0.7", True),
        ("forall x: debt(x) = 0 or east(x) / debt(x) <= 10", True),
        ('min(born(ann), born(cat)) < "2000-01-01"', True),
        ("abs(born(ann) - born(ben)) = 29", True),
        ("2^-1 + 4^0.5 = 2.5", True),
        ("k(ann) / 10 + 0.2 = 0.3 <-> k(ann) = 1", True),
        ("f(ann) > 3 -> f(ann) != 2 and not 3 >= f(ann)", True),
        ("f(ann) < f(ben) and f(ben) <= f(ann)", False),
    ],
)
def test_what_the_data_and_the_order_of_numbers_settle(formula, holds):
    assert contreason.Reasoner(parsed("")).ask(formula).status == str(holds).lower()


@pytest.mark.parametrize(
    ("line", "message", "at"),
    [
        ("rule f(X) / 0 > 1", "division by zero", "/"),
        ("rule f(X) / (2 - 2) > 1", "division by zero: '2 - 2' is 0", "/"),
        ("rule f(X) < 1 / debt(X)", "'debt(X)' is 0 where X is ben", "/"),
        ("rule p(X) -> east(X) / debt(X) > 1", "'debt(X)' is 0 where X is ben", "/"),
        ("rule f(X) - f(Y) < 1 / distance(X, Y)", "is 0 where X is ann and Y is ann", "/"),
        ("rule sum(x where p(x): 1 / debt(x)) < 1", "is 0 where x is ben", "/"),
        ("rule f(X) < (east(X) - 1)^0.5", "its base is negative", "^"),
        ("rule f(X) < 10^400", "'10^400' is not finite", "^"),
        ("rule f(X) < 1e999", "this number is too large", "1e999"),
        ("rule v(X) ~= f(X)", "'v(X)' is a vector of 3 numbers, but 'f(X)' is one number", "~="),
        ("rule v(X) + X ~= v(X)", "but 'X' is a vector of 2 numbers", "+"),
        ("rule v(X) <= v(Y)", "vectors cannot be compared with '<='", "<="),
        ("rule high(v(X))", "but 'high' takes one number", "v"),
        ("rule mass(X) < tall(X)", "'mass(X)' is in kg, but 'tall(X)' is in m", "<"),
        ("rule max(mass(X) + 1, tall(X)) > 0", "is in kg, but 'tall(X)' is in m", "max"),
        ("rule f(X) < born(X)", "'f(X)' is a number, but 'born(X)' is a date", "<"),
        ("rule f(X) < born(X) / 2", "means nothing for a date", "/"),
        ("rule f(X) < town(X)", "holds text such as", "town"),
        ("rule f(X) < hue(X)", "'hue(X)' is not a number", "hue"),
        ("rule f(X) < cost(X)", "'cost' holds the labels of 'f'", "cost"),
        ("rule f(X)", "'f' has a value, not a truth", "f"),
        ("rule f > 0", "'f' takes 1 argument, not 0", "f"),
        ("rule p(f(X))", "'f(X)' is not an individual", "f"),
        ("rule abs(f(X), 1) > 0", "'abs' takes 1 argument, not 2", "abs"),
        ("rule east(X) ~= 1", "nothing that is learned", "rule"),
        ("rule forall x where f(x) > 0: p(x)", "a guard cannot use 'f'", "f"),
        ("rule sum(x: p(x) and p(x)) > 0", "'sum' adds up a term", "and"),
        ("rule forall a, b, c in 0..99: k(ann) = a", "at most 10,000 combinations", "forall"),
        ("rule f(X)**2 > 0", "unexpected '*'", "*"),
        ("rule p(X) ^ p(X)", "'^' is a power", "^"),
        ("function g(P) in 0..9", "a function's values are real numbers", "g"),
        ("function g(P) in R^0", "from 1 to 8192 numbers", "R"),
        ("function g(P) in R^2 from debt", "gives 2 numbers, but has labels for 1", "debt"),
        ("function g(P) from debt > 1", "takes its labels from a column", ">"),
        ("function g(P) from town", "'york' in column 'town' is not a number", "york"),
        ("function v(P) in R^2", "declared differently", "v"),
        ("concept g(P) in R", "'R' is no set of values", "R"),
        ("fixed predicate g(R)", "only a learned predicate or function", "R"),
    ],
)
def test_a_bad_term_gets_one_error_with_its_place(line, message, at):
    with pytest.raises(contreason.InputError) as caught:
        parsed(line)
    (fault,) = caught.value.diagnostics
    assert message in fault.message
    assert fault.span.text[fault.span.column - 1 :][: fault.span.length] == at


def test_an_infinite_label_is_an_error_at_its_cell():
    with pytest.raises(
        contreason.InputError, match=r"rows.csv:3:\d+: error: 'inf' in column 'cost'"
    ):
        parsed("", rows=ROWS.assign(cost=[1, "inf", 2, 3]))


def test_the_new_words_are_still_names():
    rows = pd.DataFrame({"name": ["a", "b"], "distance": [1, 9], "abs": [-3, 3], "sum": [1, 2]})
    text = """domain R from "rows.csv"
    predicate count(R), min(R, R), function(R), function2
    concept max(R) in 0..3
    function(X) <-> distance(X) > 5 and abs(X) + sum(X) = 5
    forall x where sum(x) > 1: count(x)
    count(X) -> min(X, a) and max(X) = 2
    query function(b) and not function(a) and min(b, a) and max(b) = 2
    query abs(abs(a) - 1) = 4 and count(x in R: distance(x, a) > 1) = 1"""
    answers = contreason.Reasoner(parsed(text, "", rows)).queries.values()
    assert [answer.status for answer in answers] == ["true", "true"]


def test_a_bound_of_a_count_is_no_individual_of_an_inferred_domain():
    kb = contreason.parse("fact p(a)\nfact not p(b)\nquery max(count(x: p(x)), 3) = 3")
    assert kb.sorts["Individual"].individuals == ("a", "b")


def test_check_finds_bounds_that_contradict_each_other():
    warnings = contreason.check(parsed("rule low: mass(X) < 1\nrule high: mass(X) >= 2"))
    assert any("contradict each other: low (line 5), high (line 6)" in w.message for w in warnings)
