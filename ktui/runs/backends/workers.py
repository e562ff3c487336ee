"""A run's workers: one for both sides, or one each where they cannot share a process."""

import os
import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ktui.errors import KtuiError
from ktui.model.gate import Invalid, Side
from ktui.model.job import Batch, Imports, Timer
from ktui.runs.backends.libraries import Libraries
from ktui.runs.backends.link import Link, Races, WorkerLink
from ktui.runs.backends.spare import idle_s
from ktui.runs.folder import Request, RunFolder
from ktui.runs.statistics import batch_of_turns, offset_between_workers

_FOR_EVERY_WORKER = ("load_spec", "remember_reference", "renew", "rest")


def tuning_setup(request: Request, races: Races, fresh: Path | None = None) -> dict[str, object]:
    """The arguments of the worker's `set_up_tuning`."""
    return {
        "timer": request.settings.timer,
        "cache": request.settings.cache,
        "races": races,
        "fresh_folder": str(fresh) if fresh else None,
    }


class Workers(Link):
    """Answers as one worker would, whether there is one or two."""

    def __init__(
        self,
        folder: RunFolder,
        request: Request,
        interrupt: Callable[[], None],
        seconds_left: Callable[[], float],
    ) -> None:
        super().__init__()
        self._folder = folder
        self._request = request
        self._interrupt = interrupt
        self._seconds_left = seconds_left
        self._coin = random.Random(request.run.seed)
        self._libraries = Libraries(request)
        self._fresh: Path | None = None
        self._needs_branch = False
        self.pids: list[int] = []
        """Kept up to date in place, for whoever watches the card."""
        self._connect(apart=False)

    def _connect(self, apart: bool) -> None:
        request = self._request
        self._links: dict[Side, WorkerLink] = {}
        for side in (Side.CANDIDATE, Side.BASELINE) if apart else (Side.CANDIDATE,):
            origin, modules = request.candidate.origin, self._libraries.files
            self._links[side] = WorkerLink(request.python, self._interrupt, origin, modules)
        self.pids[:] = [pid for link in self._links.values() for pid in link.pids]
        self.apart = apart

    def offset(self, call_us: float) -> float:
        return offset_between_workers(call_us) if self.apart else super().offset(call_us)

    def settle(self, folder: RunFolder, request: Request, seconds_left: float) -> None:
        folder.stack.unlink(missing_ok=True)
        for link in self._links.values():
            link.settle(folder, request, seconds_left)
            link.tell("set_up_tuning", **tuning_setup(request, self.races, self._fresh))

    def restart(self, *, apart: bool, tune_afresh: bool = False) -> None:
        """Replace the workers with new ones, which have loaded nothing."""
        for link in self._links.values():
            link.end()
        # Beside the exports, which are removed when the run ends.
        self._fresh = self._folder.exports / "tuning" if tune_afresh else None
        self._connect(apart)
        self.settle(self._folder, self._request, self._seconds_left())

    def note_imports(self, own_files: Iterable[str]) -> None:
        link, before = self._links[Side.CANDIDATE], self._libraries.files
        self._libraries.learn(link.ask(Imports, "imports"), own_files, link.is_preloaded)
        self._needs_branch = not link.is_preloaded or self._libraries.files != before

    def __exit__(self, *_: object) -> None:
        for link in self._links.values():
            link.__exit__()
        # A job's processes end with it.
        if self._needs_branch and self._libraries.files and "SLURM_JOB_ID" not in os.environ:
            with suppress(Invalid, KtuiError):
                self._leave_branch()

    def _leave_branch(self) -> None:
        origin, modules = self._request.candidate.origin, self._libraries.files
        with WorkerLink(self._request.python, self._interrupt) as unused:
            # Another kernel of the project may need the same.
            if running := unused.spare.connect_to_branch(origin, modules):
                running.close()
                return
            address = str(unused.spare.branch_address(origin, modules))
            unused.tell("branch", address=address, files=modules, origin=origin, idle_s=idle_s())

    def _exchange(self, call: str, arguments: dict[str, object]) -> Any:
        candidate = self._links[Side.CANDIDATE]
        link = self._links.get(Side(arguments.get("side", Side.CANDIDATE)), candidate)
        if call == "check":
            return self._checked(link, arguments)
        if not self.apart or "side" in arguments:
            return link._exchange(call, arguments)
        if call == "measure":
            return msgspec.to_builtins(self._batch(str(arguments["case"]), arguments["audit"]))
        if call == "start_clock":
            return self._started_clocks(arguments)
        if call in _MERGES or call in _FOR_EVERY_WORKER:
            answers = [each._exchange(call, arguments) for each in self._links.values()]
            return _MERGES[call](*answers) if call in _MERGES else answers[0]
        return candidate._exchange(call, arguments)

    def _checked(self, link: WorkerLink, arguments: dict[str, object]) -> Any:
        """Tuners choose in the gate, so each worker must know what the other has chosen."""
        if self.apart:
            link.tell("set_up_tuning", **tuning_setup(self._request, self.races, self._fresh))
        report = link._exchange("check", arguments)
        self.races |= link.ask(Races, "races")
        return report

    def _started_clocks(self, arguments: dict[str, object]) -> Any:
        first, second = (each._exchange("start_clock", arguments) for each in self._links.values())
        if first[0] == second[0]:
            return first
        self._started_clocks(arguments | {"timer": Timer.EVENTS})
        return first if first[0] == Timer.EVENTS else second

    def _batch(self, case: str, audit: object) -> Batch:
        order = self._coin.sample(list(Side), len(Side))
        times = {side: self.ask(list[float], "short_turn", side=side, case=case) for side in order}
        if audit:
            self.tell("audit", case=case)
        return batch_of_turns(order[0], times)


def _both_warmed(candidate: dict[str, Any], baseline: dict[str, Any]) -> dict[str, Any]:
    return candidate | {"baseline_host_us": baseline["baseline_host_us"]}


_MERGES: dict[str, Callable[[Any, Any], Any]] = {
    "warm": _both_warmed,
    "builds": lambda candidate, baseline: candidate + baseline,
    "calibrate": lambda candidate, baseline: candidate + baseline,
    "interpreted": lambda candidate, baseline: candidate or baseline,
}
