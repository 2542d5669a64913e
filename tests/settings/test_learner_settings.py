"""Each setting of a task on examples has the effect that the docs give it."""

import math
from itertools import pairwise, product
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import contreason


class Undecided(nn.Module):
    """Gives every value the logit 0. Nothing but a strategy's penalty can move `probe`."""

    def __init__(self, shape, outputs):
        super().__init__()
        self.outputs, self.probe = outputs, nn.Parameter(torch.zeros(()))

    def forward(self, inputs):
        return torch.zeros(len(inputs), self.outputs)


def watched(task, **settings):
    """A run's steps and their losses, each stage's examples, and its final outputs on them."""
    seen = SimpleNamespace(steps=[], losses=[], stages=[], learned=[])

    class Spy(contreason.Strategy):
        replays = True

        def penalty(self, step):
            seen.steps.append(step)
            return 0.0

        def end(self, learner, examples):
            seen.stages.append(examples)
            seen.learned.append(learner.measure(examples))

    contreason.run_task(task, Spy, on_step=lambda at: seen.losses.append(at.loss), **settings)
    return seen


def losses(task, strategy, **settings):
    found = []
    contreason.run_task(task, strategy, on_step=lambda at: found.append(at.loss), **settings)
    return found


def label_likelihoods(step):
    return step.outputs.labels.detach()[range(len(step.examples)), step.examples.labels]


def annotation_loss(outputs, examples):
    """For a task with one concept."""
    rows = examples.annotated
    return -outputs.concepts.detach()[rows].gather(2, examples.concepts[rows]).mean().item()


def test_the_bottleneck_learns_labels_that_the_rules_get_wrong(points, write):
    write("points.fol", Path("points.fol").read_text().replace("side(a) =", "side(a) !="))
    bottleneck, logic = (
        contreason.run_task(points, "offline", model=model, steps=40).details["accuracy_matrix"][-1]
        for model in ("cbm", "logic")
    )
    assert min(bottleneck) > 0.85
    assert logic[0] < 0.7


def test_concept_weight_scales_the_loss_on_annotations(points):
    left = []
    for weight in (0, 0.5, 3):
        seen = watched(points, concept_weight=weight, smoothing=0, steps=10)
        step = seen.steps[0]
        expected = weight * annotation_loss(step.outputs, step.examples)
        assert seen.losses[0] + label_likelihoods(step).mean().item() == pytest.approx(
            expected, abs=1e-4
        )
        left.append(annotation_loss(seen.learned[0], seen.stages[0]))
    assert left[2] < left[0] / 2


def test_smoothing_pulls_the_concepts_towards_uniform(points):
    confidence = []
    for smoothing in (0, 0.3, 3):
        seen = watched(points, smoothing=smoothing, concept_weight=0, steps=30)
        step = seen.steps[0]
        expected = -label_likelihoods(step).mean() - smoothing * step.outputs.concepts.mean()
        assert seen.losses[0] == pytest.approx(expected.item(), abs=1e-4)
        confidence.append(seen.learned[0].concepts.exp().amax(-1).mean())
    assert all(more > less + 0.03 for more, less in pairwise(confidence))


@pytest.mark.parametrize("noise", [0, 0.5, 2])
def test_noise_is_on_the_logits_in_training_only(points, noise):
    seen = watched(points, encoder=Undecided, noise=noise, steps=5)
    gaps = torch.cat([step.outputs.concepts.diff() for step in seen.steps])
    assert gaps.std().item() == pytest.approx(noise * math.sqrt(2), rel=0.1)
    assert not seen.learned[0].concepts.diff().any()


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [
        ("cosine", [(1 + math.cos(math.pi * step / 6)) / 2 for step in range(6)]),
        ("exponential", [1, 1, 0.95, 0.95, 0.95**2, 0.95**2]),
    ],
)
def test_the_rate_follows_its_schedule_in_each_stage(points, schedule, shares):
    places = []

    class Push(contreason.Strategy):
        """Under a constant gradient, each of Adam's steps is as long as the rate."""

        def penalty(self, step):
            places.append(step.learner.encoder.probe.item())
            return -step.learner.encoder.probe

    recipe = {"schedule": schedule, "learning_rate": 0.1, "epochs": 3, "batch": 40}
    contreason.run_task(points, Push, encoder=Undecided, **recipe)
    moves = [after - before for before, after in pairwise(places)]
    assert moves == pytest.approx([0.1 * share for share in shares * 2][:-1], abs=1e-5)


@pytest.mark.parametrize(("batch", "extra"), [(1, 0), (1, 1), (4, 0), (4, 3)])
def test_a_step_has_a_batch_and_further_annotated_examples(points, batch, extra):
    seen = watched(points, batch=batch, annotated_batch=extra, annotations=24, steps=4)
    assert max(len(step.examples) for step in seen.steps) == batch + extra
    assert sum(len(examples.annotated) for examples in seen.stages) == 24
    for step in seen.steps:
        assert len(step.examples.annotated) >= min(extra, 2)


