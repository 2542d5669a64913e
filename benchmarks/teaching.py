"""Twenty mixed lessons in a row on real tables, beside retraining and plain fine-tuning."""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from sklearn.model_selection import train_test_split
from tables import read

import contreason
from contreason.report.text import mean_and_spread
from contreason.rules.learning.stages import Learning, teach_stages
from contreason.rules.run import Run
from contreason.rules.state import RunState
from contreason.training.loop import Hooks

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests import lessons

METHODS = "teach", "retraining", "fine-tuning"


def fine_tuned(run, kb):
    """Every weight goes on training on all the knowledge, and nothing holds it."""
    earlier = run._interpretation
    later = earlier.successor(kb, earlier.settings, earlier.held_out)
    return Run(RunState(later, teach_stages(Learning(later), contreason.plan(kb), Hooks()), {}, {}))


def follow(method, course, test, seed, every_lesson):
    """The figures of one method on one course. Only `teach` sees a lesson apart from the rest."""
    found, drifted = defaultdict(list), np.zeros(len(test), bool)
    run = contreason.train(course.knowledge(0), holdout=0, seed=seed)
    for number, lesson in enumerate(course.lessons, 1):
        if not every_lesson and number < len(course.lessons):
            continue
        before, start = lessons.decisions(run, test), time.process_time()
        if method == "teach":
            run = run.teach(lesson.text, tables=lesson.tables)
        elif method == "retraining":
            run = contreason.train(course.knowledge(number), holdout=0, seed=seed)
        else:
            run = fine_tuned(run, course.knowledge(number))
        found["seconds"].append(time.process_time() - start)
        found[f"seconds for {lesson.kind}"].append(found["seconds"][-1])
        after, untouched = lessons.decisions(run, test), ~lesson.touches(test)
        found["broken"].append(course.broken(run, test, after, number))
        if every_lesson and lesson.kind != "rows":
            moved = (before != after) & untouched
            drifted |= moved
            found["moved"].append(moved.sum() / untouched.sum())
            found["unrelated"].append(moved.sum() * (lesson.kind == "unrelated"))
    return found | {"accuracy": (after == test.label).mean(), "together": drifted.mean()}


def compare(name, options):
    features, labels = read(name)
    frame = features.assign(label="is " + labels, name=[f"r{row}" for row in range(len(labels))])
    results = defaultdict(list)
    for seed in options.seeds:
        train, test = train_test_split(frame, test_size=0.2, random_state=seed)
        course = lessons.Course(train, seed)
        for method in options.methods:
            every_lesson = method == "teach" or seed in options.peer_seeds
            if every_lesson or method == "retraining":
                results[method].append(follow(method, course, test, seed, every_lesson))
    for method, runs in results.items():
        whole = [run for run in runs if "moved" in run]
        cells = [f"{name:8} {method:12}", mean_and_spread([run["accuracy"] for run in runs], 3)]
        cells.append(f"broken {sum(sum(run['broken']) for run in runs)}")
        if whole:
            cells += [
                f"untouched moved: most {max(max(run['moved']) for run in whole):.2%}",
                f"together {max(run['together'] for run in whole):.2%}",
                f"by unrelated {sum(sum(run['unrelated']) for run in whole)}",
            ]
        seconds = [each for run in runs for each in run["seconds"]]
        print(
            *cells,
            f"seconds: mean {np.mean(seconds):.1f}, most {max(seconds):.1f}",
            sep="  ",
            flush=True,
        )
        if method == "teach":
            kinds = ((k, [s for r in runs for s in r[f"seconds for {k}"]]) for k in lessons.KINDS)
            print(" " * 22, *(f"{kind} {max(some):.1f} s" for kind, some in kinds), flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=["titanic", "credit", "zoo", "adult"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument(
        "--peer-seeds",
        type=int,
        nargs="*",
        default=[0],
        help="those on which the peers take every lesson; on the others, only the last retraining",
    )
    chosen = parser.parse_args()
    for table in chosen.tables:
        compare(table, chosen)
