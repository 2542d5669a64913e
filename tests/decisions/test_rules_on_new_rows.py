"""What the rules do to a row's decision, and how decisions are explained and scored."""

import random
from dataclasses import astuple
from itertools import product

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from sklearn import metrics

import contreason
from contreason.knowledge.row_rules import guarantees
from contreason.rules.deciding import prediction
from contreason.rules.scoring.evaluation import measure_labels

PEOPLE = 'domain P from "people.csv" features (age, income)\n'
LABELLED = PEOPLE + "predicate ok(P) from repaid\n"
RELEASED = (
    PEOPLE + 'domain Good = P where repaid = "yes"\npredicate ok(P)\n'
    "rule labels: forall x: ok(x) <-> x in Good\n"
)
MINORS = "fixed predicate minor(P) where age < 18\nrule minors: minor(X) -> not ok(X)\n"

pytestmark = pytest.mark.filterwarnings("ignore::contreason.diagnostics.InputWarning")


def people(count, seed=0, noise=0, youngest=18):
    """Those who earn more than 50 repay."""
    draws = random.Random(seed)
    frame = pd.DataFrame({"id": [f"p{n + 1000 * seed}" for n in range(count)]})
    frame["age"] = [draws.randint(youngest, 80) for _ in range(count)]
    frame["income"] = [draws.randint(0, 100) for _ in range(count)]
    felt = frame.income + [draws.gauss(0, noise) for _ in range(count)]
    frame["repaid"] = np.where(felt > 50, "yes", "no")
    frame["band"] = np.select([felt < 30, felt < 70], ["low", "middle"], "high")
    return frame


def rows(*ages_and_incomes):
    return pd.DataFrame(ages_and_incomes, columns=["age", "income"])


def decisions(run, frame, symbol="ok"):
    return [row.predicates[symbol].decision for row in run.predict(frame)]


def roles(estimate):
    return [(reason.role, reason.name) for reason in estimate.why.reasons]


@pytest.fixture
def train(write):
    def trained(text, table=None, steps=60, **settings):
        (people(120) if table is None else table).to_csv("people.csv", index=False)
        return contreason.train(write("people.fol", text), steps=steps, **settings)

    return trained


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
@pytest.mark.parametrize("start", [LABELLED, RELEASED], ids=["labelled", "released"])
def test_a_rule_binds_a_rich_minor_whom_the_network_favours(train, start, semantics):
    run, new = train(start + MINORS, semantics=semantics), rows((17, 99), (18, 99), (40, 1))
    minor, adult, poor = (row.predicates["ok"] for row in run.predict(new, why=True))
    assert (minor.truth > 0.7, minor.decision, minor.probability) == (True, False, 0)
    assert (minor.why.decided_by, roles(minor)) == ("rule", [("forces", "minors")])
    assert minor.why.values == {"age": "17"}
    assert (adult.decision, poor.decision, adult.why.decided_by) == (True, False, "network")
    assert adult.probability == pytest.approx(adult.truth)
    assert guarantees(run.knowledge)["minors"] is None
    run.save("run")
    assert contreason.open_run("run").predict(new, why=True) == run.predict(new, why=True)


@pytest.mark.parametrize(
    "condition",
    [
        "age < 18",
        "age != 10",
        "not age < 18",
        'age < 18 or job = "cook"',
        'job != "cook"',
        'job = ""',
        "not member",
        'member or joined > "2021-01-01"',
    ],
)
def test_a_where_picks_among_new_rows_with_gaps_as_among_stored_ones(train, condition):
    choices = [10, 30, None], ["cook", "clerk", None], ["yes", None], ["2022-03-14", None]
    table = pd.DataFrame(product(*choices), columns=["age", "job", "member", "joined"])
    table["income"] = table.index
    text = f"fixed predicate picked(P) where {condition}\npredicate ok(P)\nok(X) <-> picked(X)"
    run = train(PEOPLE.replace("age, ", "") + text, table, steps=1)
    stored = [(row,) in run.knowledge.symbols["picked"].true_for for row in table.index]
    assert set(stored) == {True, False}
    new = table.assign(income=-1)
    for frame in (new, new.fillna({"member": "N/A"}), new[-1:]):
        frame.to_csv("new.csv", index=False)
        assert decisions(run, "new.csv") == stored[-len(frame) :]


