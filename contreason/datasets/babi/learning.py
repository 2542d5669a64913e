"""Trains a network for each story, one stage a sentence, and reads the answers from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional

from contreason.datasets.babi.ensemble import Ensemble
from contreason.datasets.babi.narrative import Narrative, Truths
from contreason.datasets.babi.stories import Asked, Story
from contreason.datasets.babi.task import StorySettings
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.rules.statuses import status_of
from contreason.training.devices import device_named, seeded
from contreason.training.loop import Callback, Hooks, Trainer
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

_Pulls = dict[str, Tensor]
"""For each symbol, the weight towards false and towards true: (2, stages, stories, *arguments)."""
_WORDS = {"true": "yes", "false": "no", "unknown": "maybe"}


def train_on_stories(
    background: KnowledgeBase,
    stories: Sequence[Story],
    strategy: str,
    settings: StorySettings,
    callback: Callback | None = None,
) -> tuple[dict[str, float], str]:
    """The metrics, and the objective's name. `symbolic_accuracy` is that of the revised facts."""
    device, names = device_named(settings.device), [story.names for story in stories]
    sizes = {s: most for s in background.sorts if (most := max(len(n.get(s, ())) for n in names))}
    signatures = {
        name: symbol.domains
        for name, symbol in background.symbols.items()
        if symbol.domains and all(domain in sizes for domain in symbol.domains)
    }
    for name in {a.question.symbol for story in stories for a in story.questions} - {*signatures}:
        raise InputError(f"the questions need the predicate '{name}', and individuals for it")
    shapes = {name: [sizes[sort] for sort in sorts] for name, sorts in signatures.items()}
    revised, alone = [], []
    for story, cast in zip(stories, names, strict=True):
        narrative = Narrative(background, cast, settings.limits)
        revised.append([narrative.hear(sentence.facts) for sentence in story.sentences])
        if strategy != "revision":
            alone.append([narrative.alone(sentence.facts) for sentence in story.sentences])
    symbolic = _pulls(revised, shapes, device)
    taught = symbolic if strategy == "revision" else _pulls(alone, shapes, device)
    with seeded(settings.seed, device):
        networks = Ensemble(len(stories), sizes, signatures, settings.embedding, settings.hidden)
    networks.to(device)
    stages = max(len(story.sentences) for story in stories)
    steps = 0 if strategy == "untrained" else settings.steps
    optimiser = Adam(networks.parameters(), settings.learning_rate)
    trainer = Trainer(optimiser, [steps] * stages, Hooks(callback))
    share = {"random": settings.rehearsal, "all": 1}.get(strategy, 0)
    generator = torch.Generator().manual_seed(settings.seed)
    right: dict[str, list[bool]] = {"accuracy": [], "symbolic_accuracy": []}

    def answer_after(sentences: int) -> None:
        with torch.no_grad():
            learned = {name: networks(name).sigmoid().cpu() for name in signatures}
        stated = {name: _truths(pulls, sentences).cpu() for name, pulls in symbolic.items()}
        for number, story in enumerate(stories):
            for asked in (asked for asked in story.questions if asked.after == sentences):
                for metric, tables in (("accuracy", learned), ("symbolic_accuracy", stated)):
                    table = tables[asked.question.symbol][number]
                    answer = _answer(asked, table, names[number], signatures)
                    right[metric].append(answer == asked.answer)

    answer_after(0)
    objective_of = partial(StoryObjective, networks, taught, strategy, share, generator)
    objective = trainer.fit(objective_of, after=lambda stage, _: answer_after(stage + 1))
    return {metric: fmean(marks) for metric, marks in right.items()}, objective


def _pulls(
    histories: Sequence[Sequence[Truths]], shapes: Mapping[str, list[int]], device: torch.device
) -> _Pulls:
    entries: dict[str, list[tuple[float, ...]]] = {name: [] for name in shapes}
    for story, history in enumerate(histories):
        for stage, truths in enumerate(history):
            for atom, truth in truths.items():
                entries.get(atom.symbol, []).append((truth, stage, story, *atom.individuals))
    pulls, stages = {}, max(1, *map(len, histories))
    for name, shape in shapes.items():
        listed = torch.tensor(entries[name], dtype=torch.float).reshape(-1, 3 + len(shape)).T
        table = torch.zeros(2, stages, len(histories), *shape)
        table[(slice(None), *listed[1:].long())] = torch.stack([1 - listed[0], listed[0]])
        pulls[name] = table.to(device)
    return pulls


def _truths(pulls: Tensor, sentences: int) -> Tensor:
    """After some sentences. An atom that nothing pulls on is at one half."""
    against, towards = pulls[:, max(0, sentences - 1)] * bool(sentences)
    return torch.div(1 + towards - against, 2)


@dataclass
class StoryObjective(Objective):
    """loss = Σ over atoms of BCE(network, truth), for a sentence and a `share` of the earlier ones.

    It is a sum over the stories too, so that none depends on what it is batched with.
    """

    networks: Ensemble
    taught: _Pulls
    strategy: str
    share: float
    generator: torch.Generator
    stage: int

    @property
    def name(self) -> str:
        facts = "the revised facts" if self.strategy == "revision" else "each sentence's facts"
        return "none" if self.strategy == "untrained" else f"cross-entropy on {facts}"

    def loss(self, step: int, progress: float) -> Tensor:
        losses, recalled, stage = [], None, self.stage
        for name, pulls in self.taught.items():
            weights = pulls[:, stage]
            if self.share:
                if recalled is None:
                    draws = torch.rand(stage, pulls.shape[2], generator=self.generator)
                    recalled = draws < self.share
                earlier = torch.einsum("ts,wts...->ws...", recalled.to(pulls), pulls[:, :stage])
                weights = weights + earlier
            logits = self.networks(name)
            total = weights[0] + weights[1]
            losses.append((total * functional.softplus(logits) - weights[1] * logits).sum())
        return torch.stack(losses).sum()


def _answer(
    asked: Asked,
    table: Tensor,
    names: Mapping[str, list[str]],
    signatures: Mapping[str, Sequence[str]],
) -> str:
    question = asked.question
    truths = table[tuple(names[domain].index(name) for domain, name in question.mentions)]
    if not truths.dim():
        return _WORDS[status_of(float(truths), ())]
    candidates = names.get(signatures[question.symbol][-1])
    return candidates[int(truths[: len(candidates)].argmax())] if candidates else ""
