import numpy as np
import pandas as pd
import pytest

import contreason
from tests.induction.asking import asked, save

HEAD = 'domain Row from "rows.csv" features all\npredicate y(Row) from label\n'
FLY = "default fly: bird(X) -> y(X)"


@pytest.fixture
def rows():
    draw = np.random.default_rng(0)
    kinds = draw.choice(["bird", "fish", "beast"], 200)
    frame = pd.DataFrame(
        {"kind": kinds, "mass": draw.integers(1, 40, 200), "tame": draw.integers(0, 2, 200)}
    )
    return save(frame.assign(label=(frame.kind == "bird") & (frame.mass < 30)), 30)


@pytest.mark.parametrize(
    ("knowledge", "condition"),
    [
        ('default fly: kind(X) = "bird" -> y(X)', 'kind(X) = "bird"'),
        ('fixed predicate bird(Row) where kind = "bird"\ndefault fly: bird(X) -> y(X)', "bird(X)"),
        ('predicate bird(Row) from kind = "bird"\ndefault fly: bird(A) -> y(A)', "bird(X)"),
        ('domain Bird = Row where kind = "bird"\ndefault fly: forall x in Bird: y(x)', "X in Bird"),
        (f"predicate bird(Row)\nrule kind(X) = bird -> bird(X)\n{FLY}", "bird(X)"),
        (f"define bird(X) if kind(X) = bird\n{FLY}", "bird(X)"),
        (f"closed predicate bird(Row)\ndefault kind(X) = bird -> bird(X)\n{FLY}", "bird(X)"),
    ],
)  # fmt: skip
def test_it_adds_the_exception_to_a_default_however_that_is_stated(rows, knowledge, condition):
    found = contreason.induce(contreason.parse(HEAD + knowledge), "y")
    assert [(default.formula, default.exception_to) for default in found.defaults] == [
        ("not y(X)", None),
        (f"{condition} and mass(X) >= 30 -> not y(X)", "fly"),
    ]
    assert asked(HEAD + knowledge, found.text, rows.id[-30:]) == rows.label[-30:].tolist()


@pytest.mark.parametrize(
    "knowledge",
    [
        "default tame(X) = 1 -> y(X)\ndefault mass(X) > 10 -> not y(X)",
        "default kind(X) = bird -> not y(X)\ndefault y(X)",
        "default tame(X) or mass(X) < 5 -> y(X)\ndefault tame(X) and mass(X) > 9 -> not y(X)",
        "rule mass(X) < 4 -> not y(X)\nfact y(r199) or y(r198)",
        "predicate z(Row)\nrule z(X) -> y(X)\ndefault tame(X) = 0 -> z(X)",
    ],
)  # fmt: skip
def test_beside_poor_knowledge_every_row_is_answered_as_scored(rows, knowledge):
    found = contreason.induce(contreason.parse(HEAD + knowledge), "y")
    answers = asked(HEAD + knowledge, found.text, rows.id[-30:])
    assert found.accuracy == np.mean(answers == rows.label[-30:]) > 0.8
    assert found.unanswered == answers.count(None) == 2 * ("fact" in knowledge)


def test_a_concept_gets_a_value_where_rules_forbid_each_somewhere(rows):
    save(rows.assign(label=np.select([rows.mass < 15, rows.tame == 1], ["a", "b"], "c")), 30)
    knowledge = HEAD.replace("predicate", "concept") + "default tame(X) = 1 -> y(X) = b\n"
    for kind, value in {"bird": "a", "fish": "b", "beast": "c"}.items():
        knowledge += f"rule kind(X) = {kind} -> y(X) != {value}\n"
    found = contreason.induce(contreason.parse(knowledge), "y")
    assert None not in asked(knowledge, found.text, rows.id, ["a", "b", "c"])


def test_a_predicate_that_the_user_has_defined_is_a_condition(rows):
    knowledge = HEAD + "define small_bird(X) if kind(X) = bird and mass(X) < 30 and mass(X) > 1"
    found = contreason.induce(contreason.parse(knowledge))
    assert found.defaults[1].formula == "small_bird(X) -> y(X)"
    assert found.accuracy == np.mean(
        asked(knowledge, found.text, rows.id[-30:]) == rows.label[-30:]
    )


def test_nothing_is_added_twice(rows):
    first = contreason.induce(contreason.parse(HEAD))
    again = contreason.induce(contreason.parse(HEAD + first.text))
    assert (first.rules, again.rules, again.accuracy) == (2, 0, first.accuracy)
    strict = contreason.parse(HEAD + "rule y(X) <-> kind(X) = bird and mass(X) < 30")
    assert contreason.induce(strict).rules == 0


def test_a_name_that_is_taken_is_not_used(rows):
    found = contreason.induce(contreason.parse(HEAD + "query usually_not_y: y(r0)"))
    assert found.defaults[0].name == "usually_not_y_2"


def test_on_zoo_the_birds_that_do_not_fly_are_exceptions(data):
    knowledge = f'domain Row from "{data / "zoo" / "zoo.csv"}" features all\n'
    knowledge += 'predicate y(Row) from airborne\ndefault fly: class(X) = "bird" -> y(X)'
    birds = pd.read_csv(data / "zoo" / "zoo.csv").query("`class` == 'bird'").set_index("name")
    alike = birds.groupby([title for title in birds if title != "airborne"]).airborne
    most = alike.agg(lambda flies: flies.value_counts().max()).sum()
    for holdout in (None, 0):
        found = contreason.induce(contreason.parse(knowledge), holdout=holdout)
        answers = pd.Series(asked(knowledge, found.text, birds.index), birds.index)
        assert not answers[["penguin", "rhea"]].any()
    assert (answers == birds.airborne).sum() == most
