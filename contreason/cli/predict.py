from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

from contreason.cli import shared
from contreason.diagnostics import InputError, printable
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS, WEIGHTS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument(
        "data", metavar="DATA", nargs="+", help="tables, a folder of images, or an image"
    )
    parser.add_argument("--why", action="store_true", help="explain each decision")
    shared.add_table_arguments(parser)
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="write CSV, or .parquet, here and not to standard output; for many tables, a folder",
    )
    parser.add_argument(
        "--format", choices=["csv", "parquet"], help="of the files in that folder; default csv"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a file that is there")
    parser.add_argument("--cluster", metavar="ADDRESS", help="of a Dask scheduler")


def run(options: Namespace) -> None:
    from contreason.storage.results import manifest_in

    folder, manifest = manifest_in(Path(options.run))
    is_task, tables = manifest.get("kind") == "task", list(map(Path, options.data))
    is_batch = len(tables) > 1 or bool(options.cluster or options.format)
    outs = _outs(options, tables, is_batch=is_batch)
    for out in outs.values():
        _require_no_input(out, tables, folder)
        if is_batch and out.exists() and not options.overwrite:
            raise InputError(f"'{out}' already exists", None, "choose another, or pass --overwrite")

    from contreason.experiments.scoring import Scorer, Scoring, score_on_cluster
    from contreason.report.progress import ProgressBar
    from contreason.tables.writing import write_csv

    shared.use_threads(options)
    if not options.out:
        shared.warn_of_flags(options, "overwrite", "without --out")
    if is_task:
        shared.warn_of_flags(options, "domain why", "on a task's run")
    scoring = Scoring(
        folder, is_task, options.encoder, options.domain, options.decimal, options.why
    )
    with ProgressBar() as bar:
        scorer, counts = Scorer(scoring, partial(bar.count, things="rows")), {}
        scorer.kept = [] if options.json and not is_batch else None
        if options.cluster:
            done = score_on_cluster(scoring, outs, options.cluster, overwrite=options.overwrite)
        else:
            done = (
                (d, scorer.write(d, out, overwrite=options.overwrite)) for d, out in outs.items()
            )
        for data, rows in done:
            counts[str(outs[data])] = rows
            if is_batch:
                bar.count(len(counts), len(outs), "tables")
        if not outs and not options.json:
            return write_csv(sys.stdout, scorer.parts(tables[0]))
        for _ in () if outs else scorer.parts(tables[0]):
            pass
    result = {"files": counts} if is_batch else {"rows": [asdict(r) for r in scorer.kept or ()]}
    lines = (printable(f"Wrote {rows} rows to {out}") for out, rows in counts.items())
    return shared.emit(options, result, "\n".join(lines))


def _outs(options: Namespace, tables: list[Path], *, is_batch: bool) -> dict[Path, Path]:
    if not is_batch:
        return {tables[0]: Path(options.out)} if options.out else {}
    if not options.out:
        raise InputError("several tables, --format and --cluster need a folder: add --out DIR")
    [(stem, count)] = Counter(table.stem.casefold() for table in tables).most_common(1)
    if count > 1:
        message = f"{count} tables are named '{stem}', so their results would replace each other"
        raise InputError(message, None, "rename them, or score them one by one")
    return {data: Path(options.out, f"{data.stem}.{options.format or 'csv'}") for data in tables}


def _require_no_input(out: Path, tables: list[Path], run: Path) -> None:
    read = [*tables, *(run / name for name in (MANIFEST, WEIGHTS, RESULTS, CHECKPOINT))]
    if not out.is_file():
        return
    is_inside = any(data.resolve() in out.resolve().parents for data in tables)
    is_listed = is_inside and out.suffix.lower() != ".csv"
    if is_listed or any(path.exists() and out.samefile(path) for path in read):
        raise InputError(f"'{out}' is an input of this command", None, "choose another --out")
