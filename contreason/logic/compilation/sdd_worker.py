"""The only place where PySDD runs: a child process that turns formulas into decision diagrams.

A PySDD operation cannot be interrupted, and ends its process when memory runs out, so the parent
starts this file as a script. It reads one JSON job a line. For each it writes the number of every
constraint as it takes it up, then the diagram, or `null` if there are too many nodes.
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any

from pysdd.sdd import SddManager, Vtree

_STACK_MEBIBYTES = 255, 512
_DEAD = -1


class _TooManyNodesError(Exception):
    pass


class _Compilation:
    """A variable is its value in binary. Codes past its last value stand for that one."""

    def __init__(self, sizes: list[int], most_nodes: int) -> None:
        self._sizes, self._most_nodes = sizes, most_nodes
        self._widths = [max(1, (size - 1).bit_length()) for size in sizes]
        self._first_bits = list(accumulate(self._widths, initial=1))
        bits = self._first_bits[-1] - 1
        self._manager = SddManager.from_vtree(Vtree(bits, list(range(1, bits + 1)), "right"))
        self._manager.auto_gc_and_minimize_off()
        self._known: dict[tuple[Any, ...], Any] = {}

    def suits(self, sizes: list[int], most_nodes: int) -> bool:
        """Whether a further job may go on here. The queries of one program share most nodes."""
        is_roomy = self._manager.live_count() < most_nodes / 2
        return (sizes, most_nodes) == (self._sizes, self._most_nodes) and is_roomy

    def conjoin(self, nodes: list[Any], roots: list[int], report: Callable[[int], None]) -> Any:
        built: list[Any] = [None, self._manager.true()]

        def signed(formula: int) -> Any:
            return built[formula] if formula > 0 else ~built[-formula]

        whole = self._manager.true()
        for number, root in enumerate(roots):
            report(number)
            while len(built) <= abs(root):
                node = nodes[len(built) - 2]
                if isinstance(node, dict):
                    built.append(self._test(node["level"], node["value"]))
                    self._keep(built[-1])
                    continue
                key = tuple((built[abs(part)].id, part > 0) for part in node)
                if key not in self._known:
                    self._known[key] = reduce(self._manager.conjoin, map(signed, reversed(node)))
                    self._keep(self._known[key])
                built.append(self._known[key])
            whole, before = whole & signed(root), whole
            self._keep(whole)
            before.deref()
        return whole

    def export(self, root: Any) -> list[list[list[int]]]:
        """For each variable, each node's successor under each value. No path skips a variable."""
        levels, nodes, total = [], [] if root.is_false() else [root], 0
        for level, size in enumerate(self._sizes):
            numbers: dict[int, int] = {}
            following: list[Any] = []
            rows = []
            for node in nodes:
                ends = [node]
                for bit in range(self._first_bits[level], self._first_bits[level + 1]):
                    ends = [branch for end in ends for branch in self._branches(end, bit)]
                for end in ends[:size]:
                    if not end.is_false() and end.id not in numbers:
                        numbers[end.id] = len(following)
                        following.append(end)
                rows.append([numbers.get(end.id, _DEAD) for end in ends[:size]])
            levels.append(rows)
            nodes, total = following, total + len(following)
            if total > self._most_nodes:
                raise _TooManyNodesError
        return levels

    def _branches(self, node: Any, bit: int) -> tuple[Any, Any]:
        """The node with the bit off, and with it on."""
        if node.is_literal() and abs(node.literal) == bit:
            outcomes = self._manager.false(), self._manager.true()
            return outcomes if node.literal > 0 else outcomes[::-1]
        if node.is_decision():
            (prime, first), (_, second) = node.elements()
            if abs(prime.literal) == bit:
                return (second, first) if prime.literal > 0 else (first, second)
        return node, node

    def _test(self, level: int, value: int) -> Any:
        is_last, test = value == self._sizes[level] - 1, self._manager.true()
        for place in range(self._widths[level]):
            bit = self._manager.literal(self._first_bits[level + 1] - 1 - place)
            test = bit & test if value >> place & 1 else bit | test if is_last else ~bit & test
        return test

    def _keep(self, node: Any) -> None:
        node.ref()
        live = self._manager.live_count()
        if live > self._most_nodes:
            raise _TooManyNodesError
        if self._manager.dead_count() > live + 100_000:
            self._manager.garbage_collect()


def _limit_memory(megabytes: int) -> None:
    if sys.platform == "linux":
        import resource

        with open("/proc/self/statm") as status:
            wanted = int(status.read().split()[0]) * resource.getpagesize() + megabytes * 2**20
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (wanted if hard < 0 else min(wanted, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _limit_time(seconds: float) -> None:
    """Ends the process after so much CPU time; 0 lifts the limit.

    Both timers work without the interpreter's lock, which PySDD never lets go.
    """
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        # Windows has no timer of CPU time.
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _serve() -> None:
    # PySDD prints its complaints on standard output, so the answers get a channel of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def say(message: object) -> None:
        print(json.dumps(message, separators=(",", ":")), file=answers, flush=True)

    def run(compilation: _Compilation) -> _Compilation | None:
        try:
            say(compilation.export(compilation.conjoin(nodes, roots, say)))
        except _TooManyNodesError:
            return None
        return compilation

    say("ready")
    last = None
    for line in sys.stdin:
        (sizes, nodes, roots), most_nodes, megabytes, seconds = json.loads(line)
        _limit_time(min(seconds, 1e8))
        _limit_memory(megabytes)
        # What earlier jobs have left must not make this one pass its budget.
        last = run(last) if last and last.suits(sizes, most_nodes) else None
        if not (last := last or run(_Compilation(sizes, most_nodes))):
            say(None)
        _limit_time(0)


if __name__ == "__main__":
    if sys.platform != "win32":
        # A process inherits which signals are ignored or blocked.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    # PySDD recurses once for each variable. On Windows, CPython refuses 256 MiB or more.
    for mebibytes in _STACK_MEBIBYTES:
        with contextlib.suppress(ValueError):
            threading.stack_size(mebibytes * 2**20)
    threading.Thread(target=_serve).start()
