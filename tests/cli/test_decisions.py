"""What `train`, `evaluate` and `predict --why` say about decisions."""

import csv
import io
import re

import pandas as pd
import pytest
from sklearn import metrics

pytestmark = pytest.mark.usefixtures("loans")

NEW = """id,age,job,income,applied,repaid
kid,17,clerk,70,2024-03-15,yes
heir,17,clerk,900,2024-03-15,no
clerk,40,clerk,70,2024-03-15,yes
artist,40,artist,70,2024-03-15,no
poor,40,nurse,10,2024-03-15,no
blank,40,nurse,,2024-03-15,
"""
CLUB = """
domain Row from "loans.csv" features (income)
predicate repaid(Row) from repaid
fixed predicate minor(Row) where age < 18
rule minors: minor(X) -> not repaid(X)
rule mates: minor(X) and minor(Y) and repaid(X) -> repaid(Y)
"""


def cells_of(text, first):
    """Of the line of a printed table that starts with this cell."""
    return re.split(r"\s{2,}", re.search(rf"(?m)^{first}  .*", text)[0])[1:]


def test_train_says_how_far_the_labels_support_each_default(cli):
    command = "train", "loans.fol", "--out", "run", "--resume"
    found, text = cli(*command, "--json").json, cli(*command).out
    verdicts = {name: support["verdict"] for name, [support] in found["defaults"].items()}
    assert verdicts == {
        "earners": "supported",
        "artists": "supported",
        "poor": "overruled",
        "ancients": "untested",
    }
    assert found["guaranteed"] == {"minors": True, "wealthy": True}
    assert found["metrics"]["repaid"]["accuracy"] > 0.9
    _, _, labels_agree, *_, verdict = cells_of(text, "poor")
    assert (labels_agree, verdict) == ("0%", "overruled")
    assert "Guaranteed in every decision: minors, wealthy\n" in text
    assert cli("evaluate", "run", "--json").json["metrics"] == found["metrics"]


def test_a_rule_that_links_rows_is_only_trained(cli, write):
    text = cli("train", write("club.fol", CLUB), "--steps", 10, "--out", "club").out
    assert "Guaranteed in every decision: minors\n" in text
    assert "Only trained, so a decision may break it: mates (it links rows)" in text
    text = cli("evaluate", "club", write("new.csv", NEW)).out
    assert cells_of(text, "minors") == ["guaranteed", "2", "1", "0"]
    assert cells_of(text, "mates") == ["only trained", "2", "1", "0"]
    ageless = cli("evaluate", "club", write("less.csv", "income,repaid\n70,yes\n"), "--json")
    assert ageless.json["rules"] == {}
    assert "has no column age, so decisions leave out the rules that read 'minor'" in ageless.err


def test_rules_that_clash_on_a_training_row_are_named_and_not_its_label(cli, write):
    write("loans.csv", NEW.replace("900,2024-03-15,no", "900,2024-03-15,yes"))
    assert re.search(
        r"contradict each other: minors .*, wealthy", "".join(cli("check", "loans.fol")[1:])
    )


def test_each_row_is_explained_with_its_own_values(cli, write):
    shown = cli("predict", "run", write("new.csv", NEW), "--why")
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(shown.out))}
    decisions = [row["repaid_decision"] for row in rows.values()]
    assert decisions[:5] == ["False", "", "True", "False", "False"]
    assert [row["repaid_probability"] for row in rows.values()][:2] == ["0.0", ""]
    whys = {name: re.sub(r"(over )?\d+%", "N", row["repaid_why"]) for name, row in rows.items()}
    assert whys == {
        "kid": "rule minors forces it; default earners is defeated (age = 17, income = 70)",
        "heir": "no decision: rules minors and wealthy clash (age = 17, income = 900)",
        "clerk": "default earners wins (income = 70); N sure",
        "artist": "default artists wins; default earners is defeated (income = 70, job = artist); "
        "N sure",
        "poor": "default poor is overruled (income = 10); the network decides, N sure",
        "blank": "the network decides, N sure",
    }
    assert "1 row of 'new.csv' (heir), where these rules clash: minors, wealthy" in shown.err


def test_json_and_parquet_hold_the_same_decisions(cli, write):
    command = "predict", "run", write("new.csv", NEW), "--why", "--out", "out.parquet", "--json"
    rows, stored = cli(*command).json["rows"], pd.read_parquet("out.parquet")
    estimates = [row["predicates"]["repaid"] for row in rows]
    assert [e["decision"] for e in estimates] == stored.repaid_decision.tolist()
    assert [e["truth"] for e in estimates] == stored.repaid.tolist()
    assert [e["why"]["text"] for e in estimates] == stored.repaid_why.tolist()
    deciders = [e["why"]["decided_by"] for e in estimates]
    assert deciders == ["rule", None, "default", "default", "network", "network"]
    assert (estimates[1]["probability"], rows[1]["clash"]) == (None, ["minors", "wealthy"])
    assert estimates[0]["why"]["reasons"][0]["formula"] == "age(kid) < 18 -> not repaid(kid)"


