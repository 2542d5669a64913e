import pytest

import contreason
from contreason.language.printer import show

HEADER = "domain Image\nconcept digit(Image) in 0..3\n"
PAIR = HEADER + "input a[0..2], b[0..2] in Image\nlabel total in 0..2 * 4^3 - 2\n"


def formulas(text):
    return [rule.formula for rule in contreason.parse(text).rules]


def test_an_array_declares_an_input_for_each_index():
    kb = contreason.parse(HEADER + "input x, cell[1..2][-1..0] in Image\nlabel n in 1..10^100")
    assert kb.inputs == ["x", "cell[1][-1]", "cell[1][0]", "cell[2][-1]", "cell[2][0]"]
    assert kb.symbols["n"].size == 10**100


@pytest.mark.parametrize(
    "rule",
    [
        "sum(i in 0..2: 4^i * (digit(a[i]) + digit(b[2 - i]))) = total",
        "forall i in 0..2, j in 0..2 where i < j: digit(a[i]) != digit(a[j])",
        "forall i in 0..1: exists j in 0..1: digit(a[i + j]) = digit(b[0])",
        "a[0] != b[0] -> digit(a[1]) = 1",
    ],
)
def test_a_rule_prints_as_it_is_written(rule):
    assert list(map(show, formulas(PAIR + rule))) == [rule]


@pytest.mark.parametrize(
    "rule",
    [
        "digit(a[I]) = digit(b[I])",
        "forall i: digit(a[i]) = digit(b[i])",
        "domain Place = 0..2\nforall i in Place: digit(a[i]) = digit(b[i])",
    ],
)
def test_an_index_ranges_over_its_array_or_its_domain(rule):
    (written_out,) = formulas(PAIR + " and ".join(f"digit(a[{i}]) = digit(b[{i}])" for i in "012"))
    assert formulas(PAIR + rule)[0].operands == written_out.operands


def test_facts_about_elements_fix_a_predicate():
    facts = "fixed predicate next(Image, Image)\nfact forall i in 0..1: next(a[i], a[i + 1])"
    assert contreason.parse(PAIR + facts).symbols["next"].true_for == {(0, 1), (1, 2)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("forall i in 0..2: digit(a[i + 1]) = 0", r"'a\[3\]' is outside the array a\[0..2\]"),
        ("digit(a[0][1]) = 0", "outside the array"),
        ("digit(a) = 0", "needs an index"),
        ("digit(c[0]) = 0", "unknown array 'c'"),
        ("digit(a[total]) = 0", "is no number"),
        ("a[0] + 1 = total", "is an individual"),
        ("a[0]", "is an individual"),
        ("digit(a[0, 1]) = 0", "its own brackets"),
        ("input c[4] in Image", "a range"),
        ("input c[0..999][0..999] in Image", "more than 100,000"),
        ("label n in 0..1/2", "whole numbers"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(contreason.InputError, match=message):
        contreason.parse(PAIR + text)
