import json

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import contreason
from contreason.language import syntax as ast
from contreason.language.parsing.parser import parse_formula
from contreason.language.parsing.tokens import normal_name
from contreason.language.printer import show

names = st.one_of(
    st.sampled_from(["p", "q", "x", "all", "rule", "from", "true", "12", "1e3", "2nd", "it's"]),
    st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=6).map(normal_name),
)
terms = st.recursive(
    st.one_of(names.map(ast.Name), st.integers(-99, 99).map(ast.Value)),
    lambda inner: st.one_of(
        st.builds(ast.Arithmetic, st.sampled_from("+-*"), inner, inner),
        st.builds(ast.Apply, names, st.lists(inner, min_size=1, max_size=2).map(tuple)),
    ),
    max_leaves=4,
)
bindings = st.lists(st.builds(ast.Binding, names, st.none() | names), min_size=1, max_size=2)
formulas = st.recursive(
    st.one_of(
        st.builds(ast.Truth, st.booleans()),
        st.builds(ast.Atom, names, st.lists(terms, max_size=2).map(tuple)),
        st.builds(ast.Comparison, st.sampled_from(["=", "!=", "<", "<=", ">", ">="]), terms, terms),
        st.builds(ast.Member, terms, names),
    ),
    lambda inner: st.one_of(
        st.builds(ast.Not, inner),
        st.builds(ast.Connective, st.sampled_from(["->", "<->"]), st.tuples(inner, inner)),
        st.builds(
            ast.Connective,
            st.sampled_from(["and", "or", "xor"]),
            st.lists(inner, min_size=2, max_size=3).map(tuple),
        ),
        st.builds(
            ast.Quantified,
            st.sampled_from(["forall", "exists"]),
            bindings.map(tuple),
            inner,
            st.none() | inner,
            st.sampled_from([None, ast.Exponent(2.5, 2.5), ast.Exponent(1, 6)]),
        ),
    ),
    max_leaves=8,
)


@hypothesis_settings(max_examples=400)
@given(formulas)
def test_printing_then_parsing_gives_the_same_tree(formula):
    assert parse_formula(show(formula)) == formula


WORDS = """domain predicate concept label input fact rule default query fixed closed forall exists
where in not and or xor -> <-> = < + - * ( ) { } [ ] , : :: . .. p q x X D 1 0.5 "s" from true
hidden weight"""


@hypothesis_settings(max_examples=400)
@given(st.lists(st.sampled_from([*WORDS.split(), "\n"]), max_size=14))
def test_any_text_loads_or_gets_a_diagnostic(words):
    try:
        contreason.check(contreason.parse(" ".join(words)))
    except contreason.InputError as error:
        assert "error: " in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("∀x (p(x) ∧ ¬q(x) → r(x))", "forall x: p(x) and not q(x) -> r(x)"),
        ("all x. p(x) & ~q(x) => r(x).", "forall x: p(x) and not q(x) -> r(x)"),
        (r"p(X) /\ !q(X) implies r(X);", "forall X: p(X) and not q(X) -> r(X)"),
        ("∀x ∀y r(x, y) ⟷ r(y, x)", "forall x, y: r(x, y) <-> r(y, x)"),
        ("a -> b -> c", "a -> b -> c"),
        ("(a -> b) -> c", "(a -> b) -> c"),
        (r"a | b \/ c & d", "a or b or c and d"),
        ("a and exists x: p(x) or b", "a and (exists x: p(x) or b)"),
        ("not forall x: p(x) -> b", "not (forall x: p(x) -> b)"),
        ('“light bulb”("and")', '"light bulb"("and")'),
        ("closed(door) ⊕ label(door)", '"closed"(door) xor "label"(door)'),
        ("पक्षी(तोता) # comment", "पक्षी(तोता)"),
        ("p(a) and\n q(a)", "p(a) and q(a)"),
        ("p(a)\r\n\r\n  -> q(a) // comment", "p(a) -> q(a)"),
        ("rule r: forall x\n p(x)", "forall x: p(x)"),
        ("forall x.\n% comment\n (p(x)\n )", "forall x: p(x)"),
        ("forall x, y where x ≠ y: r(x, y)", "forall x, y where x != y: r(x, y)"),
    ],
)
def test_spellings(written, canonical):
    (rule,) = contreason.parse(written).rules
    assert show(rule.formula) == canonical


