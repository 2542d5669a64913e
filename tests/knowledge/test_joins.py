import random
from itertools import product

import numpy as np
import pytest
import torch

import contreason
from contreason.knowledge import crisp, joins
from contreason.knowledge.loading.questions import read_formula
from contreason.knowledge.relations import Relation
from tests.random_formulas import evaluate, text

NAMES = ["a", "b", "c", "d"]
ARITIES = {"k": 1, "e": 2, "f": 2, "t": 3}


def random_world(generator):
    world = {
        (symbol, *names): generator.random() < 0.4
        for symbol, arity in ARITIES.items()
        for names in product(NAMES, repeat=arity)
    }
    lines = ["domain D = {a, b, c, d}", "fixed predicate k(D), e(D, D), f(D, D), t(D, D, D)"]
    lines += ["predicate r(D, D, D)", "r(X, Y, Z)"]
    lines += [f"fact {text(('atom', *atom))}" for atom, truth in world.items() if truth]
    return world, contreason.parse("\n".join(lines))


def random_guard(generator, variables, depth=3):
    kind = generator.choice(["and"] * 4 + ["or", "or", "not", "->", "exists", "exists", "forall"])
    if depth == 0 or generator.random() < 0.15:
        symbol = generator.choice([*ARITIES, "e", "f", "=", "!="])
        terms = generator.choices([*variables * 5, *NAMES], k=ARITIES.get(symbol, 2))
        return ("atom" if symbol in ARITIES else "compare", symbol, *terms)
    if kind in ("exists", "forall"):
        name = generator.choice(["u", "v", "y"])
        return (kind, name, random_guard(generator, [*variables, name], depth - 1))
    return (
        kind,
        *(random_guard(generator, variables, depth - 1) for _ in range(2 - (kind == "not"))),
    )


def satisfying(guard, world):
    cases = (dict(zip("xyz", names, strict=True)) for names in product(NAMES, repeat=3))
    chosen = (case for case in cases if evaluate(guard, world, NAMES, case))
    return [tuple(map(NAMES.index, case.values())) for case in chosen]


@pytest.mark.parametrize("seed", range(200))
def test_the_planner_finds_what_brute_force_finds(seed, monkeypatch):
    generator = random.Random(seed)
    if seed % 2:  # Inner quantifiers must stay exact where their joins are sampled.
        for module in (crisp, joins):
            monkeypatch.setattr(module, "MAX_HELD", 24)
    world, kb = random_world(generator)
    guard = random_guard(generator, ["x", "y", "z"])
    expected = satisfying(guard, world)
    formula = read_formula(kb, f"forall x, y, z in D where {text(guard)}: r(x, y, z)")
    evaluator = crisp.Crisp(kb)

    def found(bindings, outer):
        cases = evaluator.assignments(bindings, formula.guard, outer)
        return [(case["x"], case["y"], case["z"]) for case in cases]

    assert found(formula.bindings, {}) == expected
    assert [case for x in range(4) for case in found(formula.bindings[1:], {"x": x})] == expected
    grid = dict(zip("xyz", np.ogrid[:4, :4, :4], strict=True))
    truths = np.broadcast_to(evaluator.evaluate(formula.guard, grid), (4, 4, 4))
    assert [tuple(case) for case in np.argwhere(truths)] == expected


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
@pytest.mark.parametrize("seed", range(30))
def test_training_ranges_over_the_same_tuples(seed, semantics):
    generator = random.Random(seed)
    world, kb = random_world(generator)
    guard = random_guard(generator, ["x", "y", "z"], 2)
    model = contreason.Model(kb, semantics=semantics, p_forall=1, p_exists=1)
    truths = {
        case: model.truth(f"r({', '.join(NAMES[i] for i in case)})").item()
        for case in satisfying(guard, world)
    }
    whole = model.truth(f"forall x, y, z in D where {text(guard)}: r(x, y, z)")
    assert whole.item() == pytest.approx(np.mean([*truths.values()] or [1]), abs=1e-3)

    def some(values):
        return np.mean(values or [0]) if semantics == "fuzzy" else 1 - np.prod(1 - np.array(values))

    each = [some([t for case, t in truths.items() if case[0] == x]) for x in range(4)]
    nested = model.truth(f"forall x in D: exists y, z in D where {text(guard)}: r(x, y, z)")
    assert nested.item() == pytest.approx(np.mean(each), abs=1e-3)


