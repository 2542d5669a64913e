"""A trained run: how to make, question, save and reopen one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from contreason.arguments import check_arguments
from contreason.curriculum.planning import plan
from contreason.diagnostics import Diagnostic, InputError, listing, warn
from contreason.display import html_table
from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge, reassembled
from contreason.knowledge.loading.questions import free_variables, read_formula, read_term
from contreason.knowledge.relations import Ids
from contreason.knowledge.split import hold_out
from contreason.language import syntax as ast
from contreason.logic.candidates import Ranking
from contreason.logic.defaults.explanation import Explanation
from contreason.logic.defaults.revision import without_retracted
from contreason.logic.rows.evidence import Rows
from contreason.rules.asking import measures
from contreason.rules.asking.extensions import relations
from contreason.rules.asking.open_questions import rank
from contreason.rules.asking.programs import learned_chances
from contreason.rules.deciding.prediction import Prediction, Predictions, decide, predict
from contreason.rules.deciding.samples import Sample, samples
from contreason.rules.deciding.statuses import Statuses
from contreason.rules.deciding.tuples import ScoredTuples, holds_rows, holds_tuples, predict_tuples
from contreason.rules.graphs.ranks import rank_triples
from contreason.rules.interpretation import Interpretation
from contreason.rules.learning.stages import Learning, StageResult, cut_short, teach_stages
from contreason.rules.manifest import KnowledgeManifest
from contreason.rules.scoring import evaluation
from contreason.rules.scoring.evaluation import Errors, Evaluation, Metrics, Support
from contreason.rules.teaching.changes import Changes, changes_between
from contreason.rules.teaching.history import Lesson, recorded, unrecorded
from contreason.rules.teaching.planning import TrainingPlan, lesson_readers, plan_teaching
from contreason.rules.teaching.revision import Revision
from contreason.settings.relevance import unused, warn_of
from contreason.settings.training import Settings
from contreason.settings.validation import validate
from contreason.storage.checkpoints import Checkpoints
from contreason.storage.documents import Recipe, require_same
from contreason.storage.folders import CHECKPOINT, MANIFEST, require_one_of
from contreason.storage.manifests import permitted_encoder, read_run, run_files
from contreason.storage.results import recipe_in, run_folder
from contreason.storage.writing import claimed, require_free, store_run
from contreason.tables.files.blocks import Counting
from contreason.tables.files.frames import DataFrame
from contreason.tables.files.pieces import read_pieces
from contreason.tables.files.reading import TableSource, read_table
from contreason.tables.files.triples import read_triples
from contreason.tables.labels import Positions
from contreason.training.loop import Callback, Hooks

_RULED_OUT = 1e-22
"""What a rule forbids keeps a tinier probability than this, so that its logarithm is finite."""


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

    def __init__(
        self,
        interpretation: Interpretation,
        stages: list[StageResult],
        retracted: dict[str, list[Individuals]],
        recipe: Recipe,
        lessons: Sequence[Lesson] = (),
    ) -> None:
        self._lessons = tuple(lessons)
        self._interpretation, self._retracted = interpretation, retracted
        self.stages, self._recipe = stages, recipe
        self._folders: set[Path] = set()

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
        kb, lessons = self.knowledge, self._lessons
        return [*unrecorded(kb, lessons[0].number if lessons else len(kb.layers)), *lessons]

    @cached_property
    def metrics(self) -> dict[str, Metrics | Errors]:
        """For each symbol that has labels, how well its held-out rows are decided."""
        return evaluation.on_held_out_rows(self._interpretation, with_rules=False).metrics

    @cached_property
    def defaults(self) -> dict[str, list[Support]]:
        """For each default about labelled symbols, how far the training rows support it."""
        return evaluation.default_support(self._interpretation)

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
        return self._belief(ast.Statement("query", "formula", resolved))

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
        planned = plan_teaching(self._interpretation, self._retracted, readers, settings)
        planned, taught = planned._replace(lessons=self._lessons), planned.interpretation
        is_untrained = all(stage.steps == 0 for stage in planned.stages)
        idle = unused(
            "steps learning_rate rehearsal", "where no network has to learn", is_untrained
        )
        warn_of(settings, taught.settings.unused_on(taught.source) | idle)
        return _followed_in(out, planned, on_step, resume, overwrite)

    def changes_since(self, earlier: Run) -> Changes:
        """What was retracted, and how beliefs moved, since this run's ancestor `earlier`."""
        check_arguments(Run.changes_since, locals())
        return changes_between(
            earlier._interpretation, self._interpretation, earlier._retracted, self._retracted
        )

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Writes a `folder` that needs no other file. `overwrite` replaces a run there."""
        check_arguments(Run.save, locals())
        with claimed(Path(folder)):
            require_free(Path(folder), overwrite=overwrite)
            self._store(Path(folder))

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

    def _store(self, folder: Path) -> None:
        store_run(folder, self._files())
        self._folders.add(folder.resolve())

    def _files(self) -> dict[str, bytes]:
        interpretation = self._interpretation
        kb, networks = interpretation.kb, interpretation.networks
        manifest = KnowledgeManifest(
            checksums=kb.checksums,
            recipe=self._recipe,
            settings=interpretation.settings,
            stages=self.stages,
            beliefs=relations(interpretation),
            features=interpretation.features,
            held_out={sort: sorted(rows) for sort, rows in interpretation.held_out.items()},
            own_predicates=sorted(networks.user_predicates),
            own_domains=sorted(networks.user_domains),
            layers=list(kb.layers),
            retracted=self._retracted,
            lessons=self._lessons,
        )
        return run_files(manifest, interpretation.state())

    @cached_property
    def _statuses(self) -> Statuses:
        return Statuses(self._interpretation)

    def _belief(self, query: ast.Statement) -> Belief:
        truth, held_out = measures.measure(self._interpretation, query)
        truth = truth if truth > _RULED_OUT else 0.0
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
    planned = _first_plan(as_knowledge(knowledge), chosen, predicates=predicates, domains=domains)
    warn_of(settings, chosen.unused_on(planned.interpretation.source))
    return _followed_in(out, planned, on_step, resume, overwrite)


def warnings_about(run: Run) -> list[Diagnostic]:
    is_whole = not run._lessons or run._lessons[-1].trained
    return list(cut_short(run._interpretation)) if is_whole else []


def samples_of(run: Run) -> list[Sample]:
    return list(samples(run._interpretation))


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
        return predict(run._interpretation, read_pieces(data, decimal, on_count), domain, why=why)
    given = {"why": why, "domain": domain, "decimal": decimal}
    warn_of(filter(given.get, given), unused(" ".join(given), "on pairs and triples"))
    return predict_tuples(run._interpretation, run._statuses, data)


def stored_decisions(run: Run, sort: str) -> tuple[dict[str, Positions], Ids]:
    """Each symbol's decisions on all the rows of a sort, and which of those are held out."""
    rows = Rows.stored(run.knowledge, range(len(run.knowledge.sorts[sort])))
    values = decide(run._interpretation, rows, sort=sort).decisions.values
    return values, np.array(sorted(run._interpretation.held_out[sort]), np.int64)


