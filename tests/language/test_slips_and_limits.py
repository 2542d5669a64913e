"""Text as people type it is read or explained, and a small file cannot ask for unbounded work."""

import sys

import pytest

import contreason
from contreason.datasets.babi.patterns import Patterns
from contreason.datasets.babi.stories import parse_stories
from contreason.diagnostics import InputWarning
from contreason.language.parsing import parser, tokens
from contreason.tables.files.triples import parse_triples
from tests.definitions.peers import our_answers, read

LONG_SUM = "1+" * sys.getrecursionlimit() + "1"
CUT = ":- use_module(library(cut)). q :- cut(r)."
REFUSED = {
    "a missing connective": ("a.fol", "rule p(a) q(a)", "expected a connective"),
    "a decimal comma": ("a.fol", "define 0,6::a", "has a decimal point"),
    "a bare point": ("a.fol", "define .6::a", "starts with a digit"),
    "a percentage": ("a.fol", "define 60%::a", "between 0 and 1"),
    "an ellipsis": ("a.fol", "domain D = 1…4", "two dots"),
    "Prolog's at most": ("a.fol", "rule count(x: p(x)) =< 2", "write '<='"),
    "a long index": ("a.fol", f"rule p(a[{LONG_SUM}])", "nested more than"),
    "a long chance": ("a.fol", f"define {LONG_SUM}::a", "nested more than"),
    "open brackets": ("a.fol", "rule " + "(" * 2000, "nested more than"),
    "a huge base": ("a.fol", "label a in 0..(10^300 * 10^300)^2", "not finite"),
    "a huge chance": ("a.fol", "define 10^300 * 10^300::a", "between 0 and 1"),
    "a huge index": ("a.fol", f"rule p(a[{'10^300 * ' * 20}1])", "4,096 bits"),
    "many arrays": ("a.fol", "domain I\ninput a[1..9], b[1..99999] in I", "these arrays have"),
    "a foreign comment": ("a.pl", "# It's a test.\na.", "a comment starts with '%'"),
    "curly quotes": ("a.pl", "p(a). label(“a”).", "a.pl:1:13: error: expected a term"),
    "call alone": ("a.pl", "q :- call. query(q).", "no clause defines call/0"),
    "a bare sign": ("a.pl", "q :- compare(O, 1, 2), O = (<). query(q).", "write the quotes"),
    "no sign": ("a.pl", "q :- compare(x, 1, 2). query(q).", "starts with <, = or >"),
    "a called stranger": ("a.pl", "a. g(a). g(b). q :- g(G), G. query(q).", "defines b/0"),
    "endless doubling": ("a.pl", "n(2). n(M) :- n(N), plus(N, N, M). query(n(_)).", "4,096 bits"),
    "many indices": ("a.pl", CUT + "".join(f" r({n})." for n in range(101)), "100 indices"),
    "many variables": ("a.pl", f"p(1). q :- {'p(_), ' * 201}true.", "200 variables"),
    "a long clause": ("a.pl", "q :- " + "a," * 50_000, "100,000 words"),
}


@pytest.mark.parametrize(("name", "text", "says"), REFUSED.values(), ids=REFUSED)
def test_the_first_error_names_the_cause(name, text, says):
    with pytest.raises(contreason.InputError) as caught:
        our_answers(text, name)
    assert says in str(caught.value.diagnostics[0])


def test_a_file_of_another_kind_is_not_read_to_its_end():
    with pytest.raises(contreason.InputError) as caught:
        contreason.parse("a b\n" * 1000)
    assert len(caught.value.diagnostics) == 200


def test_lines_and_ranges_have_limits(monkeypatch):
    monkeypatch.setattr(tokens, "MAX_TOKENS", 100)
    monkeypatch.setattr(parser, "MAX_MEMBERS", 100)
    with pytest.raises(contreason.InputError, match=r":2:1: .* at most 100 words"):
        contreason.parse("rule a\nrule " + "a or " * 30 + "a")
    with pytest.raises(contreason.InputError, match=r":2:1: .* at most 100 members"):
        contreason.parse("domain A = 1..90\ndomain B = 101..190")


def test_a_tower_of_powers_is_rounded():
    assert read("label a in 0..1 + ((0.999^1000)^1000)^1000", "a.fol").symbols["a"].values == range(
        2
    )


def test_a_colon_after_evidence_is_warned_of():
    warnings = contreason.check(contreason.parse("define 0.5::a\nevidence: not a"))
    assert "with a colon, 'evidence' only names this rule" in [w.message for w in warnings]


def test_a_program_may_have_loose_accents_and_marks_from_joined_files():
    text = "0.3::in('Tom\u00e9', caf\u00e9).\n\ufeffquery(in('Tome\u0301', cafe\u0301))."
    assert our_answers(text) == pytest.approx({"in('Tomé',café)": 0.3})


def test_programs_that_load_each_other_are_read_once(write):
    write("b.pl", ":- use_module(a). 0.4::z.")
    reasoner = contreason.Reasoner(write("a.pl", ":- consult(a), consult(b). query(z)."))
    assert reasoner.queries["z"].probability == pytest.approx(0.4)


def test_calls_by_a_variable_take_linear_work():
    text = "".join(f"a{n}. g(a{n}).\n" for n in range(100)) + "q :- g(G), G. query(q)."
    reasoner = contreason.Reasoner(read(text), contreason.Limits(groundings=2000))
    assert reasoner.queries["q"].status == "true"


@pytest.mark.parametrize(
    "text",
    [
        "a r b .\nb r c .\n",
        "a\tr\tb .\nb\tr\tc .\n",
        "(a, r, b),\n(b, r, c)\n",
        "| head | relation | tail |\n|:---|---|---:|\n| a | r | b |\n| b | r | c |\n",
    ],
)
def test_triples_lose_the_notation_around_them(text):
    triples = parse_triples(text, "t.txt")
    assert [*map(triples.row, range(len(triples)))] == [("a", "r", "b"), ("b", "r", "c")]


def test_one_long_or_wide_line_of_triples_is_refused():
    with pytest.raises(contreason.InputError, match=r":2:1: .* limit of 1,000,000 characters"):
        parse_triples("a,r,b\n" + "," * 1_000_001, "t.txt")
    with pytest.raises(contreason.InputError, match=r":301:1: error: this line has 150 cells$"):
        parse_triples("a,r,b\n" * 300 + "a," * 150, "t.txt")


def test_a_story_may_be_a_numbered_list_and_a_repeated_number_is_warned_of():
    patterns = Patterns("babi.patterns", contreason.load("babi.fol"))
    text = '1. Al went to the hall.\n\ufeff2. Bo went to the park.\n3. Where is Al?\t"hall"\n'
    [story] = parse_stories(text, "s.txt", patterns)
    assert (len(story.sentences), story.questions[0].answer) == (2, (("hall", "hall"),))
    with pytest.warns(InputWarning, match="s.txt:3:1: warning: a new story starts here"):
        parse_stories(text.replace("3.", "2."), "s.txt", patterns)
