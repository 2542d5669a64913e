"""`.pl` files in the commands, beside `.fol` files, and with mistakes."""

import pytest

import contreason
from contreason import InputError
from contreason.language import syntax as ast
from contreason.language.prolog import reader
from tests.definitions.peers import our_answers, read

FAULTS = {
    "p(f(a)).": "function symbol f/1",
    "p(X) :- X = 1 + 2.": "function symbol +/2",
    "p([a]).": "a list",
    "p :- a, !.": "the cut",
    "p :- (a -> a ; a).": "if-then-else",
    "p(L) :- findall(X, a, L).": "findall/3",
    "p :- assertz(a).": "assertz/1",
    "p :- m:a.": "a module",
    "p(X) :- call(X). query(p(_)).": "called here is unbound",
    "p(X) :- call(X, 1). query(p(q)).": "no clause defines q/1",
    ":- unknown(fail). p(X) :- call(X, _, _). query(p(sort)).": "calling sort/2 by a variable",
    "X :- a.": "found the variable X",
    ":- use_module(library(cut)). r(x, 1). p :- cut(r(_)).": "starts with its index",
    ":- use_module(library(cut)). cut(a).": "can only be called",
    "r(1, 1). p :- cut(r(_)).": "library that is not loaded",
    ":- dynamic q/0. p :- q; r. query(p).": "no clause defines r/0",
    ":- dynamic q.": "a name and an arity",
    "p :- a, error('too many: ', 3). query(p).": "too many: 3",
    "p(1).p(2).": "expected a full stop",
    "p :- 0.5::a.": "a chance inside a body",
    ":- initialization(a).": "directive initialization/1",
    ":- use_module(library(db)).": "library 'db'",
    "nn(net, X)::p(X).": "DeepProbLog",
    "?::p.": "a decision",
    "normal(0, 1)::p.": "a distribution",
    "p ~ normal(0, 1).": "a distribution",
    "t(_, X)::p(X).": "a learned chance",
    "p --> a.": "a grammar rule",
    "query((a, a)).": "several goals",
    "evidence(a, maybe).": "true or false",
    "succ(a, b).": "succ/2 is built in",
    "p('b'). p(b).": "both as 'b' and as b",
    "0.6::p; 0.6::q.": "past 1",
    "0.6::p; q.": "needs its chance",
    "p :- q(1). query(p).": "no clause defines q/1",
    "p :- X > 1. query(p).": "'X' is unbound",
    "0.3::p(X); 0.2::q(Y). query(p(1)).": "'Y' is unbound",
    "p(X) :- a. query(p(_)).": "unbound variable",
    "p(1) :- fail. evidence(p(_)).": "nothing derives p(_)",
    "p :- between(1, 2.5, _). query(p).": "whole numbers",
    "p :- X is 1 / 0. query(p).": "divides by zero",
    "p :- X is 1 << 10 ** 12. query(p).": "bits",
    "p :- X is foo(1).": "foo/1 is no arithmetic function",
    r"p :- \+q. q :- \+p. query(p).": "cycle through 'not'",
    "p :- 1 <= 2.": "'<=' is no operator",
    "p(1)\nq(2).": "expected a full stop",
    "p('a).": "never closed",
    "p :- " + "(" * 5000 + "a" + ")" * 5000 + ".": "nested more than 60",
    "p :- X is 1" + "+1" * 5000 + ".": "nested more than 60",
}


@pytest.mark.parametrize(("clause", "message"), FAULTS.items(), ids=[text[:30] for text in FAULTS])
def test_a_fault_is_named_at_its_line(clause, message):
    with pytest.raises(InputError) as caught:
        our_answers(f"0.5::a.\n% A comment.\n{clause}\n")
    (fault,) = caught.value.diagnostics
    assert message in fault.message
    assert (fault.span.file, fault.span.line) == ("program.pl", 3)


def test_a_bad_clause_does_not_hide_the_next():
    with pytest.raises(InputError) as caught:
        read("p([a]).\nfine.\nq :- !.")
    assert [fault.span.line for fault in caught.value.diagnostics] == [1, 3]


def test_a_learned_chance_keeps_its_start():
    first, second = read("t(0.3)::a. t(_)::b; t(_)::c; 0.4::d.").definitions
    assert first.chances == (ast.LearnedChance(0.3),)
    assert [chance.value for chance in second.chances] == pytest.approx([0.2, 0.2, 0.4])


def test_listed_facts_mean_what_they_do_one_by_one(monkeypatch):
    text = """e(a, 'B'). 0.5::e('B',1). f(-1). e(1,"s,t") . 0.5::e('B',1). 2.5e-1 :: e(1,a).
        p(X,Y) :- e(X,Y). p(X,Z) :- e(X,Y), p(Y,Z). query(p(a,_))."""
    expected = {'p(a,"s,t")': 0.75, "p(a,'B')": 1, "p(a,1)": 0.75, "p(a,a)": 0.1875}
    assert our_answers(text) == pytest.approx(expected)
    monkeypatch.setattr(reader, "MOST_UNLISTED", 1)
    assert [len(definition.rows) for definition in read(text).definitions] == [2, 3, 0, 0, 0]
    assert our_answers(text) == pytest.approx(expected)
    steps = contreason.Reasoner(read(text)).why("e(1,a)").derivations[0].steps
    assert "0.25::e(1, a)" in repr(steps)


def test_a_listed_fact_outside_its_domain_is_reported_at_its_line(write, monkeypatch):
    monkeypatch.setattr(reader, "MOST_UNLISTED", 1)
    write("facts.pl", "p(ann).\n\n\np(zed).")
    with pytest.raises(InputError, match=r"facts\.pl:4"):
        contreason.load(write("a.fol", 'domain D = {ann}\npredicate p(D)\ninclude "facts.pl"'))


def test_files_use_each_others_predicates(write):
    write("more.pl", "0.5::p('New York'). 0.2::p(a, b).")
    write("some.pl", ":- consult(more). q(X) :- p(X), city(X).")
    text = 'include "some.pl"\ndefine city("New York")\nquery both: q("New York") and p(a, b)'
    assert contreason.Reasoner(write("a.fol", text)).queries["both"].probability == pytest.approx(
        0.1
    )


def test_the_commands_show_a_program(cli, write):
    text = r"""0.5::p('Ann'). p(1, 2). q(X) :- between(1, 2, X), X mod 2 =\= 0, p(Y), atom(Y).
        query(q(_))."""
    file = write("a.pl", text)
    assert r"q(X) if between(1, 2, X) and X mod 2 =\= 0" in cli("check", file).out
    assert "q(1) is derived with probability 0.5" in cli("ask", file, "--why").out
    assert "0.500" in cli("ask", file, r"\+p('Ann')").out
    assert "Ann" in cli("ask", file, "p(Who)").out


def test_problogs_evidence_in_a_fol_file_is_pointed_out():
    (note,) = contreason.parse("0.5::rain.\nevidence(wet, true).").notes
    assert ".pl" in note.hint
