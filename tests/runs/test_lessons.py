import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import contreason
from contreason.diagnostics import InputWarning
from contreason.rules.teaching import holding
from tests import lessons

SAVED = Path(__file__).parent.parent / "saved" / "v1"
LOANS = 'domain P from "rows" features all\npredicate ok(P) from repaid\n'
WHERE = """domain P from "rows" features (age, income)
domain Good = P where repaid = 1
predicate ok(P)
rule good: forall x in Good: ok(x)
rule bad: forall x where not x in Good: not ok(x)
"""


def applicants(count, seed):
    generator = np.random.default_rng(seed)
    age, income = generator.integers(14, 70, count), generator.normal(size=count).round(3)
    town = generator.choice(["north", "south", "east"], count)
    repaid = (income + generator.normal(scale=0.6, size=count) > 0).astype(int)
    names = [f"p{seed}_{row}" for row in range(count)]
    return pd.DataFrame(
        {"name": names, "age": age, "income": income, "town": town, "repaid": repaid}
    )


ROWS, NEW = applicants(240, 0), applicants(400, 1)


@pytest.fixture(scope="module")
def labelled():
    return contreason.train(contreason.parse(LOANS, tables={"rows": ROWS}))


@pytest.fixture(scope="module")
def by_facts():
    """Its symbol has a perceptron, as in every run of the release."""
    return contreason.train(contreason.parse(WHERE, tables={"rows": ROWS}), steps=150)


@pytest.fixture(params=["labelled", "by_facts"])
def run(request):
    return request.getfixturevalue(request.param)


def column(run, frame, field="decision", symbol="ok"):
    return np.array([getattr(row.predicates[symbol], field) for row in run.predict(frame)])


def weights(run, prefixes=("symbol/ok", "classifier/ok")):
    return {k: v for k, v in run._interpretation.state().items() if k.startswith(prefixes)}


def same_weights(first, second):
    one, other = weights(first), weights(second)
    return bool(one) and all(torch.equal(one[key], other[key]) for key in one)


def test_a_strict_rule_holds_untrained_and_withdrawing_it_restores_every_probability(run):
    taught = run.teach("rule minors: age(X) < 18 -> not ok(X)")
    minor, before = (NEW.age < 18).to_numpy(), column(run, NEW, "probability")
    assert column(run, NEW)[minor].any()
    assert not column(taught, NEW)[minor].any()
    assert column(taught, NEW, "probability")[~minor] == pytest.approx(before[~minor], abs=1e-12)
    assert taught.ask("forall x: age(x) < 18 -> not ok(x)").status == "true"
    assert same_weights(run, taught)
    moved = taught.changes_since(run).decisions["ok"]
    flipped = (column(run, ROWS) != column(taught, ROWS)).sum()
    assert (moved.touched, moved.changed, moved.collateral) == ((ROWS.age < 18).sum(), flipped, 0)
    assert (column(taught.teach("withdraw minors"), NEW, "probability") == before).all()


def test_facts_are_remembered_and_move_no_neighbour(run):
    before = column(run, ROWS)
    rows = [*np.argsort(ROWS.income.to_numpy())[[0, -1]], min(run._interpretation.held_out["P"])]
    facts = [f"{'not ' * int(before[row])}ok({ROWS.name[row]})" for row in rows]
    run.teach("\n".join(f"fact {fact}" for fact in facts)).save("taught")
    taught = contreason.open_run("taught")
    assert [taught.ask(fact).status for fact in facts] == ["true"] * 3
    assert set(np.flatnonzero(column(taught, ROWS) != before)) == set(rows)
    assert taught.history[-1].trained == []


def test_an_unrelated_predicate_leaves_the_weights_and_is_learned(run):
    taught = run.teach("predicate senior(P)\nrule senior(X) <-> age(X) > 60", steps=100)
    assert same_weights(run, taught)
    assert taught.history[-1].trained == ["senior"]
    assert (column(taught, NEW, symbol="senior") == (NEW.age > 60)).all()
    assert (column(taught, NEW, "probability") == column(run, NEW, "probability")).all()
    assert taught.changes_since(run).decisions["ok"].touched == 0


