import csv
import shutil

import pytest

import contreason
from contreason import bundled

ONE_PLACE = """domain Person = {mary, john}
domain Place = {kitchen, garden, office}
predicate at(Person, Place)
rule one_place: forall p, l, m where l != m: not (at(p, l) and at(p, m))
fact first: at(mary, kitchen)
fact at(john, office)
"""


@pytest.fixture(scope="module")
def penguins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("penguins")
    contreason.train("penguins.fol").save(folder)
    return folder


def test_super_penguins_flip_one_belief_and_move_no_other(cli, penguins):
    result = cli("teach", penguins, "superpenguins.fol", "--json").json
    queries = result["changes"]["queries"]
    flipped = queries.pop("super_penguins_do_fly")
    assert flipped["before"] < 0.3
    assert flipped["after"] > 0.9
    assert all(abs(query["after"] - query["before"]) < 0.05 for query in queries.values())
    assert result["changes"]["symbols"]["can_fly"]["held"] >= 250
    assert [rule for stage in result["stages"] for rule in stage["rules"]][
        -1
    ] == "super_penguins_fly"
    assert contreason.open_run(result["run"]).ask("can_fly(kowalski)").status == "true"
    before, after = (contreason.open_run(f)._interpretation for f in (penguins, result["run"]))
    assert before.held_out["Animal"] < after.held_out["Animal"]


def test_facts_are_kept_newest_first_and_stay_retracted(write):
    first = contreason.train(write("a.fol", ONE_PLACE), steps=200)
    second = first.teach(write("b.fol", "fact at(mary, garden)"), steps=150)
    assert second.changes_since(first).retracted == ["first: at(mary, kitchen)"]
    assert first.ask("at(mary, kitchen)").status == "true"
    assert second.ask("at(mary, garden) and not at(mary, kitchen) and at(john, office)").truth > 0.9
    second.save("second")
    third = contreason.open_run("second").teach(
        write("c.fol", "fact not at(mary, garden)"), steps=99
    )
    assert third.ask("at(mary, kitchen)").status == "unknown"
    fourth = third.teach(write("d.fol", "fact first: at(mary, kitchen)"), steps=150)
    assert fourth.ask("at(mary, kitchen)").status == "true"


def test_one_row_is_retracted_from_a_fact_about_a_subdomain(write, penguins):
    earlier = contreason.open_run(penguins)
    taught = earlier.teach(write("m.fol", "fact not is_penguin(pingu)"))
    assert taught.changes_since(earlier).retracted == ["penguins: is_penguin(pingu)"]
    taught.save("again")
    assert contreason.open_run("again").ask("is_penguin(pingu)").status == "false"


def test_a_new_strict_rule_retracts_facts_and_a_probability_reopens_one(write):
    first = contreason.train(write("a.fol", "fact p(a)\nfact q(a)\nfact r(b)"), steps=150)
    second = first.teach(
        write("b.fol", "not (p(X) and q(X))\nfact 0.4::r(b)\nfact s(c)"), steps=400
    )
    assert [line.split(": ")[1] for line in second.changes_since(first).retracted] == [
        "p(a)",
        "r(b)",
    ]
    assert second.ask("q(a) and not p(a) and s(c)").truth > 0.9
    assert second.ask("r(b)").truth == pytest.approx(0.4, abs=0.03)


def test_between_defaults_specificity_decides_and_not_order(write):
    specific = (
        "default penguin(X) -> not flies(X)\npenguin(X) -> bird(X)\nfact penguin(p) and bird(t)"
    )
    first = contreason.train(write("a.fol", specific), steps=200)
    second = first.teach(write("b.fol", "default bird(X) -> flies(X)"), steps=200)
    assert second.ask("flies(t) and not flies(p)").truth > 0.9


@pytest.mark.parametrize("kind", ["file", "run"])
def test_why_names_the_winner_and_the_defeated_with_their_lines(cli, penguins, kind):
    source = penguins if kind == "run" else "penguins.fol"
    why = cli("ask", source, "can_fly(pingu)", "--why", "--json").json["answers"]["formula"]["why"]
    lines = (bundled.folder("kb") / "penguins.fol").read_text().split("\n")
    roles = {reason["role"]: reason for reason in why["reasons"]}
    assert (roles["wins"]["name"], roles["defeated"]["name"]) == ("penguins_walk", "birds_fly")
    assert "penguins_walk" in lines[roles["wins"]["line"] - 1]
    assert "penguins.fol:" in cli("ask", source, "--why").out


def test_why_shows_a_strict_rule_beating_a_default_through_another():
    reasons = contreason.Reasoner("eligibility.fol").why("pays(eve)").reasons
    roles = {reason.name: reason.role for reason in reasons}
    assert (roles["fraud_forfeits"], roles["students_are_exempt"]) == ("wins", "defeated")


