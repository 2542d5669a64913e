"""A trained run as its user has it: the class, and the functions that make and reopen one."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from contreason.arguments import check_arguments
from contreason.diagnostics import Diagnostic, InputError
from contreason.display import html_table
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.knowledge.loading.questions import free_variables, read_formula, read_term
from contreason.language import syntax as ast
from contreason.logic.candidates import Ranking
from contreason.logic.defaults.explanation import Explanation
from contreason.models.floor import without_floor
from contreason.rules.asking import measures
from contreason.rules.asking.open_questions import rank
from contreason.rules.asking.programs import learned_chances
from contreason.rules.deciding.prediction import Prediction, Predictions, decided_pieces, predict
from contreason.rules.deciding.statuses import Statuses
from contreason.rules.deciding.tuples import ScoredTuples, holds_rows, holds_tuples, predict_tuples
from contreason.rules.graphs.ranks import rank_triples
from contreason.rules.learning.stages import cut_short
from contreason.rules.scoring import evaluation
from contreason.rules.scoring.evaluation import Errors, Evaluation, Metrics
from contreason.rules.scoring.support import Support, default_support
from contreason.rules.state import RunState, read_state
from contreason.rules.teaching.changes import Changes, changes_between
from contreason.rules.teaching.doubts import new_warnings
from contreason.rules.teaching.history import Lesson, unrecorded
from contreason.rules.teaching.planning import lesson_readers, plan_teaching
from contreason.rules.training import first_plan
from contreason.settings.relevance import unused, warn_of
from contreason.settings.training import Settings
from contreason.settings.validation import validate
from contreason.storage.reading import run_folder
from contreason.storage.writing import claimed, require_free, store_run
from contreason.tables.files.blocks import Counting
from contreason.tables.files.frames import DataFrame
from contreason.tables.files.pieces import read_pieces
from contreason.tables.files.reading import TableSource, read_table
from contreason.tables.files.triples import read_triples
from contreason.training.loop import Callback


@dataclass(frozen=True)
class Belief:
    """`truth` is measured on training individuals, and `held_out` on the others, if any."""

    status: str
    truth: float
    held_out: float | None

    def _repr_html_(self) -> str:
        return html_table(
            ["status", "truth", "held out"], [[self.status, self.truth, self.held_out]]
        )


class Run:
    """Trained networks and their knowledge. Get one from `train` or `open_run`."""

    def __init__(self, state: RunState, *folders: str | Path | None) -> None:
        self._state, self._interpretation, self.stages = state, state.interpretation, state.stages
        self._folders = {Path(folder).resolve() for folder in folders if folder is not None}
        self._parent: Callable[[], Run | None] = lambda: None

    @property
    def knowledge(self) -> KnowledgeBase:
        """All that the run has been taught, less the facts retracted."""
        return self._interpretation.source

    @property
    def queries(self) -> dict[str, Belief]:
        """What the networks believe of each of the file's queries."""
        return {query.name: self._belief(query) for query in self._interpretation.kb.queries}

    @property
    def history(self) -> list[Lesson]:
        """The first training and then each lesson, with what it changed."""
        kb, lessons = self.knowledge, self._state.lessons
        return [*unrecorded(kb, lessons[0].number if lessons else len(kb.layers)), *lessons]

    @cached_property
    def metrics(self) -> dict[str, Metrics | Errors]:
        """For each symbol that has labels, how well its held-out rows are decided."""
        return evaluation.on_held_out_rows(self._interpretation, with_rules=False).metrics

    @cached_property
    def defaults(self) -> dict[str, list[Support]]:
        """For each default about labelled symbols, how far the training rows support it."""
        return default_support(self._interpretation)

    @property
    def chances(self) -> dict[str, str]:
        """Each definition that has a `?::`, by its name, with the learned values written in."""
        return learned_chances(self._interpretation)

    def evaluate(
        self,
        data: TableSource | None = None,
        *,
        domain: str | None = None,
        decimal: str | None = None,
        known: TableSource | Sequence[TableSource] = (),
    ) -> Evaluation:
        """The decisions' `metrics` against labels, and how often the `rules` apply and are broken.

        Of a graph's triples, `metrics` has their filtered `Ranks` under the graph's domain.

        Args:
            data: A table or data frame with features and labels, or with triples; by default the
                held-out rows.
            domain: Whose rows they are, if the columns fit several domains.
            decimal: As for `predict`.
            known: Further triples that hold, such as a validation set. Like the run's own and
                those of `data`, they do not count against a rank.
        """
        check_arguments(Run.evaluate, locals())
        kb, sources = self.knowledge, [known] if isinstance(known, TableSource) else [*known]
        if data is not None and kb.graphs and (domain in kb.graphs or not holds_rows(kb, data)):
            triples, *further = map(read_triples, [data, *sources])
            return Evaluation({**rank_triples(self._interpretation, triples, further, domain)}, {})
        warn_of(["known"] * bool(sources), unused("known", "without a graph's triples to rank"))
        if data is None:
            return evaluation.on_held_out_rows(self._interpretation)
        return evaluation.on_table(self._interpretation, read_table(data, decimal), domain)

    def ask(self, formula: str) -> Belief:
        """What the networks believe of `formula`, which is `.fol` text or the name of a query."""
        check_arguments(Run.ask, locals())
        resolved = read_formula(self._interpretation.source, formula)
        return self._belief(ast.query(resolved))

    def value(self, term: str) -> float | list[float]:
        """The networks' value for a term: a number, or a list for a vector.

        Args:
            term: `.fol` text without free variables, such as `height(anna)`. A `count` or `sum`
                ranges over the training individuals, and has its expected value.
        """
        check_arguments(Run.value, locals())
        numbers = measures.value(self._interpretation, read_term(self.knowledge, term))
        return numbers if numbers[1:] else numbers[0]

    def rank(self, formula: str, *, top: int | None = None) -> Ranking:
        """The individuals of whom `formula` holds most, as in `rank("friends(anna, X)")`.

        Args:
            formula: Text with free variables such as `X`. Without any, or for the name of a
                query, the variables are those of the outermost quantifier.
            top: How many candidates to list; by default all.
        """
        check_arguments(Run.rank, locals())
        if top is not None and top < 1:
            raise InputError(f"the argument 'top' takes a whole number from 1 up, not {top}")
        resolved = read_formula(self.knowledge, formula)
        free = free_variables(self.knowledge, formula)
        return rank(self._interpretation, self._statuses, resolved, free, top and int(top))

    def why(self, formula: str) -> Explanation:
        """The rules that apply to `formula`, given the networks' beliefs, and which one wins."""
        check_arguments(Run.why, locals())
        return self._statuses.explain(
            measures.weakest_case(self._interpretation, read_formula(self.knowledge, formula))
        )

    def predict(
        self,
        data: TableSource,
        *,
        domain: str | None = None,
        decimal: str | None = None,
        why: bool = False,
    ) -> list[Prediction]:
        """For each row, what is believed and decided of each symbol of one argument.

        Rows that name pairs of individuals are scored by each symbol of two arguments, and so on.
        Triples of a head, a relation and a tail are scored by their relations.

        Args:
            data: A table's file or a data frame; or a folder of images, or one image.
            domain: Whose rows they are, if the columns fit several domains.
            decimal: `"."` or `","`, for numbers such as `1.450` that could be read in two ways.
            why: Whether to explain each decision.
        """
        check_arguments(Run.predict, locals())
        scored = predictions(self, data, domain, decimal, why=why)
        return [row for part in scored for row in part.by_row()]

    def teach(
        self,
        file: KnowledgeBase | str | Path,
        *,
        tables: Mapping[str, DataFrame] | None = None,
        out: str | Path | None = None,
        resume: bool = False,
        overwrite: bool = False,
        on_step: Callback | None = None,
        **settings: Any,
    ) -> Run:
        """A new run that goes on from this one, which stays as it is.

        Args:
            file: The lesson: a `.fol` file, or statements as text. A statement replaces an earlier
                one of its name, and `withdraw NAME` takes one back.
            tables: Data frames to read in place of the lesson's files of these names.
            out: The folder in which the new run is checkpointed and saved.
            resume: Whether to go on with a run in `out`, or return it if it has finished.
            overwrite: Whether to replace a run in `out`.
            on_step: Is called with a `Progress` after each step.
            **settings: Changes to this run's settings.
        """
        check_arguments(Run.teach, locals())
        if out is not None and Path(out).resolve() in self._folders:
            message = f"'{out}' holds the run that is being taught, which stays as it is"
            raise InputError(message, None, "choose another folder")
        readers = lesson_readers(file, len(self.knowledge.layers), tables)
        planned = plan_teaching(self._state, readers, settings)
        later = planned.interpretation
        is_untrained = all(stage.steps == 0 for stage in planned.stages)
        idle = unused(
            "steps learning_rate rehearsal", "where no network has to learn", is_untrained
        )
        warn_of(settings, later.settings.unused_on(later.source) | idle)
        taught = Run(planned.follow_in(out, on_step, resume=resume, overwrite=overwrite), out)
        taught._parent = weakref.ref(self)
        return taught

    def changes_since(self, earlier: Run) -> Changes:
        """What was retracted, and how beliefs moved, since this run's ancestor `earlier`."""
        check_arguments(Run.changes_since, locals())
        return changes_between(earlier._state, self._state, is_parent=self._parent() is earlier)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Writes a `folder` that needs no other file. `overwrite` replaces a run there."""
        check_arguments(Run.save, locals())
        with claimed(Path(folder)):
            require_free(Path(folder), overwrite=overwrite)
            store_run(Path(folder), self._state.files())
        self._folders.add(Path(folder).resolve())

    def _repr_html_(self) -> str:
        scores = [
            [name, m.rows, None, m.rmse] if isinstance(m, Errors) else [name, m.rows, m.accuracy]
            for name, m in self.metrics.items()
        ]
        header = ["symbol", "held-out rows", "accuracy", "RMSE"][: max(map(len, scores), default=0)]
        queries = ([name, m.truth, m.held_out] for name, m in self.stages[-1].queries.items())
        lessons = self.history[1:]
        changes = (
            [lesson.number, name, moved.touched, moved.changed, moved.collateral]
            for lesson in lessons
            for name, moved in lesson.decisions.items()
        )
        return "\n".join(
            [
                f"<p>Statements: {len(self.knowledge.rules):,}. Lessons: {len(lessons)}.</p>",
                html_table(header, scores),
                html_table(["query", "truth", "held out"], queries),
                html_table(
                    ["lesson", "decisions on", "touched", "changed", "although untouched"], changes
                ),
            ]
        )

    @cached_property
    def _statuses(self) -> Statuses:
        return Statuses(self._interpretation)

    def _belief(self, query: ast.Statement) -> Belief:
        truth, held_out = measures.measure(self._interpretation, query)
        truth = without_floor(truth)
        return Belief(self._statuses.status(query, truth), truth, held_out)


def train(
    knowledge: KnowledgeBase | str | Path,
    curriculum: str | Path = "completion",
    *,
    predicates: Mapping[str, nn.Module] | None = None,
    domains: Mapping[str, Tensor] | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_step: Callback | None = None,
    **settings: Any,
) -> Run:
    """Trains networks on the knowledge, stage by stage.

    Args:
        knowledge: A `.fol` file, the name of a bundled one, or a `KnowledgeBase`.
        curriculum: `completion`, `separation`, `baseline`, `random`, or a TOML file.
        predicates: Your own modules for any symbols, as for `Model`.
        domains: A domain's individuals as the rows of a tensor, as for `Model`.
        out: The folder in which the run is checkpointed and saved.
        resume: Whether to go on with a run in `out`, or return it if it has finished.
        overwrite: Whether to replace a run in `out`.
        on_step: Is called with a `Progress` after each step.
        **settings: Such as `seed`, `semantics` and `steps`.
    """
    check_arguments(train, locals())
    chosen = validate(Settings, {**settings, "curriculum": str(curriculum)})
    planned = first_plan(as_knowledge(knowledge), chosen, predicates=predicates, domains=domains)
    warn_of(settings, chosen.unused_on(planned.interpretation.source))
    return Run(planned.follow_in(out, on_step, resume=resume, overwrite=overwrite), out)


def warnings_about(run: Run, earlier: Run | None = None) -> list[Diagnostic]:
    """After a training, or after a lesson to the `earlier` run."""
    found = new_warnings(earlier.knowledge, run.knowledge) if earlier else []
    is_trained = earlier is None or run.history[-1].trained
    return [*found, *(cut_short(run._interpretation) if is_trained else ())]


def predictions(
    run: Run,
    data: TableSource,
    domain: str | None,
    decimal: str | None,
    on_count: Counting | None = None,
    *,
    why: bool,
) -> Iterator[Predictions | ScoredTuples]:
    if not holds_tuples(run.knowledge, data):
        pieces = decided_pieces(run._interpretation, read_pieces(data, decimal, on_count), domain)
        return (predict(run._interpretation, *piece, why=why) for piece in pieces)
    given = {"why": why, "domain": domain, "decimal": decimal}
    warn_of(filter(given.get, given), unused(" ".join(given), "on pairs and triples"))
    return predict_tuples(run._interpretation, run._statuses, data)


def open_run(
    folder: str | Path,
    *,
    predicates: Mapping[str, nn.Module] | None = None,
    encoder: str | None = None,
    device: str = "cpu",
) -> Run:
    """Opens a saved run. It holds no code, so yours must be given again.

    Args:
        folder: The run's folder, or that of a sweep with one run.
        predicates: Your own modules, if it was trained with any. They get the stored weights.
        encoder: Your own encoder of images as `module:Class`, if it was trained with one.
        device: Where the networks run: `cpu`, `cuda`, `mps` or `auto`.
    """
    check_arguments(open_run, locals())
    state = read_state(Path(folder), predicates, encoder, device)
    return Run(state, folder, run_folder(Path(folder)))
