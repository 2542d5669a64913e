"""The settings of a task whose concepts an encoder learns. The defaults are the `fast` recipe."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, field_validator

from contreason.settings.training import Count, Encoding, ImageSize, Share, Shared

Weight = Annotated[float, Field(ge=0, le=1e9)]
STRATEGIES = ("cool", "naive", "restart", "offline", "lwf", "ewc", "er", "der", "der++")


class LearnerSettings(Encoding, Shared):
    """docs/continual.md says what each one does."""

    device: str = "auto"
    semantics: Literal["fuzzy", "exact"] = "exact"
    model: Literal["logic", "cbm"] = "logic"
    split: Literal["validation", "test"] = "test"

    steps: Count = 200
    epochs: Count | None = None
    batch: Count = 64
    learning_rate: Annotated[float, Field(gt=0, le=1e6)] = 0.005
    schedule: Literal["cosine", "exponential"] = "cosine"
    shift: Annotated[int, Field(ge=0, le=64)] = 2
    noise: Weight = 0
    smoothing: Weight = 0.3

    supervision: Share | Literal["advised"] = 0.0
    annotations: Count | None = None
    concept_weight: Weight = 1
    annotated_batch: Annotated[int, Field(ge=0, le=4096)] = 8

    buffer: Annotated[int, Field(ge=0, lt=10**9)] = 1000
    replay_batch: Count = 32
    store: Literal["stage", "step"] = "stage"
    alpha: Weight = 2
    beta: Weight = 1
    kl: Literal["stored_first", "current_first"] = "stored_first"
    temperature: Annotated[float, Field(gt=0, le=1000)] = 2
    ewc_lambda: Weight = 0.7
    ewc_gamma: Share = 1
    fisher_examples: Count = 200


class SceneSettings(LearnerSettings):
    """`scene_seed` draws the scenes and trains the detector, so that runs can share both."""

    boxes: Literal["true", "detector"] = "true"
    scene_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    scene_width: Annotated[int, Field(ge=64, le=860)] = 160
    detector_weights: Literal["pretrained", "scratch"] = "pretrained"
    detector_steps: Count = 1200
    real_crops: str | None = None

    @field_validator("boxes", mode="before")
    @classmethod
    def _as_text(cls, boxes: object) -> object:
        """Unquoted, `true` is a Boolean in TOML."""
        return "true" if boxes is True else boxes


class ExampleSettings(LearnerSettings):
    """`split_seed` draws the held-out rows, so that no seed is tested on another's validation."""

    supervision: Share | Literal["advised"] = 1.0
    image_size: ImageSize = 32
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