def test_a_default_and_its_exception_move_only_their_rows(labelled):
    first = labelled.teach("default well_off: income(X) > 0 -> ok(X)")
    second = first.teach("default but: income(X) > 0 and income(X) < 0.03 -> not ok(X)")
    before, middle, after = (column(run, NEW, "probability") for run in (labelled, first, second))
    rich, edge = (NEW.income > 0).to_numpy(), NEW.income.between(0, 0.03, "neither").to_numpy()
    assert (middle[~rich] == before[~rich]).all()
    assert (middle[rich] >= before[rich]).all()
    assert (after[~edge] == middle[~edge]).all()
    assert (after[edge] < middle[edge]).all()
    assert same_weights(labelled, second)


def test_a_default_that_the_labels_outweigh_is_reported(labelled):
    with pytest.warns(InputWarning, match="'odd' is not believed on .* outweigh"):
        taught = labelled.teach("default odd: income(X) > 0.5 -> not ok(X)")
    assert taught.history[-1].unbelieved


def test_a_rule_withdrawn_after_new_rows_leaves_no_trace(labelled):
    rows = {"more": applicants(60, 2)}
    without = labelled.teach('domain P from "more"', tables=rows)
    taught = labelled.teach('rule north: town(X) = "north" -> ok(X)')
    taught = taught.teach('domain P from "more"', tables=rows).teach("withdraw north")
    assert not same_weights(labelled, without)
    assert (column(taught, NEW) == column(without, NEW)).all()


def test_withdrawing_a_rule_of_the_first_file_learns_the_rows_that_it_hid():
    text = LOANS + "rule top: income(X) > 0.8 -> not ok(X)\ndefault low: income(X) < 0 -> not ok(X)"
    first = contreason.train(contreason.parse(text, tables={"rows": ROWS}))
    taught, top = first.teach("withdraw top"), (NEW.income > 0.8).to_numpy()
    assert column(taught, NEW)[top].mean() > 0.95
    assert (column(taught, NEW) != column(first, NEW))[~top].mean() < 0.02


def test_a_default_over_learned_premises_needs_no_training():
    text = WHERE + "predicate offer(P)\ndefault usual: ok(X) -> offer(X)\n"
    first = contreason.train(
        contreason.parse(text + "default else: not ok(X) -> not offer(X)", tables={"rows": ROWS}),
        steps=400,
    )
    taught = first.teach("default old: ok(X) and age(X) > 55 -> not offer(X)")
    assert taught.history[-1].trained == []
    assert same_weights(first, taught)
    before, after = (column(run, NEW, symbol="offer") for run in (first, taught))
    old = (NEW.age > 55).to_numpy()
    assert before[old].mean() > 0.3
    assert after[old].mean() < 0.05
    assert (before != after)[~old].sum() == 0


def test_distillation_holds_the_untouched_rows_of_a_network_that_must_learn(by_facts, monkeypatch):
    rich = applicants(30, 3).assign(age=100, repaid=0, income=lambda rows: rows.income.abs())
    before, drifts = column(by_facts, NEW, "truth"), []
    for weight in (holding._FIRMNESS, 0):
        monkeypatch.setattr(holding, "_FIRMNESS", weight)
        taught = by_facts.teach('domain P from "more"', tables={"more": rich}, steps=300)
        assert column(taught, rich).mean() < 0.2 < column(by_facts, rich).mean()
        drifts.append(np.abs(column(taught, NEW, "truth") - before).mean())
    assert drifts[0] < min(0.03, drifts[1] / 2)


