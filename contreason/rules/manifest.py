"""What `run.json` holds of a run on a knowledge file."""

from __future__ import annotations

from typing import Literal

from contreason.knowledge.loading.sources import Layer
from contreason.rules.stages import StageResult
from contreason.settings.training import Settings
from contreason.storage.manifests import Manifest
from contreason.storage.results import Extension


class KnowledgeManifest(Manifest):
    kind: Literal["knowledge"] = "knowledge"
    settings: Settings
    stages: list[StageResult]
    beliefs: list[Extension]
    features: dict[str, list[str]]
    held_out: dict[str, list[int]]
    own_predicates: list[str]
    own_domains: list[str]
    layers: list[Layer]
    retracted: dict[str, list[tuple[int, ...]]]