def test_statements_take_their_names_kinds_and_options():
    kb = contreason.parse(
        "p(a)\nnot q(a)\n0.3::r(a)\ndefault d [weight = 2, p = 5]: p(X) -> q(X)\n\nquery p(a)"
    )
    assert [(s.name, s.kind) for s in kb.statements] == [
        ("rule_1", "rule"), ("rule_2", "rule"), ("rule_3", "fact"), ("d", "default"),
        ("query_6", "query"),
    ]  # fmt: skip
    assert (kb.rules[2].probability, kb.rules[3].weight, kb.rules[3].p) == (0.3, 2, (5, 5))


@pytest.mark.parametrize(
    ("written", "column", "says"),
    [
        ("a or b xor c", 8, "mixing 'or' with 'xor' needs brackets"),
        ("a <-> b <-> c", 9, "a chain of '<->' needs brackets"),
        ("1 < 2 < 3", 7, "a chain of comparisons needs brackets"),
        ("flies(X) :- bird(X).", 10, "bird(X) -> flies(X)"),
        ("flies(X) <- bird(X)", 10, "'a and b -> head'"),
        ("p(a) and (q(a)", 10, "this '(' is never closed"),
        ("p(a))", 5, "this ')' closes nothing"),
        ("p(a) ->", 8, "incomplete: expected a formula"),
        ('p("a)', 3, "quotation mark is never closed"),
        ("p(a), q(a)", 5, "write 'and'"),
        ("prediacte p(D)", 11, "did you mean 'predicate'"),
        ("fact 1.5::p(a)", 6, "between 0 and 1"),
        ("rule 0.5::p(a)", 6, "only a fact"),
        ("rule [wieght = 2]: p(a)", 7, "did you mean 'weight'"),
        ("1.5 smokes(x) => cancer(x)", 5, "weight = 1.5"),
        ("![X]: p(X)", 2, "forall X"),
        ("not " * 200 + "p", 1, "nested more than 150 deep"),
    ],
)
def test_syntax_errors(written, column, says):
    with pytest.raises(contreason.InputError) as raised:
        contreason.parse(written)
    (fault,) = raised.value.diagnostics
    assert fault.span.column == column
    assert says in str(fault)


def test_an_unclosed_bracket_does_not_swallow_the_next_statement():
    with pytest.raises(contreason.InputError) as raised:
        contreason.parse("p(a) and (q(a)\nr(a)\ns(a))")
    assert [fault.span.line for fault in raised.value.diagnostics] == [1, 3]


def test_a_quantifier_that_reaches_past_its_brackets_gets_a_warning():
    assert "reaches past its brackets" in str(contreason.parse("∀x (p(x)) → raining").notes[0])
    assert not contreason.parse("∀x (p(x) → raining)").notes
    assert not contreason.parse("forall x: (p(x) or q(x)) -> raining").notes


def test_folio(data):
    problems = map(json.loads, (data / "folio/folio-validation.jsonl").read_text().splitlines())
    written = {f for p in problems for f in [*p["premises-FOL"], p["conclusion-FOL"]]}
    pointed_at = []
    for formula in sorted(written):
        try:
            (rule,) = contreason.parse(formula).rules
            assert contreason.parse(show(rule.formula)).rules[0].formula == rule.formula
        except contreason.InputError as error:
            pointed_at.append(formula[error.diagnostics[0].span.column - 1])
    assert len(written) == 571
    assert sorted(pointed_at) == [")", ")", ")", ",", "."]
