import itertools
import os

import pytest

from tests.killing import COMMANDS, Trial


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_at_any_file_operation_loses_and_blocks_nothing(command, monkeypatch):
    monkeypatch.setattr(
        "contreason.report.document.charts.encoded", lambda figure, form: b"picture"
    )
    trial = Trial(command)
    for operation in itertools.count():
        if not trial.killed(at_operation=operation):
            break
        trial.check()
    assert operation > 0
