"""A race's worker and its turn on the card. A worker that a variant has ruined is replaced."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property

from ktui.machine.telemetry import card_of
from ktui.machine.turns import CardHolder, standing_by, turn
from ktui.model.job import Case, Environment, require_cases
from ktui.model.race import RaceStage
from ktui.runs.backends.libraries import Libraries
from ktui.runs.backends.link import WorkerLink
from ktui.runs.racing.folder import RaceFolder, RaceRequest
from ktui.runs.runner.deadline import Deadline
from ktui.runs.runner.race.board import Board
from ktui.worker.protocol import WorkerCalls

_NEVER_S = 1e8


class Track:
    """Where variants run. The card is waited for when the `worker` is asked for."""

    def __init__(self, folder: RaceFolder, race: RaceRequest, board: Board) -> None:
        self._folder = folder
        self._request = request = race.confirming
        self._chosen = race.cases
        self._board = board
        self.deadline = Deadline(math.inf, folder.cancel)
        self.with_bands = True
        self._cases: list[Case] = []
        self.generation = 0
        """Counts the workers that have been given up, each with all that it had loaded."""
        self._libraries = Libraries(request).files
        self._is_ready = False
        self._turn: ExitStack | None = None
        self._idle = ExitStack()
        self._link = self.new_link()
        self._pids = [self._link.pid]
        described = self._link.calls.describe()
        self.architecture = self._link.calls.architecture()
        self.card = card_of(described, self._pids)
        driver = self.card.driver if self.card else None
        self.environment: Environment = replace(described, driver=driver)

    def new_link(self, deadline: Deadline | None = None) -> WorkerLink:
        """Start a worker that prints to the race's log. It has loaded nothing."""
        request, interrupt = self._request, (deadline or self.deadline).interrupt
        origin, log = request.candidate.origin, self._folder.error_log
        link = WorkerLink(request.python, interrupt, log, origin, self._libraries)
        link.settle(self._folder, request, _NEVER_S)
        return link

    @cached_property
    def timed_cases(self) -> list[Case]:
        """The cases that variants are raced in."""
        self.worker()
        require_cases(self._chosen, [case.name for case in self._cases if case.timed])
        if self._chosen:
            return [case for case in self._cases if case.name in self._chosen]
        return [case for case in self._cases if case.timed and not case.tier]

    @property
    def leaves_out_cases(self) -> bool:
        """Whether the confirming run times a case that the race does not."""
        raced = self.timed_cases
        return any(case.timed and not case.tier and case not in raced for case in self._cases)

    @cached_property
    def gated_cases(self) -> list[Case]:
        """The finalists' cases. The edge cases come first, as one is likeliest to fail there."""
        raced = self.timed_cases
        cases = (case for case in self._cases if not case.tier or case in raced)
        return sorted(cases, key=lambda case: case.timed)

    def worker(self) -> WorkerCalls:
        """Return the worker with the spec loaded, in the race's turn on the card."""
        self._take_turn()
        calls, request, settings = self._link.calls, self._request, self._request.settings
        if not self._is_ready:
            if not self.with_bands:
                calls.leave_allocations_alone()
            with self.deadline.shortened(settings.timeout_s):
                self._cases = calls.load_spec(request.spec, tuple(request.candidate.frozen))
            calls.line_up(settings.timed_pass, settings.timer, settings.cache)
            self._is_ready = True
        return calls

    def _take_turn(self) -> None:
        if self._turn or not self.environment.uuid:
            return
        before, held = self._board.race, ExitStack()
        held.enter_context(turn(self.environment.uuid, self._wait_for))
        self._turn = held
        self._idle.close()
        if self._board.race.stage is not before.stage:
            self._board.stage(before.stage, before.steps)

    def _wait_for(self, holder: CardHolder | None) -> None:
        self.deadline.interrupt()
        if holder and self._board.race.awaited != str(holder):
            self._board.stage(RaceStage.WAITING, awaited=str(holder))

    @contextmanager
    def off_the_card(self) -> Iterator[WorkerCalls]:
        """Let others have the card. The worker must then be asked only for what leaves it alone."""
        if self._turn and self.environment.uuid:
            self._idle.enter_context(standing_by(self.environment.uuid))
            self._turn.close()
            self._turn = None
        yield self._link.calls

    def replace_worker(self) -> None:
        """End the worker, and start one that has loaded nothing."""
        self._link.end()
        self._link = self.new_link()
        self._pids[:] = [self._link.pid]
        self._is_ready = False
        self.generation += 1

    def close(self) -> None:
        """End the worker, and give the card up."""
        self._link.close()
        self._idle.close()
        if self._turn:
            self._turn.close()
            self._turn = None
