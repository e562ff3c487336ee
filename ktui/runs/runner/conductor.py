"""Conducting one run. It drives a worker, appends events, and always leaves a record."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import msgspec

from ktui.errors import KtuiError
from ktui.language import tr
from ktui.machine.gpus import first_uuid
from ktui.machine.telemetry import Card, card_of
from ktui.machine.turns import CardHolder, turn
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.job import Cache, Case, Pass, SpecFormat
from ktui.model.progress import Stage
from ktui.model.run import CaseResult, Mode, Run, Version
from ktui.project.repository import Repository
from ktui.runs import events, status
from ktui.runs.backends.contract import Backend
from ktui.runs.backends.workers import Workers
from ktui.runs.comparability import device_difference
from ktui.runs.folder import Request, RunFolder
from ktui.runs.runner import layouts, passes, roofline
from ktui.runs.runner.bugs import reporting_bugs
from ktui.runs.runner.gating import Gating
from ktui.runs.runner.postmortem import located
from ktui.runs.runner.timing import Timed, Timing, require_match
from ktui.runs.start.staging import check_unchanged
from ktui.runs.tally import Tally
from ktui.storage.output import END_MB


class Runner:
    """Takes one request through gate, timing and profile, and writes its events to `log`."""

    def __init__(self, folder: RunFolder, request: Request, log: BinaryIO) -> None:
        self._folder = folder
        self._request = request
        self._settings = request.settings
        self._log = log
        self._lock = threading.Lock()
        self._tally = Tally(request.run, request.settings.budget_s)
        self._gating: Gating | None = None
        self.renew_deadline()

    def renew_deadline(self) -> None:
        """Start the time-out again, after a wait that was not the kernel's doing."""
        self._deadline = time.monotonic() + self._settings.timeout_s

    def note_job(self, job_id: int) -> None:
        """Note which Slurm job this is, and void the events of an earlier start of it."""
        place = tr("Slurm job {id} on {node}.", id=job_id, node=os.environ.get("SLURMD_NODENAME"))
        if self._log.tell():
            self._log.write(b"\n")
            self._emit(events.Restarted())
            place += " " + tr("It was requeued, and began again.")
        self._emit(events.Noted(place))

    def run(self) -> Run:
        """Check, time and perhaps profile. Return the record, which is invalid if that failed."""
        output = self._folder.output_log
        try:
            run = self._attempt()
        finally:
            output.refresh()
        if not output.is_cut:
            return run
        note = tr("The output was cut to its first and its last {size} MB.", size=END_MB)
        return replace(run, notes=(*run.notes, note))

    def _attempt(self) -> Run:
        try:
            with reporting_bugs(self._folder.error_log), ExitStack() as self._held:
                with closing(self._start_backend()) as self._backend:
                    run = self._conduct()
                run = self._sanitized(run)
                if self._request.profiles_folder and self._request.share.is_first:
                    return self._profiled(run)
                return run
        except Invalid as invalid:
            problem = located(invalid.problem, self._folder.stack, self._request)
        except KtuiError as error:
            problem = Problem(Fault.SETUP, str(error))
        return status.invalidated(self._with_loaded(self._tally.run()), problem)

    def _start_backend(self) -> Backend:
        if self._request.spec.form is SpecFormat.PROGRAM:
            # Imported here, as a kernel's run should not wait for what only a program needs.
            from ktui.runs.backends.program import ProgramBackend

            return ProgramBackend(self._folder, self._request, self._interrupt)
        return Workers(self._folder, self._request, self._interrupt, self._seconds_left)

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _profiled(self, run: Run) -> Run:
        # Imported here, as a quick run should not wait for the readers of profiles.
        from ktui.runs.runner.profiling import Collector

        workers = self._backend.workers
        races = workers.races if workers else {}
        collector = Collector(
            self._folder, self._request, self._emit, self._interrupt, self._deadline, races
        )
        return collector.completed(run, next(case for case in self._cases if case.representative))

    def _emit(self, event: events.Event) -> None:
        with self._lock:
            self._tally.apply(event)
            self._log.write(msgspec.json.encode(event) + b"\n")

    def _interrupt(self) -> None:
        if self._folder.cancel.exists():
            raise Invalid(Problem(Fault.CANCELLED, tr("stopped on request.")))
        if time.monotonic() > self._deadline:
            message = tr("no result within {seconds:g} s.", seconds=self._settings.timeout_s)
            raise Invalid(Problem(Fault.TIMED_OUT, message))

    def _conduct(self) -> Run:
        backend, request = self._backend, self._request
        workers = backend.workers
        environment = backend.describe()
        uuid = environment.uuid if workers else first_uuid()
        if uuid:
            self._held.enter_context(turn(uuid, self._wait_for))
        if request.candidate.root == request.candidate.origin:
            check_unchanged(request.run.candidate, request.candidate)
        card = None
        if workers:
            workers.settle_all()
            card = card_of(environment, workers.pids)
        self._environment = replace(environment, driver=card.driver if card else None)
        self._emit(events.Described(self._environment))
        require_match(request, self._environment, device_difference)
        self._gating = gating = Gating(backend, request, self._emit)
        self._cases = gating.run()
        if request.baseline and any(case.timed for case in self._cases):
            run = self._time(self._planned(gating), gating, card)
        else:
            run = status.concluded(self._tally.run(), ())
        for side in list(gating.loaded):
            gating.note_loaded(side)
        self._try_layouts(gating)
        return self._with_loaded(self._with_findings(run))

    def _planned(self, gating: Gating) -> list[Case]:
        """The rows to time. A run that could back a keep times the other pass as well."""
        run, chosen = self._request.run, self._settings.timed_pass
        if chosen is not Pass.FORWARD:
            passes.require_backward(self._cases, gating.gated)
        trained = passes.with_backward(self._cases, gating.gated)
        guards = run.kernel is not None and not run.unchanged
        if trained and chosen is Pass.FORWARD and not guards:
            self._emit(
                events.Noted(tr("Only the forward pass was timed. --pass both adds backward."))
            )
        rows = passes.rows(self._cases, trained, chosen, guards)
        self._emit(events.Planned(tuple(rows)))
        return [row for row in rows if row.timed]

    def _try_layouts(self, gating: Gating) -> None:
        """Those that the spec promises in every run, and the others in a check or a Full run."""
        workers, request = self._backend.workers, self._request
        if workers is None or not request.share.is_first:
            return
        tries_all = request.run.mode in (Mode.CHECK, Mode.FULL)
        offered = layouts.to_try(gating.gated[Side.CANDIDATE])
        trials = layouts.LayoutTrials(
            workers, gating.reload, self._limited, self._seconds_left, self._emit
        )
        trials.run(
            [each for each in offered if tries_all or each.is_promised], bool(request.baseline)
        )

    @contextmanager
    def _limited(self, seconds: float) -> Iterator[None]:
        """Time the block out after so long, if the run's own time lasts until then."""
        deadline = self._deadline
        self._deadline = min(deadline, time.monotonic() + seconds)
        try:
            yield
        finally:
            self._deadline = deadline

    def _with_findings(self, run: Run) -> Run:
        """Add what has been found since the run was concluded."""
        latest = self._tally.run()
        return replace(
            run,
            cautions=latest.cautions,
            layouts=latest.layouts,
            sanitizer=latest.sanitizer,
            notes=tuple(dict.fromkeys((*run.notes, *latest.notes))),
        )

    def _sanitized(self, run: Run) -> Run:
        """Run compute-sanitizer if it was asked for, or in a Full run."""
        request = self._request
        if not (request.sanitize or run.mode is Mode.FULL) or not request.share.is_first:
            return run
        # Imported here, as a quick run should not wait for it.
        from ktui.runs.runner import sanitizing

        obstacle = sanitizing.obstacle(self._environment)
        if obstacle:
            found = sanitizing.Sanitized(sanitizing.not_run(obstacle))
        else:
            assert self._gating
            self._emit(events.Staged(Stage.SANITIZING))
            # A Full run needs time for its profile too.
            seconds = self._seconds_left() / (1 if request.sanitize else 2)
            job = sanitizing.job_for(request, run, self._gating.gated[Side.CANDIDATE], seconds)
            places = self._folder.live / "sanitizer", self._folder.error_log
            with self._limited(seconds):
                found = sanitizing.Sanitizer(request.python, *places, job, self._interrupt).run()
        self._emit(events.SanitizerRan(tuple(found.results)))
        if found.problem:
            raise Invalid(found.problem)
        run = self._with_findings(run)
        shortfall = found.shortfall
        if shortfall is None:
            return run
        if request.sanitize:
            raise Invalid(Problem(Fault.SETUP, shortfall))
        if obstacle:
            return replace(run, notes=(*run.notes, shortfall))
        return status.fallen_short(run, [shortfall])

    def _wait_for(self, holder: CardHolder | None) -> None:
        """The worker has no context on the card yet, so it disturbs nobody meanwhile."""
        self.renew_deadline()
        self._interrupt()
        waiting = events.Staged(Stage.WAITING, awaited=str(holder))
        if holder and waiting != self._tally.staged:
            self._emit(waiting)

    def _with_loaded(self, run: Run) -> Run:
        """Add the files that were imported or read in ways that the source did not show."""
        loaded = self._gating.loaded if self._gating else {}
        old, new = loaded.get(Side.BASELINE, {}), loaded.get(Side.CANDIDATE, {})
        data = [path for path in old | new if not path.endswith(".py")]
        if run.kernel:
            # What git ignores is a cache or a log, whose changes do not make it another kernel.
            root = Path(self._request.candidate.origin)
            counted = set(Repository(root).visible_files(*data) if data else ())
        else:
            counted = {path for path in old.keys() & new.keys() if old[path] != new[path]}

        def completed(version: Version, files: dict[str, str]) -> Version:
            own = {path: files[path] for path in files if path.endswith(".py") or path in counted}
            return replace(version, files=dict(sorted((own | version.files).items())))

        baseline = completed(run.baseline, old) if run.baseline else None
        run = replace(run, baseline=baseline, candidate=completed(run.candidate, new))
        if self._gating is None:
            return run
        readers = {
            path: tuple(by) for path, by in self._gating.read_on_import.items() if path in counted
        }
        return replace(run, called_files=tuple(sorted(self._gating.called)), read_on_import=readers)

    def _time(self, cases: list[Case], gating: Gating, card: Card | None) -> Run:
        known = {case.name: case for case in cases}
        timing = Timing(self._backend, self._request, self._emit, self._seconds_left, card)
        timed = timing.run(cases, self._environment, gating)
        run = self._tally.run()
        assert run.environment
        self._environment = run.environment
        results = tuple(
            self._rated(each, known[each.name], timed) if each.name in known else each
            for each in run.cases
        )
        workers = self._backend.workers
        run = replace(
            run,
            cases=results,
            confirmed=timed.confirmed,
            separate_processes=workers is not None and workers.apart,
            telemetry=timed.telemetry,
        )
        return status.concluded(run, timed.regressed)

    def _rated(self, result: CaseResult, case: Case, timed: Timed) -> CaseResult:
        """The case against the reference and against the card's peaks."""
        workers = self._backend.workers
        if workers is None:
            return result  # A program has no reference, and states no FLOPs or bytes.
        assert result.candidate
        time_us = result.candidate.median_us
        precision, long_turn = timed.precisions[case.name], timed.turns.get(case.name)
        reference_us = workers.time_reference(case.name, long_turn)
        if reference_us is None:
            return result
        ratio = round(reference_us / time_us, 3)
        result = replace(result, reference_us=round(reference_us, 3), speedup_over_reference=ratio)
        if not (case.flops or case.bytes_moved):
            return result
        ceilings = roofline.ceilings(workers, self._settings.peaks, self._environment, precision)
        if ceilings is None:
            return result
        place = replace(self._environment, cache=Cache.WARM) if long_turn else self._environment
        if why := roofline.impossibility(case, time_us, precision, ceilings, place):
            raise Invalid(Problem(Fault.ABOVE_PEAK, why, Side.CANDIDATE, case.name))
        return replace(result, roofline=roofline.estimate(case, time_us, precision, ceilings))
