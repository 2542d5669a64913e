"""Drawn examples, held against the programs written out in Python."""

from collections import Counter
from itertools import product

import pytest

import contreason

MAZE = """input cell[0..1][0..2] in Image
label open
fixed predicate beside(Image, Image)
fact forall r, c in 0..1: beside(cell[r][c], cell[r][c + 1])
fact forall c: beside(cell[0][c], cell[1][c])
define reach(cell[0][0]) if digit(cell[0][0]) = 1
define reach(Y) if reach(X) and (beside(X, Y) or beside(Y, X)) and digit(Y) = 1
rule open <-> reach(cell[1][2])
"""


def number(digits, base=10):
    return sum(digit * base**place for place, digit in enumerate(digits))


def test_long_sums_use_every_training_image_once_and_no_other(task, drawn):
    (stage,) = drawn(task("mnadd-15.fol"))
    assert stage.labels == [number(d[:15]) + number(d[15:]) for d in stage.digits]
    assert sorted(stage.serials) == list(range(1200))


def test_stages_share_out_the_images_and_each_has_its_own_program(task, drawn):
    stages = """stage = [{ where = "sum > 9" }, { knowledge = "mnadd-4.fol", replaces = true },
        { knowledge = "mnless.fol", replaces = true }]"""
    one, four, less = drawn(task("mnadd.fol", stages), split="validation")
    assert one.labels == [*map(sum, one.digits)]
    assert min(one.labels) == 10
    assert four.labels == [number(d[:4]) + number(d[4:]) for d in four.digits]
    assert less.labels == [a < b for a, b in less.digits]
    serials = one.serials + four.serials + less.serials
    assert len(set(serials)) == len(serials) > 450
    assert max(serials) < 600


def test_only_inputs_with_exactly_one_label_are_drawn(task, drawn):
    rules = "input a[0..5] in Image\nlabel n in 0..63\ndigit(a[0]) != digit(a[1])\n"
    rules += "digit(a[5]) = 1 or digit(a[4]) = 1 or digit(a[3]) = 1\n"
    rules += "digit(a[2]) = 1 -> sum(i: 2^i * digit(a[i])) = n"
    (stage,) = drawn(task(rules, 'draw = "random"\nexamples = { train = 300 }', range(2)))
    assert stage.labels == [number(d, 2) for d in stage.digits]
    assert all(d[0] != d[1] and d[2] and any(d[3:]) for d in stage.digits)


def test_balanced_labels_of_a_recursive_program_are_uniform_within_each(task, drawn):
    def is_open(d):
        return d[0] and d[5] and any(d[i] and d[j] for i, j in ((1, 2), (1, 4), (3, 4)))

    with pytest.warns(UserWarning, match="some training images in several examples"):
        (stage,) = drawn(task(MAZE, 'draw = "balanced"\nexamples = { train = 1600 }', range(2)))
    assert stage.labels == [bool(is_open(d)) for d in stage.digits]
    assert sum(stage.labels) == 800
    counts = Counter(tuple(d) for d in stage.digits if is_open(d))
    assert counts.keys() == set(filter(is_open, product(range(2), repeat=6)))
    assert 70 < min(counts.values()) < max(counts.values()) < 130


def test_invalid_latin_squares_are_near_misses(task, drawn):
    def clashes(d):
        pairs = ((i, j) for i in range(9) for j in range(i) if d[i] == d[j])
        return sum(i // 3 == j // 3 or i % 3 == j % 3 for i, j in pairs)

    rules = """input x[0..2][0..2] in Image\nlabel valid\nvalid <-> forall i, j, k where j < k:
        digit(x[i][j]) != digit(x[i][k]) and digit(x[j][i]) != digit(x[k][i])"""
    (stage,) = drawn(task(rules, 'draw = "near_misses"', range(1, 4)))
    assert stage.labels == [not clashes(d) for d in stage.digits]
    assert stage.labels[:20] == [0, 1] * 10
    assert max(map(clashes, stage.digits)) <= 4
    assert len(set(stage.serials)) == len(stage.serials)


def test_shortcuts_are_counted_on_drawn_examples(task):
    rules = (
        "input a[0..8] in Image\nlabel same\nsame <-> exists i in 1..8: digit(a[i]) = digit(a[0])"
    )
    assert contreason.shortcuts(task(rules, 'draw = "balanced"', range(3))).stages[0].maps == 6


@pytest.mark.parametrize(
    ("lines", "settings", "message"),
    [
        ('stage = [{ where = "total > 20000" }]', {}, "stage 1 has no examples"),
        ("stage = [{ replaces = true }]", {}, "a 'knowledge' file of its own"),
        ('draw = "balanced"', {}, "at most 200 combinations"),
        ("out_of_distribution = true", {}, "can be listed"),
        ("examples = { train = 900000 }", {}, "more than 2,000,000 images"),
        ("", {"semantics": "fuzzy"}, "fuzzy semantics takes at most 10,000"),
    ],
)
def test_what_cannot_be_drawn_or_trained_is_refused(task, lines, settings, message):
    with pytest.raises(contreason.InputError, match=message):
        contreason.run_task(task("mnadd-4.fol", lines), **settings)
