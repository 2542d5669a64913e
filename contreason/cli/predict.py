from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from contreason.cli import shared
from contreason.diagnostics import InputError, printable
from contreason.storage.files import drafted
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS, WEIGHTS
from contreason.tables.spreadsheet import as_csv

if TYPE_CHECKING:
    from contreason.concepts.task_run import Classified
    from contreason.rules.prediction import Prediction


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument("data", metavar="DATA", help="a table, a folder of images, or an image")
    parser.add_argument("--domain", help="whose rows they are, if the columns fit several domains")
    parser.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the table's decimal mark: . or ,"
    )
    shared.add_encoder_argument(parser)
    parser.add_argument("--out", metavar="FILE", help="write the CSV here, not to standard output")
    parser.add_argument("--overwrite", action="store_true", help="replace a file that is there")


def run(options: Namespace) -> None:
    from contreason.storage.results import manifest_in

    folder, manifest = manifest_in(Path(options.run))
    is_task = manifest.get("kind") == "task"
    if options.out:
        _require_no_input(Path(options.out), Path(options.data), folder)

    from contreason.concepts.task_run import open_task_run
    from contreason.rules.run import open_run

    shared.use_threads(options)
    found: Sequence[Classified | Prediction]
    if not options.out:
        shared.warn_of_flags(options, "overwrite", "without --out")
    if is_task:
        shared.warn_of_flags(options, "domain", "on a task's run")
        found = guesses = open_task_run(options.run, encoder=options.encoder).predict(
            options.data, decimal=options.decimal
        )
        rows = _guesses(guesses)
    else:
        opened = open_run(options.run, encoder=options.encoder)
        found = beliefs = opened.predict(
            options.data, domain=options.domain, decimal=options.decimal
        )
        rows = _beliefs(beliefs)
    if options.out:
        with drafted(Path(options.out), overwrite=options.overwrite) as draft:
            draft.write_text(as_csv(rows), encoding="utf-8")
    text = printable(f"Wrote {len(found)} rows to {options.out}") if options.out else as_csv(rows)
    result = {"rows": [asdict(row) for row in found]} if options.json else {}
    shared.emit(options, result, text.rstrip("\n"))


def _require_no_input(out: Path, data: Path, run: Path) -> None:
    read = [data, *(run / name for name in (MANIFEST, WEIGHTS, RESULTS, CHECKPOINT))]
    if not out.is_file():
        return
    is_listed = data.resolve() in out.resolve().parents and out.suffix.lower() != ".csv"
    if is_listed or any(path.exists() and out.samefile(path) for path in read):
        raise InputError(f"'{out}' is an input of this command", None, "choose another --out")


def _guesses(examples: Sequence[Classified]) -> list[list[object]]:
    names = [*examples[0].labels, *examples[0].concepts]
    rows: list[list[object]] = [["name", *(t for n in names for t in (n, f"{n}_probability"))]]
    for example in examples:
        guesses = (*example.labels.values(), *example.concepts.values())
        rows.append(
            [example.name, *(c for g in guesses for c in (g.value, round(g.probability, 4)))]
        )
    return rows


def _beliefs(predictions: Sequence[Prediction]) -> list[list[object]]:
    rows: list[list[object]] = [["name"]]
    for symbol, estimate in predictions[0].predicates.items():
        rows[0] += [symbol, f"{symbol}_status"] + [f"{symbol}_value"] * (estimate.value is not None)
    for prediction in predictions:
        rows.append([prediction.name])
        for e in prediction.predicates.values():
            rows[-1] += [round(e.truth, 4), e.status] + [e.value] * (e.value is not None)
    return rows
