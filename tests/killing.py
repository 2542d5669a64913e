"""Kills each command that writes, and checks what is left.

`python -m tests.killing COUNT` kills each at COUNT random moments.
"""

import contextlib
import io
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import contreason
from contreason.cli.main import main

SOURCES = {
    "t.csv": "name,size\n" + "".join(f"r{n},{n * n}\n" for n in range(9)),
    "k.fol": 'domain D from "t.csv"\npredicate p(D)\nfact p(r1)\nfact not p(r8)\n',
    "more.fol": "predicate q(D)\nrule p(X) -> q(X)\n",
    "k.toml": 'knowledge = "k.fol"\n',
}
_BRIEFLY = "--steps 1 --set checkpoint_seconds=0"
COMMANDS = {
    "init": "init out",
    "train": f"train k.fol {_BRIEFLY} --out out --overwrite",
    "teach": f"teach parent more.fol {_BRIEFLY} --out out --overwrite",
    "predict": "predict parent t.csv --out out/rows.csv --overwrite",
    "run": f"run k.toml {_BRIEFLY} --out out --overwrite",
    "report": "report parent --out out",
}


def quietly(words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return main(words)


def contents():
    files = (path for path in Path().rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.parts[0] != "earlier"}


class Trial:
    """A command in the current folder, over what an earlier one wrote to `out`."""

    def __init__(self, name):
        self.name, self.words = name, COMMANDS[name].split()
        for file, text in SOURCES.items():
            Path(file).write_text(text)
        contreason.train("k.fol", steps=1, out="parent")
        self.trains = "--steps" in self.words
        assert quietly(self.words + ["--steps", "2"] * self.trains) == 0
        self.names = contents().keys()
        if name == "init":
            shutil.rmtree("out")
            Path("out").mkdir()
        self.before = contents()
        shutil.copytree("out", "earlier")

    def killed(self, *, at_operation=None, after_seconds=None):
        """Whether the kill came before the command's end."""
        shutil.rmtree("out")
        shutil.copytree("earlier", "out")
        if not (child := os.fork()):
            try:
                if at_operation is not None:
                    _die_at(at_operation)
                os._exit(quietly(self.words))
            finally:
                os._exit(1)
        if after_seconds is not None:
            time.sleep(after_seconds)
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0

    def check(self):
        left = contents()
        for path, content in self.before.items():
            assert path in left
            if path.parts[0] != "out" or self.name == "predict":
                assert left[path] == content
        if self.trains:
            contreason.open_run("out")
        is_done = self.name == "init" and self.names <= left.keys()
        assert quietly(self.words) == (2 if is_done else 0)
        assert contents().keys() == self.names


def _die_at(wanted):
    """Just before a rename or removal, or just after a file is opened to be written."""
    count = itertools.count()

    def watch(event, arguments):
        is_write = event == "open" and str(arguments[1]).startswith(("w", "x"))
        is_change = is_write or event in ("os.rename", "os.remove")
        is_ours = is_change and "out" in Path(str(arguments[0])).parts
        if is_ours and (is_write or os.path.exists(arguments[0])) and next(count) == wanted:
            if is_write:
                os.close(os.open(arguments[0], os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def kill_at_random(name, count):
    trial, draws, start = Trial(name), random.Random(0), time.monotonic()
    trial.killed()
    seconds = time.monotonic() - start
    while count:
        count -= trial.killed(after_seconds=draws.uniform(0, seconds))
        trial.check()


if __name__ == "__main__":
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            kill_at_random(command, int(sys.argv[1]))
        print(f"{command}: whole after {sys.argv[1]} kills", flush=True)
