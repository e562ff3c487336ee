"""Following a run through its events, from any process, and closing one that has died."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import msgspec

from ktui.errors import InputError
from ktui.language import tr
from ktui.machine import slurm
from ktui.model.gate import Fault, Problem
from ktui.model.progress import Progress, Stage
from ktui.model.run import Run
from ktui.runs.events import Event
from ktui.runs.folder import RunFolder, cancel
from ktui.runs.shares import together
from ktui.runs.status import invalidated
from ktui.runs.tally import Tally
from ktui.storage import files

_POLL_S = 0.02
# A run that has measured for a second is a long one, whose news can wait a little.
_SLOW_POLL_S, _QUICK_RUN_S = 0.1, 1


class Follower:
    """Tells how a run stands.

    Reads a run from its start, so it may join at any time, or after the end.
    """

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._tally: Tally | None = None
        self._offset = 0
        self._decoder = msgspec.json.Decoder(Event)
        self._folded: Progress | None = None
        self._latest: Progress | None = None
        self._shares: list[Follower] = []

    def poll(self) -> Progress:
        """The run as it now stands. The same object comes back while nothing has happened."""
        if self._latest and self._latest.finished:
            return self._latest
        progress = self._look()
        if self._latest is None or progress != self._latest:
            self._latest = progress
        return self._latest

    def _look(self) -> Progress:
        folder = self.folder
        running = folder.is_running()
        if folder.record.exists():
            blocks = self._catch_up().blocks if self._tally else ()
            return Progress(folder.read(), Stage.FINISHED, blocks=blocks)
        if folder.shares and not folder.is_locked():
            return self._look_at_shares()
        if not running:
            last = self._catch_up()
            # A new folder is locked only just before its request is written, so ask once more.
            if not folder.is_running():
                return self._close(invalidated(last.run, folder.why_it_stopped()))
        job = folder.job
        state = slurm.state_of(job) if job else None
        if job and state and state.is_waiting:
            awaited = tr("job {id} is {state}", id=job.id, state=state)
            return replace(self._catch_up(), stage=Stage.QUEUED, awaited=awaited)
        return self._catch_up()

    def _look_at_shares(self) -> Progress:
        self._shares = self._shares or [Follower(each) for each in self.folder.shares]
        shares = [each.poll() for each in self._shares]
        progress = together(shares)
        if len(shares) < self._shares[0].folder.read_outline().share.count:
            problem = Problem(Fault.SETUP, tr("not all of its jobs were submitted."))
            progress = Progress(invalidated(progress.run, problem), Stage.FINISHED)
        if not progress.finished:
            return progress
        with suppress(InputError):
            cancel(self.folder)
        return self._close(progress.run)

    def _close(self, run: Run) -> Progress:
        """Leave the record that no runner will. Someone who may only read still sees it."""
        try:
            is_first = self.folder.write(run)
        except InputError:
            is_first = not self.folder.record.exists()
        if is_first:
            return Progress(run, Stage.FINISHED)
        if self.folder.record.exists():
            return Progress(self.folder.read(), Stage.FINISHED)
        # The record is there, but a shared file system does not show it on this machine yet.
        return self._catch_up()

    def _catch_up(self) -> Progress:
        if self._tally is None:
            outline = self.folder.read_outline()
            self._tally = Tally(outline.run, outline.settings.budget_s)
        with files.naming(self.folder.events), self.folder.events.open("rb") as log:
            log.seek(self._offset)
            whole_lines, end, _ = log.read().rpartition(b"\n")
        if end or self._folded is None:
            self._offset += len(whole_lines + end)
            for line in whole_lines.splitlines():
                # A node that fails may leave half a line, or lose the one that lists the cases.
                with suppress(msgspec.DecodeError, KeyError):
                    self._tally.apply(self._decoder.decode(line))
            self._folded = self._tally.progress()
        return self._folded

    def updates(self) -> Iterator[Progress]:
        """Yield each new state of the run, up to the finished one."""
        last = None
        while True:
            progress = self.poll()
            if progress is not last:
                last = progress
                yield progress
            if progress.finished:
                return
            time.sleep(_SLOW_POLL_S if progress.run.measuring_s > _QUICK_RUN_S else _POLL_S)

    def wait(self) -> Run:
        """Wait for the run to end, and return its record."""
        folder = self.folder
        while not folder.record.exists() and folder.is_running() and not folder.shares:
            time.sleep(_POLL_S)
        *_, last = self.updates()
        return last.run
