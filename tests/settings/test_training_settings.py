"""Each setting of `train`, and of a task on stories, has the effect that the docs give it."""

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import contreason


class Recorder(nn.Module):
    """A predicate of one logit for everyone, which keeps the rows of each training step."""

    def __init__(self, logit=0.0):
        super().__init__()
        self.logit, self.batches = nn.Parameter(torch.tensor(logit)), []

    def forward(self, rows):
        if self.training:
            self.batches.append(rows.detach().clone())
        return self.logit.expand(len(rows))


def recorded(knowledge, logit=0.0, **settings):
    module = Recorder(logit)
    contreason.train(knowledge, predicates={"bright": module}, **settings)
    return module


@pytest.fixture
def table(write):
    write("t.csv", "f\n" + "".join(f"{number}\n" for number in range(100)))
    return write("t.fol", 'domain T from "t.csv"\npredicate bright(T)\nbright(X)\n')


@pytest.fixture
def named(write):
    return write("named.fol", "domain T = {a, b}\npredicate bright(T)\nbright(X)\n")


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_the_first_step_is_as_long_as_the_learning_rate(table, rate):
    assert recorded(table, steps=1, learning_rate=rate).logit.item() == pytest.approx(rate, 1e-3)


@pytest.mark.parametrize("decay", [0.1, 0.5])
def test_weight_decay_holds_a_weight_where_it_balances_the_loss(table, decay):
    """The loss 1 − σ(w) falls with the slope σ(w) (1 − σ(w))."""
    logit = recorded(table, steps=150, learning_rate=0.05, weight_decay=decay).logit.detach()
    slope = logit.sigmoid() * (1 - logit.sigmoid())
    assert (decay * logit).item() == pytest.approx(slope.item(), abs=0.01)


def test_batch_limits_the_rows_of_a_step_and_each_step_draws_anew(table):
    batches = recorded(table, steps=5, batch=7).batches
    assert [len(rows) for rows in batches] == [7] * 5
    assert len(torch.cat(batches).unique()) > 14


@pytest.mark.parametrize(("holdout", "left"), [(0, 100), (0.4, 60)])
def test_holdout_is_the_share_of_rows_that_training_never_sees(table, holdout, left):
    assert len(torch.cat(recorded(table, steps=3, holdout=holdout).batches).unique()) == left


def test_the_seed_draws_the_held_out_rows_the_batches_and_the_embeddings(table, named):
    for knowledge, settings in ((table, {}), (table, {"holdout": 0, "batch": 7}), (named, {})):
        one, again, other = (
            recorded(knowledge, steps=1, seed=seed, **settings).batches[0] for seed in (1, 1, 2)
        )
        assert one.equal(again)
        assert not one.equal(other)


@pytest.mark.parametrize("length", [3, 11])
def test_embedding_is_the_length_of_a_name_s_or_an_image_s_vector(named, dots, length):
    for knowledge in (named, dots.domain):
        assert recorded(knowledge, steps=1, embedding=length).batches[0].shape[1] == length


def test_hidden_gives_the_widths_of_the_layers(table):
    contreason.train(table, steps=1, hidden=[5, 7], out="run")
    shapes = [sorted(own.shape) for own in load_file("run/weights.safetensors").values()]
    assert all(shape in shapes for shape in ([1, 5], [5, 7], [1, 7]))


def test_each_mean_has_its_own_exponent():
    truths, module = torch.tensor([0.1, 0.5, 0.9]), nn.Flatten(0)
    knowledge = contreason.parse("domain D\npredicate p(D)\nforall x: p(x)\nexists x: p(x)")
    own = {"predicates": {"p": module}, "domains": {"D": truths.logit()[:, None]}}
    model = contreason.Model(knowledge, **own, p_forall=3, p_exists=1, p_rules=5)

    def mean(values, p):
        return values.pow(p).mean() ** (1 / p)

    rules = torch.stack([1 - mean(1 - truths, 3), mean(truths, 1)])
    assert model.satisfaction().item() == pytest.approx(1 - mean(1 - rules, 5).item(), abs=1e-3)


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_rehearsal_is_the_share_of_steps_that_an_earlier_rule_is_in(write, share):
    knowledge = contreason.parse("one: bright(a)\ntwo: round(a)")
    write("c.toml", '[[stage]]\nrules = ["one"]\nsteps = 1\n[[stage]]\nrules = ["two"]\n')
    module = recorded(knowledge, curriculum="c.toml", steps=101, rehearsal=share)
    assert len(module.batches) - 1 == pytest.approx(100 * share, abs=15)


@pytest.fixture
def story_losses(write):
    story = (
        "1 Ann went to the shed.\n2 Bob went to the roof.\n3 Cy went to the yard.\n"
        "4 Ann went to the roof.\n5 Where is Ann? \troof\t4\n"
    )

    def losses(strategy="revision", **settings):
        found, data = [], write("stories.txt", story * 2)
        recipe = {"steps": 20, "stories": 1} | settings
        contreason.run_task(
            "babi-qa1", strategy, data=data, on_step=lambda at: found.append(at.loss), **recipe
        )
        return found

    return losses


@pytest.mark.parametrize("less", [{"hidden": [1]}, {"embedding": 1}, {"learning_rate": 1e-4}])
def test_a_narrow_or_slow_network_fits_a_story_less_well(story_losses, less):
    assert story_losses(**less)[-1] > 1.5 * story_losses()[-1]


def test_rehearsal_of_sentences_runs_from_none_to_all(story_losses):
    none, every = story_losses("none"), story_losses("all")
    assert story_losses("random", rehearsal=0) == none != every
    assert story_losses("random", rehearsal=1) == every


def test_the_steps_the_count_and_the_seed_of_stories(story_losses):
    one = story_losses(steps=3)
    assert len(one) == 4 * 3
    assert story_losses(steps=3, stories=2)[0] == pytest.approx(2 * one[0], rel=0.25)
    assert story_losses(steps=3, seed=1)[0] != one[0]
