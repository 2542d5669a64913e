"""What `train` and `evaluate` print about decisions, and the rules that they keep."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from contreason.diagnostics import listing, printable
from contreason.report.graphs import describe_ranks
from contreason.report.text import mean_and_spread, quantity, table
from contreason.rules.graphs.ranks import Ranks
from contreason.rules.scoring.compliance import Compliance
from contreason.rules.scoring.evaluation import Errors, Evaluation, Metrics
from contreason.rules.scoring.folds import CrossValidation
from contreason.rules.scoring.support import Support

_MOST_MATRICES, _MOST_VALUES = 5, 20
_VERDICTS = {
    "doubtful": "most labels go against it, but they are too few to outweigh it",
    "overruled": "most decisions go against it",
    "untested": "it is in force on no labelled training row, so it is believed unless defeated",
}


def describe_evaluation(found: Evaluation) -> str:
    if ranks := {name: some for name, some in found.metrics.items() if isinstance(some, Ranks)}:
        return describe_ranks(ranks)
    blocks = [_metrics(found.metrics), *_confusions(found.metrics), _rules(found.rules)]
    return "\n\n".join(filter(None, blocks))


def describe_folds(found: CrossValidation) -> str:
    tables = []
    for title, figures in (("accuracy", found.accuracies), ("RMSE", found.errors)):
        rows = [[f"{title} over the folds", "with rules", "without rules"]]
        for name, pairs in figures.items():
            rows.append([name, *(mean_and_spread(side, 3) for side in zip(*pairs, strict=True))])
        tables += [table(rows)] if figures else []
    unruled = found.without_rules
    metrics = found.metrics | {f"{n}, without rules": m for n, m in unruled.metrics.items()}
    blocks = [_metrics(metrics), *_confusions(found.metrics), _rules(found.rules, unruled.rules)]
    return "\n\n".join(filter(None, [*tables, *blocks]))


def describe_defaults(defaults: Mapping[str, Sequence[Support]]) -> str:
    rows = default_rows(defaults)
    return "\n".join([table(rows), *verdict_notes(defaults)]) if rows[1:] else ""


def default_rows(defaults: Mapping[str, Sequence[Support]]) -> list[list[str]]:
    rows = [
        [
            name,
            s.symbol,
            str(s.rows),
            f"{s.labels_agree / s.rows:.0%}" if s.rows else "",
            f"{s.decisions_agree / s.rows:.0%}" if s.rows else "",
            f"{s.weight:+.1f}",
            s.verdict,
        ]
        for name, some in defaults.items()
        for s in some
    ]
    titles = ["default", "about", "rows", "labels agree", "decisions agree", "weight", "verdict"]
    return [titles, *rows]


def verdict_notes(defaults: Mapping[str, Sequence[Support]]) -> list[str]:
    verdicts = {s.verdict for some in defaults.values() for s in some}
    return [f"{verdict}: {text}" for verdict, text in _VERDICTS.items() if verdict in verdicts]


def describe_guarantees(guarantees: Mapping[str, str | None]) -> str:
    groups: dict[str | None, list[str]] = {}
    for name, reason in guarantees.items():
        groups.setdefault(reason, []).append(name)
    kept = groups.pop(None, None)
    lines = [f"Guaranteed in every decision: {listing(kept, 12)}"] if kept else []
    lines += (
        f"Only trained, so a decision may break it: {listing(names, 12)} ({reason})"
        for reason, names in groups.items()
    )
    return "\n".join(map(printable, lines))


def _metrics(metrics: Mapping[str, Metrics | Errors]) -> str:
    return "\n\n".join(map(table, metric_tables(metrics)))


def metric_tables(metrics: Mapping[str, Metrics | Errors]) -> list[list[list[str]]]:
    rows, errors = [], []
    for name, m in metrics.items():
        if isinstance(m, Errors):
            r2 = "" if m.r2 is None else f"{m.r2:.3f}"
            errors.append(
                [name, str(m.rows), quantity(m.rmse), quantity(m.mae), r2, str(m.undecided or "")]
            )
            continue
        figures = (m.accuracy, m.balanced_accuracy, m.auc, m.log_loss)
        rows.append([name, str(m.rows), *("" if f is None else f"{f:.3f}" for f in figures)])
    titles = ["symbol", "rows", "accuracy", "balanced", "AUC", "log loss"]
    further = [["function", "rows", "RMSE", "MAE", "R²", "without a value"], *errors]
    further = [row if any(e[-1] for e in errors) else row[:-1] for row in further]
    return [some for some in ([titles, *rows], further) if some[1:]]


def _confusions(metrics: Mapping[str, Metrics | Errors]) -> Iterator[str]:
    return (
        "\n".join(filter(None, [table(rows), note])) for rows, note in confusion_tables(metrics)
    )


def confusion_tables(
    metrics: Mapping[str, Metrics | Errors],
) -> Iterator[tuple[list[list[str]], str]]:
    """Each with a note, which may be empty."""
    for name, m in metrics.items():
        if (
            isinstance(m, Metrics)
            and len(metrics) <= _MOST_MATRICES
            and len(m.values) <= _MOST_VALUES
        ):
            values = [str(v).lower() if isinstance(v, bool) else str(v) for v in m.values]
            rows = [[v, *map(str, row)] for v, row in zip(values, m.confusion, strict=True)]
            note = f"Rows with no decision, which count as wrong: {m.undecided}"
            yield [[f"{name}: label \\ decision", *values], *rows], note * bool(m.undecided)


def _rules(rules: Mapping[str, Compliance], unruled: Mapping[str, Compliance] | None = None) -> str:
    titles = ["rule", "is", "applies", "broken by labels", "by decisions"]
    rows = [titles + ["if trained without rules"] * bool(unruled)]
    for name, rule in rules.items():
        kept = (
            "guaranteed"
            if rule.guaranteed
            else "a default"
            if rule.kind == "default"
            else "only trained"
        )
        counts = [rule.applies, rule.broken_by_labels, rule.broken_by_decisions]
        counts += [unruled[name].broken_by_decisions] if unruled else []
        rows.append([name, kept, *map(str, counts)])
    has_defaults = any(rule.kind == "default" for rule in rules.values())
    note = "\nA default also counts as broken where a more specific rule defeats it."
    return table(rows) + note * has_defaults if rules else ""
