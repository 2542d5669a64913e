"""Random stratified programs, as `.pl` and as `.fol` text, against brute force and ProbLog."""

import pytest

from contreason import InputError
from tests.definitions.peers import our_answers, problog_answers
from tests.definitions.random_programs import Program


@pytest.mark.parametrize("seed", range(24))
def test_both_notations_agree_with_brute_force_and_with_problog(seed):
    program = Program(seed)
    texts = {"program.pl": program.as_prolog(), "program.fol": program.as_fol()}
    if (expected := program.answers()) is None:
        for name, text in texts.items():
            with pytest.raises(InputError, match="evidence is impossible"):
                our_answers(text, name)
        return
    found = [our_answers(text, name) for name, text in texts.items()]
    for answers in (*found, problog_answers(texts["program.pl"])):
        # An instance that is not listed has no chance.
        names = {*answers, *expected}
        assert {name: answers.get(name, 0) for name in names} == pytest.approx(
            {name: expected.get(name, 0) for name in names}, abs=1e-9
        )