def test_clashes_are_refused_or_revised_by_name(labelled):
    taught = labelled.teach("rule minors: age(X) < 18 -> not ok(X)")
    with pytest.raises(contreason.InputError, match="'rich' contradicts minors, on rows such as"):
        taught.teach("rule rich: income(X) > 0 -> ok(X)")
    minor = ROWS.name[ROWS.age < 18].iloc[0]
    with pytest.warns(InputWarning, match="'yes' is retracted where it contradicts minors"):
        assert taught.teach(f"fact yes: ok({minor})").ask(f"ok({minor})").status == "false"
    with pytest.raises(contreason.InputError, match="did you mean 'minors'"):
        taught.teach("withdraw minor")


def test_a_rule_that_yields_on_a_stored_row_is_reported_and_still_binds_new_ones(labelled):
    first = labelled.teach(
        "fixed predicate minor(P) where age < 18\nrule minors: minor(X) -> not ok(X)"
    )
    name = ROWS.name[ROWS.age < 18].iloc[0]
    with pytest.warns(InputWarning, match="'minors' contradicts this lesson on 1 stored row"):
        taught = first.teach(f"fact ok({name})")
    assert column(taught, ROWS)[ROWS.age < 18].sum() == 1
    assert not column(taught, NEW)[NEW.age < 18].any()


def test_what_follows_about_a_named_individual_is_remembered_and_forgotten():
    text = (
        WHERE + "predicate offer(P)\ndefault ok(X) -> offer(X)\ndefault not ok(X) -> not offer(X)"
    )
    first = contreason.train(contreason.parse(text, tables={"rows": ROWS}), steps=300)
    name = ROWS.name[ROWS.income.idxmin()]
    taught = first.teach(f"fact pardon: ok({name})")
    assert taught.history[-1].trained == []
    assert [run.ask(f"offer({name})").status for run in (first, taught)] == ["false", "true"]
    assert (column(taught, ROWS, symbol="offer") != column(first, ROWS, symbol="offer")).sum() == 1
    assert taught.teach("withdraw pardon")._interpretation.networks.memories == {}


def test_a_lesson_about_one_relation_leaves_another_on_the_same_individuals():
    text = "domain D = {a, b, c}\npredicate likes(D, D), tall(D)\n"
    text += "fact likes(a, b)\nfact tall(a) and not tall(b)"
    first = contreason.train(contreason.parse(text), steps=100)
    taught = first.teach("fact not likes(b, c) and likes(c, a)", steps=1)
    assert taught.ask("likes(a, b) and likes(c, a) and not likes(b, c)").status == "true"
    assert [taught.ask(f"tall({x})") for x in "abc"] == [first.ask(f"tall({x})") for x in "abc"]


def test_a_linking_rule_that_is_not_learned_is_reported(by_facts):
    with pytest.warns(InputWarning, match="'alike' is not believed: .*\n(.*\n)*.*it links rows"):
        by_facts.teach(
            "rule alike: forall x, y where x != y and age(x) = age(y): ok(x) -> ok(y)",
            steps=2,
            defaults="plain",
        )


def test_the_command_takes_statements_shows_a_dry_run_and_keeps_a_history(cli, labelled):
    labelled.save("first")
    stored = {path: path.read_bytes() for path in Path("first").iterdir()}
    rule = "rule minors: age(X) < 18 -> not ok(X)"
    dry = cli("teach", "first", rule, "--dry-run")
    assert "although untouched" in dry.out
    assert [p.name for p in Path().iterdir() if p.is_dir()] == ["first"]
    moved = cli("teach", "first", rule, "fact ok(p0_0) or true", "--out", "second", "--json").json
    assert moved["changes"]["decisions"]["ok"]["changed"] > 0
    assert cli("teach", "second", "--withdraw", "minors", "--out", "third").code == 0
    history = cli("history", "third", "--json").json["lessons"]
    assert [lesson["withdrawn"] for lesson in history] == [[], [], ["minors"]]
    assert history[1]["decisions"] == moved["changes"]["decisions"]
    assert history[1]["statements"]["minors"].startswith("rule minors:")
    assert "withdraw minors" in cli("history", "third").out
    assert stored == {path: path.read_bytes() for path in Path("first").iterdir()}
    assert cli("teach", "first").code == 2


