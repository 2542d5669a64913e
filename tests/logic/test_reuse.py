"""Reasoning that builds on earlier answers gives what reasoning from nothing gives."""

import random

import contreason
from contreason.logic.consequences import Consequences
from contreason.logic.defaults import ranking
from contreason.logic.grounding.propositions import Propositions
from contreason.logic.limits import Limits
from contreason.logic.sat.solver import Solver
from contreason.logic.theory import Theory


def random_rules(draws):
    def literal():
        return "not " * draws.randrange(2) + draws.choice(["p(X)", "q(X)", "r(X)", "s(X)"])

    lines = [
        "domain D = {a}",
        "default p(X) -> q(X)",
        "rule r(X) -> p(X)",
        "default r(X) -> not q(X)",
    ]
    kinds = draws.choices(["default", "default", "rule"], k=4)
    return contreason.parse(
        "\n".join([*lines, *(f"{k} {literal()} -> {literal()}" for k in kinds)])
    )


def test_likely_ranks_change_no_rank(monkeypatch):
    verdicts, confirm = [], ranking._confirmed
    monkeypatch.setattr(
        ranking, "_confirmed", lambda *a: verdicts.append(confirm(*a)) or verdicts[-1]
    )
    draws = random.Random(0)
    for _ in range(25):
        kb, earlier = random_rules(draws), {}
        for count in range(1, len(kb.rules) + 1):
            theory = Theory(kb, kb.rules[:count], Limits())
            wrong = {name: draws.randrange(3) for name in earlier}
            for likely in (earlier, wrong):
                assert ranking.rank_defaults(theory, likely) == theory.ranking
            earlier = theory.ranking.ranks
    assert None in verdicts
    assert any(max(ranks.values()) > 0 for ranks in filter(None, verdicts))


def test_kept_worlds_change_no_rank():
    draws, uses = random.Random(0), []
    tests = ["p(X)", "q(X)", "r(X)", "X in E", "X in F", "p(a)", "q(b)", "t(X, Y)", "t(Y, X)"]
    for _ in range(25):
        lines, kept = (
            [
                "domain D = {a, b, c}",
                "domain E = {a, b}",
                "domain F = {a}",
                "predicate p(D), q(D), r(D), t(D, D)",
            ],
            {},
        )
        for kind in draws.choices(["default", "default", "rule"], k=8):
            conclusion = "not " * draws.randrange(2) + draws.choice(tests[:3])
            lines.append(f"{kind} {draws.choice(tests)} -> {conclusion}")
        kb = contreason.parse("\n".join(lines))
        for count in (*range(1, 9), 5):
            theory, before = Theory(kb, kb.rules[:count], Limits()), dict(kept)
            assert ranking.rank_defaults(theory, None, kept) == theory.ranking
            uses += [kept[key] is world for key, world in before.items()]
    assert set(uses) == {False, True}


def test_one_extension_pulls_as_a_search_finds():
    draws, tested = random.Random(1), 0
    for _ in range(25):
        kb = random_rules(draws)
        found = Consequences(kb, kb.rules, Limits())
        list(found.conclusions())
        for _, kept in found.theory.closure._compiled.values():
            for level in range(len(kept.marginals)) if kept._has_one_extension else ():
                tested += 1
                assert kept.pulls(level, 1, Limits()) == kept._follow(level, 1, Limits())
    assert tested


def test_kept_models_answer_as_the_solver_does():
    draws, graph = random.Random(0), Propositions()
    formulas, solver = [graph.flag(key) for key in range(5)], Solver(graph)

    def some(count):
        return [draws.choice([1, -1]) * one for one in draws.sample(formulas, count)]

    for turn in range(400):
        if turn % 20 == 0:
            formulas.append(graph.any_of(some(2)))
        if turn % 100 == 99:
            solver.require(graph.any_of(some(2)))
        asked = some(3)
        assert solver.possible_again(asked) == solver.possible(asked)
