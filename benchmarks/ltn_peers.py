"""LTNtorch's seven examples, written anew with its classes and its notebooks' sizes and schedules.

Each function trains one, and gives its figure. `boost` multiplies the notebook's learning rate.
"""

from itertools import islice, pairwise

import ltn
import torch
from ltn import fuzzy_ops as ops
from torch import nn

Not, And = ltn.Connective(ops.NotStandard()), ltn.Connective(ops.AndProd())
Implies = ltn.Connective(ops.ImpliesReichenbach())
Iff = ltn.Connective(ops.Equiv(ops.AndProd(), ops.ImpliesReichenbach()))
Forall = ltn.Quantifier(ops.AggregPMeanError(p=2), "f")
Exists = ltn.Quantifier(ops.AggregPMean(p=2), "e")
together = ops.SatAgg()
STEPS = {
    "binary": 1000,
    "iris": 1000,
    "crabs": 1500,
    "regression": 3000,
    "clustering": 1000,
    "smokers": 1000,
}


def perceptron(*sizes, dropout=0):
    layers = []
    for pair in pairwise(sizes):
        layers += [nn.Linear(*pair), nn.ELU(), *[nn.Dropout(dropout)] * bool(dropout)]
    return nn.Sequential(*layers[: -2 if dropout else -1])


