"""Definitions beside the rest of the language: values, tables, graphs and lessons."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import contreason
from contreason import Circuit, InputError, Reasoner, parse, train
from contreason.cli.main import main
from contreason.knowledge.row_rules import guarantees
from contreason.sklearn import Classifier

AGES = np.arange(15, 75, 5)
PEOPLE = pd.DataFrame({"name": [f"p{n}" for n in range(12)], "age": AGES, "sick": AGES > 40})
TABLE = 'domain P from "people.csv" features (age)\npredicate ill(P) from sick\n'
DIGITS = "domain I\nconcept d(I) in 0..2\ninput a, b in I\nlabel s in 0..4\n"
KNOWS = """
fixed predicate knows(P, P)
fact knows(p0, p1)
define lonely(X) if not knows(X, _)
define exposed(X) if knows(X, Y) and ill(Y)
define ?::weak(X) if ill(X)
"""


def on_people(text):
    return parse(TABLE + text, tables={"people.csv": PEOPLE})


@pytest.fixture(scope="module")
def run():
    return train(on_people(KNOWS + "define young(X) if age(X) < 18"), steps=2, holdout=0)


@pytest.mark.parametrize(
    "text",
    [
        "define add(X, Y, S) if d(X) = A and d(Y) = B and S = A + B\nrule add(a, b, s)",
        "define add(X, Y, S) if S = d(X) + d(Y)\nrule add(a, b, s)",
        "define add(S) if S = d(a) + d(b)\nrule add(S) -> s = S",
    ],
)
def test_addition_needs_no_declared_domain_of_sums(text):
    logits = torch.randn(1, 2, 3, generator=torch.Generator().manual_seed(0))
    sums = np.convolve(*logits[0].softmax(-1).numpy())
    assert Circuit(parse(DIGITS + text))(logits).exp()[0].tolist() == pytest.approx(sums, abs=1e-5)


def test_an_argument_takes_every_value_of_its_concept():
    text = "domain P = {ann}\nconcept eyes(P) in {blue, green}\ndefine has(X, C) if eyes(X) = C\n"
    reasoner = Reasoner(parse(text + "fact 0.7::eyes(ann) = green"))
    assert reasoner.ask("has(ann, green)").probability == pytest.approx(0.7)
    assert reasoner.ask("exists c: has(ann, c)").status == "true"


def test_a_column_is_compared_with_a_calculated_number():
    text = (
        "define base(20)\ndefine limit(N * 2) if base(N)\ndefine old(X) if age(X) > T and limit(T)"
    )
    reasoner = Reasoner(pickle.loads(pickle.dumps(on_people(text))))
    assert [reasoner.ask(f"old(p{n})").status == "true" for n in range(12)] == list(AGES > 40)


def test_values_that_nothing_lists_are_refused_and_not_left_out():
    text = "define aged(X, A) if age(X) = A\ndefine old(X) if aged(X, A) and A > 60"
    reasoner = Reasoner(on_people(text))
    assert reasoner.ask("aged(p0, 15)").status == "true"
    with pytest.raises(InputError, match="nothing lists the values that 'A'"):
        reasoner.ask("old(p11)")


def test_a_subdomain_of_stored_rows_decides_nothing_of_new_ones():
    kb = on_people("domain Old = P where age > 60\ndefine 0.5::frail(X) if X in Old\n" + KNOWS)
    assert any("'frail' gets no decisions" in note.message for note in contreason.check(kb))
    taught = train(kb, steps=2).teach("rule care: frail(X) -> ill(X)", steps=2)
    (row,) = taught.predict(pd.DataFrame({"age": [70]}))
    assert {*row.predicates} == {"ill", "lonely", "exposed", "weak"}
    assert "a 'where' picks its rows" in guarantees(taught.knowledge)["care"]


def test_recursion_over_a_graph_is_refused_with_a_way_that_works():
    links = pd.DataFrame({"head": [*"abcdefgh"], "relation": "isa", "tail": [*"bcdefghi"]})
    text = 'graph E from "g.tsv"\ndefine up(X, Y) if {0}(X, Y)\n'
    text += "define up(X, Z) if {0}(X, Y) and up(Y, Z)"
    with pytest.raises(InputError, match="isa is listed"):
        parse(text.format("isa"), tables={"g.tsv": links})
    listed = train(parse(text.format('"isa is listed"'), tables={"g.tsv": links}), steps=1)
    assert (listed.ask("up(a, i)").truth, listed.ask("up(i, a)").truth) == (1, 0)


def test_a_chance_on_learned_numbers_is_refused_at_its_place_before_training():
    kb = on_people("function cost(P)\ndefine dear(X) if cost(X) > 1\ndefine 0.9::aid(X) if dear(X)")
    with pytest.raises(InputError, match=r":4:\d+: error: 'aid' rests on this comparison"):
        train(kb, steps=2, on_step=pytest.fail)


@pytest.mark.parametrize(
    ("evidence", "formula"), [("", "weak({0}) and not ill({0})"), ("exposed(p0)", "ill({0})")]
)
def test_a_candidate_has_the_truth_that_asking_about_it_gives(run, evidence, formula):
    run = run.teach(f"evidence {evidence} or ill(p11) and not weak(p11)") if evidence else run
    for candidate in run.rank(formula.format("X")).candidates:
        asked = run.ask(formula.format(candidate.individuals["X"]))
        assert candidate.truth == pytest.approx(asked.truth, abs=1e-5)


def test_new_data_touches_what_is_derived_from_it(run):
    changes = run.teach("fact knows(p2, p11)").changes_since(run).decisions
    assert (changes["lonely"].touched, changes["lonely"].changed) == (1, 1)
    assert (changes["exposed"].touched, changes["weak"].touched) == (12, 0)
    assert not any(change.collateral for change in changes.values())


def test_impossible_evidence_stops_a_lesson_before_it_is_stored(run, tmp_path):
    with pytest.raises(InputError, match="evidence is impossible"):
        run.teach("evidence exposed(p5)", out=tmp_path / "run")
    assert not list(tmp_path.rglob("*.json"))
    with pytest.raises(InputError, match="add a 'define'"):
        run.teach("fact young(p5)")


def test_a_lesson_lists_its_definition_and_calls_no_learned_chance_unfitted(run, tmp_path, capsys):
    run.save(first := tmp_path / "first")
    lesson, second = "define teen: young(X) if age(X) < 25", str(tmp_path / "second")
    assert main(["teach", str(first), lesson, "--out", second]) == 0
    assert "not fitted" not in capsys.readouterr().err
    assert contreason.open_run(second).history[-1].statements == {"teen": lesson}


def test_a_decision_names_its_definition_before_the_cells(run):
    (row,) = run.predict(pd.DataFrame({"age": [12]}), why=True)
    assert row.predicates["young"].why.text == "its definition decides (age = 12)"


def test_a_stored_row_keeps_its_relations_when_it_is_predicted_again(run):
    known, stranger = run.predict(pd.DataFrame({"name": ["p0", "eve"], "age": 15}))
    assert [row.predicates["lonely"].truth for row in (known, stranger)] == [0, 1]
    assert known.predicates["exposed"].truth == pytest.approx(run.ask("ill(p1)").truth, abs=1e-3)
    assert stranger.predicates["exposed"].truth == 0


def test_a_rule_may_read_a_definition_that_compares_rows():
    rules = "define younger(X) if age(Z) > age(X)\nrule eldest: not younger(X) -> not ill(X)"
    rows = train(on_people(rules), steps=2).predict(pd.DataFrame({"age": [60, 99]}))
    assert [row.predicates["ill"].probability < 1e-6 for row in rows] == [False, True]


def test_derivations_past_a_budget_name_their_predicate():
    text = "predicate e(P, P)\ndefine up(X, Y) if e(X, Y)\ndefine up(X, Z) if e(X, Y) and up(Y, Z)"
    with pytest.raises(InputError, match="the derivations of 'up' pass") as caught:
        train(on_people(text + "\nfact up(p0, p1)"), steps=2, max_nodes=500)
    assert "fuzzy" not in str(caught.value)


def test_shortcuts_through_a_definition_are_those_of_the_rule_written_out(tmp_path):
    main(["init", str(tmp_path), "--kind", "examples"])
    file, task = tmp_path / "lights.fol", tmp_path / "task.toml"
    written, expected = file.read_text(), contreason.shortcuts(task)
    text = written[: written.index("rule right_of_way")] + "rule right_of_way: go <-> clear\n"
    text += "define CHANCEclear if colour(ours) = C and C = green and colour(theirs) = red"
    file.write_text(text.replace("CHANCE", ""))
    assert contreason.shortcuts(task) == expected
    file.write_text(text.replace("CHANCE", "0.9::"))
    with pytest.raises(InputError, match="'right_of_way' rests on a chance"):
        contreason.shortcuts(task)


def test_a_classifier_takes_a_definition_with_a_chance():
    rules = "define 1::minor(X) if age(X) < 18\nrule minor(X) -> y(X) = 0"
    model = Classifier(rules, steps=2, random_state=0).fit(PEOPLE[["age"]], 1 * (AGES > 18))
    assert model.predict_proba(pd.DataFrame({"age": [12]}))[0, 0] == pytest.approx(1)
