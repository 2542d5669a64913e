"""What ProbLog and contreason answer to a program."""

import warnings

import problog
from problog.program import PrologString

import contreason
from contreason.knowledge.loading.assembly import assemble
from contreason.knowledge.loading.sources import Reader


def read(text, name="program.pl"):
    return assemble([Reader.of_text(text, name)])


def our_answers(text, name="program.pl"):
    answers = contreason.Reasoner(read(text, name)).queries
    return {name: answer.probability for name, answer in answers.items()}


def problog_answers(text):
    """In the order in which its command prints them."""
    with warnings.catch_warnings(action="ignore"):
        answers = problog.get_evaluatable().create_from(PrologString(text)).evaluate()
    return dict(sorted((str(atom), probability) for atom, probability in answers.items()))
