"""ProbLog's own test programs list their answers."""

import os
import re
from pathlib import Path

import pytest

import contreason

PROGRAMS = sorted(Path(os.environ.get("CONTREASON_DATA", "no data"), "problog").glob("*.pl"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_gives_its_listed_answers(path):
    listing = re.search(r"Expected outcome:.*\n((?:% *\S+ [0-9.e-]+\s*?\n)+)", path.read_text())
    expected = {name: float(p) for name, p in re.findall(r"% *(\S+) (\S+)", listing[1])}
    answers = contreason.Reasoner(path).queries
    assert {name: a.probability for name, a in answers.items()} == pytest.approx(expected, abs=1e-6)
