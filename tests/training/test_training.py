import random
from collections import Counter

import pytest
import torch
from torch import nn

import contreason
from contreason.rules.learning.rehearsal import Rehearsal
from contreason.training.optimiser import Adam


def test_plain_defaults_learn_the_exception_only_in_stages():
    def truths(curriculum):
        run = contreason.train("penguins.fol", curriculum, defaults="plain")
        return [belief.truth for belief in run.queries.values()]

    assert min(truths("completion")) > 0.9
    assert min(truths("baseline")) < 0.8


def test_rehearsal_redraws_its_share():
    rehearsal = Rehearsal(["new"], range(5), 0.5, random.Random(0))
    counts = Counter(unit for _ in range(4000) for unit in rehearsal.draw())
    assert counts.pop("new") == 4000
    assert all(abs(counts[old] - 2000) < 150 for old in range(5))


def test_recall_and_steps_of_a_handwritten_curriculum(write):
    kb = contreason.parse("one: p(a)\ntwo: q(a)\nthree: r(a)")
    write("c.toml", """[[stage]]\nrules = ["one", "two"]\nsteps = 3
        [[stage]]\nrules = ["three"]\nrecall = ["two"]""")  # fmt: skip
    modules, calls = {name: nn.Linear(8, 1) for name in "pqr"}, Counter()
    for name, module in modules.items():
        module.register_forward_hook(lambda m, *_, name=name: calls.update([name] * m.training))
    contreason.train(kb, "c.toml", predicates=modules, steps=10)
    assert calls == {"p": 3, "q": 10, "r": 7}


def test_our_adam_equals_torchs():
    ours, theirs = (nn.Parameter(torch.tensor([1.0, -2.0])) for _ in range(2))
    optimisers = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(5):
        theirs.grad = None
        for parameter, optimiser in zip((ours, theirs), optimisers, strict=True):
            (parameter**3).sum().backward()
            optimiser.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("keyword", ["rule", "default"])
def test_held_out_rows_change_nothing_that_is_learned(write, keyword):
    def trained(test_value):
        rows = f"a,p,1,train\nb,q,2,train\nc,q,4,train\nd,p,{test_value},test\n"
        write("t.csv", "name,kind,f,split\n" + rows)
        kb = contreason.parse(f"""domain T from "t.csv"\ndomain P = T where kind = p
            forall x in P: p(x)\nnot p(b)\nnot p(d)\n{keyword} p(X) -> r(X, Y)""")
        return contreason.train(kb, steps=30).ask("forall x, y: r(x, y)")

    near, far = trained(3), trained(3000)
    assert near.truth == far.truth
    assert near.held_out != far.held_out


def test_a_fact_with_a_probability_is_a_target():
    run = contreason.train(contreason.parse("0.3::stress(anna)\n0.8::stress(bob)\n0.6::rain"))
    truths = [run.ask(atom).truth for atom in ("stress(anna)", "stress(bob)", "rain")]
    assert truths == pytest.approx([0.3, 0.8, 0.6], abs=0.03)


def test_a_closed_predicate_is_false_unless_supported():
    kb = contreason.parse("""domain P = {a, b, c, d}
        closed predicate penguin(P), bird(P), pair(P, P)
        fact penguin(a)\nfact bird(b)\nfact pair(a, c)
        penguin(X) -> bird(X)\npair(X, Y) -> bird(Y)""")
    run = contreason.train(kb, defaults="plain", rehearsal=1, steps=300)
    assert [run.ask(f"bird({x})").truth > 0.5 for x in "abcd"] == [True, True, True, False]
    assert [run.ask(f"penguin({x})").truth > 0.5 for x in "abcd"] == [True, False, False, False]


def test_concepts_are_learned_through_arithmetic():
    kb = contreason.parse("""domain D = {a, b}\nconcept n(D) in 0..4\nconcept c(D) in {red, blue}
        fact n(a) = 1\nn(a) + n(b) = 4\nn(X) > 2 <-> c(X) = blue""")
    run = contreason.train(kb, rehearsal=1, steps=400)
    assert run.ask("n(b) = 3 and c(b) = blue and c(a) != c(b)").truth > 0.9


def test_a_large_domain_is_trained_in_minibatches():
    rows = torch.randn(50_000, 2, generator=torch.Generator().manual_seed(0))
    module, sizes = nn.Bilinear(2, 2, 1), []
    module.register_forward_hook(lambda _module, arguments, _: sizes.append(len(arguments[0])))
    kb = contreason.parse("domain D\npredicate r(D, D)\nr(X, Y) -> r(Y, X)")
    contreason.Model(kb, predicates={"r": module}, domains={"D": rows}).loss().backward()
    assert sizes
    assert max(sizes) <= 2**20


def test_minibatches_still_reach_a_rare_subdomain(write):
    rows = "".join(
        f"{'rare' if i < 10 else 'usual'},{(i < 10) * 3 + i % 7 / 7}\n" for i in range(3000)
    )
    write("t.csv", "kind,f\n" + rows)
    kb = contreason.parse("""domain T from "t.csv"
        domain Rare = T where kind = rare\ndomain Usual = T where kind = usual
        forall x in Rare: p(x)\nforall x in Usual: not p(x)""")
    run = contreason.train(kb, batch=32)
    assert run.ask("forall x: p(x) <-> x in Rare").held_out > 0.9


def test_mistakes_from_python_are_named():
    with pytest.raises(contreason.InputError, match="did you mean 'is_bird'"):
        contreason.Model("penguins.fol", predicates={"isbird": nn.Linear(8, 1)})
    with pytest.raises(contreason.InputError, match="250 individuals, but its tensor has 3"):
        contreason.Model("penguins.fol", domains={"Animal": torch.zeros(3, 8)})
    with pytest.raises(contreason.InputError, match=r"must return logits of shape \(200,\)"):
        contreason.Model("penguins.fol", predicates={"is_bird": nn.Linear(8, 2)}).loss()
    with pytest.raises(contreason.InputError, match="did you mean 'steps'"):
        contreason.train("penguins.fol", step=3)
    broken = torch.full((250, 8), torch.nan)
    with pytest.raises(contreason.InputError, match="the loss is nan at step 1"):
        contreason.train("penguins.fol", domains={"Animal": broken})


def test_a_guard_finds_its_one_witness_beyond_the_batch():
    kb = contreason.parse(
        "domain A = {a, b}\ndomain B = 1..500\nfixed predicate owns(A, B)\npredicate rich(A)\n"
        "owns(a, 377)\nrule forall x where (exists y: owns(x, y)): rich(x)\nnot rich(b)"
    )
    assert contreason.train(kb, "baseline", batch=2, steps=60).ask("rich(a)").truth > 0.9
