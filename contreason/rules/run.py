"""A trained run: how to make, question, save and reopen one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn

from contreason.curriculum.planning import plan
from contreason.curriculum.stage import Stage
from contreason.diagnostics import Diagnostic, InputError, listing
from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge, assemble, read_formula
from contreason.knowledge.loading.sources import Reader
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.logic.defaults.explanation import Explanation, case_of
from contreason.logic.defaults.revision import without_retracted
from contreason.rules.changes import Changes, changes_between
from contreason.rules.extensions import relations
from contreason.rules.interpretation import Interpretation
from contreason.rules.manifest import KnowledgeManifest
from contreason.rules.prediction import Prediction, predict_rows
from contreason.rules.stages import StageResult, cut_short, teach_stages
from contreason.rules.statuses import Statuses
from contreason.rules.teaching import Revision
from contreason.semantics.grounding.clauses import Clause
from contreason.settings.training import Settings
from contreason.settings.validation import validate
from contreason.storage.checkpoints import Checkpoints
from contreason.storage.documents import Recipe, recipe_of, require_same
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS, require_free
from contreason.storage.manifests import permitted_encoder, read_run, write_run
from contreason.storage.results import manifest_in
from contreason.training.loop import Callback, Hooks


@dataclass(frozen=True)
class Belief:
    """`truth` is measured on training individuals, and `held_out` on the others, if any."""

    status: str
    truth: float
    held_out: float | None


class Run:
    """Trained networks and their knowledge. Get one from `train` or `open_run`."""

    def __init__(
        self,
        interpretation: Interpretation,
        stages: list[StageResult],
        retracted: dict[str, list[Individuals]],
        recipe: Recipe,
    ) -> None:
        self._interpretation, self._retracted = interpretation, retracted
        self.stages, self._recipe = stages, recipe

    @property
    def knowledge(self) -> KnowledgeBase:
        """All that the run has been taught, less the facts retracted."""
        return self._interpretation.source

    @property
    def queries(self) -> dict[str, Belief]:
        """What the networks believe of each of the file's queries."""
        return {query.name: self._belief(query) for query in self._interpretation.kb.queries}

    def ask(self, formula: str) -> Belief:
        """What the networks believe of any formula."""
        resolved = read_formula(self._interpretation.source, formula)
        return self._belief(ast.Statement("query", "formula", resolved))

    def why(self, formula: str) -> Explanation:
        """The rules that apply, given what the networks believe, and which of them wins."""
        return self._judge.explain(self._weakest_case(formula))

    def predict(self, data: str | Path, *, domain: str | None = None) -> list[Prediction]:
        """The truth and status of each predicate of one argument, for new rows or images."""
        return predict_rows(self._interpretation, Path(data), domain)

    def teach(
        self,
        file: KnowledgeBase | str | Path,
        *,
        out: str | Path | None = None,
        resume: bool = False,
        overwrite: bool = False,
        on_step: Callback | None = None,
        **settings: Any,
    ) -> Run:
        """A new run that goes on from this one, with the file's knowledge added.

        The keywords are those of `train`, and change this run's settings. This run stays as it is.
        """
        revision = Revision(self._interpretation, self._retracted, file, settings)
        course = _Course(
            revision.interpretation, revision.stages, revision.known, revision.retracted
        )
        return course.follow_in(out, on_step, resume=resume, overwrite=overwrite)

    def changes_since(self, earlier: Run) -> Changes:
        """What was retracted, and how beliefs moved, since a run that this one was taught from."""
        return changes_between(
            earlier._interpretation, self._interpretation, earlier._retracted, self._retracted
        )

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Writes a folder that needs no other file to be opened again."""
        require_free(Path(folder), overwrite=overwrite)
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
        )
        write_run(Path(folder), manifest, networks.state())
        # They would be of the run that this one replaces.
        Path(folder, RESULTS).unlink(missing_ok=True)

    @cached_property
    def _judge(self) -> Statuses:
        return Statuses(self._interpretation)

    def _belief(self, query: ast.Statement) -> Belief:
        truth, held_out = self._interpretation.measure(query)
        return Belief(self._judge.status(query, truth), truth, held_out)

    def _weakest_case(self, text: str) -> ast.Formula:
        interpretation = self._interpretation
        formula = read_formula(interpretation.source, text)
        shape, frame = shape_of(formula), interpretation.measuring_frame()
        whole = Clause([ast.Statement("query", "formula", formula)], formula)
        body, scope, _, mask, _ = frame.open(shape.flattened, whole.scope(frame))
        if not shape.bindings or 0 in scope.shape:
            return formula
        with interpretation.networks.measuring():
            truths = interpretation.semantics.truth(body, frame, scope)
        place = (truths if mask is None else truths + 2 * ~mask).expand(scope.shape).argmin()
        chosen = {n: int(a.ids.expand(scope.shape).flatten()[place]) for n, a in scope.axes.items()}
        return case_of(interpretation.source, formula, chosen)


class _Course(NamedTuple):
    """Stages for some networks to follow. `known` names the rules that they were taught before."""

    interpretation: Interpretation
    stages: Sequence[Stage]
    known: Sequence[str]
    retracted: dict[str, list[Individuals]]

    def recipe(self) -> Recipe:
        interpretation = self.interpretation
        return recipe_of(
            interpretation.settings,
            files=list(interpretation.kb.checksums.values()),
            curriculum=[asdict(stage) for stage in self.stages],
            known=self.known,
        )

    def follow(self, hooks: Hooks) -> Run:
        results = teach_stages(self.interpretation, self.stages, hooks, self.known)
        return Run(self.interpretation, results, self.retracted, self.recipe())

    def follow_in(
        self, out: str | Path | None, on_step: Callback | None, *, resume: bool, overwrite: bool
    ) -> Run:
        if out is None:
            return self.follow(Hooks(on_step))
        folder, recipe, settings = Path(out), self.recipe(), self.interpretation.settings
        is_finished = (folder / MANIFEST).exists() and not (folder / CHECKPOINT).exists()
        if resume and is_finished and not overwrite:
            require_same(recipe, manifest_in(folder)[1].get("recipe", {}), folder)
            own, _ = self.interpretation.networks.user_parts()
            return open_run(
                folder, predicates=own, encoder=settings.encoder, device=settings.device
            )
        seconds = settings.checkpoint_seconds
        checkpoints = Checkpoints(folder, recipe, seconds, resume=resume, overwrite=overwrite)
        run = self.follow(Hooks(on_step, checkpoints))
        run.save(folder, overwrite=True)
        checkpoints.discard()
        return run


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

    `predicates` and `domains` are as for `Model`. The run is checkpointed and saved in `out`, if
    given; with `resume`, one that is there goes on. `on_step` is called with a `Progress` after
    each step. Other keywords are settings, such as `seed`, `semantics` and `steps`.
    """
    chosen = validate(Settings, {**settings, "curriculum": str(curriculum)})
    course = _first_course(as_knowledge(knowledge), chosen, predicates=predicates, domains=domains)
    return course.follow_in(out, on_step, resume=resume, overwrite=overwrite)


