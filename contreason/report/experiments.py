"""The tables that `run` prints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

from contreason.diagnostics import listing, printable
from contreason.report.shortcuts import as_arrows
from contreason.report.text import mean_and_spread, table
from contreason.storage.results import Extension, Result, Results, by_title

_DIGITS = {"seconds": 0, "buffer_bytes": 0}
_MOST_VALUES_SHOWN = 20
_COLUMNS = 4
_LISTED_FROM = 0.7


def summary(results: Results) -> Iterator[str]:
    groups, first = by_title(results.runs), results.runs[0]
    yield printable(results.description)
    if columns := first.details.get("columns"):
        lines = (f"input {n} is read from: {listing(titles, 100)}" for n, titles in columns.items())
        yield "\n".join(map(printable, lines))
    if results.validation:
        yield "On validation data:\n" + _metrics(by_title(results.validation))
    if first.data:
        yield f"Measured on {first.data}, not on the benchmark's own data."
    if shown := first.details.get("beliefs"):
        yield printable(f"Beliefs after {first.curriculum}, seed {first.seed}:")
        yield _beliefs([Extension(**belief) for belief in shown])
    if len(groups) == 1 and len(matrix := first.details.get("accuracy_matrix", ())) > 1:
        rows = [[str(t), *(f"{cell:.2f}" for cell in row)] for t, row in enumerate(matrix, 1)]
        header = ["after", *(f"on {row[0]}" for row in rows)]
        yield f"Label accuracy by stage, seed {first.seed}:\n" + table([header, *rows])
    for title, (result, *_) in groups.items():
        for concept, confused in result.details.get("confusion", {}).items():
            if len(confused["values"]) <= _MOST_VALUES_SHOWN and len(groups) <= 3:
                caption = f"{concept} under {title}, seed {result.seed}: % of each true value"
                yield f"{printable(caption)}\n{_confusion(confused['values'], confused['counts'])}"
    if first.details.get("learned_map"):
        yield _learned_maps(groups)
    for result in (result for result in results.runs if result.details.get("reordered")):
        reason = f"For {result.title}, seed {result.seed}, the labels called for a permutation"
        yield f"{printable(reason)} of {as_arrows(result.details['reordered'])}"
    if count := sum(first.details.get("annotated_examples", ())):
        source = "" if columns else ", with the benchmark's own hidden concepts"
        yield printable(f"{count} examples were annotated for {first.title}{source}.")
    if wrong := first.details.get("mistakes"):
        rows = [[*wrong[0]], *([*map(str, mistake.values())] for mistake in wrong)]
        caption = f"The first mistakes of {first.title}, seed {first.seed}:"
        yield f"{printable(caption)}\n{table(rows)}"
    objectives = ((title, group[0].details.get("objective")) for title, group in groups.items())
    lines = (f"Objective of {title}: {name}" for title, name in objectives if name)
    yield "\n".join(map(printable, lines))
    yield _metrics(groups)


def mistaken(result: Result) -> str:
    learned = result.details.get("learned_map", {})
    return as_arrows({name: pairs for name, pairs in learned.items() if pairs})


def _learned_maps(groups: Mapping[str, Sequence[Result]]) -> str:
    rows = [["learned by", "concept values"]]
    for title, group in groups.items():
        seeds: dict[str, list[str]] = {}
        for result in group:
            seeds.setdefault(mistaken(result) or "as intended", []).append(str(result.seed))
        rows += [[f"{title}, seed {', '.join(numbers)}", found] for found, numbers in seeds.items()]
    return table(rows)


def metric_rows(groups: Mapping[str, Sequence[Result]]) -> list[list[str]]:
    """A column for each group, under a header."""
    results = [result for group in groups.values() for result in group]
    rows = [["", *groups]]
    for metric in dict.fromkeys(metric for result in results for metric in result.metrics):
        rows.append([metric])
        for group in groups.values():
            values = [result.metrics[metric] for result in group if metric in result.metrics]
            published = group[0].published.get(metric)
            # A knowledge file may have a query that is named like a cost.
            digits = 3 if "stages" in group[0].details else _DIGITS.get(metric, 3)
            cell = mean_and_spread(values, digits) if values else ""
            rows[-1].append(cell if published is None else f"{cell} [{published:.3f}]")
    return rows


def metric_notes(groups: Mapping[str, Sequence[Result]]) -> list[str]:
    counts, notes = sorted({len(group) for group in groups.values()}), []
    if counts[-1] > 1:
        notes.append(f"Mean ± standard deviation over {' or '.join(map(str, counts))} seeds.")
    if any(group[0].published for group in groups.values()):
        notes.append("In brackets: the published figure, from the authors' own recipe and data.")
    return notes


def _metrics(groups: Mapping[str, Sequence[Result]]) -> str:
    rows, notes = metric_rows(groups), metric_notes(groups)
    blocks = (
        table([[row[0], *row[start : start + _COLUMNS]] for row in rows])
        for start in range(1, len(groups) + 1, _COLUMNS)
    )
    return "\n".join(["\n\n".join(blocks), *notes])


def _confusion(values: Sequence[object], counts: Sequence[Sequence[int]]) -> str:
    rows = [["true \\ predicted", *map(str, values)]]
    for value, row in zip(values, counts, strict=True):
        shares = (round(100 * count / max(1, sum(row))) for count in row)
        rows.append([str(value), *(str(share) if share else "." for share in shares)])
    return table(rows)


def _beliefs(extensions: Sequence[Extension]) -> str:
    """Predicates of one argument as rows of truths; relations as the pairs believed."""
    properties: dict[tuple[str, ...], list[list[str]]] = {}
    blocks = []
    for belief in extensions:
        symbol, arguments, truths = belief.symbol, belief.arguments, belief.truths
        if len(arguments) == 1:
            row = [symbol, *(f"{truth:.2f}" for (truth,) in truths)]
            properties.setdefault(("", *arguments[0]), []).append(row)
            continue
        rows = [
            [name, ", ".join(compress(arguments[1], (t >= _LISTED_FROM for t in row)))]
            for name, row in zip(arguments[0], truths, strict=True)
        ]
        blocks.append(table([["x", f"{symbol}(x, y) is at least {_LISTED_FROM} for"], *rows]))
    return "\n\n".join([*(table([names, *rows]) for names, rows in properties.items()), *blocks])
