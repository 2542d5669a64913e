"""A user's own patterns and knowledge."""

import pytest

import contreason
from contreason.datasets.babi.patterns import Patterns
from contreason.datasets.babi.stories import parse_stories

KNOWLEDGE = """domain Person
domain Age = 0..2
domain Time = {0}
fixed predicate aged(Person, Age), spoke(Person, Time)
predicate tall(Person), old(Person)
define old(P) if aged(P, N) and N > 60
rule aged(P, 2) -> not tall(P)
"""
PATTERNS = """{p} is {n} [years old]. => aged(p, n); spoke(p, now)
{p} is no longer {n}. => not aged(p, n)
{p...} <seems> tall. => tall(p)
{p}'s hair is grey. => old(p)
Hello. => true
How old is {p}? => aged(p, ?)
Who is old? => old(?)
Who spoke? => spoke(?, nth)
Is {p...} tall? => tall(p)
phrase seems: seems | looks [very]
spelling answer: nobody = nothing
"""


@pytest.fixture(scope="module")
def kb():
    return contreason.parse(KNOWLEDGE)


@pytest.fixture
def run(write):
    def result(knowledge, patterns, story, strategy=None):
        write("own/k.fol", knowledge)
        write("own/p.patterns", patterns)
        write("own/s.txt", "".join(f"{n} {line}\n" for n, line in enumerate(story.split("|"), 1)))
        keys = 'knowledge = "k.fol"\npatterns = "p.patterns"\nstories = "s.txt"\n'
        return contreason.run_task(write("own/t.toml", f'kind = "stories"\n{keys}'), strategy)

    return result


def test_records_definitions_and_rules_in_one_story(run):
    story = (
        "Who is old?\tnobody|Cy is 70 years old.|Hello!|Al is 2.|How old is Cy?\t70\t1"
        "|Mary Ann looks very tall.|Is Mary Ann tall?\tyes|Is Al tall?\tno|Is Cy tall?\tmaybe"
        "|Bo\u2019s hair is grey.|Who is old?\tBo, Cy|Who spoke?\tcy,al"
        "|Al is no longer 2.|Is Al tall?\tmaybe|Is Mary Ann tall?\tyes"
    )
    result = run(KNOWLEDGE, PATTERNS, story)
    assert (result.strategy, result.details["mistakes"]) == ("symbolic", [])
    assert result.details["questions"] == 9


@pytest.mark.parametrize("strategy", ["symbolic", "revision"])
def test_a_default_is_withdrawn_by_a_later_sentence(run, strategy):
    knowledge = (
        "domain A\npredicate bird(A), penguin(A), flies(A)\nrule penguin(X) -> bird(X)\n"
        "default bird(X) -> flies(X)\ndefault penguin(X) -> not flies(X)\n"
    )
    patterns = "{a} is a bird => bird(a)\n{a} dives => penguin(a)\nCan {a} fly? => flies(a)\n"
    story = "Pip is a bird.|Can Pip fly?\tyes|Pip dives.|Can Pip fly?\tno"
    assert run(knowledge, patterns, story, strategy).metrics["accuracy"] == 1


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("{p} sings.", 1, "needs '=>'"),
        ("{p sings => tall(p)", 1, "not a slot"),
        ("{p} (sings | hums => tall(p)", 5, "never closed"),
        ("{p} (sings] => tall(p)", 11, "closes no bracket"),
        ("{p} sings | hums => tall(p)", 1, "need brackets"),
        ("{p} sings? well => tall(p)", 10, "can only end"),
        ("{p} sings [to {q}] => tall(p)", 15, "cannot stand in brackets"),
        ("{p} and {p} => tall(p)", 9, "is taken"),
        ("{p} <sang> => tall(p)", 5, "unknown phrase 'sang'"),
        ("{p: plural} sing => tall(p)", 1, "unknown spelling 'plural'"),
        ("{p} sings => tal(p)", 14, "did you mean 'tall'"),
        ("{p} sings => tall(p); tall(who)", 28, "'who'"),
        ("{p} sings => tall(p, p)", 14, "takes 1 argument"),
        ("{p} sings => tall(p", 18, ""),
        ("{p} sings =>", 11, "expected a formula"),
        ("{p} sings => tall(?)", 19, "nothing can be asked"),
        ("{p} sings => tall(now)", 14, "not a domain of numbers"),
        ("{p} sings => 0.5::aged(p, 1)", 14, "only state or deny"),
        ("{p} sings => domain D", 14, "belong in the .fol file"),
        ("Who? => aged(?, ?)", 17, "one argument at most"),
        ("Is {p}? => not tall(p)", 12, "one atom"),
        ("phrase a: <a>", 11, "only words"),
        ("spelling s: a = *", 13, "not an entry"),
        ('include "none.patterns"', 1, "no file of patterns"),
    ],
)
def test_a_bad_pattern_is_pointed_out(kb, write, line, column, message):
    with pytest.raises(contreason.InputError) as raised:
        Patterns(write("p.patterns", f"# First.\n{line}\n"), kb)
    (fault,) = raised.value.diagnostics
    assert (fault.span.line, fault.span.column, fault.span.text) == (2, column, line)
    assert message in str(fault)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Al yawned.", "no pattern reads this sentence"),
        ("Why?\tbecause", "no pattern reads this question"),
        ("Who is old?\t\t1", "has no answer"),
        ("Al is ten.", "a domain of numbers"),
    ],
)
def test_a_bad_line_of_a_story_is_pointed_out(kb, write, line, message):
    patterns = Patterns(write("p.patterns", PATTERNS), kb)
    with pytest.raises(contreason.InputError, match=rf"s\.txt:2:1: error: .*{message}"):
        parse_stories(f"1 Al is 3.\n2 {line}\n3 Who is old?\tAl", "s.txt", patterns)


def test_a_contradiction_names_the_rule_and_the_sentence(run):
    with pytest.raises(contreason.InputError, match=r"(?s)k\.fol:8:1: error.*s\.txt:2:1: note"):
        run(KNOWLEDGE + "rule not aged(P, 1)", PATTERNS, "Al is 2.|Bo is 1.|Who is old?\tnobody")


def test_a_wording_that_would_make_a_regular_expression_hang(kb, write):
    wording = " ".join(f"{{s{n}...}} [a]" for n in range(20))
    assert not Patterns(write("p.patterns", f"{wording} b => true"), kb).match("a " * 60, False)
