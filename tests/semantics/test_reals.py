"""Functions, real arithmetic and variables over values against LTNtorch, in value and gradient."""

import ltn
import pytest
import torch
from ltn import fuzzy_ops

import contreason

HEAD = """domain P
function f(P) [scale = 1], g(P) [scale = 1], v(P) in R^3 [scale = 20]
function back(R^3) in R^2 [scale = 1], pair(P, P) [scale = 1]
predicate high(R), near(P, R^3), p(P)
concept cluster(P) in 0..3
"""
FORALL = ltn.Quantifier(fuzzy_ops.AggregPMeanError(p=2), "f")
EXISTS = ltn.Quantifier(fuzzy_ops.AggregPMean(p=6), "e")
AND, NOT = ltn.Connective(fuzzy_ops.AndProd()), ltn.Connective(fuzzy_ops.NotStandard())
IMPLIES = ltn.Connective(fuzzy_ops.ImpliesReichenbach())
IFF = ltn.Connective(fuzzy_ops.Equiv(fuzzy_ops.AndProd(), fuzzy_ops.ImpliesReichenbach()))


class Net(torch.nn.Linear):
    def forward(self, *rows):
        return super().forward(torch.cat(rows, 1))


def apart(first, second):
    return torch.linalg.vector_norm(first - second, dim=1, keepdim=True)


def equal(alpha=1.0):
    return ltn.Predicate(func=lambda a, b: torch.exp(-alpha * apart(a, b)))


def below(scale=1.0):
    return ltn.Predicate(func=lambda a, b: torch.sigmoid(10 * (b - a) / scale))


def fun(function, *terms):
    return ltn.Function(func=function)(*terms)


def number(*values):
    return ltn.Constant(torch.tensor(values))


@pytest.fixture
def world():
    torch.manual_seed(0)
    shapes = {"f": (2, 1), "g": (2, 1), "v": (2, 3), "back": (3, 2), "pair": (4, 1)}
    shapes |= {"high": (1, 1), "near": (5, 1), "p": (2, 1), "cluster": (2, 4)}
    return {name: Net(*shape) for name, shape in shapes.items()}, torch.rand(6, 2)


def in_ltn(build, nets, points):
    def truth(name):
        return ltn.Predicate(func=lambda *rows: nets[name](*rows).sigmoid())

    class Names:
        x, y, c = (
            ltn.Variable("x", points),
            ltn.Variable("y", points),
            ltn.Variable("c", torch.eye(4)),
        )
        f, g, v, back, pair = (ltn.Function(nets[n]) for n in ("f", "g", "v", "back", "pair"))
        high, near, p = map(truth, ("high", "near", "p"))
        cluster = ltn.Predicate(func=lambda x, c: (nets["cluster"](x).softmax(1) * c).sum(1))

    return build(Names).value


def where_close(n, variables, body):
    return FORALL(
        variables, body, cond_vars=[n.x, n.y], cond_fn=lambda x, y: apart(x.value, y.value) < 0.5
    )


CASES = {
    "f(X) ~= g(X)": lambda n: FORALL(n.x, equal()(n.f(n.x), n.g(n.x))),
    "f(X) ≈ 9.5": lambda n: FORALL(n.x, equal()(n.f(n.x), number(9.5))),
    "f(X) != g(Y)": lambda n: FORALL([n.x, n.y], NOT(equal()(n.f(n.x), n.g(n.y)))),
    "exists x: v(x) ~= (1, 2, -3)": lambda n: EXISTS(
        n.x, equal(0.05)(n.v(n.x), number(1.0, 2, -3))
    ),
    "back(v(X)) ~= X": lambda n: FORALL(n.x, equal()(n.back(n.v(n.x)), n.x)),
    "pair(X, Y) ~= distance(X, Y)": lambda n: FORALL(
        [n.x, n.y], equal()(n.pair(n.x, n.y), fun(apart, n.x, n.y))
    ),
    "abs(f(X) - g(X)) ~= max(f(X), g(X), 0.1) + min(f(X), 0.2)": lambda n: FORALL(
        n.x,
        equal()(
            fun(lambda a, b: (a - b).abs(), n.f(n.x), n.g(n.x)),
            fun(lambda a, b: a.maximum(b).clamp(min=0.1) + a.clamp(max=0.2), n.f(n.x), n.g(n.x)),
        ),
    ),
    "-f(X)^2 * g(X) ~= 1 / (2 + g(X))": lambda n: FORALL(
        n.x,
        equal()(
            fun(lambda a, b: -(a**2) * b, n.f(n.x), n.g(n.x)), fun(lambda b: 1 / (2 + b), n.g(n.x))
        ),
    ),
    "f(X) / 4 ~= 0.5": lambda n: FORALL(n.x, equal(4)(fun(lambda a: a / 4, n.f(n.x)), number(0.5))),
    "distance(v(X), v(Y)) < 1": lambda n: FORALL(
        [n.x, n.y], below(20)(fun(apart, n.v(n.x), n.v(n.y)), number(1.0))
    ),
    "f(X) >= f(Y) -> p(X)": lambda n: FORALL(
        [n.x, n.y], IMPLIES(below()(n.f(n.y), n.f(n.x)), n.p(n.x))
    ),
    "high(f(X)) and near(X, v(Y))": lambda n: FORALL(
        [n.x, n.y], AND(n.high(n.f(n.x)), n.near(n.x, n.v(n.y)))
    ),
    "forall c: exists x: cluster(x) = c": lambda n: FORALL(n.c, EXISTS(n.x, n.cluster(n.x, n.c))),
    "forall x: exists c: cluster(x) = c": lambda n: FORALL(n.x, EXISTS(n.c, n.cluster(n.x, n.c))),
    "forall c, x, y where distance(x, y) < 0.5: cluster(x) = c <-> cluster(y) = c": lambda n: (
        where_close(n, [n.c, n.x, n.y], IFF(n.cluster(n.x, n.c), n.cluster(n.y, n.c)))
    ),
    "distance(X, Y) < 0.5 -> f(X) ~= g(Y)": lambda n: where_close(
        n, [n.x, n.y], equal()(n.f(n.x), n.g(n.y))
    ),
    "X ~= Y -> p(X)": lambda n: FORALL([n.x, n.y], IMPLIES(equal()(n.x, n.y), n.p(n.x))),
}


