"""Runs the cells of a sweep: in this process, in several, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from uuid import uuid4

from contreason.diagnostics import InputError
from contreason.settings.relevance import NoEffectWarning
from contreason.storage.results import Failure, Result
from contreason.storage.writing import claimed, store_run

if TYPE_CHECKING:
    from contreason.training.loop import Callback

Key = TypeVar("Key")
Answer = TypeVar("Answer")

_CONNECTING_SECONDS = 10
ONE_AT_A_TIME = threading.Lock()
"""torch's random state is the process's, so a worker's threads must take turns."""


class Cell(NamedTuple):
    """`arguments` are those of `run_task`. Without `threads`, torch keeps its own number."""

    name: str
    folder: Path
    threads: int | None
    arguments: dict[str, Any]


Outcome = tuple[Cell, Result | Failure]


def attempt(cell: Cell, on_step: Callback | None = None) -> Result | Failure:
    import torch

    from contreason.experiments.running import run_task

    with ONE_AT_A_TIME:
        threads = torch.get_num_threads()
        torch.set_num_threads(cell.threads or threads)
        try:
            # The sweep has warned once, for all its cells.
            with warnings.catch_warnings(action="ignore", category=NoEffectWarning):
                return run_task(**cell.arguments, out=cell.folder, on_step=on_step)
        except InputError as error:
            return Failure(cell.name, str(error), is_input=True)
        except Exception:
            return Failure(cell.name, traceback.format_exc(limit=-5), is_input=False)
        finally:
            torch.set_num_threads(threads)


def in_processes(cells: Sequence[Cell], count: int) -> Iterator[Outcome]:
    """A process that dies takes only its own cell with it."""
    context, waiting = multiprocessing.get_context("spawn"), list(reversed(cells))
    busy: dict[Any, tuple[Cell, Any]] = {}
    idle: list[tuple[Any, Any]] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                if not idle:
                    near, far = context.Pipe()
                    idle.append((near, context.Process(target=_serve, args=(far,))))
                    idle[-1][1].start()
                    far.close()
                pipe, process = idle.pop()
                busy[pipe] = waiting.pop(), process
                pipe.send(busy[pipe][0])
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                cell, process = busy.pop(pipe)
                try:
                    outcome = pipe.recv()
                    idle.append((pipe, process))
                except (EOFError, OSError):
                    process.join()
                    message = f"its process ended with the status {process.exitcode}"
                    outcome = Failure(cell.name, message, is_input=False)
                yield cell, outcome
    finally:
        for _, process in (*busy.values(), *idle):
            process.terminate()
            process.join()


def _serve(pipe: Connection) -> None:
    """Ctrl-C is for the parent. Its pipe closes when it goes, and then so does this process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        while True:
            cell = pipe.recv()
            os.environ["OMP_NUM_THREADS"] = str(cell.threads)
            pipe.send(attempt(cell, lambda _: sys.exit() if pipe.poll() else None))
    except (EOFError, BrokenPipeError):
        return


def on_cluster(cells: Sequence[Cell], address: str) -> Iterator[Outcome]:
    """Each run's files come back over the network."""
    for cell, answer in scattered(_away, ((cell, (cell,)) for cell in cells), address):
        if isinstance(answer, Exception):
            answer = Failure(cell.name, repr(answer), is_input=False), {}
        outcome, files = answer
        if files:
            with claimed(cell.folder):
                store_run(cell.folder, files)
        yield cell, outcome


def scattered(
    function: Callable[..., Answer], jobs: Iterable[tuple[Key, tuple[Any, ...]]], address: str
) -> Iterator[tuple[Key, Answer | Exception]]:
    """Calls `function` with each job's arguments. Dask gives a lost worker's job to another."""
    try:
        import distributed
    except ImportError:
        hint = "pip install '.[cluster]' in a clone of contreason"
        raise InputError("a cluster needs the package distributed", None, hint) from None
    try:
        client = distributed.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at '{address}': {error}") from None
    with client:
        waiting, keys = iter(jobs), dict[Any, Key]()
        done = distributed.as_completed(loop=client.loop)
        while True:
            # Arguments may be large, so only enough are sent to keep the workers busy.
            room = 2 * sum(client.nthreads().values()) + 2 - len(keys)
            for key, arguments in islice(waiting, max(0, room)):
                future = client.submit(partial(function, *arguments), key=f"job-{uuid4()}")
                keys[future] = key
                done.add(future)
            if not keys:
                return
            future = next(done)
            try:
                answer = future.result()
            except Exception as error:
                answer = error
            future.release()
            yield keys.pop(future), answer


def _away(cell: Cell) -> tuple[Result | Failure, dict[str, bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        outcome = attempt(cell._replace(folder=Path(folder)))
        kept = Path(folder).iterdir() if isinstance(outcome, Result) else ()
        return outcome, {path.name: path.read_bytes() for path in kept}
