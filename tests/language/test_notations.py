import pytest

import contreason


def formula_of(text):
    return contreason.parse(text).statements[0].formula


@pytest.mark.parametrize(
    ("pasted", "notation", "meant"),
    [
        (r"f(X) :- b(X, Y), \+ p(X).", "Prolog", "b(X, Y) and not p(X) -> f(X)"),
        (r"f(X) :- b(X); p(X).  % why", "Prolog", "b(X) or p(X) -> f(X)"),
        (":- b(X), p(X).", "Prolog", "not (b(X) and p(X))"),
        ("?- f('Tweety Pie').", "Prolog", 'query f("Tweety Pie")'),
        ("fof(a, axiom, ![X]: (b(X) => ?[Y]: p(Y))).", "TPTP", "all X: b(X) -> exists Y: p(Y)"),
        ("cnf(c, axiom, ~b(X) | f(X)).", "TPTP", "not b(X) or f(X)"),
        ("b(X) <~> $false", "TPTP", "b(X) xor false"),
        ("1.5 F(x,y) ^ S(x) => S(y)", "Markov logic", "F(x, y) and S(x) -> S(y)"),
        ("-2 !S(x) v C(x)", "Markov logic", "not (not S(x) or C(x))"),
        ("EXIST y F(x,y).", "Markov logic", "exists y: F(x, y)"),
        (r"$\forall x\, b(x) \land p(x) \to f(x)$", "LaTeX", "b(x) and p(x) -> f(x)"),
    ],
)
def test_a_pasted_formula_is_translated_in_the_hint(pasted, notation, meant):
    with pytest.raises(contreason.InputError) as caught:
        contreason.parse(pasted)
    said, _, proposed = caught.value.diagnostics[0].hint.partition("; write: ")
    assert said.endswith(notation)
    assert formula_of(proposed) == formula_of(meant)


@pytest.mark.parametrize(
    ("pasted", "advice"),
    [
        ("0.3::s(X) :- p(X).", "define 0.3::head if body"),
        ("nn(net,[X],Y,[0,1]) :: digit(X,Y).", "declare a concept"),
        ("evidence(b(tweety), true).", "evidence b(tweety)"),
        ("person = {Anna, Bob}", "'domain'"),
        ("b('Tweety Pie')", 'b("Tweety Pie")'),
    ],
)
def test_what_has_no_translation_gets_advice(pasted, advice):
    with pytest.raises(contreason.InputError) as caught:
        contreason.parse(pasted)
    assert advice in str(caught.value)


@pytest.mark.parametrize(
    ("text", "is_doubtful"),
    [
        ("bird(Animal) -> flies(Animal)", True),
        ("Smokes(p1) => Cancer(p1)", True),
        ("likes(_, tweety)", True),
        ("bird('tweety')", True),
        ("bird(tweety) -> flies(tweety)", False),
        ("Smokes(Anna)\nSmokes(Anna) => Cancer(Anna)", False),
    ],
)
def test_another_notations_variable_is_not_taken_for_an_individual_in_silence(text, is_doubtful):
    assert bool(contreason.parse(text).notes) == is_doubtful


def test_a_word_processors_arrows_and_wide_punctuation():
    assert formula_of("rule r：b（x，y） —> f（x）") == formula_of("b(x, y) -> f(x)")
