"""What `teach` and `history` print of a lesson."""

from __future__ import annotations

from collections.abc import Mapping

from contreason.diagnostics import listing, printable
from contreason.report.text import quantity, table
from contreason.rules.teaching.changes import Changes
from contreason.rules.teaching.history import Lesson
from contreason.rules.teaching.moved import DecisionChange

_MOST_STATEMENTS = 20


def changes_made(changes: Changes) -> str:
    blocks = []
    if changes.retracted:
        blocks.append(printable(f"Retracted: {listing(changes.retracted, 20)}"))
    rows = [["query", "before", "after", ""]]
    for name, query in changes.queries.items():
        before = "" if query.before is None else f"{query.before:.2f}"
        outcome = "new" if query.before is None else "changed" if query.changed else "held"
        rows.append([name, before, f"{query.after:.2f}", outcome])
    blocks += [table(rows)] if changes.queries else []
    rows = [["beliefs about", "changed", "held", "such as"]]
    for name, symbol in changes.symbols.items():
        if name not in changes.decisions or changes.decisions[name].accuracy_after is None:
            rows.append(
                [name, str(symbol.changed), str(symbol.held), ", ".join(symbol.examples[:2])]
            )
    blocks += [table(rows)] if rows[1:] else []
    return "\n\n".join([*blocks, *filter(None, [decisions_moved(changes.decisions)])])


def decisions_moved(changes: Mapping[str, DecisionChange]) -> str:
    return "\n".join([table(moved_rows(changes)), *moved_examples(changes)]) if changes else ""


def moved_rows(changes: Mapping[str, DecisionChange]) -> list[list[str]]:
    rows = [
        ["decisions on", "rows", "touched", "changed", "although untouched", "held-out accuracy"]
    ]
    for name, moved in changes.items():
        counts = moved.rows, moved.touched, moved.changed, moved.collateral
        both = moved.accuracy_before, moved.accuracy_after
        accuracy = " to ".join(f"{side:.3f}" for side in both if side is not None)
        if moved.rmse_after is not None:
            accuracy = f"RMSE {quantity(moved.rmse_before)} to {quantity(moved.rmse_after)}"
        rows.append([name, *(f"{count:,}" for count in counts), accuracy])
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def moved_examples(changes: Mapping[str, DecisionChange]) -> list[str]:
    return [
        printable(f"{title}, on {name}: {'; '.join(some[:3])}")
        for name, moved in changes.items()
        for title, some in (
            ("Changed", moved.examples),
            ("Changed although untouched", moved.collateral_examples),
        )
        if some
    ]


def describe_training(lesson: Lesson) -> str:
    if not lesson.trained:
        return "No network had to be trained."
    return printable(f"Trained: {listing(lesson.trained, 20)}. Every other network is as it was.")


def describe_lesson(lesson: Lesson) -> str:
    lines = [*statements_in(lesson), *effects_of(lesson)]
    lines = [*map(printable, lines), *decisions_moved(lesson.decisions).splitlines()]
    return "\n  ".join([printable(title_of(lesson)), *lines])


def statements_in(lesson: Lesson) -> list[str]:
    statements = list(lesson.statements.values())
    lines = statements[:_MOST_STATEMENTS]
    if left := len(statements) - len(lines):
        lines.append(f"and {left:,} more")
    return [*lines, *(f"withdraw {name}" for name in lesson.withdrawn)]


def effects_of(lesson: Lesson) -> list[str]:
    lines = [f"{count:,} more of {name}" for name, count in lesson.rows.items()]
    lines += [f"Trained: {listing(lesson.trained, 20)}"] if lesson.trained else []
    return [*lines, *(f"Not believed: {message}" for message in lesson.unbelieved)]


def title_of(lesson: Lesson) -> str:
    title = f"Lesson {lesson.number}" if lesson.number else "First training"
    source = "" if lesson.source.startswith("<lesson ") else f", from {lesson.source}"
    return title + source
