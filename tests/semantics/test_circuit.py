import random
from collections import Counter
from itertools import product

import pytest
import torch

import contreason
from tests import brute_force
from tests.random_formulas import evaluate, random_formula, text

HEADER = """domain Image
input a, b in Image
concept c(Image) in 0..2
predicate p(Image)
label y in 0..4
label z
"""
INPUTS = ["a", "b"]
WORLDS = brute_force.worlds(
    {("c", i): range(3) for i in INPUTS}
    | {("p", i): (False, True) for i in INPUTS}
    | {("y",): range(5), ("z",): (False, True)}
)


def inputs_of(world):
    return tuple(world[symbol, i] for symbol in "cp" for i in INPUTS)


def weight(world, logits):
    concepts, predicates = logits["c"].softmax(-1), logits["p"].sigmoid()
    result = 1
    for place, name in enumerate(INPUTS):
        truth = predicates[:, place] if world["p", name] else 1 - predicates[:, place]
        result = result * concepts[:, place, world["c", name]] * truth
    return result


def assert_same(found, expected, logits):
    assert torch.allclose(found, expected, atol=1e-6, rtol=0)
    mix = torch.linspace(1, 2, found.numel(), dtype=found.dtype).view(found.shape)
    inputs = list(logits.values())
    anchor = sum(tensor.sum() for tensor in inputs)
    gradients = (
        torch.autograd.grad((value * mix).sum() + anchor, inputs, retain_graph=True)
        for value in (found, expected)
    )
    for one, other in zip(*gradients, strict=True):
        assert torch.allclose(one, other, atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(80))
def test_probabilities_and_gradients_equal_brute_force(seed):
    generator = random.Random(seed)

    def leaf(variables):
        one, other = (generator.choice([*variables, *INPUTS]) for _ in range(2))
        if generator.random() < 0.5:
            return generator.choice([("atom", "p", one), ("atom", "p", one), ("atom", "z")])
        total = (generator.choice("++-*"), ("atom", "c", one), ("atom", "c", other))
        target = generator.choice([("atom", "y"), generator.randrange(4)])
        return ("compare", generator.choice(["=", "=", "!=", "<", ">="]), total, target)

    rules = [random_formula(generator, leaf, seed % 4) for _ in range(1 + seed % 2)]
    models = [w for w in WORLDS if all(evaluate(rule, w, INPUTS) for rule in rules)]
    kb = contreason.parse(HEADER + "\n".join(map(text, rules)))
    if not models:
        with pytest.raises(contreason.InputError, match=r"contradict|cannot hold"):
            contreason.Circuit(kb)
        return
    circuit = contreason.Circuit(kb)
    torch.manual_seed(seed)
    logits = {n: torch.randn(3, *s).double().requires_grad_() for n, s in circuit.inputs.items()}
    sharing = Counter(map(inputs_of, models))
    shares = torch.stack([weight(w, logits) / sharing[inputs_of(w)] for w in models])

    def probability(event):
        chosen = torch.tensor([float(bool(event(w))) for w in models], dtype=torch.double)
        return chosen @ shares / shares.sum(0)

    assert_same(circuit.log_probability(logits).exp(), shares.sum(0), logits)
    cells = [(y, z) for y in range(5) for z in (False, True)]
    joint = [probability(lambda w, cell=cell: (w["y",], w["z",]) == cell) for cell in cells]
    assert_same(circuit(logits).exp().flatten(1), torch.stack(joint, 1), logits)
    y, z = generator.choice(cells)
    given = {"y": torch.full((3,), y), "z": [z] * 3}
    assert_same(circuit.log_probability(logits, given).exp(), joint[cells.index((y, z))], logits)
    query = random_formula(generator, leaf, 2)
    expected = probability(lambda w: evaluate(query, w, INPUTS) and w["y",] == y)
    found = circuit.log_probability(logits, {"y": given["y"]}, formula=text(query))
    assert_same(found.exp(), expected, logits)
    best = circuit.predict(logits)
    chosen = torch.stack(joint, 1)[range(3), best["y"] * 2 + best["z"]]
    assert torch.allclose(chosen, torch.stack(joint, 1).amax(1))


@pytest.mark.parametrize("file", ["mnadd", "addition-4", "sudoku-4"])
def test_gradients_are_finite_and_useful_at_extreme_logits(file):
    circuit = contreason.Circuit(file)
    torch.manual_seed(0)
    (shape,) = circuit.inputs.values()
    logits = torch.nn.functional.one_hot(torch.randint(4, (16, *shape[:-1])), shape[-1]) * 400.0
    logits = (logits - 200).requires_grad_()
    loss = circuit.loss(logits, torch.full((16,), 17) if circuit.labels else None)
    loss.backward()
    assert 399 < loss < 1e5
    assert logits.grad.isfinite().all()
    assert logits.grad.abs().sum() > 1


