"""Reading the binaries that a run's sides launch, while the run goes on."""

import fcntl
import os
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ktui.code.change import change_in_cases, summarised
from ktui.code.disassembly import disassemble
from ktui.code.store import CodeStore
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.code import CodeFacts, Listing
from ktui.model.code_change import CodeChange
from ktui.model.gate import Invalid, Side
from ktui.model.launch import Binary, Launch
from ktui.model.run import Run
from ktui.runs.folder import Request, RunFolder
from ktui.runs.runner.bugs import reporting_bugs

_AT_ONCE = 4
_MOST_BINARIES = 200


class Disassembler:
    """Makes and stores listings in threads of its own. The verdict never waits for them."""

    def __init__(self, folder: RunFolder, request: Request) -> None:
        self._folder = folder
        self._request = request
        self.store = CodeStore(Path(request.runs_folder or folder.path.parent))
        self._pool = ThreadPoolExecutor(_AT_ONCE)
        self._jobs: list[Future[None]] = []
        self._started: set[str] = set()
        self._listings: dict[str, Listing] = {}
        self._failures: list[str] = []

    def start(self, side: Side, binaries: Iterable[Binary]) -> None:
        """Begin on those of their kernels that have not been begun."""
        for binary in binaries:
            ids = {symbol: binary.listing_id(symbol) for symbol in binary.symbols}
            symbols = tuple(symbol for symbol in ids if ids[symbol] not in self._started)
            if symbols and len(self._jobs) < _MOST_BINARIES:
                self._started.update(ids.values())
                job = self._pool.submit(self._attempt, side, replace(binary, symbols=symbols))
                self._jobs.append(job)

    def _attempt(self, side: Side, binary: Binary) -> None:
        try:
            with reporting_bugs(self._folder.error_log):
                self._read(side, binary)
        except InputError as error:
            self._failures.append(str(error))
        except Invalid as bug:
            self._failures.append(bug.problem.message)

    def _read(self, side: Side, binary: Binary) -> None:
        ids = {symbol: binary.listing_id(symbol) for symbol in binary.symbols}
        for listing_id in ids.values():
            with suppress(InputError):
                if stored := self.store.read(listing_id):
                    self._listings[listing_id] = stored
        missing = tuple(symbol for symbol in ids if ids[symbol] not in self._listings)
        if not missing:
            return
        request = self._request
        program = request.baseline if side is Side.BASELINE else request.candidate
        assert program
        made = disassemble(replace(binary, symbols=missing), program, request.python)
        for symbol, listing in made.items():
            self._listings[ids[symbol]] = listing
            self.store.write(ids[symbol], listing)

    def listings(self, launches: Iterable[Launch]) -> dict[Launch, Listing]:
        """Wait for the listings, and return those that these launches have."""
        wait(self._jobs)
        known = self._listings
        return {each: known[each.listing] for each in launches if each.listing in known}

    @property
    def failure(self) -> str | None:
        """Why a binary could not be read, if one could not."""
        return next(iter(self._failures), None)

    def completed(self, run: Run) -> Run:
        """Add what the edit did. If that is not known yet, it is left beside the record later."""
        if run.problem:
            self._pool.shutdown(wait=False, cancel_futures=True)
            return run
        if "SLURM_JOB_ID" in os.environ and self._request.settings.slurm:
            wait(self._jobs)  # Those who follow a job from another machine cannot see a lock.
        is_done = all(job.done() for job in self._jobs)
        # Equal hashes tell all, without a listing.
        is_same = all(case.same_code for case in run.cases if case.candidate)
        is_known = is_done or is_same or all(each in self._listings for each in run.listings)
        if _measured_an_edit(run):
            run = replace(run, code_change=self._change(run) if is_known else _pending())
        if not is_done:
            lock = self._folder.reading_lock.open("wb")
            fcntl.flock(lock, fcntl.LOCK_EX)
            threading.Thread(target=self._finish_late, args=(run, lock)).start()
        return run

    def _finish_late(self, run: Run, lock: BinaryIO) -> None:
        with lock, suppress(InputError):
            wait(self._jobs)
            if run.code_change and run.code_change.is_pending:
                self._folder.write_code_change(self._change(run))

    def _change(self, run: Run) -> CodeChange:
        why_unknown = self.failure or tr("ktui reads only Triton's kernels and the project's own.")
        return change_in_cases(run.cases, self._facts_of, why_unknown)

    def _facts_of(self, launch: Launch) -> CodeFacts | None:
        listing = self._listings.get(launch.listing or "")
        return listing.facts if listing else None


def _pending() -> CodeChange:
    return summarised(CodeChange(same_code=None, is_pending=True))


def _measured_an_edit(run: Run) -> bool:
    is_on_gpu = run.environment is not None and run.environment.on_gpu
    return is_on_gpu and run.baseline is not None and not run.unchanged