def warnings_about(run: Run) -> list[Diagnostic]:
    return list(cut_short(run._interpretation))


def trained(kb: KnowledgeBase, settings: Settings, hooks: Hooks) -> Run:
    return _first_course(kb, settings).follow(hooks)


def _first_course(kb: KnowledgeBase, settings: Settings, **own: Any) -> _Course:
    stages = plan(
        kb, settings.curriculum, stages=settings.stages, seed=settings.seed, limits=settings.limits
    )
    return _Course(Interpretation(kb, settings, **own), stages, (), {})


def open_run(
    folder: str | Path,
    *,
    predicates: Mapping[str, nn.Module] | None = None,
    encoder: str | None = None,
    device: str = "cpu",
) -> Run:
    """Opens a saved run. It holds no code, so your own modules and encoder must be given again."""
    manifest, tensors = read_run(Path(folder), KnowledgeManifest)
    changes = {"device": device, "encoder": permitted_encoder(manifest.settings, encoder)}
    if missing := sorted(set(manifest.own_predicates) - set(predicates or ())):
        raise InputError(
            f"this run was trained with your own modules for {listing(missing)}",
            None,
            "open it from Python: contreason.open_run(folder, predicates={...})",
        )
    kb = assemble([Reader(layer, offline=True) for layer in manifest.layers], manifest.features)
    domains = {name: tensors[f"domain/{name}//rows"] for name in manifest.own_domains}
    interpretation = Interpretation(
        without_retracted(kb, manifest.retracted),
        manifest.settings.model_copy(update=changes),
        predicates=predicates,
        domains=domains,
        held_out={sort: frozenset(rows) for sort, rows in manifest.held_out.items()},
        stored=tensors,
    )
    return Run(interpretation, manifest.stages, manifest.retracted, manifest.recipe)