def test_withdraw_is_still_a_name():
    kb = contreason.parse("fact withdraw(a)\nwithdraw(X) -> done(X)\nwithdraw: done(b)")
    assert [rule.name for rule in kb.rules][-1] == "withdraw"
    assert "withdraw" in kb.symbols


def test_a_course_of_mixed_lessons_keeps_every_promise():
    frame, test = (
        f.assign(label="is " + f.repaid.astype(str)).drop(columns="repaid") for f in (ROWS, NEW)
    )
    course = lessons.Course(frame, 0, [kind for kind in lessons.KINDS if kind != "unrelated"] * 2)
    run = contreason.train(course.knowledge(0), holdout=0)
    before = lessons.decisions(run, test)
    for number, lesson in enumerate(course.lessons, 1):
        with warnings.catch_warnings(action="ignore"):
            run = run.teach(lesson.text, tables=lesson.tables)
        after = lessons.decisions(run, test)
        assert course.broken(run, test, after, number) == 0
        assert lesson.kind == "rows" or (before == after)[~lesson.touches(test)].all()
        before = after


@pytest.mark.parametrize("name", ["rules", "exact", "taught"])
def test_a_run_of_the_release_is_taught_with_the_same_guarantees(name):
    shutil.copytree(SAVED / name, "old")
    old = contreason.open_run("old")
    pets = pd.DataFrame({"mass": np.linspace(2, 12, 60), "age": np.linspace(3, 0.5, 60)})
    taught = old.teach("rule quiet: mass(X) > 10 -> not barks(X)\nfact hoarse: not barks(p5)")
    before, after = (column(run, pets, symbol="barks") for run in (old, taught))
    heavy = (pets.mass > 10).to_numpy()
    assert before[heavy].any()
    assert not after[heavy].any()
    assert (before == after)[~heavy].all()
    assert taught.ask("not barks(p5) and size(p5) = small").status == "true"
    taught.save("new")
    assert [lesson.number for lesson in contreason.open_run("new").history][-2:] == [
        len(old.history) - 1,
        len(old.history),
    ]


def test_a_lesson_does_not_repeat_the_warnings_of_the_run_that_it_goes_on_from(labelled, cli):
    labelled.save("first")
    rule, overruled = "rule minors: age(X) < 18 -> not ok(X)", "that a strict rule overrules"
    assert overruled in cli("teach", "first", rule, "--out", "second").err
    unrelated = cli("teach", "second", "default income(X) > 1 -> ok(X)", "--dry-run")
    assert (unrelated.code, unrelated.err) == (0, "")
    assert overruled in cli("teach", "second", "rule age(X) > 65 -> not ok(X)", "--dry-run").err


def test_changes_since_the_parent_are_not_worked_out_again(labelled, monkeypatch):
    taught = labelled.teach("rule minors: age(X) < 18 -> not ok(X)")
    labelled.save("first")
    worked_out = taught.changes_since(contreason.open_run("first"))
    assert worked_out.decisions["ok"].changed
    assert not taught.teach("withdraw minors").changes_since(labelled).decisions["ok"].changed
    monkeypatch.delattr("contreason.rules.teaching.changes.decision_changes")
    assert taught.changes_since(labelled) == worked_out


def test_a_small_weight_leaves_a_rule_about_one_row_strict(run):
    taught = run.teach("rule minors [weight = 0.01]: age(X) < 18 -> not ok(X)")
    minor = (NEW.age < 18).to_numpy()
    assert column(run, NEW)[minor].any()
    assert not column(taught, NEW, "probability")[minor].any()


def test_changes_since_a_later_run_are_refused(labelled):
    taught = labelled.teach("predicate rich(P)\nrule income(X) > 1 -> rich(X)", steps=2)
    with pytest.raises(contreason.InputError, match=r"no ancestor .* 'rich'"):
        labelled.changes_since(taught)