def test_predict_reads_features_alone_and_says_unknown_where_no_rule_applies(cli, write):
    shutil.copy(bundled.folder("kb") / "animals.csv", ".")
    text = (bundled.folder("kb") / "penguins.fol").read_text()
    contreason.train(write("p.fol", text.replace("default others_walk", "# ")), steps=450).save(
        "run"
    )
    rows = {
        row["name"]: row for row in csv.DictReader((bundled.folder("kb") / "animals.csv").open())
    }
    lines = [",".join([*rows[name].values()][2:]) for name in ("tweety", "pingu", "daisy")]
    header = ",".join([*rows["tweety"]][2:])
    names = ("=1+1", "b", "c")
    write("new.csv", f"name,kind,{header}\n" + "\n".join(map("{},cow,{}".format, names, lines)))
    assert cli("predict", "run", "new.csv", "--out", "out.csv").code == 0
    with open("out.csv") as file:
        found = list(csv.DictReader(file))
    assert [row["can_fly_status"] for row in found] == ["true", "false", "unknown"]
    assert found[0]["name"] == "'=1+1"
    assert cli("predict", "run", "new.csv", "--out", "out.csv").code == 2
    assert "no column 'height'" in cli("predict", "run", write("bad.csv", "mass\n1")).err


def test_a_new_fact_overturns_a_firm_guess(write):
    first = contreason.train(write("a.fol", "fact p(a) and q(b)\nq(X) -> r(X)"), steps=600)
    assert first.ask("p(b)").truth > 0.9
    assert (
        first.teach(write("b.fol", "fact not p(b)"), steps=150).ask("p(a) and not p(b)").truth > 0.9
    )


def test_a_conjunction_is_retracted_part_by_part(write):
    run = contreason.train(write("a.fol", "fact all_of: p(a) and p(b) and p(c)"), steps=30)
    for name in "ac":
        earlier, run = run, run.teach(write(f"{name}2.fol", f"fact not p({name})"), steps=120)
        assert run.changes_since(earlier).retracted == [f"all_of: p({name})"]
    assert run.ask("p(b) and not p(a) and not p(c)").status == "true"


def test_teaching_says_what_it_cannot_do(cli, write, penguins):
    header, row, *_ = (bundled.folder("kb") / "animals.csv").read_text().split("\n")
    write("bare.csv", f"{header.replace(',kind', '')}\n{row.replace(',bird', '')}1")
    warned = cli(
        "teach", penguins, write("m.fol", 'domain Animal from "bare.csv"'), "--steps", 2
    ).err
    assert "'bare.csv' has no column kind" in warned
    assert "beside earlier ones of their names, 1 in all: tweety" in warned
    assert "nothing new" in cli("teach", penguins, write("empty.fol", "")).err
    first = "domain D = {a}\npredicate p(D)\nfixed predicate k(D)\nfact k(a)\nfact old: p(a)"
    contreason.train(write("f.fol", first), steps=2).save("f")
    assert "contradicts what is fixed" in cli("teach", "f", write("g.fol", "fact not k(a)")).err
    edited = write("f.fol", first.replace("fact old:", "fact new:"))
    assert "still hold, at their old lines: old" in cli("teach", "f", edited, "--steps", 2).err


@pytest.mark.parametrize(
    ("theory", "formula", "expected"),
    [
        (
            "fact f: b\ndefault d: b -> c\nr: c -> w",
            "w",
            {"r": "wins", "d": "supports", "f": "supports"},
        ),
        (
            "fact f: 0.1::a\nr: e <-> a or b\nfact g: e",
            "a",
            {"f": "bears", "r": "supports", "g": "bears"},
        ),
    ],
)
def test_why_gives_the_whole_argument(theory, formula, expected):
    reasons = contreason.Reasoner(contreason.parse(theory)).why(formula).reasons
    assert {reason.name: reason.role for reason in reasons} == expected


def test_the_status_of_a_compound_formula_follows_its_open_atoms():
    kb = contreason.parse("default a(X) -> c(X)\nfact a(i) and not a(l)")
    run = contreason.train(kb, steps=100)
    assert [run.ask(f).status for f in ("c(l) and c(i)", "c(l) or c(i)")] == ["unknown", "true"]


def test_an_open_belief_that_becomes_settled_has_changed():
    first = "domain A = {a, b}\npredicate p(A), q(A)\nfact p(a)\nfact not p(b)\n"
    run = contreason.train(
        contreason.parse(first + "default p(X) -> q(X)\nquery it: q(b)"), steps=200
    )
    assert run.ask("it").status == "unknown"
    leaning = "q(b)" if run.ask("it").truth > 0.5 else "not q(b)"
    more = contreason.parse(f"domain A = {{a, b}}\npredicate p(A), q(A)\nfact {leaning}")
    changes = run.teach(more, steps=200).changes_since(run)
    assert changes.queries["it"].changed
    assert changes.symbols["q"].changed == 1


def test_too_few_steps_are_warned_of(cli):
    assert "still not what the rules conclude" in cli("train", "penguins.fol", "--steps", 3).err
    assert "warning" not in cli("train", "penguins.fol", "--steps", 900).err