def test_evaluate_counts_the_rules_on_a_labelled_table(cli, write):
    shown = cli("evaluate", "run", write("new.csv", NEW), "--json")
    repaid, keys = (
        shown.json["metrics"]["repaid"],
        ("applies", "broken_by_labels", "broken_by_decisions"),
    )
    assert (repaid["rows"], repaid["accuracy"], repaid["undecided"]) == (5, 0.6, 1)
    assert {name: [rule[k] for k in keys] for name, rule in shown.json["rules"].items()} == {
        "minors": [2, 1, 0],
        "wealthy": [1, 1, 0],
        "earners": [4, 2, 2],
        "artists": [1, 0, 0],
        "poor": [1, 1, 1],
        "ancients": [0, 0, 0],
    }
    assert "these rules clash: minors, wealthy" in shown.err
    assert "was trained on" not in shown.err


def test_the_metrics_are_those_of_scikit_learn(cli):
    table = pd.read_csv("loans.csv")
    labels = (table.repaid == "yes") ^ ((table.index % 7 == 0) & (table.age >= 18))
    table.assign(repaid=labels).to_csv("noisy.csv", index=False)
    shown = cli("evaluate", "run", "noisy.csv", "--json")
    cli("predict", "run", "noisy.csv", "--out", "out.parquet")
    found, out = shown.json["metrics"]["repaid"], pd.read_parquet("out.parquet")
    decisions, chances = out.repaid_decision, out.repaid_probability
    assert found["confusion"] == metrics.confusion_matrix(labels, decisions).tolist()
    assert [
        found[k] for k in ("accuracy", "balanced_accuracy", "auc", "log_loss")
    ] == pytest.approx(
        [
            metrics.accuracy_score(labels, decisions),
            metrics.balanced_accuracy_score(labels, decisions),
            metrics.roc_auc_score(labels, chances),
            metrics.log_loss(labels, chances),
        ],
        rel=1e-3,
    )
    assert re.search(r"trained on 32\d of the 400 rows of 'noisy.csv'", shown.err)


def test_folds_compare_training_with_the_rules_and_without(cli, write):
    """The networks do not see `age`, so only the rule can know of minors."""
    command = "evaluate", write("club.fol", CLUB.split("rule mates")[0]), "--folds", 2
    command += "--set", "steps=40"
    found, minors = cli(*command, "--json").json, (pd.read_csv("loans.csv").age < 18).sum()
    ruled, unruled = found["rules"]["minors"], found["without_rules"]["rules"]["minors"]
    assert (ruled["guaranteed"], ruled["applies"], ruled["broken_by_decisions"]) == (
        True,
        minors,
        0,
    )
    assert (unruled["guaranteed"], unruled["broken_by_decisions"] > 0) == (False, True)
    assert (found["metrics"]["repaid"]["rows"], len(found["accuracies"]["repaid"])) == (400, 2)
    assert cells_of(cli(*command).out, "minors")[-1] == str(unruled["broken_by_decisions"])


def test_users_text_stays_text(cli, write):
    write("[red].csv", "id,age,job,income,applied\n=1+1,17,[/b]\x1b[2J,900,2024-03-15\n")
    shown = cli("predict", "run", "[red].csv", "--why")
    assert shown.out.splitlines()[1].startswith("'=1+1,")
    assert "[/b]\ufffd[2J" in shown.err
    assert "\x1b" not in shown.err + shown.out


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("evaluate loans.fol", "add --folds 5"),
        ("evaluate run --folds 3", "--folds takes one .fol file"),
        ("evaluate loans.fol --folds 1", "from 2 to 400 folds"),
        ("evaluate penguins.fol --folds 2", "needs one domain with labels"),
        ("evaluate run bare.csv", "has no column of labels: repaid"),
        ("predict run loans.csv bare.csv", "add --out DIR"),
        ("predict run loans.csv bare.csv --out all.csv", "must name a folder"),
        ("predict run loans.csv gone.csv --out all", "there is no file 'gone.csv'"),
        ("predict run loans.csv loans.csv --out all", "would replace each other"),
        ("predict run loans.csv bare.csv --out . --overwrite", "is an input"),
    ],
)
def test_input_faults_exit_with_2(cli, write, words, says):
    write("bare.csv", "age,job,income,applied\n40,clerk,70,2024-03-15\n")
    outcome = cli(*words.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert says in outcome.err


def test_an_exception_to_a_strict_rule_gets_advice_that_works(cli, loans):
    lesson = "default heirs: age(X) < 18 and income(X) > 60 -> repaid(X)"
    assert "teach that rule again under its name" in cli("teach", "run", lesson, "--dry-run").err
    narrowed = "rule minors: age(X) < 18 and not income(X) > 60 -> not repaid(X)"
    outcome = cli("teach", "run", f"{narrowed}\n{lesson.replace('default', 'rule')}", "--json")
    moved = outcome.json["changes"]["decisions"]["repaid"]
    assert moved["changed"] > 0
