"""On a batch, values and gradients are those of LTNtorch's own classes."""

import random

import ltn
import pytest
import torch
from ltn import fuzzy_ops as ops
from torch import nn

import contreason
from tests.random_formulas import random_formula, text
from tests.semantics.test_fuzzy import ARITIES, Joined, Oracle

Forall = ltn.Quantifier(ops.AggregPMeanError(p=2), "f")
Exists = ltn.Quantifier(ops.AggregPMean(p=6), "e")
Not, And = ltn.Connective(ops.NotStandard()), ltn.Connective(ops.AndProd())
Implies, SatAgg = ltn.Connective(ops.ImpliesReichenbach()), ops.SatAgg()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def model_of(knowledge, **modules):
    return contreason.Model(contreason.parse(knowledge), predicates=modules)


def predicate(module):
    return ltn.Predicate(func=lambda *rows: module(*rows).sigmoid())


def variable(name, rows):
    return ltn.Variable(name, rows * 1)


def assert_same(ours, theirs, *sources):
    torch.testing.assert_close(ours.float(), theirs, atol=1e-5, rtol=1e-4)
    leaves = [w for s in sources for w in (s.parameters() if isinstance(s, nn.Module) else [s])]
    weights = torch.rand(ours.shape)
    found, wanted = (
        torch.autograd.grad((value * weights).sum(), leaves, materialize_grads=True)
        for value in (ours, theirs)
    )
    assert any(gradient.any() for gradient in wanted)
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-3)


def test_random_formulas_on_batches_of_changing_size():
    modules = {name: Joined(arity) for name, arity in ARITIES.items()}
    model = model_of("domain D\npredicate p(D), q(D), r(D, D), s(D, D, D)", **modules)
    generator = random.Random(0)

    def leaf(variables):
        name = generator.choice(list(ARITIES))
        return ("atom", name, *generator.choices(variables, k=ARITIES[name]))

    for size in [1, 2, 3, 5, 7] * 6:
        rows = torch.randn(size, 3, requires_grad=True)
        formula = ("forall", "x0", random_formula(generator, leaf, 3, ["x0"]))
        ours = model.truth(text(formula), batch={"D": rows})
        assert_same(ours, Oracle(modules, rows).value(formula).value, rows, *modules.values())


@pytest.mark.parametrize("way", ["labels", "subdomain", "fixed"])
def test_a_batch_brings_its_classes(way):
    module, rows, inside = nn.Linear(2, 1), torch.randn(9, 2), torch.arange(9) % 3 == 0
    knowledge, name = {
        "labels": ("", "a"),
        "subdomain": (
            "domain In = D\nforall x in In: a(x)\nforall x where not x in In: ~a(x)",
            "In",
        ),
        "fixed": ("fixed predicate is(D)\nis(X) -> a(X)\nnot is(X) -> not a(X)", "is"),
    }[way]
    model = model_of("domain D\npredicate a(D)\n" + knowledge, a=module)
    yes, no, a = variable("yes", rows[inside]), variable("no", rows[~inside]), predicate(module)
    theirs = 1 - SatAgg(Forall(yes, a(yes)), Forall(no, Not(a(no))))
    assert_same(model.loss(batch={"D": rows, name: inside}), theirs, module)


@pytest.mark.parametrize(("values", "first"), [("{setosa, virginica, other}", 0), ("4..6", 4)])
def test_the_labels_of_a_concept_and_their_mask(values, first):
    module, rows, labels = nn.Linear(4, 3), torch.randn(12, 4), torch.arange(12) % 3
    known = torch.arange(12) < 8
    model = model_of(f"domain D\nconcept kind(D) in {values}", kind=module)
    rules = []
    for value in range(3):
        x = variable("x", rows[known & (labels == value)])
        rules.append(
            Forall(x, ltn.Predicate(func=lambda r, v=value: module(r).softmax(1)[:, v])(x))
        )
    given = [(labels + first).masked_fill(~known, -100), known]
    assert_same(model.satisfaction(batch={"D": rows, "kind": given}), SatAgg(*rules), module)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("way", ["labels", "inputs"])
