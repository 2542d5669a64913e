"""Lessons drawn from any labelled table, for tests and for benchmarks/teaching.py.

Each condition is written twice, as `.fol` and for pandas, so that the rows it touches are known
without asking the engine.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import contreason

KINDS = "strict", "default", "exception", "fact", "unrelated", "rows"
ORDER = (*KINDS * 3, "strict", "rows")
FIRST = 'domain Row from "rows 0" features all\nconcept y(Row) from label'


class Condition(NamedTuple):
    text: str
    holds: Callable

    def __and__(self, other):
        return Condition(f"{self.text} and {other.text}", lambda f: self.holds(f) & other.holds(f))

    def __invert__(self):
        return Condition(f"not ({self.text})", lambda frame: ~self.holds(frame))


class Lesson(NamedTuple):
    kind: str
    text: str
    touches: Callable = lambda frame: np.zeros(len(frame), bool)
    label: str | None = None
    tables: dict | None = None


def conditions(frame):
    for title, column in frame.drop(columns=["label", "name"]).items():
        if pd.api.types.is_numeric_dtype(column):
            for bound in column.quantile([0.05, 0.2, 0.8, 0.95]).round(2).unique():
                yield Condition(
                    f'"{title}"(X) > {bound}', lambda f, t=title, b=bound: (f[t] > b).to_numpy()
                )
                yield Condition(
                    f'"{title}"(X) < {bound}', lambda f, t=title, b=bound: (f[t] < b).to_numpy()
                )
        else:
            for value in column.value_counts().index[:8]:
                yield Condition(
                    f'"{title}"(X) = "{value}"', lambda f, t=title, v=value: (f[t] == v).to_numpy()
                )


def decisions(run, frame):
    found = run.predict(frame.drop(columns="label"))
    return np.array([row.predicates["y"].decision for row in found])


class Course:
    """Six tenths of the rows come first. Rules are drawn from those, as a user would spot them."""

    def __init__(self, frame, seed, order=ORDER):
        ends = np.linspace(0.6 * len(frame), len(frame), order.count("rows") + 1).astype(int)
        self._parts = [frame[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        self._first, self._random = self._parts[0], random.Random(seed)
        self._conditions, self._strict, self._default = list(conditions(self._first)), [], None
        self.lessons = []
        for number, kind in enumerate(order, 1):
            self.lessons.append(getattr(self, f"_{kind}_lesson")(f"{kind}_{number}"))

    def knowledge(self, count):
        """As one file, after so many lessons."""
        taught = self.lessons[:count]
        rows = pd.concat(self._parts[: 1 + sum(lesson.kind == "rows" for lesson in taught)])
        text = "\n".join([FIRST, *(lesson.text for lesson in taught if lesson.kind != "rows")])
        return contreason.parse(text, tables={"rows 0": rows})

    def broken(self, run, frame, decided, count):
        """How often the strict rules and facts so far fail: on the frame's rows, and in `ask`."""
        total = 0
        for lesson in self.lessons[:count]:
            if lesson.kind == "strict":
                total += (decided[lesson.touches(frame)] != lesson.label).sum()
            elif lesson.kind == "fact":
                total += decisions(run, self._first[lesson.touches(self._first)])[0] != lesson.label
            if lesson.kind in ("strict", "fact"):
                total += run.ask(lesson.text.split(": ", 1)[1]).status != "true"
        return int(total)

    def _drawn(self, candidates, least, most, other_than=None):
        """One of the three whose rows agree most, with their commonest label."""
        scored = []
        for condition in candidates:
            labels = self._first.label[condition.holds(self._first)]
            shares = (
                labels.value_counts(normalize=True).drop(other_than, errors="ignore")
                if other_than
                else labels.value_counts(normalize=True)
            )
            if max(2, least * len(self._first)) <= len(labels) <= most * len(self._first) and len(
                shares
            ):
                scored.append((shares.iloc[0], condition, shares.index[0]))
        return self._random.choice(sorted(scored, key=lambda entry: -entry[0])[:3])[1:]

    def _pairs(self):
        return [a & b for a, b in (self._random.sample(self._conditions, 2) for _ in range(200))]

    def _strict_lesson(self, name):
        condition, label = self._drawn(self._pairs(), 0.02, 0.15)
        for other in (earlier for earlier, theirs in self._strict if theirs != label):
            condition &= ~other
        self._strict.append((condition, label))
        text = f'rule {name}: {condition.text} -> y(X) = "{label}"'
        return Lesson("strict", text, condition.holds, label)

    def _default_lesson(self, name):
        self._default = condition, label = self._drawn(self._conditions, 0.1, 0.45)
        self._conditions.remove(condition)
        return Lesson(
            "default", f'default {name}: {condition.text} -> y(X) = "{label}"', condition.holds
        )

    def _exception_lesson(self, name):
        general, usual = self._default
        narrower = [general & condition for condition in self._conditions]
        share = general.holds(self._first).mean()
        try:
            condition, label = self._drawn(narrower, 0.005, share / 2, usual)
        except IndexError:
            condition = self._drawn(narrower, 0, share)[0]
            label = next(label for label in self._first.label if label != usual)
        return Lesson(
            "exception", f'default {name}: {condition.text} -> y(X) = "{label}"', condition.holds
        )

    def _fact_lesson(self, name):
        """It goes against its row's label. No strict rule, earlier or later, covers the row."""
        free = ~np.any([condition.holds(self._first) for condition, _ in self._strict], 0)
        row = self._first[free].iloc[self._random.randrange(free.sum())]
        label = next(label for label in self._first.label if label != row.label)
        condition = Condition(f"X = {row['name']}", lambda f: (f["name"] == row["name"]).to_numpy())
        self._strict.append((condition, None))
        return Lesson("fact", f'fact {name}: y({row["name"]}) = "{label}"', condition.holds, label)

    def _unrelated_lesson(self, name):
        text = self._drawn(self._conditions, 0.1, 0.9)[0].text
        return Lesson("unrelated", f"predicate {name}(Row)\nrule {name}(X) <-> {text}")

    def _rows_lesson(self, name):
        part = self._parts[1 + sum(lesson.kind == "rows" for lesson in self.lessons)]
        return Lesson("rows", f'domain Row from "{name}"', tables={name: part})
