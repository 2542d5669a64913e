import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import contreason
from contreason.induction.examples.thresholds import cuts_of
from tests.induction.asking import asked, save

ROWS = 'domain Row from "rows.csv" features all\n'
PREDICATE, CONCEPT = (f"{ROWS}{kind} y(Row) from label\n" for kind in ("predicate", "concept"))


def random_rows(count, seed, gaps=0.0):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": draw.integers(0, 100, count),
            "size": draw.uniform(0, 10, count).round(2),
            "job": draw.choice(["cook", "clerk", "pilot"], count),
            "pet": draw.choice(["cat", "dog"], count),
            "town": draw.choice(["north", "south"], count),
        }
    )
    return frame.mask(draw.random(frame.shape) < gaps), draw


def induced(knowledge, **options):
    return contreason.induce(contreason.parse(knowledge), "y", **options)


def test_it_recovers_exceptions_three_deep_from_noisy_labels():
    frame, draw = random_rows(3000, 0)
    truth = (frame.age >= 30) & ~(
        (frame.job == "cook") & ~((frame["size"] > 5) & (frame.pet == "cat"))
    )
    is_noisy = (draw.random(3000) < 0.02) & (frame.index < 1500)
    save(frame.assign(label=truth ^ is_noisy), 1500)
    found = induced(PREDICATE)
    assert found.accuracy > 0.995
    assert found.rules <= 4
    assert set(re.findall(r"[<>]=? ([\d.]+)", found.text)) == {"30", "5"}


@pytest.mark.parametrize("seed", range(2))
def test_ask_gives_the_accuracy_and_answers_every_row_of_a_concept_with_gaps(seed):
    frame, draw = random_rows(500, seed, gaps=0.1)
    cases = [frame.age > 70, frame.job == "cook", frame["size"].isna(), frame.pet == "cat"]
    values = ["old one", 'a "cook"', "X", "3.5", "not"]
    label = np.select([cases[place] for place in draw.permutation(4)], values[:4], values[4])
    label = np.where(draw.random(500) < 0.05, draw.choice(values, 500), label)
    rows = save(frame.assign(label=label), 60)
    found = induced(CONCEPT, seed=seed)
    answers = asked(CONCEPT, found.text, rows.id[-60:], values)
    assert found.accuracy == np.mean(answers == rows.label[-60:]) > 0.85
    # Rows unlike any that it has seen: mostly gaps, and a new category.
    strange = save(random_rows(40, 9, gaps=0.5)[0].replace("clerk", "judge"), 0)
    assert None not in answers + asked(CONCEPT, found.text, strange.id, values)


def test_the_comments_count_the_training_rows_and_the_size_is_that_of_the_text():
    frame, draw = random_rows(400, 1)
    rows = save(frame.assign(label=(frame.job == "cook") ^ (draw.random(400) < 0.1)), 100)
    found, training = induced(PREDICATE), rows[:300]
    cooks = training.label[training.job == "cook"]
    assert found.text.endswith(
        f"# Covers {len(cooks)} rows, {cooks.mean():.0%} right. An exception to usually_not_y.\n"
        'default y_if_job_cook: job(X) = "cook" -> y(X)\n'
    )
    assert (found.rules, found.conditions, found.rows) == (2, 1, 100)


def test_held_out_labels_play_no_part():
    frame, _ = random_rows(200, 2)
    label = (frame.age > 50) & (frame.pet == "cat")
    save(frame.assign(label=label), 80)
    first = induced(PREDICATE)
    save(frame.assign(label=label ^ (frame.index >= 120)), 80)
    second = induced(PREDICATE)
    assert first.defaults == second.defaults
    assert first.accuracy == pytest.approx(1 - second.accuracy)


@pytest.mark.parametrize("bound", [{"max_rules": 2}, {"max_conditions": 2}, {"max_rules": 1}])
def test_the_size_can_be_bounded(bound):
    frame, _ = random_rows(300, 3)
    rows = save(
        frame.assign(label=(frame.age > 60) | ((frame.job == "cook") ^ (frame.pet == "cat"))), 20
    )
    found = induced(PREDICATE, **bound)
    assert found.rules <= bound.get("max_rules", 9)
    assert found.conditions <= bound.get("max_conditions", 9)
    assert found.accuracy == np.mean(
        asked(PREDICATE, found.text, rows.id[-20:]) == rows.label[-20:]
    )


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ('say "hi" (k)', 'a" -> y(X)  # "b'),
        ("count", "two\nlines"),
        ("missing", "not"),
        ("y", "X"),
        ("größe\tin m", "“O’Brien” \x1b[2J"),
        ("default", "1e3"),
    ],
)
def test_odd_titles_and_cells_stay_text(title, cell):
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({title: draw.choice([cell, "p", "q"], 90), "n": draw.integers(0, 2, 90)})
    rows = save(frame.assign(label=(frame[title] == cell) & (frame.n == 1)), 15)
    found = induced(PREDICATE)
    assert (found.accuracy, found.conditions) == (1, 2)
    assert asked(PREDICATE, found.text, rows.id[-15:]) == rows.label[-15:].tolist()


