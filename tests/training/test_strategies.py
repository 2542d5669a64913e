import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch.nn import functional

import contreason
from contreason.concepts.buffer import Reservoir
from contreason.concepts.examples import Examples
from contreason.concepts.learners.learner import Learner, Outputs
from contreason.concepts.perception import Perception
from contreason.concepts.strategies.base import Replay, Step
from contreason.concepts.strategies.registry import strategy_named, with_options
from contreason.experiments.kinds import read_task
from contreason.settings import learners

LearnerSettings = with_options(learners.LearnerSettings)


def random_examples(count):
    images = torch.randint(256, (count, 2, 1, 28, 28), dtype=torch.uint8)
    digits = torch.randint(10, (count, 2, 1))
    return Examples(images, digits.sum((1, 2)), digits, torch.zeros(count, dtype=torch.long))


def learner_with(**settings):
    torch.manual_seed(0)
    return Learner(Perception("mnadd.fol", [None]), (1, 28, 28), LearnerSettings(**settings))


def sum_distribution(concepts):
    a, b = concepts.exp().unbind(1)
    sums = [sum(a[:, i] * b[:, y - i] for i in range(10) if 0 <= y - i < 10) for y in range(19)]
    return torch.stack(sums, 1)


@pytest.fixture
def step():
    learner, current, past = learner_with(), random_examples(5), random_examples(7)
    stored = torch.randn(7, 2, 10).log_softmax(-1)
    replay = Replay(past, learner(past), Outputs(stored, sum_distribution(stored).log()))
    return Step(learner, current, learner(current), replay)


def penalty(name, step, **settings):
    found = strategy_named(name)(LearnerSettings(alpha=3, beta=0.25, **settings)).penalty(step)
    return float(torch.as_tensor(found).detach())


def test_each_replay_penalty_is_its_formula(step):
    now, then = step.replay.outputs.concepts.detach(), step.replay.stored.concepts
    labels = -sum_distribution(now)[range(7), step.replay.examples.labels].log().mean()
    squares = (sum_distribution(now) - sum_distribution(then)).square().sum(1).mean()

    def divergence(first, second):
        pair = (torch.distributions.Categorical(logits=side) for side in (first, second))
        return torch.distributions.kl_divergence(*pair).sum(1).mean()

    expected = {
        "er": 0.25 * labels,
        "der": 3 * squares,
        "der++": 3 * squares + 0.25 * labels,
        "cool": 3 * divergence(then, now) + 0.25 * labels,
        "naive": 0,
        "restart": 0,
        "offline": 0,
    }
    for name, value in expected.items():
        assert penalty(name, step) == pytest.approx(float(value), rel=1e-4), name
    in_the_paper = 3 * divergence(now, then) + 0.25 * labels
    assert penalty("cool", step, kl="current_first") == pytest.approx(float(in_the_paper), rel=1e-4)


def test_the_paper_preset_distils_labels_by_kl_and_gives_der_plus_two_batches(step):
    examples, outputs, stored = vars(step.replay).values()
    step = replace(step, replay=Replay(examples[:6], outputs.rows(slice(6)), stored.rows(slice(6))))
    now, then = outputs.labels.detach(), stored.labels

    def found(name):
        settings = LearnerSettings(**read_task("mnadd-seq").settings_for("paper", name, {}))
        return strategy_named(name)(settings).penalty(step).item()

    def kl(rows):
        return functional.kl_div(now[rows], then[rows], reduction="batchmean", log_target=True)

    labels = functional.nll_loss(now[3:6], examples.labels[3:6])
    assert found("der") == pytest.approx(0.5 * kl(slice(6)).item(), rel=1e-4)
    assert found("der++") == pytest.approx((0.5 * kl(slice(3)) + labels).item(), rel=1e-4)


def perturb(learner):
    with torch.no_grad():
        for parameter in learner.parameters():
            parameter += 0.05 * torch.randn_like(parameter)


@pytest.mark.parametrize("labels", ["all", "earlier"])
def test_lwf_distils_the_model_of_the_stage_before(step, labels):
    settings = LearnerSettings(alpha=3, distilled_labels=labels)
    learner, strategy = step.learner, strategy_named("lwf")(settings)
    assert strategy.penalty(step) == 0
    strategy.end(learner, replace(step.examples, labels=torch.tensor([0, 1, 1, 0, 0])))
    kept = [*range(19)] if labels == "all" else sorted({0, 1, *step.examples.labels.tolist()})
    strategy.end(learner, step.examples)
    earlier = copy.deepcopy(learner).measure(step.examples)
    perturb(learner)
    outputs = learner(step.examples)
    then, now = (sum_distribution(o.concepts.detach())[:, kept].sqrt() for o in (earlier, outputs))
    then, now = then / then.sum(1, keepdim=True), now / now.sum(1, keepdim=True)
    found = strategy.penalty(Step(learner, step.examples, outputs, None))
    expected = 3 * (then * (then / now).log()).sum(1).mean().item()
    assert found.item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("fisher", ["empirical", "weighted"])
def test_ewc_weighs_drift_by_the_accumulated_fisher(step, fisher):
    learner, examples = step.learner, step.examples
    strategy = strategy_named("ewc")(LearnerSettings(ewc_lambda=2, ewc_gamma=0.5, fisher=fisher))
    before = copy.deepcopy(learner).eval()
    strategy.end(learner, examples)
    strategy.end(learner, examples)
    perturb(learner)
    expected = 0
    for row in range(5):
        before.zero_grad()
        likelihoods = sum_distribution(before(examples[row : row + 1]).concepts)
        likelihoods[0, examples.labels[row]].log().backward()
        pairs = zip(before.parameters(), learner.parameters(), strict=True)
        drift = sum((old.grad * (new - old)).square().sum().item() for old, new in pairs)
        weight = likelihoods[0, examples.labels[row]].item() if fisher == "weighted" else 1
        expected += weight * drift / 5
    assert strategy.penalty(step).item() == pytest.approx(2 * 1.5 * expected, rel=1e-3)


