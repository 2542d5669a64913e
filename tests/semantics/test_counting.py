"""Counts and sums against a list of every world, in a file's answers and in both semantics."""

import random
from fractions import Fraction
from itertools import product
from math import comb, prod

import pytest
import torch

import contreason
from contreason.logic import large_sums
from contreason.semantics.terms import counts
from contreason.training.optimiser import Adam

PEOPLE = [1, 2, 3]
SIGNS = {"=": "==", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
HEAD = """domain P = 1..3
predicate p(P), q(P)
concept d(P) in {-1, 0, 2}
fixed predicate edge(P, P)
fact edge(1, 2) and edge(1, 3) and edge(2, 3)
"""
EDGES = {(1, 2), (1, 3), (2, 3)}

# Each term in the language and in Python, with the symbols that it reads once for each person.
TERMS = [
    ("count(x: p(x))", "sum(p[x] for x in P)", "p"),
    ("count(x in P: not q(x))", "sum(not q[x] for x in P)", "q"),
    ("count(y where edge(1, y): q(y))", "sum(q[y] for y in P if (1, y) in E)", "q"),
    ("count(x: d(x) > 0)", "sum(d[x] > 0 for x in P)", "d"),
    ("sum(x: d(x))", "sum(d[x] for x in P)", "d"),
    ("sum(x in P: x * d(x) + 1)", "sum(x * d[x] + 1 for x in P)", "d"),
    ("sum(x where p(x): 0.1 * x)", "sum(F(x, 10) for x in P if p[x])", "p"),
    ("sum(x where q(x): 2 - x)", "sum(2 - x for x in P if q[x])", "q"),
    ("sum(x where p(x): d(x))", "sum(d[x] for x in P if p[x])", "pd"),
    ("sum(x: abs(d(x)) / 3)", "sum(F(abs(d[x]), 3) for x in P)", "d"),
    ("count(x: exists y: edge(x, y))", "2", ""),
    ("sum(i in 1..2: 3^i * d(i))", "3 * d[1] + 9 * d[2]", "d"),
    ("count(i in {1, 3}: q(i))", "q[1] + q[3]", "q"),
]
SHARING = [
    ("count(x, y where edge(x, y): p(x) or p(y))", "sum(p[x] or p[y] for x, y in E)", "p"),
    ("count(c: exists x: d(x) = c)", "len({*d.values()})", "d"),
    (
        "count(x: count(y where edge(x, y): q(y)) >= 1)",
        "sum(any(q[y] for y in P if (x, y) in E) for x in P)",
        "q",
    ),
]
OPERATIONS = [
    ("{} + {}", "{} + {}"),
    ("{} - 2 * {}", "{} - 2 * {}"),
    ("{} * {}", "{} * {}"),
    ("min({}, {})", "min({}, {})"),
    ("max({}, {}, 1)", "max({}, {}, 1)"),
    ("distance({}, {})", "abs({} - {})"),
    ("{}^2 / 4 - {}", "F({})**2 / 4 - {}"),
    ("{} / (1 + abs({}))", "F({}) / (1 + abs({}))"),
]


def random_comparison(generator, terms, *, apart):
    """With `apart`, its two terms share no atom, as the semantics that train assume."""
    first = generator.choice(terms)
    second = generator.choice([t for t in terms if not (apart and {*t[2]} & {*first[2]})])
    operation = generator.choice(OPERATIONS)
    ours, python = (
        operation[side].format(f"({first[side]})", f"({second[side]})") for side in (0, 1)
    )
    sign, bound = generator.choice([*SIGNS]), generator.choice(["0", "1", "2", "3", "0.3", "1.5"])
    return f"{ours} {sign} {bound}", f"{python} {SIGNS[sign]} F('{bound}')"


def probability(python, chances, given="True"):
    """`chances` has a row of probabilities for each symbol and person."""
    values = {"p": (False, True), "q": (False, True), "d": (-1, 0, 2)}
    read = [name for name in values if f"{name}[" in python + given or f"{name}." in python]
    test, condition = (compile(text, "", "eval") for text in (python, given))
    both = total = 0
    for picks in product(*(product(range(len(values[name])), repeat=3) for name in read)):
        world = {"P": PEOPLE, "E": EDGES, "F": Fraction}
        for name, pick in zip(read, picks, strict=True):
            world[name] = {x: values[name][i] for x, i in zip(PEOPLE, pick, strict=True)}
        if eval(condition, world):
            pairs = zip(read, picks, strict=True)
            weight = prod(chances[n][x][i] for n, pick in pairs for x, i in enumerate(pick))
            both, total = both + weight * eval(test, world), total + weight
    return both / total


def stated(generator):
    chances, lines = {"p": [], "q": [], "d": []}, []
    for x in PEOPLE:
        for name in "pq":
            chance = generator.randint(1, 9) / 10
            chances[name].append((1 - chance, chance))
            lines.append(f"fact {chance}::{name}({x})")
        low, zero = generator.randint(1, 4) / 10, generator.randint(1, 4) / 10
        chances["d"].append((low, zero, 1 - low - zero))
        lines += [f"fact {low}::d({x}) = -1", f"fact {zero}::d({x}) = 0"]
    return chances, HEAD + "\n".join(lines) + "\n"


@pytest.mark.parametrize("large", [2, 100])
@pytest.mark.parametrize(
    ("rule", "given"),
    [
        ("", "True"),
        ("rule count(x: p(x) and q(x)) <= 1", "sum(p[x] and q[x] for x in P) <= 1"),
        ("rule count(x: p(x)) in 1..2 or q(1)", "1 <= sum(p[x] for x in P) <= 2 or q[1]"),
        ("rule p(X) -> q(X)\nfact p(2)", "all(q[x] for x in P if p[x]) and p[2]"),
    ],
)
def test_a_files_counts_and_sums_equal_brute_force(rule, given, large, monkeypatch):
    """Sums of `large` addends are convolved, and smaller ones compiled."""
    monkeypatch.setattr(large_sums, "LARGE_IN_A_QUERY", large)
    monkeypatch.setattr(large_sums, "LARGE_IN_A_RULE", large)
    generator = random.Random(f"{rule}{large}")
    chances, text = stated(generator)
    reasoner = contreason.Reasoner(contreason.parse(text + rule))
    for _ in range(7):
        ours, python = random_comparison(generator, TERMS + SHARING, apart=False)
        wanted, answer = probability(python, chances, given), reasoner.ask(ours)
        assert answer.probability == pytest.approx(wanted, abs=1e-9), ours
        assert answer.status == {0: "false", 1: "true"}.get(round(wanted, 12), "unknown"), ours


class Table(torch.nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.randn(*shape))

    def forward(self, rows):
        return self.logits[rows[:, 0].long()]


def model_of(text, tables, size=3, **settings):
    rows = {"P": torch.arange(float(size))[:, None]}
    return contreason.Model(contreason.parse(text), predicates=tables, domains=rows, **settings)


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_a_networks_counts_equal_brute_force_in_value_and_gradient(semantics):
    generator = random.Random(1)
    torch.manual_seed(0)
    tables = {"p": Table(3), "q": Table(3), "d": Table(3, 3)}
    model, logits = model_of(HEAD, tables, semantics=semantics), [t.logits for t in tables.values()]
    for _ in range(20):
        ours, python = random_comparison(generator, [t for t in TERMS if t[2] != "pd"], apart=True)
        chances = {n: torch.stack([-t.logits, t.logits], 1).sigmoid() for n, t in tables.items()}
        chances["d"] = tables["d"].logits.softmax(1)
        wanted, found = (
            probability(python, {n: c.tolist() for n, c in chances.items()}),
            model.truth(ours),
        )
        assert found.item() == pytest.approx(wanted, abs=1e-5), ours
        if 0.05 < wanted < 0.95:
            slope = torch.cat(
                [g.flatten() for g in torch.autograd.grad(found, logits, materialize_grads=True)]
            )
            direction = torch.randn(15)
            moved = []
            for step in (1e-3, -1e-3):
                p, q, d = (
                    torch.cat([t.flatten() for t in logits]).double() + step * direction
                ).split([3, 3, 9])
                chances = {
                    n: torch.stack([-t, t], 1).sigmoid().tolist() for n, t in (("p", p), ("q", q))
                }
                moved.append(probability(python, chances | {"d": d.view(3, 3).softmax(1).tolist()}))
            assert (slope @ direction).item() == pytest.approx(
                (moved[0] - moved[1]) / 2e-3, abs=1e-3
            ), ours


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_a_count_under_a_quantifier_and_between_two_bounds(semantics):
    torch.manual_seed(1)
    tables = {"p": Table(3), "q": Table(3), "d": Table(3, 3)}
    model = model_of(HEAD, tables, semantics=semantics, p_forall=1)
    chances = {
        n: torch.stack([-t.logits, t.logits], 1).sigmoid().tolist()
        for n, t in tables.items()
        if n != "d"
    }
    chances["d"] = tables["d"].logits.softmax(1).tolist()
    each = [
        probability(f"sum(p[y] for y in P if ({x}, y) in E) >= {x} - 1", chances) for x in PEOPLE
    ]
    found = model.truth("forall x: count(y: edge(x, y) and p(y)) >= x - 1")
    assert found.item() == pytest.approx(sum(each) / 3, abs=2e-4)
    for ours, python in [
        ("count(x: p(x)) in 1..2", "1 <= sum(p[x] for x in P) <= 2"),
        ("sum(x where p(x): d(x)) = 1", "sum(d[x] for x in P if p[x]) == 1"),
        ("count(x where edge(3, x): p(x)) = 0", "True"),
    ]:
        assert model.truth(ours).item() == pytest.approx(probability(python, chances), abs=1e-5)


def binomial_at_most(count, chance, most):
    chance = Fraction(chance)
    return float(
        sum(comb(count, k) * chance**k * (1 - chance) ** (count - k) for k in range(most + 1))
    )


def test_a_count_ranges_over_the_whole_domain_and_is_normal_past_its_budget(monkeypatch):
    table = Table(300)
    table.logits.data.fill_(0)
    text = "domain P\npredicate p(P)\nrule count(x: p(x)) <= 140"
    model, wanted = model_of(text, {"p": table}, 300, batch=16), binomial_at_most(300, "1/2", 140)
    assert 1 - model.loss().item() == pytest.approx(wanted, abs=2e-4)
    monkeypatch.setattr(counts, "MAX_PRODUCTS", 100)
    assert 0 < abs(model.truth("count(x: p(x)) <= 140").item() - wanted) < 2e-3


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
@pytest.mark.parametrize("rule", ["count(x: p(x)) = 10", "not count(x: p(x)) != 10"])
def test_a_count_that_is_far_from_holding_is_still_learned(semantics, rule):
    torch.manual_seed(0)
    table = Table(200)
    model = model_of(
        f"domain P\npredicate p(P)\nrule {rule}", {"p": table}, 200, semantics=semantics
    )
    assert model.truth(rule) < 1e-6
    optimiser = Adam(model.parameters(), 0.2)
    for _ in range(80):
        model.loss().backward()
        optimiser.step()
    assert table.logits.sigmoid().sum().item() == pytest.approx(10, abs=1)


def test_a_circuit_counts_exactly_although_its_cases_share_atoms():
    torch.manual_seed(0)
    text = HEAD + "label n in 0..3\nrule count(x, y where edge(x, y): p(x) or p(y)) = n"
    logits = torch.randn(1, 3)
    found = contreason.Circuit(contreason.parse(text), inputs=["p"])(logits).exp()[0]
    chances = {"p": torch.stack([-logits[0], logits[0]], 1).sigmoid().tolist()}
    wanted = [probability(f"sum(p[x] or p[y] for x, y in E) == {n}", chances) for n in range(4)]
    assert found.tolist() == pytest.approx(wanted, abs=1e-6)


def test_a_count_as_a_rule_compiles_to_a_circuit_of_polynomial_size():
    facts = "".join(f"fact 0.25::p({x})\n" for x in range(1, 61))
    text = f"domain P = 1..60\npredicate p(P), few\n{facts}rule few <-> count(x: p(x)) <= 15"
    reasoner = contreason.Reasoner(contreason.parse(text), contreason.Limits(nodes=60 * 60))
    assert reasoner.ask("few").probability == pytest.approx(binomial_at_most(60, "1/4", 15))


def test_counts_over_many_independent_facts_need_no_large_circuit():
    facts = "".join(f"fact 0.25::p({x})\n" for x in range(1, 601))
    text = f"domain P = 1..600\npredicate p(P), q(P), few\n{facts}"
    small = contreason.Limits(nodes=3000, groundings=20_000)

    def ask(rules, formula):
        return contreason.Reasoner(contreason.parse(text + rules), small).ask(formula)

    few = binomial_at_most(600, "1/4", 150)
    assert ask("rule few <-> count(x: p(x)) <= 150", "few").probability == pytest.approx(few)
    # Where p is false, q is as likely as not.
    found = ask("rule p(X) -> q(X)", "count(x: q(x)) <= 370")
    assert found.probability == pytest.approx(binomial_at_most(600, "5/8", 370))
    # The rule has a probability under 1e-350, which no float holds.
    found = ask("rule count(x: p(x)) >= 599", "p(1)")
    assert (found.status, found.probability) == ("unknown", pytest.approx(1 - 3 / 1801))
