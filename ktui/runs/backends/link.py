"""The runner's end of the line to a worker. Closing it ends the worker and all that it started."""

import json
import os
import select
import signal
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec

from ktui.language import current_language, tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.model.job import Environment
from ktui.runs.backends.spare import Spare, caller_environment
from ktui.runs.folder import Request, RunFolder
from ktui.runs.statistics import PLACEMENT_OFFSET

T = TypeVar("T")
Races = dict[str, dict[str, float]]
"""The outcome of each race between a Triton tuner's configs, which any worker can reuse."""

_POLL_S = 0.05
# The worker writes its stack this long before the time-out, so that a hang has a line.
_STACK_LEAD_S = 0.3


class Link(ABC):
    """Whoever answers a runner's calls."""

    pids: Sequence[int] = ()
    apart = False
    """Whether each side has a worker of its own."""

    def __init__(self) -> None:
        self.races: Races = {}

    def offset(self, call_us: float) -> float:
        """By how much two copies of one kernel may differ for good, timed in this way."""
        return PLACEMENT_OFFSET

    def note_imports(self, own_files: Iterable[str]) -> None:  # noqa: B027
        """Remember the libraries that the sides have imported so far, for the next run."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        """Ends whatever is still running."""

    def settle(self, folder: RunFolder, request: Request, seconds_left: float) -> None:
        self.tell(
            "settle",
            folder=request.candidate.origin,
            output=str(folder.output),
            stack=str(folder.stack),
            hang_after_s=max(0.01, seconds_left - _STACK_LEAD_S),
            seed=request.run.seed,
        )

    def tell(self, call: str, /, **arguments: object) -> None:
        self._exchange(call, arguments)

    def ask(self, kind: type[T], call: str, /, **arguments: object) -> T:
        """Call a method of `ktui.worker.session.Session`. Raises Invalid for what goes wrong."""
        return msgspec.convert(self._exchange(call, arguments), kind)

    @abstractmethod
    def _exchange(self, call: str, arguments: dict[str, object]) -> Any: ...


class WorkerLink(Link):
    """`interrupt` is called while waiting, and raises to cancel or to time out.

    The worker has `modules` imported already, if a spare for the project at `origin` has.
    """

    def __init__(
        self,
        python: str,
        interrupt: Callable[[], None] = lambda: None,
        origin: str = "",
        modules: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self._interrupt = interrupt
        self.spare = spare = Spare(python)
        # A spare may retire just as it is called. The second try then starts a new one.
        for attempt in range(2):
            branch = spare.connect_to_branch(origin, modules) if modules and not attempt else None
            self.is_preloaded = branch is not None
            self._connection = branch or spare.connect()
            self._unread = b""
            try:
                pid = self.ask(
                    int,
                    "join",
                    variables=caller_environment(),
                    cpus=sorted(os.sched_getaffinity(0)),
                    language=current_language(),
                )
                self.pids = (pid,)
                return
            except Invalid as invalid:
                self._connection.close()
                if invalid.problem.fault is not Fault.CRASHED:
                    raise
        raise Invalid(Problem(Fault.SETUP, spare.why_it_failed()))

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def end(self) -> None:
        """Close the line, and wait until the worker has left the card."""
        with self._connection, suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)
            while self._read_line():
                pass

    def _exchange(self, call: str, arguments: dict[str, object]) -> Any:
        # The standard encoder, as only it carries variables and paths that are not UTF-8.
        request = json.dumps({"call": call, "arguments": arguments}, default=msgspec.to_builtins)
        try:
            self._connection.sendall(request.encode() + b"\n")
            reply = json.loads(self._read_line() or b"{}", parse_constant=lambda _: 1e308)
        except OSError:
            reply = {}
        if "problem" in reply:
            raise Invalid(msgspec.convert(reply["problem"], Problem))
        if "result" not in reply:
            raise Invalid(Problem(Fault.CRASHED, _how_it_ended(reply.get("exit"))))
        return reply["result"]

    def _read_line(self) -> bytes:
        while b"\n" not in self._unread:
            self._interrupt()
            if select.select([self._connection], [], [], _POLL_S)[0]:
                if not (received := self._connection.recv(1 << 16)):
                    return b""
                self._unread += received
        line, _, self._unread = self._unread.partition(b"\n")
        return line


def _how_it_ended(code: int | None) -> str:
    if code is None:
        return tr("the worker was ended from outside.")
    if code >= 0:
        return tr("the worker exited with status {code}.", code=code)
    name = next((each.name for each in signal.Signals if each == -code), -code)
    return tr("the worker died of {signal} ({cause}).", signal=name, cause=signal.strsignal(-code))


def probe(python: str) -> Environment:
    """The device and versions that a run would find. This also leaves a spare ready."""
    with WorkerLink(python) as worker:
        return worker.ask(Environment, "describe")