def test_dates_are_cut_at_the_start_of_a_month():
    days = pd.Series(pd.date_range("2024-01-01", periods=60, freq="5D")).sample(
        frac=1, random_state=0
    )
    frame = pd.DataFrame({"on": days.dt.strftime("%d.%m.%Y"), "n": [0, 1, 1] * 20})
    save(frame.assign(label=(days >= "2024-06-01") & (frame.n == 1)), 0)
    found = induced(PREDICATE)
    assert 'on(X) >= "2024-06-01"' in found.text
    assert found.accuracy is None


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [(0.31, 0.62, "0.5"), (17, 18, "17"), (49, 50, "50"), (-3, 2, "0"), (-1234, -987, "-1000"),
     (0.1, 0.1000001, "0.1"), (1e-20, 3e-20, "2e-20"), (2.5e20, 4e20, "3e+20")],
)  # fmt: skip
def test_a_threshold_is_the_roundest_number_between_two_values(low, high, text):
    assert [cut.text for cut in cuts_of(np.array([high, np.nan, low]))] == [text]


@pytest.fixture
def file(write):
    frame, _ = random_rows(80, 4)
    label = (frame.age > 50) & (frame.pet == "cat")
    save(frame.assign(label=label, same="yes", copy=np.where(label, "ill", "well")), 20)
    return write("k.fol", PREDICATE.replace("all", "all except (copy)"))


def test_the_command_writes_a_file_and_replaces_it_only_if_asked(cli, file):
    found = cli("induce", file, "--target", "y", "--out", "f.fol", "--json").json
    assert (found["rules"], found["conditions"], found["accuracy"]) == (2, 2, 1)
    assert Path("f.fol").read_text() == found["text"]
    Path("f.fol").write_text("mine")
    refused = cli("induce", file, "--out", "f.fol")
    assert (refused.code, Path("f.fol").read_text()) == (2, "mine")
    assert "--overwrite" in refused.err
    assert "Wrote 2 defaults" in cli("induce", file, "--out", "f.fol", "--overwrite").out
    for read in (file, "rows.csv"):
        assert "is an input" in cli("induce", file, "--out", read, "--overwrite").err


def test_a_file_needs_no_torch(file):
    code = f"import contreason, sys; contreason.induce('{file}'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("lines", "target", "message"),
    [
        ("predicate y(Row)", "y", "'y' has no labels"),
        ("predicate y(Row) from same", "y", "'y' is constant: it is true in all 60 training rows"),
        ("predicate y(Row) from label", "y", "'copy' gives 'y' away"),
        ("predicate ill(Row) from label", "il", "did you mean 'ill'?"),
        ("predicate y(Row) from label", "job", "that is a column"),
        ("function y(Row) from age", "y", "defaults need classes"),
        ("predicate y(Row, Row)", "y", "is no graph's relation"),
        ("fixed predicate y(Row) where age > 3", "y", "'y' is fixed"),
        ("predicate y(Row) from label, z(Row) from same", None, "one of y, z"),
    ],
)
def test_a_bad_target_is_named_and_nothing_is_written(cli, write, file, lines, target, message):
    outcome = cli(
        "induce",
        write("bad.fol", ROWS + lines),
        *["--target", target] * bool(target),
        "--out",
        "f.fol",
    )
    assert outcome.code == 2
    assert message in outcome.err
    assert {path.name for path in Path().iterdir()} == {"bad.fol", file, "rows.csv"}


def test_a_column_that_decides_every_row_is_warned_of(cli, write, file):
    frame = pd.read_csv("rows.csv").sort_values("label").drop(columns="copy")
    frame.assign(number=range(80)).to_csv("rows.csv", index=False)
    outcome = cli("induce", write("sorted.fol", PREDICATE))
    assert outcome.code == 0
    assert "'number' alone decides every training row" in outcome.err