def trained_without(
    kb: KnowledgeBase, settings: Settings, sort: str, rows: list[int]
) -> Interpretation:
    """With these rows held out, beside those that a `split` column sets aside."""
    held_out = hold_out(kb, settings.seed, 0)
    held_out[sort] |= set(rows)
    return _followed(_first_plan(kb, settings, held_out=held_out), Hooks())._interpretation


def trained(kb: KnowledgeBase, settings: Settings, hooks: Hooks) -> Run:
    return _followed(_first_plan(kb, settings), hooks)


def _first_plan(kb: KnowledgeBase, settings: Settings, **given: Any) -> TrainingPlan:
    stages = plan(
        kb, settings.curriculum, stages=settings.stages, seed=settings.seed, limits=settings.limits
    )
    return TrainingPlan(Learning(Interpretation(kb, settings, **given)), stages, (), {})


def _followed(planned: TrainingPlan, hooks: Hooks) -> Run:
    learning, later, lessons = planned.learning, planned.interpretation, planned.lessons
    results = teach_stages(learning, planned.stages, hooks, planned.known)
    if isinstance(learning, Revision):
        lesson, doubts = recorded(learning.earlier, later, learning.trained, planned.forbidden)
        lessons = (*lessons, lesson)
        warn(doubts)
    return Run(later, results, planned.retracted, planned.recipe(), lessons)


def _followed_in(
    out: str | Path | None,
    planned: TrainingPlan,
    on_step: Callback | None,
    resume: bool,
    overwrite: bool,
) -> Run:
    require_one_of(resume=resume, overwrite=overwrite)
    if out is None:
        return _followed(planned, Hooks(on_step))
    folder, recipe, settings = Path(out), planned.recipe(), planned.interpretation.settings
    with claimed(folder):
        if resume and (folder / MANIFEST).exists() and not (folder / CHECKPOINT).exists():
            require_same(recipe, recipe_in(folder), folder)
            modules, _ = planned.interpretation.networks.user_parts()
            return open_run(
                folder, predicates=modules, encoder=settings.encoder, device=settings.device
            )
        seconds = settings.checkpoint_seconds
        checkpoints = Checkpoints(folder, recipe, seconds, resume=resume, overwrite=overwrite)
        run = _followed(planned, Hooks(on_step, checkpoints))
        run._store(folder)
    return run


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
    manifest, tensors = read_run(Path(folder), KnowledgeManifest)
    changes = {"device": device, "encoder": permitted_encoder(manifest.settings, encoder)}
    if missing := sorted(set(manifest.own_predicates) - set(predicates or ())):
        raise InputError(
            f"this run was trained with your own modules for {listing(missing)}",
            None,
            "open it from Python: contreason.open_run(folder, predicates={...})",
        )
    kb = reassembled(manifest.layers, manifest.features)
    domains = {name: tensors[f"domain/{name}//rows"] for name in manifest.own_domains}
    interpretation = Interpretation(
        without_retracted(kb, manifest.retracted),
        manifest.settings.model_copy(update=changes),
        predicates=predicates,
        domains=domains,
        held_out={sort: frozenset(rows) for sort, rows in manifest.held_out.items()},
        stored=tensors,
        classify=any(key.startswith("classifier/") for key in tensors),
    )
    run = Run(
        interpretation, manifest.stages, manifest.retracted, manifest.recipe, manifest.lessons
    )
    run._folders = {Path(folder).resolve(), run_folder(Path(folder)).resolve()}
    return run
