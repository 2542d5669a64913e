"""The settings of a task whose concepts an encoder learns. The defaults are the `fast` recipe."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from contreason.settings.relevance import Unused, unused
from contreason.settings.training import FUZZY_SETTINGS, Count, Encoding, Settings, Share, Shared

Weight = Annotated[float, Field(ge=0, le=1e9)]
_BUFFER = "buffer replay_batch store"
STRATEGIES = {
    "cool": ("replay:Cool", f"{_BUFFER} alpha beta kl"),
    "naive": ("baselines:Naive", ""),
    "restart": ("baselines:Restart", ""),
    "offline": ("baselines:Offline", ""),
    "lwf": ("regularisers:Lwf", "alpha temperature"),
    "ewc": ("regularisers:Ewc", "ewc_lambda ewc_gamma fisher_examples"),
    "er": ("replay:Er", f"{_BUFFER} beta"),
    "der": ("replay:Der", f"{_BUFFER} alpha"),
    "der++": ("replay:DerPlus", f"{_BUFFER} alpha beta"),
}
"""Each one's class under `concepts/strategies`, and the settings that only some strategies read."""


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

    @property
    def annotates(self) -> bool:
        return bool(self.supervision or self.annotations)

    def unused_under(self, strategy: str) -> Unused:
        """The user's own strategy may read any setting."""
        optional = " ".join(names for _, names in STRATEGIES.values())
        read = STRATEGIES.get(strategy, ("", optional))[1].split()
        unread = " ".join(name for name in optional.split() if name not in read)
        return (
            unused(unread, f"under the strategy {strategy}")
            | unused("defaults", "where concepts are learned from labels")
            | unused(FUZZY_SETTINGS, "under exact semantics", self.semantics == "exact")
            | unused(f"semantics {FUZZY_SETTINGS}", "on a concept bottleneck", self.model == "cbm")
            | unused("concept_weight annotated_batch", "without annotations", not self.annotates)
            | unused("steps", "beside 'epochs'", self.epochs)
        )


class StreamSettings(LearnerSettings):
    """Of a stream of tables. docs/new-data.md says what each one does."""

    device: str = "cpu"
    semantics: Literal["exact"] = "exact"
    model: Literal["logic"] = "logic"
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    learning_rate: Annotated[float, Field(gt=0, le=1e6)] = 0.01
    smoothing: Weight = 0
    prior: Weight = 5

    @property
    def annotates(self) -> bool:
        return False

    @property
    def of_run(self) -> Settings:
        """Those of the run on a knowledge file as which the result is stored."""
        shared = self.model_dump(
            include={*Shared.model_fields, "holdout"} - {"device", "semantics"}
        )
        return Settings(**shared)

    def unused_under(self, strategy: str) -> Unused:
        of_encoders = "encoder pretrained shift noise supervision annotations concept_weight"
        reasons = {**super().unused_under(strategy)}
        del reasons["defaults"]
        return reasons | unused(f"{of_encoders} annotated_batch", "on a stream of tables")
