"""All that a run on a knowledge file holds, and how its folder stores that."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator
from torch import nn

from contreason.diagnostics import InputError, listing
from contreason.knowledge.base import Individuals
from contreason.knowledge.loading.assembly import reassembled
from contreason.knowledge.loading.sources import Layer
from contreason.logic.defaults.revision import without_retracted
from contreason.rules.asking.extensions import relations
from contreason.rules.interpretation import Interpretation
from contreason.rules.learning.stages import StageResult
from contreason.rules.teaching.history import Lesson
from contreason.settings.training import Settings
from contreason.storage.documents import Recipe
from contreason.storage.manifests import Manifest, permitted_encoder, read_run, run_files
from contreason.storage.results import Extension
from contreason.tables.features import Feature


def _from_version_1(feature: object) -> object:
    """It stored only titles, of numbers that were never missing."""
    return Feature(feature, "number", ()) if isinstance(feature, str) else feature


class KnowledgeManifest(Manifest):
    kind: Literal["knowledge"] = "knowledge"
    settings: Settings
    stages: list[StageResult]
    beliefs: list[Extension]
    features: dict[str, list[Annotated[Feature, BeforeValidator(_from_version_1)]]]
    held_out: dict[str, list[int]]
    own_predicates: list[str]
    own_domains: list[str]
    layers: list[Layer]
    retracted: dict[str, list[tuple[int, ...]]]
    lessons: tuple[Lesson, ...] = ()


class RunState(NamedTuple):
    interpretation: Interpretation
    stages: list[StageResult]
    retracted: dict[str, list[Individuals]]
    recipe: Recipe
    lessons: tuple[Lesson, ...] = ()

    def files(self) -> dict[str, bytes]:
        interpretation = self.interpretation
        kb, networks = interpretation.kb, interpretation.networks
        manifest = KnowledgeManifest(
            checksums=kb.checksums,
            recipe=self.recipe,
            settings=interpretation.settings,
            stages=self.stages,
            beliefs=relations(interpretation),
            features=interpretation.features,
            held_out={sort: sorted(rows) for sort, rows in interpretation.held_out.items()},
            own_predicates=sorted(networks.user_predicates),
            own_domains=sorted(networks.user_domains),
            layers=list(kb.layers),
            retracted=self.retracted,
            lessons=self.lessons,
        )
        return run_files(manifest, interpretation.state())


def read_state(
    folder: Path, predicates: Mapping[str, nn.Module] | None, encoder: str | None, device: str
) -> RunState:
    manifest, tensors = read_run(folder, KnowledgeManifest)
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
    )
    return RunState(
        interpretation, manifest.stages, manifest.retracted, manifest.recipe, manifest.lessons
    )
