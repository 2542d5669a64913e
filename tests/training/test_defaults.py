import csv
import re
from pathlib import Path

import pytest
import torch

import contreason
from contreason import bundled
from tests import theories

EXAMPLES = [path for path in bundled.files("kb") if "# expect:" in path.read_text()]


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_bundled_examples_give_their_expected_answers(path, semantics):
    expected = dict(re.findall(r"query (\w+):.*# expect: (\w+)", path.read_text()))
    run = contreason.train(path, semantics=semantics, steps=600)
    for answers in (contreason.Reasoner(path).queries, run.queries):
        assert {name: answers[name].status for name in expected} == expected
    for name in (name for name, status in expected.items() if status == "conflict"):
        assert run.queries[name].truth == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("curriculum", ["baseline", "completion", "separation", "random"])
def test_a_chain_of_five_exceptions_under_every_curriculum(curriculum):
    file, *truth = theories.write_chain(".", 5, seed=0)
    run = contreason.train(file, curriculum, steps=700)
    assert theories.worst_class_accuracy(run, file, *truth) >= 0.95


def test_a_rare_exception_is_learned():
    file, *_ = theories.write_chain(".", 2, 0, [490, 490, 20])
    run = contreason.train(file, steps=450, batch=128)
    assert run.ask("forall x in Class2: not flies(x) and winged(x)").truth > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_networks_agree_with_the_closure_on_random_theories(seed):
    file = theories.write_random_theory(".", seed)
    run = contreason.train(file, "baseline", steps=400)
    decided, agreed = theories.agreement(run, file, theories.held_out_rows(run))
    assert decided > 30
    assert agreed >= 0.97 * decided


@pytest.mark.parametrize(
    ("theory", "expected"),
    [
        (
            "default works_with(X, Y) -> trusts(X, Y)\n"
            "default works_with(X, Y) and liar(Y) -> not trusts(X, Y)\n"
            "fact works_with(a, b) and works_with(a, c) and works_with(c, b) and liar(c)",
            {"trusts(a, b)": "true", "trusts(a, c)": "false", "trusts(b, a)": "unknown"},
        ),
        (
            "default bird(X) -> flies(X)\n"
            "rule (exists y: ate(X, y) and poison(y)) -> not flies(X)\n"
            "fact bird(a) and bird(b) and ate(a, c) and poison(c)",
            {"flies(a)": "false", "flies(b)": "true"},
        ),
        (
            "default q(X) -> dove(X)\ndefault r(X) -> hawk(X)\nnot (dove(X) and hawk(X))\n"
            "fact q(n) and r(n) and q(p) and not r(p)",
            {"dove(n)": "conflict", "hawk(n)": "conflict", "dove(p)": "true", "hawk(p)": "false"},
        ),
        (
            "domain E = {clyde, dumbo}\npredicate royal(E)\n"
            "concept colour(E) in {grey, white, pink}\n"
            "default colour(X) = grey\ndefault royal(X) -> colour(X) = white\nfact royal(clyde)",
            {"colour(clyde) = white": "true", "colour(dumbo) = grey": "true"},
        ),
        (
            "default bird -> flies\ndefault penguin -> not flies\npenguin -> bird\nfact penguin",
            {"flies": "false", "bird": "true"},
        ),
    ],
)
def test_overriding_comes_from_the_logic(theory, expected):
    kb = contreason.parse(theory)
    for source in (contreason.Reasoner(kb), contreason.train(kb, "baseline", steps=250)):
        assert {formula: source.ask(formula).status for formula in expected} == expected


def test_what_hangs_on_a_probabilistic_fact_is_taught_its_probability():
    kb = contreason.parse(
        "default bird(X) -> flies(X)\ndefault penguin(X) -> not flies(X)\npenguin(X) -> bird(X)\n"
        "fact bird(t)\nfact 0.2::penguin(t)"
    )
    assert contreason.train(kb, steps=600).ask("flies(t)").truth == pytest.approx(0.8, abs=0.02)


def test_a_default_that_leaves_a_choice_is_still_taught():
    kb = contreason.parse("default b(X) -> f(X) or s(X)\nfact b(t)\nfact not f(u) and not s(u)")
    run = contreason.train(kb, steps=400)
    assert (run.ask("f(t) or s(t)").status, run.ask("f(t)").status) == ("true", "unknown")


def test_defaults_reach_unlabelled_rows_through_the_networks(write):
    header, *rows = (bundled.folder("kb") / "animals.csv").read_text().splitlines()
    marked = (f"{row},{'yes' if number % 8 == 0 else 'no'}" for number, row in enumerate(rows))
    write("animals.csv", "\n".join([f"{header},labelled", *marked]))
    text = (bundled.folder("kb") / "penguins.fol").read_text()
    text = re.sub(r"(rule \w+: forall x in \w+):", r"\1 where x in Labelled:", text)
    write("few.fol", text + 'domain Labelled = Animal where labelled = "yes"\n')
    assert all(belief.truth > 0.9 for belief in contreason.train("few.fol").queries.values())


def test_a_default_beside_contradictory_relational_rules(write):
    for name in ("smokers-friends.csv", "smokers-strangers.csv"):
        write(name, (bundled.folder("kb") / name).read_text())
    text = (bundled.folder("kb") / "smokers.fol").read_text()
    write("s.fol", text.replace("rule smoking_causes", "default smoking_causes"))
    run = contreason.train("s.fol", "baseline", steps=200)
    assert [run.ask(f"cancer({name})").status for name in "fji"] == ["false", "true", "false"]


def test_a_users_own_loop_learns_the_exception():
    model = contreason.Model("penguins.fol")
    optimiser = torch.optim.SGD(model.parameters(), 1.0)
    for _ in range(300):
        optimiser.zero_grad()
        model.loss().backward()
        optimiser.step()
    assert model.truth("forall x in Penguin: is_bird(x) and not can_fly(x)") > 0.9


def test_the_real_zoo(data, cli):
    table = data / "zoo" / "zoo.csv"
    file = theories.write_zoo(".", table)
    animals = list(csv.DictReader(Path(table).read_text().splitlines()))
    chosen = [a for a in animals if a["class"] in ("bird", "mammal")]
    reasoner = contreason.Reasoner(file)
    wanted = {a["name"]: "true" if a["airborne"] == "1" else "false" for a in chosen}
    assert {name: reasoner.ask(f"airborne({name})").status for name in wanted} == wanted
    assert len(wanted) == 61

    def features(animal):
        return [
            cell for title, cell in animal.items() if title not in ("name", "airborne", "class")
        ]

    twins = {
        one["name"]
        for one in chosen
        for other in chosen
        if features(one) == features(other) and one["airborne"] != other["airborne"]
    }
    (warned,) = [w for w in cli("check", file, "--json").json["warnings"] if "identical" in w]
    assert set(re.findall(r"\w+", warned)) & set(wanted) == twins
    run = contreason.train(file, holdout=0)
    assert all(run.ask(f"airborne({n})").status == wanted[n] for n in wanted.keys() - twins)
