"""Stacks, traces and blocks of pairs give what the plain walk gives, and its gradients."""

import pytest
import torch

import contreason
from contreason.models import activation, pairs, perceptron
from contreason.models.stacks import Stacks
from contreason.rules.learning import stacked_targets
from contreason.semantics.exact import chains
from contreason.semantics.fuzzy import tracing
from contreason.semantics.fuzzy.layers import Layers
from contreason.semantics.grounding import stacking

DECLARED = """
domain D = {a, b, c, d, e}
fixed predicate near(D, D), far(D, D), some(D)
some(a)
some(c)
near(a, b)
near(b, c)
near(e, c)
"""
RULES = [
    "p{i}(X) and not p{j}(X) -> p0(X)",
    "[weight = {w}]: forall x: exists y: r{i}(x, y) xor (r{j}(y, x) or p{i}(a))",
    "[p = 12]: forall x, y where near(x, y): r{i}(y, x) <-> p{j}(x)",
    "forall x where some(x): exists y where y != x: r{i}(x, y) and not near(y, x)",
    "forall x: exists y where near(x, y): r{i}(x, y)",
    "forall x, y where far(x, y): r{i}(x, y)",
    "[p = 2..6]: forall x: r{i}(x, x) or s{i}",
    "s{i} -> not s{j}",
    "p{i}(b) or r{j}(c, b)",
]
FACTS = "not r{i}(a, b)\nnot r{i}(c, a)\n0.3::p{i}(e)"


def knowledge(count, *statements):
    lines = [f"predicate p{i}(D), r{i}(D, D), s{i}" for i in range(count)]
    for i in range(count):
        lines += [text.format(i=i, j=(i + 1) % count // 2, w=1 + i % 2) for text in statements]
    return DECLARED + "\n".join(lines)


def rules(count):
    return knowledge(count, *(f"rule {rule}" for rule in RULES), FACTS)


def outcome(kb, order=1, **settings):
    model = contreason.Model(kb, **settings).double()
    loss, weights = model.loss(progress=0.5), list(model.parameters())
    found = torch.autograd.grad(loss, weights, allow_unused=True, create_graph=order > 1)
    if order > 1:
        size = sum(some.square().sum() for some in found if some is not None)
        found = torch.autograd.grad(size, weights, allow_unused=True)
    return loss, model.satisfaction(), found


@pytest.fixture
def compare(monkeypatch):
    def run(kb, fast, **settings):
        used, original = [], getattr(*fast)
        monkeypatch.setattr(*fast, lambda *given: used.append(1) or original(*given))
        ours, count = outcome(kb, **settings), len(used)
        for module in (stacking, stacked_targets):
            monkeypatch.setattr(module, "LEAST_STACKED", 10**9)
        monkeypatch.setattr(tracing, "_LEAST_CLAUSES", 10**9)
        monkeypatch.setattr(perceptron, "_FEW_PAIRS", 10**9)
        torch.testing.assert_close(ours, outcome(kb, **settings), atol=1e-6, rtol=1e-5)
        assert 0 < count == len(used)

    return run


@pytest.mark.parametrize(
    "settings",
    [{}, {"logic": "lukasiewicz", "hidden": (4, 3)}, {"semantics": "exact", "hidden": ()}],
)
def test_stacked_rules(compare, settings):
    compare(contreason.parse(rules(8)), (Stacks, "logits"), **settings)


@pytest.mark.parametrize("order", [1, 2])
def test_traced_rules(compare, order):
    compare(contreason.parse(rules(2)), (Layers, "__call__"), order=order)


@pytest.mark.parametrize(
    ("count", "fast"), [(9, (stacked_targets._Stack, "loss")), (3, (Layers, "__call__"))]
)
def test_rules_that_the_closure_partly_settles(compare, count, fast):
    statements = ["default forall x where some(x): p{i}(x)", "not p{j}(c)", "r{i}(a, b)", "s{j}"]
    statements += ["rule p{i}(X) -> r{i}(X, d) or not s{i}", "rule r{i}(X, b) -> not r{i}(b, X)"]
    compare(contreason.parse(knowledge(count, *statements)), fast)


def test_stacked_targets_on_rows_of_features(compare, monkeypatch, tmp_path):
    monkeypatch.setattr(torch, "randn", lambda shape, generator: torch.ones(shape))
    (tmp_path / "rows.csv").write_text("x,k\n" + "".join(f"{i},k{i % 3}\n" for i in range(20)))
    lines = ['domain T from "rows.csv"', *(f'domain K{k} = T where k = "k{k}"' for k in range(3))]
    for i in range(9):
        lines += [f"predicate p{i}(T)", f"default forall x in K{i % 3}: p{i}(x)"]
        lines += [f"default forall x in K{(i + 1) % 3}: not p{i}(x)"]
    (tmp_path / "rows.fol").write_text("\n".join(lines))
    compare(tmp_path / "rows.fol", (stacked_targets._Stack, "loss"))


def test_a_stack_on_a_sample(compare):
    kb = knowledge(8, "rule forall x: exists y where y != x: r{i}(x, y) and p{j}(y)")
    compare(contreason.parse(kb), (Stacks, "logits"), batch=2)


def test_a_nan_in_a_stack_names_its_predicate():
    model = contreason.Model(contreason.parse(knowledge(8, "rule p{i}(X) -> r{i}(X, X)")))
    model._networks.perceptron("r5").bias.data.fill_(torch.nan)
    with pytest.raises(contreason.InputError, match="'r5' gives NaN"):
        model.loss()


def test_a_sampled_rule_is_drawn_anew_at_each_step():
    model = contreason.Model(contreason.parse(knowledge(3, "rule p{i}(X) -> r{i}(X, X)")), batch=2)
    assert len({model.loss().item() for _ in range(4)}) > 1


@pytest.mark.parametrize(("hidden", "order"), [((16,), 1), ((16,), 2), ((40, 12), 1), ((5, 3), 2)])
@pytest.mark.parametrize("most_kept", [0, 2**30])
def test_blocks_of_pairs(compare, monkeypatch, hidden, order, most_kept):
    monkeypatch.setattr(pairs, "_BLOCK", 2**13)
    monkeypatch.setattr(pairs, "_REUSED_BLOCK", 2**13)
    monkeypatch.setattr(pairs, "_MOST_KEPT", most_kept)
    kb = contreason.parse(f"""
        domain D = {{{", ".join(f"d{i}" for i in range(70))}}}
        predicate r(D, D), t(D, D, D)
        concept c(D, D) in {{u, v, w}}
        rule [p = 5]: forall x, y: r(x, y) and c(y, x) = v -> r(y, x) or t(x, d1, y)
    """)
    compare(kb, (perceptron, "on_pairs"), hidden=hidden, order=order)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float, 2e-7), (torch.double, 1e-15)])
