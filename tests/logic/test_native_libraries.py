"""What PySDD's process and python-sat do with time, stacks and signals."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import contreason

WORKER = str(Path(contreason.__file__).parent / "logic" / "compilation" / "sdd_worker.py")
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def job(sizes, seconds):
    return json.dumps([[sizes, [], []], 10**6, 2048, seconds]) + "\n"


@on_posix
def test_waiting_does_not_count_against_the_budget():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", WORKER], **pipes) as worker:
        worker.stdout.readline()
        # The answer is larger than a pipe, so the worker waits until it is read.
        print(job([4096] * 20, 1), end="", file=worker.stdin, flush=True)
        time.sleep(1.5)
        assert len(json.loads(worker.stdout.readline())) == 20


WINDOWS_STACKS = """
import runpy, sys, threading
real = threading.stack_size
def stack_size(size):
    if size >= 0x10000000:
        raise ValueError("size not valid")
    print("granted", size >> 20, file=sys.stderr)
    real(size)
threading.stack_size = stack_size
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def test_the_worker_starts_where_stacks_are_limited_as_on_windows():
    command = [sys.executable, "-c", WINDOWS_STACKS, WORKER]
    done = subprocess.run(command, input=job([2], 20), capture_output=True, text=True, check=True)
    assert done.stdout.split() == ['"ready"', "[[[0,0]]]"]
    assert "granted 255" in done.stderr


INTERRUPTED = """
import os, signal, subprocess, sys, threading, time
import contreason

signal.signal(signal.SIGINT, signal.default_int_handler)
pigeons = contreason.parse('''domain Bird = 1..13
domain Hole = 1..12
predicate sits(Bird, Hole)
forall b: exists h: sits(b, h)
forall a, b, h where a != b: not (sits(a, h) and sits(b, h))''')
from pysat.solvers import Minisat22
real, senders = Minisat22.solve_limited, []
def solve_limited(*args, **keywords):
    if not senders:
        senders.append(subprocess.Popen(["sh", "-c", f"sleep 0.1; kill -INT {os.getpid()}"]))
    return real(*args, **keywords)
Minisat22.solve_limited = solve_limited
try:
    if sys.argv[1] == "thread":
        solving = threading.Thread(target=contreason.Reasoner, args=[pigeons], daemon=True)
        solving.start()
        solving.join()
        print("too late")
    else:
        contreason.Reasoner(pigeons)
except KeyboardInterrupt:
    print("first")
try:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(1)
except KeyboardInterrupt:
    print("second")
sys.stdout.flush()
os._exit(0)
"""


@on_posix
@pytest.mark.parametrize("where", ["main", "thread"])
def test_ctrl_c_stops_a_proof_and_still_works_afterwards(where):
    command = [sys.executable, "-c", INTERRUPTED, where]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["first", "second"], done.stderr