def test_a_rule_whose_column_is_absent_is_left_out_with_a_warning(train):
    run = train(LABELLED.replace("age, ", "") + MINORS)
    assert decisions(run, rows((17, 99))) == [False]
    with pytest.warns(UserWarning, match="no column age.*'minor'"):
        assert decisions(run, pd.DataFrame({"income": [99]})) == [True]


def test_a_subdomain_by_where_labels_the_training_rows_only(train):
    text = LABELLED + "domain Minor = P where age < 18\nrule minors: forall x in Minor: not ok(x)"
    run = train(text, pd.concat([people(120), people(1, 1).assign(age=9, income=1, repaid="no")]))
    assert "training rows only" in guarantees(run.knowledge)["minors"]
    assert decisions(run, rows((17, 99))) == [True]


@pytest.mark.parametrize("start", [LABELLED, RELEASED], ids=["labelled", "released"])
@pytest.mark.parametrize(
    "statements",
    [
        "domain Barred = {p0, p1}\nrule barred: forall x in Barred: not ok(x)",
        "fact barred: not ok(p0) and not ok(p1)",
        "fact other: not ok(p0)\nfact barred: not ok(p1)",
        "fixed predicate listed(P)\nfact listed(p0)\nfact listed(p1)\n"
        "rule barred: listed(X) -> not ok(X)",
    ],
)
def test_what_is_said_of_a_named_row_binds_that_row_alone(train, start, statements):
    table = people(120)
    table.loc[:1, ["income", "repaid"]] = 95, "no"
    run = train(start + statements, table)
    assert guarantees(run.knowledge)["barred"] is None
    new = pd.concat([table[:2], table[:1].assign(id="twin"), table[:1].assign(income=80)])
    found = [row.predicates["ok"] for row in run.predict(new, why=True)]
    assert [estimate.why.decided_by for estimate in found] == ["rule"] * 2 + ["network"] * 2
    assert [estimate.probability for estimate in found[:2]] == [0, 0]
    assert roles(found[1]) == [("forces", "barred")]


def test_a_rule_that_links_rows_is_trained_and_not_guaranteed(train):
    table = people(60)
    table["repaid"] = np.where((table.age > 50) & (table.income < 50), "yes", "no")
    rule = "rule richer [weight = 20]: income(X) < income(Y) and ok(X) -> ok(Y)"
    free, bound = (train(LABELLED + extra, table, steps=100) for extra in ("", rule))

    def broken(run):
        pairs = product(zip(table.income, decisions(run, table), strict=True), repeat=2)
        return sum(low < high and first and not second for (low, first), (high, second) in pairs)

    counts = bound.evaluate(table).rules["richer"]
    assert guarantees(bound.knowledge) == {"richer": "it links rows"}
    assert (counts.guaranteed, counts.broken_by_decisions) == (False, broken(bound))
    assert broken(bound) < broken(free) / 2


def test_clashing_rules_leave_no_decision(train):
    run = train(
        LABELLED + MINORS + "rule rich: income(X) > 90 -> ok(X)\nrule old: age(X) > 90 -> ok(X)"
    )
    with pytest.warns(UserWarning, match="no decision for 1 row .*minors.*rich"):
        torn, other = run.predict(rows((17, 99), (17, 80)), why=True)
    assert (torn.clash, other.clash) == (["minors", "rich"], [])
    estimate = torn.predicates["ok"]
    assert (estimate.decision, estimate.probability, estimate.why.decided_by) == (None,) * 3
    assert estimate.why.values == {"age": "17", "income": "99"}
    scores = run.evaluate(rows((17, 99), (17, 80)).assign(repaid="no")).metrics["ok"]
    assert (scores.undecided, scores.accuracy) == (1, 0.5)


