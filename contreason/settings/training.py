"""The settings of one training run on a knowledge file, and those that every task has."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from contreason.knowledge.base import KnowledgeBase
from contreason.logic.limits import Limits
from contreason.settings.relevance import Unused, unused
from contreason.settings.validation import Strict

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, lt=10**12)]
Width = Annotated[int, Field(ge=1, le=8192)]
ImageSize = Annotated[int, Field(ge=8, le=1024)]
Power = Annotated[float, Field(ge=1, le=1000)]
FUZZY_SETTINGS = "logic p_forall p_exists p_rules"
LOSS_NAMES = {"fuzzy": "Real Logic loss", "exact": "semantic loss"}


class Shared(Strict):
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    device: str = "cpu"
    semantics: Literal["fuzzy", "exact"] = "fuzzy"
    defaults: Literal["defeasible", "plain"] = "defeasible"

    logic: Literal["product", "godel", "lukasiewicz"] = "product"
    p_forall: Power = 2
    p_exists: Power = 6
    p_rules: Power = 2

    max_groundings: Count = Limits.groundings
    max_nodes: Count = Limits.nodes
    max_memory: Count = Limits.memory_mb
    max_seconds: Annotated[float, Field(gt=0, lt=1e12)] = Limits.seconds

    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60

    @property
    def limits(self) -> Limits:
        return Limits(self.max_groundings, self.max_nodes, self.max_memory, self.max_seconds)


BUILT_IN_ENCODERS = ("small", "medium", "paper")


class Encoding(Strict):
    """`encoder` is a built-in one, a torchvision model, or the user's own as `module:Class`."""

    encoder: str = "small"
    pretrained: bool = False


class Settings(Encoding, Shared):
    """docs/command-line.md says what each one does."""

    curriculum: str = "completion"
    stages: Count | None = None

    steps: Annotated[int, Field(ge=0)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1e6)] | None = None
    weight_decay: Annotated[float, Field(ge=0, le=1)] = 0
    rehearsal: Share | None = None
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    batch: Count = 2048

    hidden: tuple[Width, ...] = (16,)
    embedding: Width = 8
    image_size: ImageSize = 32

    graph_dimensions: Width = 128
    graph_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    graph_penalty: Annotated[float, Field(ge=0, le=100)] = 0.02

    def unused_on(self, kb: KnowledgeBase) -> Unused:
        sorts, is_one_stage = kb.sorts.values(), self.curriculum == "baseline"
        has_images = any(sort.images for sort in sorts)
        has_embeddings = has_images or not all(s.features or s.is_graph for s in sorts)
        has_free_rows = any(sort.is_observed and None in sort.splits for sort in sorts)
        return (
            unused(FUZZY_SETTINGS, "under exact semantics", self.semantics == "exact")
            | unused("encoder pretrained image_size", "without images", not has_images)
            | unused(
                "embedding",
                "on rows of features"
                if not kb.graphs
                else "on a graph, whose size is 'graph_dimensions'",
                not has_embeddings,
            )
            | unused(
                "graph_dimensions graph_dropout graph_penalty", "without a graph", not kb.graphs
            )
            | unused("holdout", "where no row is left to draw", not has_free_rows)
            | unused("stages", "under the baseline curriculum", is_one_stage)
            | unused("rehearsal", "in a run's first stage", is_one_stage and len(kb.layers) == 1)
        )
