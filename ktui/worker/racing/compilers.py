"""Compiling Triton kernels on all cores, each in a forked child that leaves it in Triton's cache.

Threads would wait for each other, and a compiler that aborts or never ends would take the worker.
"""

import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.worker.kernel import LoadedKernel
from ktui.worker.racing.survey import Compilation

_LOOK_EVERY_S = 0.1
_FORKING = multiprocessing.get_context("fork")


@dataclass
class _Child:
    identity: str
    process: BaseProcess
    started: float


class Compilers:
    """A queue of compilations. One that several variants need is done once."""

    def __init__(self) -> None:
        self._queue: dict[str, tuple[Compilation, LoadedKernel]] = {}
        self._children: dict[Connection, _Child] = {}
        self._kernels_begun: set[str] = set()
        self.ended: dict[str, Problem | None] = {}
        """How each compilation has ended, by its identity."""

    def add(self, identity: str, compilation: Compilation, owner: LoadedKernel) -> None:
        """Queue a compilation, and start it if a core is free."""
        is_going = any(child.identity == identity for child in self._children.values())
        if identity not in self.ended and not is_going:
            self._queue.setdefault(identity, (compilation, owner))
        self._fill_cores()

    def advance(self, limit_s: float) -> None:
        """Wait a moment for compilations to end. One that has taken `limit_s` is ended."""
        if not self._children:
            return
        ready = wait(list(self._children), _LOOK_EVERY_S)
        for line, child in list(self._children.items()):
            if line in ready:
                self._end(line, _answer(line))
            elif time.monotonic() - child.started > limit_s:
                message = tr("it was still compiling after {seconds:g} s.", seconds=limit_s)
                self._end(line, Problem(Fault.COMPILE, message))
        self._fill_cores()

    def _fill_cores(self) -> None:
        while self._queue and len(self._children) < len(os.sched_getaffinity(0)):
            identity = next(iter(self._queue))
            compilation, owner = self._queue.pop(identity)
            is_first = compilation.kernel not in self._kernels_begun
            self._kernels_begun.add(compilation.kernel)
            ours, theirs = _FORKING.Pipe(duplex=False)
            process = _FORKING.Process(target=_compile, args=(compilation, owner, is_first, theirs))
            process.start()
            theirs.close()
            self._children[ours] = _Child(identity, process, time.monotonic())

    def _end(self, line: Connection, problem: Problem | None) -> None:
        child = self._children.pop(line)
        line.close()
        assert child.process.pid
        with suppress(ProcessLookupError):
            os.killpg(child.process.pid, signal.SIGKILL)
        self.ended[child.identity] = problem


def _answer(line: Connection) -> Problem | None:
    try:
        problem: Problem | None = line.recv()
    except EOFError:
        return Problem(Fault.COMPILE, tr("the compiler crashed."))
    return problem


def _compile(
    compilation: Compilation, owner: LoadedKernel, builds_launcher: bool, line: Connection
) -> None:
    os.setpgid(0, 0)  # So that its ptxas ends with it.
    try:
        with owner.running():
            compiled = compilation.run()
    except Invalid as invalid:
        line.send(invalid.problem)
        return
    if builds_launcher:
        # A kernel's first launch would otherwise wait for a C compiler.
        with suppress(Exception):
            driver = sys.modules["triton.runtime"].driver.active
            driver.launcher_cls(compiled.src, compiled.metadata)
    line.send(None)
