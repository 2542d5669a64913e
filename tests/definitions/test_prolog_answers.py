"""Programs get the answers that ProbLog gives them, under its names and in its order."""

import pytest

import contreason
from tests.definitions.peers import our_answers, problog_answers, read

CALCULATIONS = r"""
    7/2, 4/2, -7//2, -7 mod 2, -7 rem 2, 7.5 div 2, 2**10, 2^3*2, -2**2, -2^2, 0.1+0.2,
    5 /\ 3 \/ 8 xor 1, 1<<4>>1, \ 5, 3-2-1, 2*(3+4), - (3+4), 2 - -1, -(3)+2, 10**30, 2^(-1),
    round(2.5)+ceiling(0.2)+truncate(-1.7), sqrt(2)*pi+e, abs(-3)*sign(-2.0), 0xf+.5+1e3"""
PROGRAMS = {
    "monty hall": r"""
        1/3::prize(1); 1/3::prize(2); 1/3::prize(3). pick(1).
        shut(A) :- between(1,3,A), \+prize(A), not pick(A).
        0.5::open(2); 0.5::open(3) <- prize(1).
        open(A) :- \+prize(1), shut(A).
        evidence(open(2)). query(prize(_)).""",
    "a hidden markov model, with evidence from a rule": """
        0.5::s(0,a); 0.5::s(0,b).
        0.7::s(T,a); 0.3::s(T,b) :- between(1,3,T), succ(P,T), s(P,a).
        0.4::s(T,a); 0.6::s(T,b) :- between(1,3,T), plus(P,1,T), s(P,b).
        0.9::u(T) :- s(T,a). 0.2::u(T) :- s(T,b). seen(1,true). seen(2,false).
        evidence(u(T),V) :- seen(T,V). query(s(T,a)) :- between(0,3,T).""",
    "counting": r"""
        0.3::c(I) :- between(1,4,I). count(0,0).
        count(N,K) :- N>0, M is N-1, count(M,J), (c(N), K is J+1; \+c(N), K = J).
        evidence(c(3),false). query(count(4,K)).""",
    "chances that are calculated": """
        w(a,6). w(b,4). 1/W::p(I); 1-1/W::q(I) :- w(I,W). P::coin(_,P). exp(-1)::e.
        two :- coin(1,0.3), coin(2,0.3), coin(1,0.3). query(p(_)). query(two). query(e).""",
    "a draw for each value of each variable": r"""
        b(1). b(2). 0.5::d(1). 0.5::d(2). 0.3::a :- b(_). 0.3::c :- \+d(_).
        0.3::e :- d(1); d(2). 0.3::f :- d(1); b(1), \+ (d(X), X > 1).
        query(a). query(c). query(e). query(f).""",
    "negation": r"""
        0.5::a. 0.4::b. d(1). d(2). 0.5::p(X) :- d(X). c :- \+ (a, b). e :- \+(a), b.
        f :- not(a), call(p, 1). g :- \+ \+ a, \+fail. h :- forall(d(X), p(X)).
        query(c). query(e). query(f). query(g). query(h). query(\+p(_)). evidence(\+b, false).""",
    "negation that is only locally stratified": r"""
        move(1,2). move(2,3). move(3,4). 0.3::move(0,1). 0.4::move(0,2).
        win(X) :- move(X,Y), \+win(Y). query(win(X)).""",
    "negated heads": r"""
        0.5::a. 0.4::\+a :- b. 0.3::b. \+c(X) :- d(X). 0.9::c(1). 0.8::c(2). 0.5::d(1).
        query(a). query(c(X)).""",
    "one name at several arities": "p. p(1). 0.5::p(1,2). query(p). query(p(X)). query(p(X,Y)).",
    "spellings": r"""
        0.5::p('Ann'). p('New York'). p("a b"). p('bob'). p('it\'s'). p(+). p(größe).
        0.3::p(1). 0.4::p(1.0). p(-2.50). 0.1::'My pred'('X',1). /* a
        comment */ query(p(X)). query(p(1.0)). query('My pred'('X',X)).% the end""",
    "arithmetic": "".join(
        f"q({n},X) :- X is {term}.\n" for n, term in enumerate(CALCULATIONS.split(","))
    )
    + r"q(a,1) :- 2 is 4/2. q(b,1) :- 2 =:= 4/2, 1 =< 1.0, 1 =\= 2. query(q(_,_)).",
    "types and their order": """
        v(a). v(1). v(2.5). v("s"). v('B'). lt(X,Y) :- v(X), v(Y), X @< Y.
        t(1,X) :- v(X), atom(X). t(2,X) :- v(X), atomic(X). t(3,X) :- v(X), float(X).
        query(t(_,_)). query(lt(_,_)).""",
    "an answer that rests on how it was asked": r"""
        0.1::b. p(X) :- var(X), b, X = 1. q(X) :- X \== 1, X = 1. query(p(X)). query(q(_)).""",
    "answers that keep a variable": r"""
        p(X,Y). r(1,2). 0.5::e(1). q(X) :- e(X), \+e(X).
        query(p(X,Y)). query(p(A,A)). query(r(X,X)). query(\+r(_,3)). query(q(X)).""",
    "an unknown predicate that is not called": "0.5::a. b :- nothing(1). query(a).",
    "unknown(fail)": r":- unknown(fail). 0.5::a. b :- a, \+no(1). query(b). query(c).",
    "a predicate as an argument": r"""
        0.5::e(1,2). 0.4::e(2,3). 0.3::'F'(2,1). e(1). 0.2::a. 0.6::\+a :- e(1,2).
        closure(R,X,Y) :- call(R,X,Y). closure(R,X,Z) :- call(R,X,Y), closure(R,Y,Z).
        lacks(G) :- \+G. b :- lacks(a), lacks(fail). c :- lacks(b). next(R,Y) :- call_nc(R,1,Y).
        query(closure(e,_,_)). query(closure('F',_,_)). query(c). query(next(succ,_)).""",
    "queries and evidence from a table": r"""
        0.5::a. 0.2::b. 0.4::c. d :- a; b, c. asked(a). asked(b). seen(d,true). seen(c,false).
        evidence(G,V) :- seen(G,V). query(G) :- asked(G). query(\+G) :- asked(G).""",
    "the library's cut": """
        :- use_module(library(cut)). 0.5::r(1,a). r(3,d). 0.4::r(2,b); 0.3::r(2,c).
        first(X,I) :- cut(r(X),I). second(X) :- cut(r(X),2). late :- cut(r(d)).
        query(first(_,_)). query(second(_)). query(late).""",
    "compare, and the rarer types": """
        :- nocache(v,1). v(a). v(1). v(2.5). v("s"). c(O,X,Y) :- v(X), v(Y), compare(O,X,Y).
        t(1,X) :- v(X), simple(X), primitive(X). t(2,X) :- v(X), rational(X).
        t(3,X) :- v(X), compare('>',X,2). query(c(_,_,_)). query(t(_,_)).""",
    "an error that is not reached": "0.5::a. b :- a; 1 > 2, error(never). query(b).",
    "atoms named as prefix operators": "0.4::dynamic. table :- dynamic. query(table).",
}


