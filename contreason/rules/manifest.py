"""What `run.json` holds of a run on a knowledge file."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BeforeValidator

from contreason.knowledge.loading.sources import Layer
from contreason.rules.learning.stages import StageResult
from contreason.rules.teaching.history import Lesson
from contreason.settings.training import Settings
from contreason.storage.manifests import Manifest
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
