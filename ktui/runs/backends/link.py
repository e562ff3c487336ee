"""The line to one worker. Closing it ends the worker and all that it started."""

import os
import secrets
import select
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from ktui.errors import bug_message
from ktui.language import current_language
from ktui.model.gate import Fault, Invalid, OwnBug, Problem
from ktui.model.job import CallFailure, Environment
from ktui.model.text import one_line
from ktui.runs.backends.spare import Spare, caller_environment, runtime_folder
from ktui.runs.folder import Request
from ktui.runs.job_folder import JobFolder
from ktui.storage import files
from ktui.storage.bug_log import bug_log_path
from ktui.storage.output import draining

_POLL_S = 0.05
_RECEIVE_BYTES = 1 << 16
# The worker writes its stack this long before the time-out, so that a hang has a line.
_STACK_LEAD_S = 0.3
_SOONEST_STACK_S = 0.01


class WorkerLink:
    """A new worker under `python`, whose methods are in `calls`.

    `interrupt` is called while waiting, and raises to cancel or to time out. Tracebacks go to
    `error_log`, which is the user's own outside a run. The worker has `modules` imported already,
    if a spare for the project at `origin` has.
    """

    def __init__(
        self,
        python: str,
        interrupt: Callable[[], None] = lambda: None,
        error_log: Path | None = None,
        origin: str = "",
        modules: Mapping[str, str] | None = None,
    ) -> None:
        # Imported here, as the app's first frame should not wait for the protocol.
        from ktui.worker import wire

        self.interrupt = interrupt
        self._listening = ExitStack()
        self.error_log = error_log or bug_log_path()
        self.calls = wire.remote(self._round_trip, lambda failure: logged(failure, self.error_log))
        self.spare = Spare(python)
        branch = self.spare.connect_to_branch(origin, modules) if modules else None
        self.is_preloaded = branch is not None
        if self._join(branch or self.spare.connect()):
            return
        # A spare may retire just as it is called. The second try then starts a new one.
        self.is_preloaded = False
        if not self._join(self.spare.connect()):
            raise Invalid(Problem(Fault.SETUP, self.spare.why_it_failed()))

    def _join(self, connection: socket.socket) -> bool:
        """Whether a worker answers on this connection."""
        self._connection = connection
        self._unread = b""
        cpus = sorted(os.sched_getaffinity(0))
        try:
            self.pid = self.calls.join(caller_environment(), cpus, current_language())
        except Invalid as invalid:
            connection.close()
            if invalid.problem.fault is not Fault.CRASHED:
                raise
            return False
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def settle(self, folder: JobFolder, request: Request, seconds_left: float) -> None:
        """Have the worker work for this run: in its project, with its logs and its seed."""
        pipe = runtime_folder() / f"{secrets.token_hex(8)}.pipe"
        try:
            with files.naming(pipe):
                os.mkfifo(pipe, 0o600)
                opened = os.open(pipe, os.O_RDWR)
            self._listening.enter_context(draining(opened, folder.output_log.add))
            self.calls.settle(
                folder=Path(request.candidate.origin),
                output=pipe,
                stack=folder.stack,
                hang_after_s=max(_SOONEST_STACK_S, seconds_left - _STACK_LEAD_S),
                seed=request.run.seed,
            )
        finally:
            pipe.unlink(missing_ok=True)

    def close(self) -> None:
        """Close the line, and leave the worker to be ended."""
        self._connection.close()
        self._listening.close()

    def end(self) -> None:
        """Close the line, and wait until the worker has left the card."""
        with self, suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)
            while self._read_line():
                pass

    def _round_trip(self, request: bytes) -> bytes:
        try:
            # Whoever has hung up may have said why first.
            with suppress(BrokenPipeError, ConnectionResetError):
                self._connection.sendall(request)
            return self._read_line()
        except OSError:
            return b""

    def _read_line(self) -> bytes:
        while b"\n" not in self._unread:
            self.interrupt()
            if select.select([self._connection], [], [], _POLL_S)[0]:
                received = self._connection.recv(_RECEIVE_BYTES)
                if not received:
                    return b""
                self._unread += received
        line, _, self._unread = self._unread.partition(b"\n")
        return line


def logged(failure: CallFailure, log: Path) -> Invalid:
    """Add a failure's traceback to `log`, and return the error that ends the run for it."""
    if failure.traceback:
        entry = f"{time.strftime('%Y-%m-%d %H:%M:%S')}\n{failure.traceback}\n"
        try:
            log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(entry)
        except OSError:
            return Invalid(failure.problem)  # There is no log to point to.
    if failure.is_own_bug:
        return OwnBug(Problem(Fault.SETUP, bug_message(one_line(failure.problem.message), log)))
    return Invalid(failure.problem)


def probe(python: str) -> Environment:
    """Return the device and versions that a run would find. This also leaves a spare ready."""
    with WorkerLink(python) as link:
        return link.calls.describe()