def test_regression_is_a_diagonal_quantifier(way, width):
    module, rows, targets = nn.Linear(6, width), torch.randn(10, 6), 5 + 15 * torch.rand(10, width)
    knowledge = f"domain House\nfunction price(House) in R^{width} [scale = 20]\n"
    batch = {"House": rows, "price": targets}
    if way == "inputs":
        knowledge += "domain Sum\ninput house in House\ninput paid in Sum\nprice(house) ~= paid"
        batch = {"house": rows, "paid": targets}
    equal = ltn.Predicate(func=lambda u, v: (-0.05 * (u - v).norm(dim=1)).exp())
    x, y = ltn.diag(variable("x", rows), variable("y", targets))
    theirs = SatAgg(Forall([x, y], equal(ltn.Function(module)(x), y)))
    ours = model_of(knowledge, price=module).satisfaction(batch=batch)
    assert_same(ours, theirs, module)


def test_a_diagonal_beside_an_ordinary_variable():
    likes, near = Joined(2), Joined(2)
    users, items, places = (torch.randn(n, 3, requires_grad=True) for n in (5, 5, 4))
    model = model_of(
        "domain User\ndomain Item\ndomain Place\ninput user in User\ninput item in Item\n"
        "predicate likes(User, Item), near(Item, Place)\n"
        "likes(user, item) -> exists z: near(item, z)",
        likes=likes,
        near=near,
    )
    u, i = ltn.diag(variable("u", users), variable("i", items))
    z = variable("z", places)
    body = Implies(predicate(likes)(u, i), Exists(z, predicate(near)(i, z)))
    ours = model.satisfaction(batch={"user": users, "item": items, "Place": places})
    assert_same(ours, SatAgg(Forall([u, i], body)), likes, near, users, items, places)


def test_a_label_for_each_pair():
    same, left, right = Joined(2), torch.randn(6, 3), torch.randn(6, 3)
    labels = torch.tensor([1, 0, 0, 1, 1, 0.0])
    model = model_of(
        "domain D\ninput a, b in D\nlabel alike\npredicate same(D, D)\nalike -> same(a, b)",
        same=same,
    )
    x, y, n = ltn.diag(variable("x", left), variable("y", right), variable("n", labels))
    body = Implies(ltn.Predicate(func=lambda n: n)(n), predicate(same)(x, y))
    ours = model.satisfaction(batch={"a": left, "b": right, "alike": labels})
    assert_same(ours, SatAgg(Forall([x, y, n], body)), same)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_guard_from_the_batch(sparse):
    module, rows, edges = nn.Linear(3, 1), torch.randn(6, 3), torch.rand(6, 6) < 0.4
    model = model_of(
        "domain D\nfixed predicate edge(D, D)\npredicate p(D)\n"
        "rule spreads: forall x, y where edge(x, y): p(x) -> p(y)",
        p=module,
    )
    starts, ends = edges.nonzero().T
    x, y = ltn.diag(variable("x", rows[starts]), variable("y", rows[ends]))
    theirs = SatAgg(Forall([x, y], Implies(predicate(module)(x), predicate(module)(y))))
    ours = model.satisfaction(batch={"D": rows, "edge": edges.to_sparse() if sparse else edges})
    assert_same(ours, theirs, module)


def test_a_guard_that_calculates_with_the_rows():
    module, rows = nn.Linear(2, 1), torch.rand(8, 2)
    model = model_of("domain D\npredicate p(D)", p=module)
    x, y, p = variable("x", rows), variable("y", rows), predicate(module)
    theirs = Forall(
        [x, y],
        Not(And(p(x), p(y))),
        cond_vars=[x, y],
        cond_fn=lambda x, y: (x.value - y.value).norm(dim=1) > 0.5,
    )
    formula = "forall x, y where distance(x, y) > 0.5: not (p(x) and p(y))"
    assert_same(model.truth(formula, batch={"D": rows}), theirs.value.float(), module)


def test_free_variables_get_a_dimension_each():
    module, people, films = Joined(2), torch.randn(3, 3), torch.randn(5, 3)
    model = model_of("domain Person\ndomain Film\npredicate likes(Person, Film)", likes=module)
    batch = {"Person": people, "Film": films}

    def likes():
        return predicate(module)(variable("x", people), variable("y", films))

    assert_same(model.truth("likes(X, Y)", batch=batch, over=["X", "Y"]), likes().value, module)
    assert_same(model.truth("likes(X, Y)", batch=batch, over=["Y", "X"]), likes().value.T, module)
    every = Forall(variable("x", people), likes()).value
    assert_same(model.truth("likes(X, Y)", batch=batch, over="Y"), every, module)
    some = Exists(variable("y", films), likes()).value
    assert_same(model.truth("exists y: likes(X, y)", batch=batch, over="X"), some, module)