EXCEPTIONS = """
predicate ok(P), watched(P)
concept tier(P) in {basic, silver, gold}
default earners: income(X) > 50 -> ok(X)
default young: income(X) > 50 and age(X) < 25 -> not ok(X)
default heirs: income(X) > 90 and age(X) < 25 -> ok(X)
default retired: age(X) > 70 -> not ok(X)
rule minors: age(X) < 18 -> not ok(X)
rule watch: not ok(X) -> watched(X)
default plain: watched(X) -> tier(X) = basic
default golden: ok(X) and income(X) > 90 -> tier(X) = gold
"""


def test_defaults_that_the_columns_settle_decide_as_the_reasoner_does(train, write):
    run = train(PEOPLE + EXCEPTIONS, people(20), steps=9)
    new = rows(*product([10, 20, 40, 75, None], [10, 60, 95, 10**6, None]))
    new.insert(0, "id", [f"n{place}" for place in range(len(new))])
    knowledge = contreason.load("people.fol", tables={"people.csv": new})
    reasoner, settled = contreason.Reasoner(knowledge), 0
    questions = [("ok", "", True), ("watched", "", True)]
    questions += (("tier", f" = {value}", value) for value in ("basic", "silver", "gold"))
    for row, (symbol, test, value) in product(run.predict(new), questions):
        status = reasoner.ask(f"{symbol}({row.name}){test}").status
        if status in ("true", "false"):
            assert (row.predicates[symbol].decision == value) == (status == "true"), (row, symbol)
            settled += 1
    assert settled > 60


def test_why_names_the_default_that_wins_and_those_it_defeats(train):
    run = train(PEOPLE + EXCEPTIONS.partition("rule watch")[0], steps=9)
    new = rows((20, 95), (20, 60), (10, 95), (40, 10))
    heir, young, minor, poor = (row.predicates["ok"] for row in run.predict(new, why=True))
    assert (heir.decision, heir.why.decided_by) == (True, "default")
    assert roles(heir) == [("wins", "heirs"), ("defeated", "young"), ("agrees", "earners")]
    assert heir.why.values == {"age": "20", "income": "95"}
    assert roles(young) == [("wins", "young"), ("defeated", "earners")]
    assert {("forces", "minors"), ("defeated", "heirs")} <= set(roles(minor))
    assert (poor.why.decided_by, poor.why.reasons) == ("network", ())
    assert poor.why.text == f"the network decides, {max(poor.truth, 1 - poor.truth):.0%} sure"


def test_a_good_default_carries_a_model_with_few_labels(train):
    table, new = people(120), people(200, 1)
    for frame in (table, new):
        frame["repaid"] = np.where(frame.income.between(25, 75), "yes", "no")
    table.loc[8:, "repaid"] = None
    default = "default middling: ok(X) <-> income(X) in 25..75"
    alone, helped = (train(LABELLED + extra, table, steps=None) for extra in ("", default))
    assert alone.evaluate(new).metrics["ok"].accuracy < 0.85
    assert helped.evaluate(new).metrics["ok"].accuracy > 0.95
    assert [support.verdict for support in helped.defaults["middling"]] == ["supported"]


def test_many_labels_overrule_a_bad_default(train):
    text = LABELLED + "default bad: income(X) > 60 -> not ok(X)\n"
    table = people(400).assign(split="train")
    run = train(text + "default idle: age(X) > 200 -> ok(X)", table, steps=None)
    assert run.evaluate(people(200, 1)).metrics["ok"].accuracy > 0.95
    (bad,), (idle,) = run.defaults["bad"], run.defaults["idle"]
    assert (bad.rows, bad.labels_agree, bad.verdict) == (sum(table.income > 60), 0, "overruled")
    assert (idle.rows, idle.verdict) == (0, "untested")
    rich = run.predict(rows((40, 90)), why=True)[0].predicates["ok"]
    assert (rich.decision, rich.why.decided_by) == (True, "network")
    assert roles(rich) == [("overruled", "bad")]