def test_ewc_remembers_digits_whose_pixels_are_then_permuted(write):
    """The case of Kirkpatrick et al. (2017), on scikit-learn's real digits of 8 by 8."""
    pixels, digits = load_digits(return_X_y=True)
    pixels = pixels[:, pixels.std(0) > 3]  # The corners are always blank.
    draws, rows = np.random.default_rng(0), []
    for stage in range(3):
        shuffled = pixels[stage::3, draws.permutation(pixels.shape[1])]
        rows += [
            [*row, digit, stage] for row, digit in zip(shuffled, digits[stage::3], strict=True)
        ]
    header = ",".join([*(f"a_{n}" for n in range(pixels.shape[1])), "y", "day"])
    np.savetxt("digits.csv", rows, "%d", ",", header=header, comments="")
    write(
        "d.fol", "domain D\nconcept digit(D) in 0..9\ninput a in D\nlabel y in 0..9\ny = digit(a)"
    )
    task = write("d.toml", 'knowledge = "d.fol"\nexamples = "digits.csv"\nstage_column = "day"')
    naive, ewc = (
        contreason.run_task(task, name, steps=60, smoothing=0, **options).details["accuracy_matrix"]
        for name, options in (("naive", {}), ("ewc", {"ewc_lambda": 100, "fisher_examples": 100}))
    )
    assert ewc[-1][0] > naive[-1][0] + 0.2
    assert sum(ewc[-1]) / 3 > sum(naive[-1]) / 3 + 0.05


def test_restart_draws_new_weights(step):
    before = copy.deepcopy(step.learner)
    strategy_named("restart")(LearnerSettings()).begin(step.learner, 1)
    assert not torch.equal(next(before.parameters()), next(step.learner.parameters()))


def test_the_fuzzy_layer_gives_the_sum_its_degree_and_trains_on_satisfaction():
    learner, examples = learner_with(semantics="fuzzy"), random_examples(6)
    outputs = learner(examples)
    degrees = sum_distribution(outputs.concepts)
    assert torch.allclose(outputs.labels.exp(), degrees, atol=1e-6)
    error = (1 - degrees[range(6), examples.labels]).square().mean().sqrt()
    assert learner.label_loss(outputs, examples).item() == pytest.approx(
        -(1 - error).log().item(), rel=1e-2
    )


def offer(buffer, examples):
    rows, slots = buffer.admit(len(examples))
    outputs = Outputs(examples.labels[:, None, None].float(), examples.labels[:, None].float())
    buffer.store(slots, examples[rows], outputs.rows(rows))


def test_the_reservoir_is_uniform():
    generator, counts = torch.Generator().manual_seed(0), torch.zeros(40)
    stream = Examples(torch.zeros(40, 1), torch.arange(40), torch.zeros(40, 1), torch.zeros(40))
    for _ in range(1000):
        buffer = Reservoir(10, generator)
        for start, stop in ((0, 3), (3, 25), (25, 26), (26, 40)):
            offer(buffer, stream[start:stop])
        counts[buffer.sample(99)[0].labels] += 1
    assert counts.sum() == 10_000
    # 39 degrees of freedom: a fair reservoir passes 73 once in a thousand seeds.
    assert ((counts - 250).square() / (250 * 0.75)).sum() < 73


def test_a_replayed_image_equals_the_stored_one_and_has_no_annotations():
    made = random_examples(30)
    examples = Examples(made.inputs, torch.arange(30), made.concepts, made.stages)
    buffer = Reservoir(8, torch.Generator().manual_seed(0))
    offer(buffer, examples)
    replayed, stored = buffer.sample(8)
    assert torch.equal(replayed.inputs, examples.inputs[replayed.labels])
    assert torch.equal(stored.labels[:, 0], replayed.labels.float())
    assert (replayed.concepts == -1).all()


def choosing(rows, replayed=None, replays=True):
    class Choosing(contreason.Strategy):
        def offered_rows(self, learner, examples):
            return rows(examples)

        def penalty(self, step):
            if step.replay is not None:
                replayed.append(step.replay.examples.labels.tolist())
            return 0.0

    Choosing.replays = replays
    return Choosing


@pytest.mark.parametrize("as_mask", [False, True])
def test_only_the_rows_that_a_strategy_offers_are_replayed(points, as_mask):
    def three_positives(examples):
        rows = examples.labels.nonzero()[:3, 0]
        return torch.isin(torch.arange(len(examples)), rows) if as_mask else rows

    replayed = []
    contreason.run_task(points, choosing(three_positives, replayed), steps=2)
    assert replayed == [[1, 1, 1]] * 2


@pytest.mark.parametrize(
    ("strategy", "settings", "message"),
    [
        (choosing(lambda _: None), {}, "gives no rows"),
        (choosing(lambda examples: examples), {}, "gives no rows"),
        (choosing(lambda examples: examples.labels.nonzero()), {}, "gives no rows"),
        (choosing(lambda examples: torch.tensor([len(examples)])), {}, "row numbers below"),
        (choosing(lambda _: slice(1), replays=False), {}, "replays = True"),
        (choosing(lambda _: slice(1)), {"store": "step"}, "store=stage"),
    ],
)
def test_rows_that_cannot_be_offered_are_refused(points, strategy, settings, message):
    with pytest.raises(contreason.InputError, match=message):
        contreason.run_task(points, strategy, steps=1, **settings)