def model_of(world, rules="", **settings):
    nets, points = world
    kb = contreason.parse(HEAD + rules)
    return contreason.Model(kb, predicates=nets, domains={"P": points}, **settings)


@pytest.mark.parametrize("formula", CASES)
def test_a_formula_equals_ltntorch_in_value_and_gradient(formula, world):
    found, wanted = model_of(world).truth(formula), in_ltn(CASES[formula], *world)
    weights = [weight for net in world[0].values() for weight in net.parameters()]
    slopes = [torch.autograd.grad(t, weights, materialize_grads=True) for t in (found, wanted)]
    assert found.item() == pytest.approx(wanted.item(), abs=1e-6)
    assert any(slope.abs().max() > 1e-6 for slope in slopes[0])
    torch.testing.assert_close(*slopes, atol=1e-6, rtol=1e-3)


def test_in_a_circuit_a_comparison_is_one_atom(world):
    (nets, points), model = world, model_of(world, "rule f(X) ~= 3", semantics="exact")
    low, p = torch.sigmoid(10 * (0.2 - nets["f"](points))), nets["p"](points).sigmoid()
    assert model.truth("f(X) <= 0.2 or f(X) > 0.2").item() == pytest.approx(1)
    found = model.truth("(f(X) < 0.2 and p(X)) or (f(X) < 0.2 and not high(1))")
    wanted = low * (1 - (1 - p) * nets["high"](torch.ones(1, 1)).sigmoid())
    assert found.item() == pytest.approx(wanted.mean().item(), abs=1e-6)
    assert model.loss().item() == pytest.approx((nets["f"](points) - 3).abs().mean().item())


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_a_sum_of_learned_reals_weighs_each_case_by_its_truth(world, semantics):
    nets, points = world
    total = (nets["p"](points).sigmoid() * nets["f"](points)).sum()
    found = model_of(world, semantics=semantics).truth("sum(x where p(x): f(x)) ~= 1")
    assert found.item() == pytest.approx(torch.exp(-(total - 1).abs() / 6**0.5).item(), abs=1e-6)


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
@pytest.mark.parametrize(
    ("rule", "message", "column"),
    [
        ("1 / (f(X) - f(Y)) > 0", r"division by zero: 'f\(X\) - f\(Y\)' is 0", 8),
        ("(f(X) - 9)^0.5 > 0", "its base is negative", 16),
        ("(9 + f(X))^400 > 0", "is not finite", 16),
        ("v(X) ~= X", "vectors of 3 and of 2 numbers", 11),
        ("near(X, X)", "has 2 numbers, but 'near' takes 3", 14),
        ("1 / count(x: p(x)) > 0.5", "division by zero", 8),
        ("1 / cluster(X) > 0.5", "division by zero", 8),
    ],
)
def test_a_term_without_a_value_is_an_error_with_its_place(world, semantics, rule, message, column):
    with pytest.raises(contreason.InputError, match=message) as caught:
        model_of(world, f"rule {rule}", semantics=semantics).loss()
    assert caught.value.diagnostics[0].span[1:3] == (6, column)


def test_a_nan_from_a_module_is_an_error(world):
    world[0]["f"].bias.data.fill_(torch.nan)
    with pytest.raises(contreason.InputError, match=r"6:6: error: 'f\(X\)' is not finite"):
        model_of(world, "rule f(X) > 0").loss()
    world[0]["p"].bias.data.fill_(torch.nan)
    kb = contreason.parse(HEAD + "rule count(x: p(x)) > 0")
    with pytest.raises(contreason.InputError, match="6:6: error: a network gives NaN in 'count"):
        contreason.train(kb, predicates=world[0], domains={"P": world[1]}, steps=1)


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
@pytest.mark.parametrize(
    "rule",
    [
        "forall x, y where x != y: 1 / (f(x) - f(y)) > 0",
        "forall x, y where x != y: (f(x) - f(y)) / distance(x, y) < 1",
        "abs(f(X) - f(Y))^0.5 < distance(v(X), v(Y))",
        "not f(X) ~= f(Y)",
    ],
)
def test_a_case_at_the_edge_gives_no_nan_gradient(world, semantics, rule):
    model_of(world, f"rule {rule}", semantics=semantics).loss().backward()
    assert world[0]["f"].weight.grad.isfinite().all()
    assert world[0]["f"].weight.grad.any()