def test_tuples_too_wide_for_one_number_are_still_joined():
    big = 2**40
    relation = Relation(
        {n: np.array([big - 1, 0, big - 1]) + (n == "z") * np.arange(3) // 2 for n in "xyz"},
        2 * big,
    )
    rows = {"x": np.array([big - 1, 5]), "y": np.array([big - 1, 5])}
    matches = relation.matches(rows)
    assert matches.extend(rows, np.arange(matches.total))["z"].tolist() == [big - 1, big]
    assert relation.contains({"x": 0, "y": 0, "z": np.array([0, 1])}).tolist() == [True, False]


@pytest.fixture
def graph(write):
    def graph(nodes, rules, edges=None):
        edges = edges or [(i, i + 1) for i in range(1, nodes)]
        write("edges.csv", "from,to\n" + "".join(f"{a},{b}\n" for a, b in edges))
        header = f'domain N = 1..{nodes}\nfixed predicate edge(N, N) from "edges.csv"\n'
        return write("graph.fol", f"{header}predicate p(N)\n{rules}")

    return graph


TWO_EDGES = "forall x, y, z where edge(x, y) and edge(y, z):"
FORMS = [
    f"{TWO_EDGES} p(x) -> p(z)",
    "edge(X, Y) and edge(Y, Z) and p(X) -> p(Z)",
    "edge(X, Y) -> p(X) -> edge(Y, Z) -> p(Z)",
    "forall x, z where (exists y: edge(x, y) and edge(y, z)): p(x) -> p(z)",
]


@pytest.mark.parametrize("rule", FORMS)
def test_a_chain_costs_its_edges_in_every_command(cli, graph, write, rule):
    path = graph(400, f"fact first: p(1)\nfact not p(400)\nrule hop: {rule}\nquery p(399)")
    budget = ["--max-groundings", 2000]
    answer = cli("ask", path, "p(5)", "--why", *budget, "--json").json["answers"]["formula"]
    assert answer["status"] == "true"
    assert [reason["name"] for reason in answer["why"]["reasons"]] == ["hop", "first", "hop"]
    checked = cli("check", path, *budget, "--json").json
    assert not checked["warnings"]
    assert ("where" in checked["rules"][-1]["formula"]) == ("where" in rule)
    run = contreason.train(path, steps=20, max_groundings=2000)
    assert run.why(rule).case.count("p(") == 2
    taught = run.teach(write("more.fol", "fact not p(3)"), steps=5)
    assert taught.changes_since(run).retracted == ["first: p(1)"]


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_an_antecedent_trains_like_a_guard(graph, semantics):
    model = contreason.Model(graph(30, "p(1)"), semantics=semantics)
    first, *others = (model.truth(rule).item() for rule in FORMS)
    assert others == pytest.approx([first] * 3)
    forms = ["exists y where edge(x, y): p(y)", "exists y: edge(x, y) and p(y)"]
    torch.testing.assert_close(*(model.truth(f"forall x: {form}") for form in forms))


def test_a_default_is_guarded_too(graph):
    rules = "fact p(1)\nfact not p(300)\ndefault edge(X, Y) and edge(Y, Z) and p(X) -> p(Z)"
    limits = contreason.Limits(groundings=1000)
    assert contreason.Reasoner(graph(300, rules), limits).ask("p(299)").status == "true"
    run = contreason.train(graph(300, rules), steps=200, max_groundings=1000)
    assert run.ask("p(299)").status == "true"


@pytest.mark.parametrize("star", [False, True])
def test_a_contradiction_under_a_guard_is_not_true(graph, star):
    edges = [pair for i in range(2, 5001) for pair in ((1, i), (i, 1))] if star else None
    run = contreason.train(graph(5000, f"p(1)\n{FORMS[0]}", edges), steps=2)
    belief = run.ask(f"{TWO_EDGES} p(z) and not p(z)")
    assert belief.truth < 0.3
    assert belief.status != "true"


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_an_empty_sample_is_no_evidence(graph, semantics):
    run = contreason.train(graph(20_000, "p(X)", [(1, 2)]), steps=2, semantics=semantics)
    for quantifier, of_nothing in (("forall", 1), ("exists", 0)):
        hidden = run.ask(f"{quantifier} x, y where not not edge(x, y): p(x) and not p(x)")
        assert (hidden.truth, hidden.status) == (pytest.approx(0.5), "unknown")
        empty = f"{quantifier} x, y, z where edge(x, y) and edge(y, z): p(x)"
        assert run.ask(empty).truth == of_nothing
    assert run.ask("forall x: exists y where edge(x, x) and x != y: p(y)").truth < 0.01


def test_planning_obeys_the_budget(cli):
    refused = cli("plan", "penguins.fol", "--max-groundings", 1)
    assert refused.code == 2
    assert "--max-groundings" in refused.err