def test_metrics_equal_those_of_scikit_learn(train):
    text = LABELLED + "concept band(P) from band\nconcept paid(P) from paid\n"
    table, new = (people(150, seed, noise=20) for seed in (0, 1))
    table["paid"], new["paid"] = table.repaid, new.repaid
    run = train(text, table)
    new.loc[:9, "repaid"] = None
    scores, predicted = run.evaluate(new).metrics, run.predict(new)
    cases = {"ok": (new.repaid == "yes")[10:], "band": new.band, "paid": new.paid}
    for symbol, labels in cases.items():
        found, estimates = scores[symbol], [predicted[n].predicates[symbol] for n in labels.index]
        decided = [estimate.decision for estimate in estimates]
        assert (found.rows, found.undecided) == (len(labels), 0)
        assert found.accuracy == pytest.approx(metrics.accuracy_score(labels, decided))
        balanced = metrics.balanced_accuracy_score(labels, decided)
        assert found.balanced_accuracy == pytest.approx(balanced)
        confusion = metrics.confusion_matrix(labels, decided, labels=found.values)
        assert found.confusion == confusion.tolist()
        if symbol != "band":
            chances = [
                1 - e.probability if e.decision == "no" else e.probability for e in estimates
            ]
            assert found.auc == pytest.approx(metrics.roc_auc_score(labels, chances))
            assert found.log_loss == pytest.approx(metrics.log_loss(labels, chances))


def test_metrics_of_three_classes_equal_those_of_scikit_learn(write):
    symbol = contreason.load(write("c.fol", "domain D = {d}\nconcept c(D) in 0..2")).symbols["c"]
    draws = np.random.default_rng(0)
    labels, counts = draws.integers(3, size=200), draws.integers(1, 4, (200, 3))
    chances = counts / counts.sum(1, keepdims=True)
    found = measure_labels(symbol, labels, chances, chances.argmax(1))
    assert found.auc == pytest.approx(metrics.roc_auc_score(labels, chances, multi_class="ovr"))
    assert found.log_loss == pytest.approx(metrics.log_loss(labels, chances))


def test_the_held_out_rows_are_scored_like_any_table(train):
    table = people(150, noise=20, youngest=10)
    table["split"] = ["train", "train", "test"] * 50
    run = train(LABELLED + MINORS, table)
    stored, new = run.evaluate(), run.evaluate(table[table.split == "test"])
    assert (run.metrics, stored.rules) == (stored.metrics, new.rules)
    assert stored.metrics["ok"].confusion == new.metrics["ok"].confusion
    assert stored.metrics["ok"].log_loss == pytest.approx(new.metrics["ok"].log_loss, abs=1e-5)


def test_rule_counts_equal_those_of_a_data_frame(train):
    text = LABELLED + MINORS + "concept band(P) from band\n"
    text += "rule top: band(X) = high -> ok(X)\ndefault earners: income(X) > 40 -> ok(X)"
    run, new = train(text, people(150, noise=20)), people(200, 1, noise=20, youngest=5)
    new.loc[:19, "repaid"] = None
    new.loc[::7, "band"] = "high"
    counts = run.evaluate(new).rules
    ok, yes, no = np.array(decisions(run, new)), new.repaid == "yes", new.repaid == "no"
    minor, high, earns = new.age < 18, new.band == "high", new.income > 40
    assert {name: astuple(found) for name, found in counts.items()} == {
        "minors": ("rule", True, sum(minor), sum(minor & yes), 0),
        "top": ("rule", True, sum(high), sum(high & no), 0),
        "earners": ("default", False, sum(earns), sum(earns & no), sum(earns & ~ok)),
    }
    assert all(found.broken_by_labels for found in counts.values())


WITH_EVERYTHING = (
    LABELLED + MINORS + "concept band(P) from band\npredicate watched(P)\n"
    "rule top: band(X) = high -> ok(X)\ndefault earners: income(X) > 40 -> ok(X)\n"
    "rule watch: watched(X) <-> not ok(X)\n"
)


