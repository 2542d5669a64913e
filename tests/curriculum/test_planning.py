import pytest

import contreason
from contreason import bundled
from contreason.logic.defaults.overrides import overrides


def planned(knowledge, curriculum, **options):
    kb = knowledge if knowledge.endswith(".fol") else contreason.parse(knowledge)
    return [list(stage.rules) for stage in contreason.plan(kb, curriculum, **options)]


def numbered(stages):
    names = [rule.name for rule in contreason.load("penguins.fol").rules]
    return [[names.index(name) + 1 for name in stage] for stage in stages]


def test_the_papers_seed_example():
    rules = ["a_gives_d", "b_and_c_give_d"]
    assert planned("stages.fol", "separation") == [["fact_a"], ["fact_b"], ["fact_c"], rules]
    assert planned("stages.fol", "completion") == [["fact_a", "fact_b", "fact_c"], rules]


@pytest.mark.parametrize("keyword", ["default", "rule"])
def test_penguins(write, keyword):
    write("animals.csv", (bundled.folder("kb") / "animals.csv").read_text())
    write("p.fol", (bundled.folder("kb") / "penguins.fol").read_text().replace("default", keyword))
    assert numbered(planned("p.fol", "completion")) == [[1, 2, 5, 6], [3, 4, 7], [8]]
    assert numbered(planned("p.fol", "separation", stages=3)) == [[1, 2, 5, 6, 7], [3, 4], [8]]


@pytest.mark.parametrize("curriculum", ["completion", "separation"])
@pytest.mark.parametrize(
    "theory",
    [
        "default special: b(X) and i(X) -> not f(X)\ndefault general: b(X) -> f(X)",
        "default special: p(X) -> g(X)\ndefault general: b(X) -> f(X)\n"
        "p(X) -> b(X)\nnot (f(X) and g(X))",
        "default special: p(X) -> g(X)\ndefault general: b(X) -> f(X)\n"
        "p(X) -> b(X)\nf(X) -> not g(X)",
        "default special: r(X, Y) -> not t(Y, X)\n"
        "default general: c(X, Y) -> t(X, Y)\nr(X, Y) -> c(Y, X)",
        "fact special: not f(tux)\nfact b(tux)\ndefault general: b(X) -> f(X)",
        "domain A = {a, b}\ndomain P = {a}\nspecial: forall x in P: not f(x)\n"
        "default general: f(X)",
        "default special: p -> not f\ndefault general: b -> f\np -> q\nq -> b",
    ],
)
def test_an_exception_comes_after_what_it_overrides(theory, curriculum):
    stage_of = {name: i for i, stage in enumerate(planned(theory, curriculum)) for name in stage}
    assert stage_of["special"] > stage_of["general"]


def test_conflict_without_specificity_is_no_exception():
    assert len(planned("default q(X) -> p(X)\ndefault r(X) -> not p(X)", "completion")) == 1


@pytest.mark.parametrize("curriculum", ["completion", "separation", "random"])
@pytest.mark.parametrize("count", range(1, 9))
def test_resizing_keeps_every_rule_once(curriculum, count):
    stages = numbered(planned("penguins.fol", curriculum, stages=count))
    assert len(stages) == count
    assert all(stages)
    assert sorted(rule for stage in stages for rule in stage) == list(range(1, 9))
    if curriculum != "random" and count > 1:
        assert stages[-1] == [8]


def test_random_follows_the_seed():
    first = planned("penguins.fol", "random", seed=1)
    assert first == planned("penguins.fol", "random", seed=1) != planned("penguins.fol", "random")


def test_a_handwritten_curriculum():
    stages = contreason.plan("penguins.fol", "penguins-by-hand")
    assert stages[1].recall == stages[0].rules
    assert stages[2].rehearsal == 0.5


@pytest.mark.parametrize(
    ("toml", "says"),
    [
        ('[[stage]]\nrules = ["cow"]', "c.toml:2:11: error: there is no rule 'cow'"),
        ('[[stage]]\nrules = ["cows"]\nrecal = []', "did you mean 'recall'"),
        ('[[stage]]\nrules = ["cows"]\nrecall = ["penguins"]', "recalled before it is taught"),
        ('[[stage]]\nrules = ["cows"]', "no stage teaches normal_birds"),
        ("[[stage]\n", "c.toml:1:8: error: this is not valid TOML"),
        ('version = 2\n[[stage]]\nrules = ["cows"]', "'version' cannot be 2"),
    ],
)
def test_faults_in_a_handwritten_curriculum(write, toml, says):
    with pytest.raises(contreason.InputError) as raised:
        contreason.plan("penguins.fol", write("c.toml", toml))
    assert says in str(raised.value)


def test_exceptions_are_found_among_many_rules_that_agree():
    lines = [f"default general{i}: b{i}(X) -> f{i}(X)" for i in range(40)]
    for i in (0, 17, 39):
        lines += [f"default special{i}: p{i}(X) -> g{i}(X)", f"p{i}(X) -> b{i}(X)"]
        lines.append(f"not (f{i}(X) and g{i}(X))")
    found = overrides(contreason.parse("\n".join(lines)), contreason.Limits())
    assert found == {f"special{i}": [f"general{i}"] for i in (0, 17, 39)}
