"""The answer to a question, from the reasoning or from a network's truths, and its mark."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from contreason.datasets.babi.meanings import NTH, UNKNOWN
from contreason.datasets.babi.narrative import Narrative
from contreason.datasets.babi.stories import Question, Story, at_line
from contreason.datasets.babi.wording import name_of, words_of
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Crisp, at_most
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.limits import Limits
from contreason.rules.deciding.statuses import status_of

MISTAKES_KEPT = 10
_WORDS = {"true": "yes", "false": "no", "unknown": "maybe"}


class Reply(NamedTuple):
    question: Question
    answer: list[str]

    @property
    def is_right(self) -> bool:
        found = [name_of(words_of(name)) for name in self.answer]
        wanted = [text if text in found else name for text, name in self.question.answer]
        is_ordered = NTH in ast.free_variables(self.question.atom)
        return found == wanted if is_ordered else sorted(found) == sorted(wanted)


def accuracy(replies: Iterable[Reply]) -> float:
    return fmean(reply.is_right for reply in replies)


def mistakes(replies: Iterable[Reply]) -> list[dict[str, int | str]]:
    """The first few, by their lines."""
    wrong = sorted((r for r in replies if not r.is_right), key=lambda r: r.question.span)
    return [
        {
            "line": question.span.line,
            "question": question.span.text.partition("?")[0].split(None, 1)[-1] + "?",
            "expected": ",".join(text for text, _ in question.answer),
            "answer": ",".join(answer),
        }
        for question, answer in wrong[:MISTAKES_KEPT]
    ]


def reasoned(kb: KnowledgeBase, story: Story, limits: Limits) -> Iterator[Reply]:
    """Each question is answered from the sentences before it, with no network."""
    narrative, heard = Narrative(story.cast, limits), 0
    for question in story.questions:
        for sentence in story.sentences[heard : question.after]:
            narrative.hear(sentence)
        heard = question.after
        with at_line(question.span):
            if kb.symbols[question.atom.symbol].fixed:
                yield _derived(narrative.knowledge(question.sizes), question, limits)
            else:
                atoms = candidates(kb, story, question)
                yield likeliest(question, atoms, narrative.truths(atoms))


def candidates(kb: KnowledgeBase, story: Story, question: Question) -> dict[GroundAtom, str]:
    """The atoms that a question about an open predicate chooses among, with the answer of each."""
    atom, choices = question.atom, list[Mapping[int, str]]()
    if NTH in ast.free_variables(atom):
        message = f"'{atom.symbol}' is not certain, so it has no list of answers"
        raise InputError(message, question.span, "derive it from fixed predicates alone")
    for term, sort in zip(atom.arguments, kb.argument_sorts(atom.symbol), strict=True):
        names = enumerate(story.cast.names[sort.name])
        choices.append({term.index: ""} if isinstance(term, ast.Constant) else dict(names))
    return {
        GroundAtom(atom.symbol, tuple(i for i, _ in choice)): "".join(name for _, name in choice)
        for choice in product(*(choice.items() for choice in choices))
    }


def likeliest(
    question: Question, atoms: Mapping[GroundAtom, str], truths: Mapping[GroundAtom, float]
) -> Reply:
    """An atom that has no truth is at one half."""
    best = max(atoms, key=lambda atom: truths.get(atom, 0.5), default=None)
    if best is None or ast.free_variables(question.atom):
        return Reply(question, [atoms[best] if best else "nothing"])
    return Reply(question, [_WORDS[status_of(truths.get(best, 0.5), ())]])


def _derived(kb: KnowledgeBase, question: Question, limits: Limits) -> Reply:
    atom, crisp = question.atom, Crisp(kb, at_most(limits.groundings))
    places = {t.name: n for n, t in enumerate(atom.arguments) if isinstance(t, ast.Variable)}
    if not places:
        return Reply(question, ["yes" if crisp.evaluate(atom, {}) else "no"])
    found = [[*map(_text, one.arguments)] for one in _instances(crisp, atom)]
    if NTH in places:
        found.sort(key=lambda names: int(names[places[NTH]]))
    return Reply(question, [names[places[UNKNOWN]] for names in found] or ["nothing"])


def _instances(crisp: Crisp, atom: ast.Atom) -> Sequence[ast.Atom]:
    symbol = crisp.kb.symbols[atom.symbol]
    if symbol.is_defined:
        return [crisp.tabling.lookup.atom(atom.symbol, a.values) for a in crisp.answers(atom, {})]
    given = {n: t.index for n, t in enumerate(atom.arguments) if isinstance(t, ast.Constant)}
    rows = (row for row in symbol.true_for or () if all(row[n] == i for n, i in given.items()))
    return [crisp.kb.ground_atom(atom.symbol, row) for row in sorted(rows)]


def _text(term: ast.Term) -> str:
    return term.name if isinstance(term, ast.Constant) else show(term)