@pytest.mark.parametrize(("steps", "stop"), [(100, 27), (100, 70), (None, 47)])
def test_a_resumed_run_ends_as_an_unbroken_one(train, steps, stop):
    def interrupt(at):
        if at.step == stop:
            raise KeyboardInterrupt

    text = WITH_EVERYTHING if steps else WITH_EVERYTHING.replace("rule watch", "# ")
    table, seen = people(80, noise=20), []
    settings = {"steps": steps, "batch": 32, "checkpoint_seconds": 0, "hidden": [8]}
    with pytest.raises(KeyboardInterrupt):
        train(text, table, out="broken", on_step=interrupt, **settings)
    settings["checkpoint_seconds"] = 100
    resumed = train(text, table, out="broken", resume=True, on_step=seen.append, **settings)
    assert resumed.stages == train(text, table, out="whole", **settings).stages
    assert seen[0].step in (stop, stop + 1)
    one, other = (
        safetensors.torch.load_file(f"{f}/weights.safetensors") for f in ("broken", "whole")
    )
    assert one.keys() == other.keys()
    assert all(torch.equal(one[name], other[name]) for name in one)


def test_training_may_be_told_to_go_on_after_it_has_stopped_improving(train):
    run = train(LABELLED, people(40, noise=1000), steps=600, hidden=[4])
    assert run.metrics["ok"].rows == 8


def test_a_labelled_run_is_taught_a_rule_a_default_and_a_symbol(train, write):
    run, new = train(LABELLED), rows((17, 99), (40, 99), (40, 1))
    more = MINORS + "default earners: income(X) > 40 -> ok(X)\nconcept band(P) from band"
    taught = run.teach(write("more.fol", more), out="taught")
    assert decisions(taught, new) == [False, True, False]
    assert decisions(taught, new, "band") == ["high", "high", "low"]
    assert taught.defaults["earners"][0].verdict == "supported"
    assert decisions(run, new) == [True, True, False]
    assert contreason.open_run("taught").predict(new) == taught.predict(new)
    assert taught.changes_since(run) is not None


def test_a_labelled_run_is_taught_further_rows(train, write):
    run, later = train(LABELLED), people(120, 1)
    later.assign(age=later.age + 100, repaid="no").to_csv("later.csv", index=False)
    taught = run.teach(write("more.fol", 'domain P from "later.csv"'), steps=150)
    new = rows((150, 95), (40, 95), (40, 5))
    assert (decisions(run, new)[0], decisions(taught, new)) == (True, [False, True, False])
    assert taught.metrics["ok"].rows > run.metrics["ok"].rows


def test_predicting_in_parts_changes_nothing(train, monkeypatch):
    run = train(WITH_EVERYTHING + "rule rich: income(X) > 60 -> ok(X)", people(30))
    new = people(100, 1, youngest=5).drop(columns="id")
    whole = run.predict(new, why=True)
    monkeypatch.setattr("contreason.tables.files.pieces.ROWS", 30)
    monkeypatch.setattr(prediction, "_FEW_ROWS", 1)
    assert any(row.clash for row in whole)
    for one, other in zip(whole, run.predict(new, why=True), strict=True):
        assert (one.name, one.clash) == (other.name, other.clash)
        for symbol, estimate in one.predicates.items():
            assert vars(other.predicates[symbol]) == pytest.approx(vars(estimate), abs=1e-5)


def test_a_rows_reason_does_not_depend_on_the_rows_before_it():
    """Both are decided `middle`, but the rule has moved only the poorer one."""
    text = PEOPLE + "concept level(P) from band\nrule old: age(X) > 90 -> level(X) != low\n"
    run = contreason.train(contreason.parse(text, tables={"people.csv": people(120)}), steps=60)
    pair = rows((95, 10), (95, 50))
    for order in ([0, 1], [1, 0]):
        found = [row.predicates["level"] for row in run.predict(pair.iloc[order], why=True)]
        assert [estimate.decision for estimate in found] == ["middle", "middle"]
        assert [found[place].why.decided_by for place in order] == ["rule", "network"]
