"""A runner that is started ahead of its run, while the user edits in watch mode.

Its worker makes its context, checks the baseline and computes the reference's answers. That holds
GPU memory, so the worker is ended as soon as anyone else wants the card, or after a long wait.
"""

import os
import select
import shutil
import socket
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from ktui.errors import KtuiError
from ktui.language import set_language
from ktui.machine.telemetry import Card, card_of
from ktui.machine.turns import CardHolder, is_taken, standing_by, turn
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.job import Environment
from ktui.project.trees import WorkingTree
from ktui.runs.backends.spare import idle_s
from ktui.runs.backends.workers import Workers
from ktui.runs.folder import Request, RunFolder
from ktui.runs.runner.__main__ import conduct
from ktui.runs.runner.conductor import HeadStart
from ktui.runs.runner.deadline import Deadline
from ktui.runs.runner.gating import Gating

_LOOK_AT_TURN_S, _LOOK_AT_CARD_S = 0.05, 1
_LONGEST_PATH = 8192


class _Preparation:
    """The worker of a run that is yet to come. `line` brings that run, or is closed."""

    def __init__(self, folder: RunFolder, line: socket.socket) -> None:
        self._folder = folder
        self._line = line
        self._expected = folder.read_request()
        set_language(self._expected.language)
        self._deadline = Deadline(self._expected.settings.timeout_s)
        self._on_the_card = ExitStack()
        self._head_start: HeadStart | None = None
        self._spec_files: dict[str, str] = {}

    def _is_called(self, within_s: float = 0) -> bool:
        return bool(select.select([self._line], [], [], within_s)[0])

    def _interrupt(self) -> None:
        """A run that comes meanwhile needs all this too, and waits. A dismissal does not."""
        self._deadline.interrupt()
        if self._is_called() and not self._line.recv(1, socket.MSG_PEEK):
            raise _not_needed()

    def _wait_for(self, _: CardHolder | None) -> None:
        self._deadline.renew()
        if self._is_called():
            raise _not_needed()  # The run itself says whom it is waiting for.

    def stand_by(self) -> None:
        """Prepare, and then wait until a run comes or the card is to be left."""
        # Whatever goes wrong here goes wrong again in the run, which reports it.
        with suppress(Invalid, KtuiError):
            environment, card = self._prepare()
            self._folder.ready.touch()
            if self._wait(environment, card):
                return
        self.leave()

    def _prepare(self) -> tuple[Environment, Card | None]:
        folder, expected = self._folder, self._expected
        workers = Workers(folder, expected, self._interrupt, self._deadline.seconds_left)
        gating = Gating(workers, expected, emit=lambda _: None)
        self._head_start = HeadStart(workers, gating)
        environment = workers.describe()
        with ExitStack() as held:
            if environment.uuid:
                held.enter_context(turn(environment.uuid, self._wait_for))
            workers.settle_all()
            gating.prepare()
            self._spec_files = workers.spec_files()
            if environment.uuid:
                self._on_the_card.enter_context(standing_by(environment.uuid))
        return environment, card_of(environment, workers.pids)

    def _wait(self, environment: Environment, card: Card | None) -> bool:
        """Return whether the line has spoken before the worker had to go."""
        end, look_at = time.monotonic() + idle_s(), 0.0
        while not self._is_called(_LOOK_AT_TURN_S):
            now = time.monotonic()
            if now > end or (environment.uuid and is_taken(environment.uuid)):
                return False
            if card and now > look_at:
                look_at = now + _LOOK_AT_CARD_S
                if card.read(is_standing_by=True).other_processes:
                    return False
        return True

    def leave(self) -> None:
        """End the worker, and wait until it has left the card."""
        self._folder.ready.unlink(missing_ok=True)
        if self._head_start:
            with suppress(Invalid):
                self._head_start.workers.end()
            self._head_start = None
        self._on_the_card.close()

    def head_start_for(self, request: Request) -> HeadStart | None:
        """Return the worker, if all that it has loaded is what this run would load."""
        if self._head_start and self._fits(request, self._head_start.gating):
            return replace(self._head_start, take_turn=self._on_the_card.close)
        self.leave()
        return None

    def _fits(self, request: Request, gating: Gating) -> bool:
        if _basis(request) != _basis(self._expected):
            return False
        assert request.baseline
        # A program may load more files than its source shows.
        loaded = [
            (request.baseline, gating.loaded[Side.BASELINE]),
            (request.spec, self._spec_files),
        ]
        return all(
            path in program.frozen or WorkingTree(Path(program.root)).hash_of(path) == digest
            for program, hashes in loaded
            for path, digest in hashes.items()
        )


def _basis(request: Request) -> object:
    """All that a run's baseline and answers depend on."""
    run = request.run
    baseline = replace(request.baseline, root="", staged=None) if request.baseline else None
    files = run.baseline.files if run.baseline else None
    spec = replace(request.spec, root="")
    kind = run.mode, run.only_cases, run.seed, request.language
    return baseline, files, spec, run.spec, request.python, request.settings, kind


def _not_needed() -> Invalid:
    return Invalid(Problem(Fault.CANCELLED, ""))


def main(path: Path, line: socket.socket) -> None:
    """Prepare as the folder at `path` requests, and conduct the run that comes over the line."""
    try:
        preparation = _Preparation(RunFolder(path), line)
        preparation.stand_by()
        # The run's lock comes with it, and is held until this process ends.
        named, _, _, _ = socket.recv_fds(line, _LONGEST_PATH, 1)
        if named:
            folder = RunFolder(Path(os.fsdecode(named)))
            request = folder.read_request()
            conduct(folder, request, head_start=preparation.head_start_for(request))
    finally:
        shutil.rmtree(path, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
