import pytest

import contreason

DISTILLATION = "distillation of the lexicographic closure into targets"
DECLARATIONS = "domain D = {a, b}\npredicate p(D), q(D), r(D)\n"
KNOWLEDGE = DECLARATIONS + "rule p(a)\n"
DEFAULT = "default p(X) -> q(X)\n"


@pytest.mark.parametrize(
    ("rules", "flags", "name"),
    [
        ("", (), "Real Logic loss"),
        ("", ("--semantics", "exact"), "semantic loss"),
        ("rule p(b)\n" + DEFAULT, (), DISTILLATION),
        ("rule p(b)\n" + DEFAULT, ("--defaults", "plain"), "Real Logic loss"),
        (
            DEFAULT + "rule exists x: r(x)\n",
            ("--semantics", "exact"),
            f"{DISTILLATION}, and the semantic loss on what it leaves open",
        ),
    ],
)
def test_train_names_its_objective(cli, write, rules, flags, name):
    words = "train", write("k.fol", KNOWLEDGE + rules), "--curriculum", "baseline", "--steps", 2
    found = cli(*words, *flags, "--json").json
    assert [found["objective"], found["stages"][0]["objective"]] == [name, name]
    assert contreason.open_run(found["run"]).stages[0].objective == name
    assert f"Objective: {name}\n" in cli(*words, *flags).out


def test_each_stage_has_its_own_and_teach_names_it_too(cli, write):
    knowledge = write(
        "k.fol", DECLARATIONS + "rule first: r(a)\nrule fact: p(b)\ndefault d: p(X) -> q(X)"
    )
    write("c.toml", '[[stage]]\nrules = ["first"]\n[[stage]]\nrules = ["d", "fact"]\n')
    found = cli("train", knowledge, "--curriculum", "c.toml", "--steps", 2, "--json").json
    assert found["objective"].startswith(f"Real Logic loss (stage 1); {DISTILLATION}")
    taught = cli("teach", found["run"], write("m.fol", "rule not q(b)"), "--steps", 2, "--json")
    assert taught.json["objective"].startswith(DISTILLATION)


def test_run_names_the_objective_of_every_kind(cli, points):
    for words, name in {
        ("penguins", "--curriculum", "baseline", "--steps", 3): "Real Logic loss",
        ("babi-qa1", "--data", "sample", "--set", "stories=1"): "cross-entropy on the revised",
        (points, "--steps", 1): "semantic loss on labels + cross-entropy on annotated concepts",
    }.items():
        run = cli("run", *words, "--json").json["runs"][0]
        assert run["details"]["objective"].startswith(name)
        assert f": {name}" in cli("run", *words, "--resume").out