def test_fifteen_digits_add_up_and_sudoku_has_288_solutions():
    a, b = 914_265_358_979_323, 271_828_182_845_904
    digits = torch.tensor([[int(digit) for digit in f"{a}{b}"]] * 2)
    logits = torch.nn.functional.one_hot(digits, 10) * 50.0
    right, wrong = contreason.Circuit("addition-15").log_probability(logits, [a + b, a + b + 1])
    assert right > -1e-4
    assert wrong < -40
    uniform = contreason.Circuit("sudoku-4").log_probability(torch.zeros(1, 4, 4, 4).double())
    assert uniform.exp().item() * 4**16 == pytest.approx(288)


def test_a_large_label_has_the_distribution_of_the_sum():
    logits = torch.randn(2, 4, 10, dtype=torch.double)
    tens_a, ones_a, tens_b, ones_b = logits.softmax(-1).unbind(1)
    a, b = (
        (t[:, :, None] * o[:, None]).flatten(1) for t, o in ((tens_a, ones_a), (tens_b, ones_b))
    )
    sums = (torch.arange(100)[:, None] + torch.arange(100)).flatten()
    expected = a.new_zeros(2, 199).index_add(1, sums, (a[:, :, None] * b[:, None]).flatten(1))
    assert torch.allclose(contreason.Circuit("addition-2")(logits).exp(), expected)


def test_inputs_by_atom_summed_predicates_and_probabilistic_facts():
    kb = contreason.parse(
        "domain I\ninput a in I\npredicate red(I), ripe(I), noise\nlabel eat in {yes, no}\n"
        "fact 0.1::noise\nripe(a) <-> (red(a) xor noise)\neat = yes <-> ripe(a)"
    )
    circuit = contreason.Circuit(kb, inputs=["red"])
    logits = {"red(a)": torch.tensor([[0.8]]).logit()}
    assert circuit.log_probability(logits, ["yes"]).exp().item() == pytest.approx(0.74)
    assert circuit.predict(logits)["eat"].tolist() == [0]


@pytest.mark.parametrize(
    ("logits", "labels", "says"),
    [
        (torch.zeros(4, 20), None, r"shape \(batch, 2, 10\), not \(4, 20\)"),
        ({"digit(a)": torch.zeros(4, 10)}, None, r"no logits for digit\(b\)"),
        ({"digit": torch.zeros(4, 2, 10), "digt": torch.zeros(4)}, None, "did you mean 'digit'"),
        (torch.zeros(4, 2, 10), torch.zeros(4, 1), r"shape \(4,\)"),
        (torch.zeros(1, 2, 10), torch.tensor([19]), "never has the value 19"),
        (torch.zeros(1, 2, 10), torch.tensor([0.5]), "never has the value 0.5"),
        (torch.zeros(1, 2, 10), {"total": [1]}, "no label 'total'"),
    ],
)
def test_wrong_tensors_are_refused(logits, labels, says):
    with pytest.raises(contreason.InputError, match=says):
        contreason.Circuit("mnadd").log_probability(logits, labels)


def test_too_many_labels_to_list():
    with pytest.raises(contreason.InputError, match="19,999 values"):
        contreason.Circuit("addition-4")(torch.zeros(1, 8, 10))


def test_unlisted_labels_are_those_of_the_likeliest_inputs_that_have_any():
    rules = (
        "input a[0..3] in I\nlabel n in -7..30000, odd\nodd <-> d(a[0]) = 1\nd(a[1]) != d(a[2])\n"
    )
    rules += "sum(i in 0..3: d(a[i]) * 12^(3 - i)) - 7 = n"
    circuit = contreason.Circuit(contreason.parse(f"domain I\nconcept d(I) in 0..2\n{rules}"))
    logits = torch.randn(40, 4, 3, generator=torch.Generator().manual_seed(0))
    allowed = torch.tensor([d for d in product(range(3), repeat=4) if d[1] != d[2]])
    best = allowed[logits[:, range(4), allowed].sum(2).argmax(1)]
    found = circuit.predict(logits)
    assert found["n"].equal(best @ 12 ** torch.arange(3, -1, -1) - 7)
    assert found["odd"].equal((best[:, 0] == 1).long())