def lenet():
    layers = [nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    for pair in pairwise([256, 100, 84]):
        layers += [nn.Linear(*pair), nn.BatchNorm1d(pair[1]), nn.Tanh()]
    network = nn.Sequential(*layers, nn.Linear(84, 10))
    for layer in (layer for layer in network if isinstance(layer, nn.Conv2d | nn.Linear)):
        is_linear = isinstance(layer, nn.Linear)
        (nn.init.xavier_uniform_ if is_linear else nn.init.kaiming_uniform_)(layer.weight)
        nn.init.normal_(layer.bias)
    return network


def batches(size, *tensors):
    """Shuffled epochs, without end."""
    while True:
        for rows in torch.randperm(len(tensors[0])).split(size):
            yield [tensor[rows] for tensor in tensors]


def maximise(satisfaction, weights, rate, steps):
    """`steps` has the arguments of each call of `satisfaction`."""
    optimiser = torch.optim.Adam(weights, rate)
    for arguments in steps:
        optimiser.zero_grad()
        (1 - satisfaction(*arguments)).backward()
        optimiser.step()


def holds_of(rows, predicate, *others, negated=False):
    x = ltn.Variable("x", rows)
    return Forall(x, Not(predicate(x, *others)) if negated else predicate(x, *others))


def binary(train, test, boost):
    network = perceptron(2, 16, 16, 1)
    inside = ltn.Predicate(func=lambda x: network(x).sigmoid())

    def satisfaction(x, y):
        return together(holds_of(x[y == 1], inside), holds_of(x[y == 0], inside, negated=True))

    steps = islice(batches(64, *train), STEPS["binary"])
    maximise(satisfaction, network.parameters(), 1e-3 * boost, steps)
    return ((network(test[0])[:, 0] > 0) == test[1]).float().mean().item()


def iris(train, test, boost):
    network = perceptron(4, 16, 16, 8, 3, dropout=0.2)
    has = ltn.Predicate(func=lambda x, label: (network(x).softmax(1) * label).sum(1))
    labels = [ltn.Constant(row) for row in torch.eye(3)]

    def satisfaction(x, y):
        return together(*(holds_of(x[y == n], has, label) for n, label in enumerate(labels)))

    steps = islice(batches(64, *train), STEPS["iris"])
    maximise(satisfaction, network.parameters(), 1e-3 * boost, steps)
    return (network.eval()(test[0]).argmax(1) == test[1]).float().mean().item()


def crabs(train, test, boost):
    """The labels are four columns: blue, orange, male and female."""
    network = perceptron(5, 16, 16, 8, 4)
    has = ltn.Predicate(func=lambda x, label: (network(x).sigmoid() * label).sum(1))
    labels = [ltn.Constant(row) for row in torch.eye(4)]

    def satisfaction(rows, y):
        x = ltn.Variable("x", rows)
        stated = [holds_of(rows[y[:, n] == 1], has, label) for n, label in enumerate(labels)]
        pairs = labels[:2], labels[2:]
        return together(*stated, *(Forall(x, Not(And(has(x, a), has(x, b)))) for a, b in pairs))

    steps = islice(batches(64, *train), STEPS["crabs"])
    maximise(satisfaction, network.parameters(), 1e-3 * boost, steps)
    return ((network(test[0]) > 0) == test[1]).float().mean().item()


def regression(train, test, boost):
    price = ltn.Function(network := perceptron(6, 8, 8, 1))
    equal = ltn.Predicate(func=lambda u, v: (-0.05 * (u - v).norm(dim=1)).exp())

    def satisfaction(rows, prices):
        x, y = ltn.diag(ltn.Variable("x", rows), ltn.Variable("y", prices))
        return Forall([x, y], equal(price(x), y)).value

    steps = islice(batches(64, *train), STEPS["regression"])
    maximise(satisfaction, network.parameters(), 5e-4 * boost, steps)
    return (network(test[0])[:, 0] - test[1]).square().mean().sqrt().item()


def clustering(points, boost):
    network = perceptron(2, 16, 16, 16, 4)
    within = ltn.Predicate(func=lambda x, c: (network(x).softmax(1) * c).sum(1))
    x, y, c = ltn.Variable("x", points), ltn.Variable("y", points), ltn.Variable("c", torch.eye(4))

    def of_pairs(body, test):
        def guard(x, y):
            return test((x.value - y.value).norm(dim=1))

        return Forall([c, x, y], body, cond_vars=[x, y], cond_fn=guard, p=4)

    def satisfaction(p):
        return together(
            Forall(x, Exists(c, within(x, c), p=p), p=4),
            Forall(c, Exists(x, within(x, c), p=p), p=4),
            of_pairs(Iff(within(x, c), within(y, c)), lambda apart: apart < 0.2),
            of_pairs(Not(And(within(x, c), within(y, c))), lambda apart: apart > 1),
        )

    steps = ([1 if step <= 100 else 6] for step in range(STEPS["clustering"]))
    maximise(satisfaction, network.parameters(), 1e-3 * boost, steps)
    return satisfaction(6).item()


def smokers(friendships, strangers, smoking, ill, examined, boost):
    """The first two are (pairs, 2), and the others masks over the people."""
    people = nn.Parameter(torch.rand(len(smoking), 5))
    networks = nn.ModuleList(perceptron(width, 16, 16, 1) for width in (5, 5, 10))
    smokes, cancer, friends = (
        ltn.Predicate(func=lambda *rows, of=network: of(torch.cat(rows, 1)).sigmoid())
        for network in networks
    )

    def of_pairs(pairs, negated):
        x, y = ltn.diag(
            *(ltn.Variable(n, people[ids]) for n, ids in zip("xy", pairs.T, strict=True))
        )
        return Forall([x, y], Not(friends(x, y)) if negated else friends(x, y))

    def satisfaction(p):
        x, y = ltn.Variable("x", people * 1), ltn.Variable("y", people * 1)
        return together(
            of_pairs(friendships, False),
            of_pairs(strangers, True),
            holds_of(people[smoking], smokes),
            holds_of(people[~smoking], smokes, negated=True),
            holds_of(people[ill], cancer),
            holds_of(people[examined & ~ill], cancer, negated=True),
            Forall(x, Not(friends(x, x)), p=5),
            Forall([x, y], Implies(friends(x, y), friends(y, x)), p=5),
            Forall(x, Exists(y, friends(x, y), p=p)),
            Forall([x, y], Implies(And(friends(x, y), smokes(x)), smokes(y))),
            Forall(x, Implies(smokes(x), cancer(x))),
            Forall(x, Implies(Not(smokes(x)), Not(cancer(x)))),
        )

    steps = ([1 if step <= 200 else 6] for step in range(STEPS["smokers"]))
    maximise(satisfaction, [people, *networks.parameters()], 1e-3 * boost, steps)
    return satisfaction(6).item()


def addition(train, test, steps, size, boost):
    """Each has images, (pairs, 2, 1, 28, 28), and sums. p rises from 1 to 6 in four parts."""
    network = lenet()
    # The network sees each image once, although LTNtorch would repeat it for each digit.
    chances = ltn.Function(func=lambda images: network(images).softmax(1))
    is_digit = ltn.Predicate(func=lambda found, digit: found.gather(1, digit))
    first, second = (ltn.Variable(name, torch.arange(10)) for name in ("first", "second"))

    def satisfaction(step, images, sums):
        columns = {"x": images[:, 0], "y": images[:, 1], "n": sums}
        x, y, n = ltn.diag(*(ltn.Variable(name, rows) for name, rows in columns.items()))
        some_digits = Exists(
            [first, second],
            And(is_digit(chances(x), first), is_digit(chances(y), second)),
            cond_vars=[first, second, n],
            cond_fn=lambda a, b, n: a.value + b.value == n.value,
            p=[1, 2, 4, 6, 6][5 * step // steps],
        )
        return Forall([x, y, n], some_digits).value

    numbered = (
        (step, *batch) for step, batch in zip(range(steps), batches(size, *train), strict=False)
    )
    maximise(satisfaction, network.parameters(), 1e-3 * boost, numbered)
    return share_of_right_sums(network, *test)


@torch.no_grad()
def share_of_right_sums(network, images, sums):
    digits = torch.cat([network.eval()(some).argmax(1) for some in images.flatten(0, 1).split(512)])
    return (digits.view(-1, 2).sum(1) == sums).float().mean().item()
