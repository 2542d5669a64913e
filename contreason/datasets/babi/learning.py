"""Trains a network for each story, one stage a sentence, and reads the answers from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from contreason.datasets.babi.answers import Reply, candidates, likeliest
from contreason.datasets.babi.ensemble import Ensemble
from contreason.datasets.babi.narrative import Narrative, Truths
from contreason.datasets.babi.stories import Story
from contreason.datasets.babi.task import StorySettings
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.limits import Limits
from contreason.training.devices import device_named, seeded
from contreason.training.loop import Callback, Hooks, Trainer
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

_Pulls = dict[str, Tensor]
"""For each symbol, the weight towards false and towards true: (2, stages, stories, *arguments)."""


def train_on_stories(
    kb: KnowledgeBase,
    stories: Sequence[Story],
    strategy: str,
    settings: StorySettings,
    callback: Callback | None = None,
) -> tuple[list[Reply], list[Reply], str]:
    """The networks' replies, those of the revised facts, and the objective's name."""
    stories = sorted(stories, key=lambda story: -len(story.sentences))
    device, signatures = device_named(settings.device), _asked_predicates(kb, stories)
    used = [sort for sort in kb.sorts if any(sort in sorts for sorts in signatures.values())]
    sizes = {sort: max(1, *(len(story.cast.names[sort]) for story in stories)) for sort in used}
    shapes = {name: [sizes[sort] for sort in sorts] for name, sorts in signatures.items()}
    revised = histories = [_history(story, signatures, settings.limits) for story in stories]
    if strategy != "revision":
        histories = [_history(s, signatures, settings.limits, forgetting=True) for s in stories]
    taught = _pulls([history[1:] for history in histories], shapes, device)
    with seeded(settings.seed, device):
        networks = Ensemble(len(stories), sizes, signatures, settings.embedding, settings.hidden)
    networks.to(device)
    steps = 0 if strategy == "untrained" else settings.steps
    optimiser = Adam(networks.parameters(), settings.learning_rate)
    trainer = Trainer(optimiser, [steps] * len(stories[0].sentences), Hooks(callback))
    share = {"random": settings.rehearsal, "all": 1}.get(strategy, 0)
    generator = torch.Generator().manual_seed(settings.seed)
    learned, symbolic = list[Reply](), list[Reply]()

    def answer_after(sentences: int) -> None:
        with torch.no_grad():
            tables = {name: networks(name).sigmoid().cpu().numpy() for name in signatures}
        for number, story in enumerate(stories):
            for question in (asked for asked in story.questions if asked.after == sentences):
                atoms, table = candidates(kb, story, question), tables[question.atom.symbol][number]
                learned.append(likeliest(question, atoms, {a: table[a.individuals] for a in atoms}))
                symbolic.append(likeliest(question, atoms, revised[number][sentences]))

    def drop_ended(stage: int) -> None:
        """The longest stories come first, so the others are cut off the end of each tensor."""
        going = sum(len(story.sentences) > stage for story in stories)
        moments = (tensor for some in optimiser.state_dict()["moments"] for tensor in some)
        for tensor in filter(Tensor.dim, (*networks.parameters(), *moments)):
            tensor.data = tensor.data[:going]
        taught.update({name: pulls[:, :, :going] for name, pulls in taught.items()})

    answer_after(0)
    objective_of = partial(StoryObjective, networks, taught, strategy, share, generator)
    name = trainer.fit(objective_of, before=drop_ended, after=lambda n, _: answer_after(n + 1))
    return learned, symbolic, name


def _asked_predicates(kb: KnowledgeBase, stories: Sequence[Story]) -> dict[str, list[str]]:
    """The sorts of each one's arguments. No answer would read a network for any other."""
    asked = {question.atom.symbol: question for story in stories for question in story.questions}
    for name, question in asked.items():
        if kb.symbols[name].fixed or not kb.symbols[name].domains:
            reason = "is fixed or derived" if kb.symbols[name].fixed else "has no arguments"
            message = f"this question asks for '{name}', which {reason}, so no network learns it"
            raise InputError(message, question.span, "run it with --strategy symbolic")
    return {n: [sort.name for sort in kb.argument_sorts(n)] for n in kb.symbols if n in asked}


def _history(
    story: Story,
    signatures: Mapping[str, Sequence[str]],
    limits: Limits,
    *,
    forgetting: bool = False,
) -> list[Truths]:
    """Before the first sentence, and after each."""
    narrative, sizes = Narrative(story.cast, limits), story.cast.sizes
    atoms = [
        GroundAtom(name, row)
        for name, sorts in signatures.items()
        for row in product(*(range(sizes[sort]) for sort in sorts))
    ]
    history = [narrative.truths(atoms)]
    for sentence in story.sentences:
        if forgetting:
            narrative.forget()
        narrative.hear(sentence)
        history.append(narrative.truths(atoms))
    return history


def _pulls(
    histories: Sequence[Sequence[Truths]], shapes: Mapping[str, list[int]], device: torch.device
) -> _Pulls:
    entries: dict[str, list[tuple[float, ...]]] = {name: [] for name in shapes}
    for story, history in enumerate(histories):
        for stage, truths in enumerate(history):
            for atom, truth in truths.items():
                entries[atom.symbol].append((truth, stage, story, *atom.individuals))
    pulls, stages = {}, max(1, *map(len, histories))
    for name, shape in shapes.items():
        listed = torch.tensor(entries[name], dtype=torch.float).reshape(-1, 3 + len(shape)).T
        table = torch.zeros(2, stages, len(histories), *shape)
        table[(slice(None), *listed[1:].long())] = torch.stack([1 - listed[0], listed[0]])
        pulls[name] = table.to(device)
    return pulls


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
