from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from contreason import bundled
from contreason.cli import output, shared
from contreason.diagnostics import InputError, printable, suggest
from contreason.language.printer import show
from contreason.language.syntax import Quantified
from contreason.report.graphs import describe_ranking
from contreason.report.text import table

if TYPE_CHECKING:
    from contreason.logic.candidates import Ranking
    from contreason.logic.reasoner import Reasoner
    from contreason.rules.run import Run

_TOP, _TOP_IN_JSON = 20, 1000


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "source")
    parser.add_argument(
        "formula", nargs="?", metavar="FORMULA", help="or a query's name; default: all queries"
    )
    shared.add(parser, "--why")
    parser.add_argument(
        "--most-likely", action="store_true", help="show the likeliest world, given the evidence"
    )
    parser.add_argument(
        "--top",
        type=shared.positive,
        metavar="N",
        help="of a run or a defined atom, how many individuals to list for a variable such as X; "
        f"default {_TOP}, or {_TOP_IN_JSON:,} with --json",
    )
    shared.add(parser, "--encoder", "--threads")
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    source = _open(options)
    if options.most_likely:
        return _show_likeliest(options, source)
    asked = source.queries if options.formula is None else {"formula": source.ask(options.formula)}
    if not asked:
        hint = "give a formula, or add a 'query' line"
        raise InputError("there is nothing to answer", None, hint)
    answers = {name: dict(vars(answer)) for name, answer in asked.items()}
    rows = [["query", *(key.replace("_", " ") for key in next(iter(answers.values())))]]
    shown = () if options.json else answers.items()
    titles = {
        query.name: f"{query.name}: {show(query.formula)}"
        for query in source.knowledge.queries
        if query.unnamed and not options.json
    }
    for name, answer in shown:
        rows.append([options.formula or titles.get(name, name), *map(_cell, answer.values())])
    blocks = [table(rows)]
    for name, ranking in _rankings(options, source).items():
        answers[name] |= asdict(ranking)
        blocks.append(printable(f"For {name}:") + "\n" if not options.formula else "")
        blocks[-1] += describe_ranking(ranking)
    if options.why:
        from contreason.report.explanations import reasons

        texts = {query.name: show(query.formula) for query in source.knowledge.queries}
        for name, answer in answers.items():
            explanation = source.why(options.formula or texts.get(name, name))
            answer["why"] = asdict(explanation)
            blocks.append(reasons(explanation))
    output.emit(options, {"answers": answers}, *blocks)


def _show_likeliest(options: Namespace, source: Reasoner | Run) -> None:
    if not hasattr(source, "most_likely"):
        hint = "for a run, 'contreason predict' gives each row's likeliest assignment"
        raise InputError("--most-likely takes a file, not a run", None, hint)
    if options.formula or options.why:
        hint = "state what is observed in the file, as: evidence FORMULA"
        raise InputError("--most-likely takes no formula, and no --why", None, hint)
    likeliest = source.most_likely()
    rows = [
        [atom, json.dumps(v) if isinstance(v, bool) else str(v)]
        for atom, v in likeliest.world.items()
    ]
    summary = f"probability: {_cell(likeliest.probability)}"
    output.emit(options, asdict(likeliest), table([["atom", "value"], *rows]), summary)


def _rankings(options: Namespace, source: Reasoner | Run) -> dict[str, Ranking]:
    """Of a formula with free variables; or with --top, of anything that has variables."""
    rank = source.rank
    if hasattr(source, "most_likely") and not (source.knowledge.definitions and options.formula):
        return {}
    if options.top and options.formula:
        return {"formula": rank(options.formula, top=options.top)}
    if options.top:
        queries = (q for q in source.knowledge.queries if isinstance(q.formula, Quantified))
        return {query.name: rank(show(query.formula), top=options.top) for query in queries}
    from contreason.knowledge.loading.questions import free_variables

    if not options.formula or not free_variables(source.knowledge, options.formula):
        return {}
    try:
        return {"formula": rank(options.formula, top=_TOP_IN_JSON if options.json else _TOP)}
    except InputError as error:
        # The answer for all individuals stands without the list.
        output.warn(replace(fault, severity="warning") for fault in error.diagnostics)
        return {}


def _open(options: Namespace) -> Reasoner | Run:
    if not Path(options.source).is_dir():
        if not options.source.endswith((".fol", ".pl")) and not bundled.find(options.source, "kb"):
            nearby = (str(path) for path in Path(options.source).parent.glob("*"))
            hint = suggest(options.source, nearby)
            raise InputError(f"there is no run or file '{options.source}'", None, hint)
        from contreason.logic.reasoner import Reasoner

        reasoner = Reasoner(options.source, shared.limits_from(options))
        idle = "" if reasoner.knowledge.definitions and options.formula else "top"
        shared.warn_of_flags(options, f"encoder threads {idle}", "on a file, which has no networks")
        output.warn(reasoner.warnings)
        return reasoner
    from contreason.rules.run import open_run

    shared.warn_of_flags(options, " ".join(shared.LIMIT_FLAGS), "on a run, which keeps its budgets")
    shared.use_threads(options)
    return open_run(options.source, encoder=options.encoder)


def _cell(value: str | float | None) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < value < 0.001 else f"{value:.3f}"
    return value or ""