def test_elu_of_many_sums(dtype, error):
    def derivatives(elu):
        extremes = torch.tensor([-1e30, -200, 1e30, -torch.inf, torch.nan])
        sums = torch.cat([torch.linspace(-20, 3, 5000), extremes]).to(dtype).requires_grad_()
        units = elu(sums + 0)
        (slopes,) = torch.autograd.grad(units.sum(), sums, create_graph=True)
        return units, slopes[:-1], torch.autograd.grad(slopes.sum(), sums)[0][:-1]

    ours, theirs = derivatives(activation.elu), derivatives(torch.nn.functional.elu)
    assert ours[0].grad_fn.name() != theirs[0].grad_fn.name()
    torch.testing.assert_close(ours, theirs, atol=error, rtol=0, equal_nan=True)


def test_pairs_with_sums_too_large_for_an_exponential():
    left, right = torch.tensor([[200.0], [-1]]), torch.tensor([[-199.0], [0]])
    table = pairs.on_pairs(left, right, [torch.ones(1, 1), torch.zeros(1)])
    torch.testing.assert_close(table, torch.nn.functional.elu(left[:, None] + right))


def test_each_stacked_rule_keeps_its_own_truth_in_a_run(monkeypatch):
    kb = contreason.parse(knowledge(9, "rule p{i}(X) -> r{i}(X, X)", "rule exists x: p{i}(x)"))
    ours = contreason.train(kb, steps=4).stages[-1].truths
    monkeypatch.setattr(stacking, "LEAST_STACKED", 10**9)
    plain = contreason.train(kb, steps=4).stages[-1].truths
    assert list(ours) == list(plain)
    assert ours == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("file", ["addition-2", "sudoku-4"])
def test_layers_of_several_levels(monkeypatch, file):
    def outcome():
        chains.chain_of.cache_clear()
        circuit = contreason.Circuit(file)
        shape, draws = (5, *next(iter(circuit.inputs.values()))), torch.Generator().manual_seed(0)
        logits = (40 * torch.randn(shape, generator=draws, dtype=torch.double)).requires_grad_()
        found = circuit(logits) if circuit.labels else circuit.log_probability(logits)
        gradient = torch.autograd.grad(found.sum(), logits)
        return found, gradient

    ours, used = outcome(), []
    monkeypatch.setattr(
        chains, "cuts_of", lambda d, depth: used.append(1) or [*range(depth), len(d.sizes)]
    )
    torch.testing.assert_close(ours, outcome())
    chains.chain_of.cache_clear()
    assert used
