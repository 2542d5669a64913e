from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter, deque
from collections.abc import Iterable
from itertools import chain, starmap
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING

from contreason.cli import output, shared
from contreason.diagnostics import Diagnostic, InputError, listing, printable
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS, WEIGHTS

if TYPE_CHECKING:
    from contreason.experiments.scoring import Scoring


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "run")
    shared.add(parser, "data", note="or images; one or more", nargs="+")
    shared.add(parser, "--why")
    shared.add(parser, "--domain", "--decimal", "--encoder", "--threads")
    shared.add_out_arguments(
        parser, "a .csv or .parquet file, or a folder for many tables; by default standard output"
    )
    parser.add_argument(
        "--format", choices=["csv", "parquet"], help="of the files in that folder (default csv)"
    )
    shared.add(parser, "--cluster")


def run(options: Namespace) -> None:
    from contreason.storage.reading import manifest_in

    folder, manifest = manifest_in(Path(options.run))
    is_task, tables = manifest.get("kind") == "task", list(map(Path, options.data))
    is_batch = len(tables) > 1 or bool(options.cluster or options.format)
    outs = _outs(options, tables, is_batch=is_batch)
    for out in outs.values():
        _require_no_input(out, tables, folder)
        if is_batch and out.exists() and not options.overwrite:
            raise InputError(f"'{out}' already exists", None, "choose another, or pass --overwrite")

    from contreason.experiments.scoring import Scoring

    shared.use_threads(options)
    if not options.out:
        shared.warn_of_flags(options, "overwrite", "without --out")
    if is_task:
        shared.warn_of_flags(options, "domain why", "on a task's run")
    scoring = Scoring(
        folder, is_task, options.encoder, options.domain, options.decimal, options.why
    )
    if not is_batch:
        return _one_table(options, scoring, tables[0], outs.get(tables[0]))
    counts = _many_tables(options, scoring, outs)
    written = {"out": options.out, "files": [*counts], "row_counts": [*counts.values()]}
    return output.emit(options, written, "\n".join(starmap(_wrote, counts.items())))


def _one_table(options: Namespace, scoring: Scoring, data: Path, out: Path | None) -> None:
    from contreason.experiments.scoring import Scorer
    from contreason.report.progress import ProgressBar
    from contreason.tables.files.writing import write_csv

    # The JSON waits in a file, so that it takes no memory and a fault leaves none of it printed.
    with SpooledTemporaryFile(2**22, "w+", encoding="ascii") as spool:

        def keep(rows: Iterable[object]) -> None:
            text = ",\n".join(f"  {json.dumps(row, default=vars)}" for row in rows)
            spool.write(f",\n{text}" if spool.tell() else text)

        # A bar would be drawn among the rows, if those go to the same terminal.
        is_shown = bool(out or options.json or not sys.stdout.isatty())
        with ProgressBar() as bar:
            scorer = Scorer(
                scoring, bar.count if is_shown else None, keep if options.json else None
            )
            if out:
                scorer.write(data, out, overwrite=options.overwrite)
            elif options.json:
                deque(scorer.parts(data), maxlen=0)
            else:
                write_csv(sys.stdout, scorer.parts(data))
        if options.json:
            spool.seek(0)
            head = f'{{"out": {json.dumps(options.out)}, "rows": [\n'
            sys.stdout.writelines(chain([head], spool, ["\n]}\n"]))
        elif out:
            print(_wrote(str(out), scorer.rows))


def _many_tables(options: Namespace, scoring: Scoring, outs: dict[Path, Path]) -> dict[str, int]:
    """The rows of each file written. A table with a fault does not hold up the others."""
    from contreason.experiments.scoring import score_here, score_on_cluster
    from contreason.report.progress import ProgressBar

    done: dict[Path, int | InputError] = {}

    def on_count(count: int, total: int, things: str) -> None:
        bar.count(count, total, f"{things} of table {len(done) + 1} of {len(outs)}")

    with ProgressBar() as bar:
        for data, outcome in (
            score_on_cluster(scoring, outs, options.cluster, overwrite=options.overwrite)
            if options.cluster
            else score_here(scoring, outs, on_count, overwrite=options.overwrite)
        ):
            done[data] = outcome
            bar.count(len(done), len(outs), "tables")
    counts = {str(out): rows for data, out in outs.items() if isinstance(rows := done[data], int)}
    if faults := {str(d): fault for d in outs if isinstance(fault := done[d], InputError)}:
        hint = f"those of the other tables are in '{options.out}'" if counts else None
        last = Diagnostic(f"no results for {listing(faults)}", None, hint)
        raise InputError([*dict.fromkeys(d for f in faults.values() for d in f.diagnostics), last])
    return counts


def _wrote(out: str, rows: int) -> str:
    return printable(f"Wrote {rows} row{'s' * (rows != 1)} to {out}")


def _outs(options: Namespace, tables: list[Path], *, is_batch: bool) -> dict[Path, Path]:
    if not is_batch:
        return {tables[0]: Path(options.out)} if options.out else {}
    if not options.out:
        raise InputError("several tables, --format and --cluster need a folder: add --out DIR")
    if Path(options.out).suffix.lower() in (".csv", ".parquet") and not Path(options.out).is_dir():
        hint = "each table gets a file in it, of the kind that --format names"
        raise InputError(f"--out must name a folder here, not '{options.out}'", None, hint)
    for table in tables:
        if not table.exists():
            raise InputError(f"there is no file '{table}'")
        if options.cluster and table.is_dir():
            raise InputError(f"'{table}' is a folder, and a cluster takes only files")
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