@pytest.mark.parametrize(("buffer", "replayed"), [(30, 7), (5, 5)])
def test_a_replay_is_a_batch_of_its_own_size_from_the_buffer(points, buffer, replayed):
    replays = [s.replay for s in watched(points, buffer=buffer, replay_batch=7, steps=2).steps]
    assert [len(replay.examples) for replay in replays[2:]] == [replayed] * 2


def test_store_decides_when_examples_enter_the_buffer_and_with_which_outputs(points):
    def stored(replay):
        return replay.stored.concepts.flatten().sort().values

    recipe = {"steps": 3, "annotated_batch": 0, "replay_batch": 1000}
    late = watched(points, store="stage", **recipe)
    assert [step.replay is None for step in late.steps] == [True] * 3 + [False] * 3
    assert stored(late.steps[3].replay).allclose(late.learned[0].concepts.flatten().sort().values)
    first, second, *_ = watched(points, store="step", **recipe).steps
    assert stored(second.replay).allclose(first.outputs.concepts.flatten().sort().values)


def test_a_high_temperature_leaves_nothing_to_distil(points):
    naive = losses(points, "naive", steps=10)
    assert losses(points, "lwf", temperature=1000, steps=10) == pytest.approx(naive, abs=1e-3)
    assert losses(points, "lwf", temperature=1, steps=10)[-1] > naive[-1] + 0.05


@pytest.mark.parametrize("count", [2, 5])
def test_the_fisher_information_is_from_so_many_examples(points, count):
    differentiated = []

    def encoder(shape, outputs):
        def record(module, _inputs, logits):
            if logits.requires_grad and not module.training:
                differentiated.append(len(logits) // 2)

        module = nn.Linear(shape[0], outputs)
        module.register_forward_hook(record)
        return module

    contreason.run_task(points, "ewc", encoder=encoder, fisher_examples=count, steps=1)
    assert sum(differentiated) == 2 * count


def test_holdout_and_split_seed_choose_the_training_rows_and_seed_does_not(points):
    def rows(**settings):
        stages = watched(points, steps=1, **settings).stages
        return {tuple(row) for own in stages for row in own.inputs.flatten(1).tolist()}

    usual = rows()
    assert len(usual) == pytest.approx(160 * 0.8, abs=10)
    assert len(rows(holdout=0.5)) == pytest.approx(160 * 0.5, abs=10)
    assert rows(seed=1) == usual != rows(split_seed=1)


def test_the_seed_draws_both_the_weights_and_the_batches(points):
    one, other = (watched(points, seed=seed, steps=1, learning_rate=1e-9) for seed in (0, 1))
    assert not one.steps[0].examples.inputs.equal(other.steps[0].examples.inputs)
    assert not one.learned[0].concepts.allclose(other.learned[0].concepts, atol=0.01)


@pytest.mark.parametrize(("logic", "either"), [("product", 0.75), ("lukasiewicz", 1)])
@pytest.mark.parametrize("p", [1, 4])
def test_a_fuzzy_label_is_the_p_mean_of_the_rules_in_the_chosen_logic(
    points, write, logic, either, p
):
    declarations = Path("points.fol").read_text().split("rule")[0]
    rules = "rule r: alike <-> side(a) = left\nside(a) = left or side(b) = left\n"
    write("points.fol", declarations + rules)
    recipe = {"semantics": "fuzzy", "logic": logic, "p_rules": p, "steps": 1}
    found = watched(points, encoder=Undecided, **recipe).steps[0].outputs.labels[0].exp()
    expected = 1 - ((0.5**p + (1 - either) ** p) / 2) ** (1 / p)
    assert found.tolist() == pytest.approx([expected] * 2, abs=1e-3)


def test_a_fuzzy_loss_is_the_p_mean_over_the_batch(points):
    recipe = {"semantics": "fuzzy", "noise": 2, "smoothing": 0, "concept_weight": 0, "steps": 1}
    for p in (1, 5):
        seen = watched(points, p_forall=p, **recipe)
        error = (1 - label_likelihoods(seen.steps[0]).exp()).pow(p).mean() ** (1 / p)
        assert seen.losses[0] == pytest.approx(-math.log(1 - error), abs=1e-3)


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_images_are_shifted_in_training_only(dots, shift):
    places = {True: set(), False: set()}

    class Eye(Undecided):
        def forward(self, images):
            places[self.training].update(map(tuple, images[:, 0].nonzero()[:, 1:].tolist()))
            return super().forward(images)

    contreason.run_task(dots.task, "naive", encoder=Eye, image_size=16, shift=shift, steps=40)
    assert places[True] == set(product(range(8 - shift, 9 + shift), repeat=2))
    assert places[False] == {(8, 8)}