@pytest.mark.parametrize("text", PROGRAMS.values(), ids=PROGRAMS)
def test_the_answers_are_problogs(text):
    ours, theirs = our_answers(text), problog_answers(text)
    assert list(ours) == list(theirs)
    assert ours == pytest.approx(theirs, abs=1e-9)


def test_numbers_are_in_their_numerical_order():
    assert our_answers("a :- 9 @< 10, 1.0 @< 1. query(a).") == {"a": 1}


def test_a_sure_negation_stops_a_recursion():
    text = r""":- use_module(library(cut)). f(1,0,1). f(2,N,F) :- M is N-1, cut(f(M,G)), F is N*G.
        factorial(F) :- cut(f(4,F)). query(factorial(_)).
        g(0,end) :- true, 1 > 0. g(N,on) :- \+g(N,end), X is 1/N. query(g(0,on))."""
    assert our_answers(text) == {"factorial(24)": 1, "g(0,on)": 0}


def test_a_dynamic_predicate_needs_no_clause():
    assert our_answers(r":- dynamic a/0, p/1. b :- \+a, \+p(1). query(b).") == {"b": 1}


def test_use_module_reads_a_file(write):
    write("more.pl", "0.25::a.")
    answers = contreason.Reasoner(write("a.pl", ":- use_module('more.pl'). query(a).")).queries
    assert answers["a"].probability == pytest.approx(0.25)


def test_a_literal_with_variables_is_not_tried_on_every_individual():
    text = """name(ann). 0.5::odd(X) :- between(1,3,X), X mod 2 =:= 1.
        0.9::any(X) :- name(X); between(1,3,X)."""
    reasoner = contreason.Reasoner(read(text, "program.pl"))
    assert reasoner.ask("odd(X)").status == "false"
    assert reasoner.ask(r"\+odd(X)").probability == pytest.approx(0.25)
    assert reasoner.ask("any(X)").probability == pytest.approx(0.9**4)
    assert {one.atom for one in reasoner.why("odd(X)").derivations} == {"odd(1)", "odd(3)"}
