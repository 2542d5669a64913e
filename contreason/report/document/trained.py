"""What a report tells of one run on a knowledge file: its decisions, rules and lessons."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from contreason.knowledge.row_rules import guarantees
from contreason.language.printer import show_statement
from contreason.language.syntax import Statement
from contreason.report import decisions, lessons
from contreason.report.document.exhibits import Exhibit
from contreason.report.text import quantity
from contreason.rules.deciding.samples import samples
from contreason.rules.run import Run
from contreason.rules.scoring.evaluation import Errors, Evaluation

_MOST_RULES, _MOST_HEADLINES = 100, 3


class Account:
    def __init__(self, run: Run) -> None:
        self._run, self._kb = run, run.knowledge
        has_rows = any(sort.is_observed for sort in self._kb.sorts.values())
        self._found = run.evaluate() if has_rows else Evaluation({}, {})
        self._guarantees = guarantees(self._kb) if has_rows else {}
        self._lessons = run.history[1:]

    def headlines(self) -> list[tuple[str, str]]:
        """Each figure, with what it is."""
        found = [
            (quantity(m.rmse), f"RMSE of {name} on {m.rows:,} held-out rows")
            if isinstance(m, Errors)
            else (f"{m.accuracy:.1%}", f"of {m.rows:,} held-out rows have {name} right")
            for name, m in list(self._found.metrics.items())[:_MOST_HEADLINES]
        ]
        if self._guarantees:
            kept = sum(reason is None for reason in self._guarantees.values())
            found.append(
                (
                    f"{kept:,} of {len(self._guarantees):,}",
                    "strict statements hold in every decision",
                )
            )
        if moved := [change for lesson in self._lessons for change in lesson.decisions.values()]:
            count = sum(change.collateral for change in moved)
            found.append((f"{count:,}", "decisions changed that no lesson had touched"))
        return found

    def sections(self) -> Iterator[tuple[str, Iterator[Exhibit]]]:
        yield "How well it decides", self._scores()
        yield "What it was told", self._rules()
        yield "What it believes", self._queries()
        yield "Example decisions", self._samples()
        yield "What each lesson changed", self._changes()

    def _scores(self) -> Iterator[Exhibit]:
        for rows in decisions.metric_tables(self._found.metrics):
            yield Exhibit("scores", "On held-out rows, which took no part in training.", rows)
        for rows, note in decisions.confusion_tables(self._found.metrics):
            yield Exhibit("confusion", f"The same rows, by label and by decision. {note}", rows)

    def _rules(self) -> Iterator[Exhibit]:
        kb, chances = self._kb, self._run.chances
        stated = [*kb.definitions, *(r for r in kb.rules if not (r.is_label or r.is_listing))]
        # Facts may be thousands, and would crowd the rules out.
        shown = sorted(stated, key=lambda rule: rule.kind == "fact")[:_MOST_RULES]
        rows = [
            [
                "name",
                "statement",
                "kind",
                "applies to",
                "labels against",
                "decisions against",
                "truth",
            ]
        ]
        for rule in shown:
            counted, truth = (
                self._found.rules.get(rule.name),
                self._run.stages[-1].truths.get(rule.name),
            )
            counts = (
                (counted.applies, counted.broken_by_labels, counted.broken_by_decisions)
                if counted
                else ()
            )
            text = chances.get(rule.name) or show_statement(rule)
            figures = [f"{count:,}" for count in counts] or [""] * 3
            rows.append(
                [
                    rule.name,
                    text,
                    self._kind(rule),
                    *figures,
                    "" if truth is None else f"{truth:.2f}",
                ]
            )
        caption = f"The first {_MOST_RULES} of {len(stated):,} statements. " * (
            len(stated) > len(shown)
        )
        caption += "Counts are of held-out rows. " * bool(self._found.rules)
        caption += "Truth is what the networks alone believe on the training individuals."
        caption += " A default's exceptions count against it." * any(
            r.kind == "default" for r in shown
        )
        if shown:
            yield Exhibit("statements", caption, _filled(rows), code=1)
        if defaults := self._run.defaults:
            notes = (f"{note.capitalize()}." for note in decisions.verdict_notes(defaults))
            caption = " ".join(["How far the training rows support each default.", *notes])
            yield Exhibit("defaults", caption, decisions.default_rows(defaults))

    def _kind(self, rule: Statement) -> str:
        if rule.name not in self._guarantees:
            return {"define": "definition", "closed": "closed world"}.get(rule.kind, rule.kind)
        return f"{rule.kind}, {'only trained' if self._guarantees[rule.name] else 'guaranteed'}"

    def _queries(self) -> Iterator[Exhibit]:
        rows = [["query", "formula", "truth", "on held-out rows"]]
        for query in self._kb.queries:
            found = self._run.stages[-1].queries[query.name]
            figures = ("" if f is None else f"{f:.3f}" for f in (found.truth, found.held_out))
            rows.append([query.name, show_statement(query), *figures])
        if rows[1:]:
            yield Exhibit(
                "queries",
                "The file's queries, from 0 for false to 1 for true.",
                _filled(rows),
                code=1,
            )

    def _samples(self) -> Iterator[Exhibit]:
        for symbol, group in groupby(
            samples(self._run._interpretation), lambda sample: sample.symbol
        ):
            rows = [[s.row, _word(s.decision) or "none", _word(s.label), s.why] for s in group]
            rows = _filled([["row", "decision", "label", "why"], *rows])
            yield Exhibit(symbol, f"One row for each way in which {symbol} is decided.", rows)

    def _changes(self) -> Iterator[Exhibit]:
        for lesson in self._lessons:
            name, said = f"lesson-{lesson.number}", lessons.statements_in(lesson)
            effects = " ".join(f"{line.rstrip('.')}." for line in lessons.effects_of(lesson))
            yield Exhibit(
                name, effects, [[lessons.title_of(lesson)], *([line] for line in said)], code=0
            )
            if lesson.decisions:
                examples = " ".join(f"{line}." for line in lessons.moved_examples(lesson.decisions))
                yield Exhibit(f"{name}-decisions", examples, lessons.moved_rows(lesson.decisions))


def _filled(rows: list[list[str]]) -> list[list[str]]:
    """Without the columns that are empty."""
    columns = (column for column in zip(*rows, strict=True) if any(column[1:]))
    return [*map(list, zip(*columns, strict=True))]


def _word(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
