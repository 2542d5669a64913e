"""Open questions, and tables of pairs, on runs that have no graph."""

import pytest

import contreason
from contreason import InputError

TOWN = """
domain Person = {anna, bob, "=cy", dee}
domain Shop from "shops.csv"
fixed predicate knows(Person, Person)
predicate friends(Person, Person), smokes(Person), open(Shop), visits(Person, Shop)
predicate meet(Person, Person, Shop)
fact knows(anna, bob) and knows(anna, dee) and knows(bob, dee)
fact friends(anna, dee) and not friends(anna, bob) and not friends(anna, anna)
fact smokes(dee) and not smokes(bob) and open(s1) and not open(s2)
fact visits(bob, s1) and not visits(bob, s2) and meet(anna, bob, s1) and not meet(bob, bob, s2)
query liked: friends(anna, X)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("town")
    (place / "shops.csv").write_text("id,size\n" + "".join(f"s{n},{n * n}\n" for n in range(1, 11)))
    (place / "town.fol").write_text(TOWN)
    contreason.train(place / "town.fol", out=place / "run", steps=80, learning_rate=0.05)
    return place / "run"


@pytest.fixture(scope="module")
def run(folder):
    return contreason.open_run(folder)


@pytest.mark.parametrize(
    ("question", "total"),
    [
        ("friends(anna, X)", 4),
        ("not friends(Y, X)", 16),
        ("visits(X, Y)", 40),
        ("knows(anna, X) and smokes(X)", 2),
        ("knows(X, dee)", 2),
        ("forall y: friends(X, y) -> smokes(y)", 4),
        ("exists y where knows(X, y): smokes(y)", 4),
    ],
)
def test_each_candidate_is_what_ask_says_of_it(run, question, total):
    ranking = run.rank(question)
    truths = [candidate.truth for candidate in ranking.candidates]
    assert (ranking.total, len(truths), truths) == (total, total, sorted(truths, reverse=True))
    for candidate in ranking.candidates[:: 1 + total // 8]:
        case = question
        for variable, name in candidate.individuals.items():
            case = case.replace(variable, f'"{name}"')
        belief = run.ask(case)
        assert candidate.truth == pytest.approx(belief.truth, abs=1e-3)
        assert candidate.status in (belief.status, None)


def test_ask_keeps_its_answer_for_all_and_adds_the_list(run, folder, cli):
    found = cli("ask", folder, "friends(anna, X)", "--json").json["answers"]["formula"]
    closed = cli("ask", folder, "forall x: friends(anna, x)", "--json").json["answers"]["formula"]
    assert closed.items() < found.items()
    assert found["candidates"][0]["individuals"] == {"X": "dee"}
    statuses = {c["individuals"]["X"]: c["status"] for c in found["candidates"]}
    assert statuses == {"dee": "true", "=cy": "unknown", "anna": "false", "bob": "false"}
    assert "and 3 more" in cli("ask", folder, "--top", 1).out
    with pytest.raises(InputError, match="no variable"):
        run.rank("smokes(bob)")


def test_too_many_candidates_leave_the_answer_for_all(folder, cli):
    outcome = cli("ask", folder, " or ".join(f"open(X{n})" for n in range(7)))
    assert (outcome.code, "candidates to rank" in outcome.err) == (0, True)


def test_a_table_of_names_is_scored_by_the_symbols_that_fit(run, folder, cli, write):
    [pair] = run.predict(write("pair.csv", "bob,s2\n"))
    assert {name: found.decision for name, found in pair.predicates.items()} == {"visits": False}
    [triple] = run.predict(write("triple.csv", "who,with,at\nanna,bob,s1\n"))
    assert triple.predicates["meet"].truth == pytest.approx(run.ask("meet(anna, bob, s1)").truth)
    [row] = run.predict(write("rows.csv", "id,size,owner\ns1,1,anna\n"))
    assert row.predicates.keys() == {"open"}
    header, line = cli("predict", folder, write("f.csv", "a,b\nanna,=cy\n")).out.splitlines()
    assert header == "a,b,friends,friends_status,friends_decision,friends_probability"
    assert line.startswith("anna,'=cy,")
