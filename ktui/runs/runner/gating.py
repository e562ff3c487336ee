"""A run's first part: loading the spec and the sides, and putting them through the gate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from ktui.language import tr
from ktui.model.build import Build
from ktui.model.gate import Fault, GateReport, Invalid, Problem, Side
from ktui.model.job import Case, SpecFormat
from ktui.model.launch import Pin, Ran
from ktui.model.run import Mode, Stage
from ktui.runs import events
from ktui.runs.backends.link import Link
from ktui.runs.backends.workers import Workers
from ktui.runs.folder import Request
from ktui.runs.statistics import PROCESS_OFFSET, SHORT_CALL_OFFSET

# How a side fails when the other has taken something that a process has only once.
_MAY_BE_A_CLASH = (Fault.RAISED, Fault.CRASHED, Fault.SETUP)
# torch lets a program set its allocator only before CUDA starts, which describing the card does.
_NEEDS_UNUSED_CUDA = "already initialized allocator"


class _Clash(Exception):
    """What went wrong in a shared process, and may not in a process for each side."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Gating:
    def __init__(
        self, worker: Link, request: Request, emit: Callable[[events.Event], None]
    ) -> None:
        self._worker = worker
        self._request = request
        self._emit = emit
        self._has_pins = False
        self.loaded: dict[Side, dict[str, str]] = {}
        """The hash of each file that a side is known to have used, also if it then failed."""

    def run(self) -> list[Case]:
        """Returns the cases of this run, or of its share, once both sides have passed."""
        worker = self._worker
        try:
            cases = self._load_and_check(may_part=isinstance(worker, Workers))
        except _Clash as clash:
            assert isinstance(worker, Workers)
            worker.restart(apart=self._request.baseline is not None)
            keep_cuda_unused = _NEEDS_UNUSED_CUDA in clash.problem.message
            cases = self._load_and_check(may_part=False, keep_cuda_unused=keep_cuda_unused)
            if worker.apart:
                self._emit(events.Noted(_apart_note(clash.problem)))
        finally:
            # Also for a kernel that failed, whose next run should start as soon.
            with suppress(Invalid):
                worker.note_imports(self.loaded.get(Side.CANDIDATE, {}))
        if worker.ask(bool, "interpreted"):
            note = tr(
                "No GPU is in use, so Triton's interpreter checked the kernel. It is never timed."
            )
            if self._request.run.mode is not Mode.CHECK:
                raise Invalid(Problem(Fault.SETUP, note))
            self._emit(events.Noted(note))
            if self._has_pins:
                self._emit(events.Noted(tr("It checks only the first config of a tuner.")))
        return cases

    def note_loaded(self, side: Side) -> None:
        self.loaded[side] = self._worker.ask(dict[str, str], "loaded_files", side=side)

    def again(self, cases: list[str]) -> None:
        """Load both sides into new workers, and check what their tuners choose this time."""
        worker = self._worker
        assert isinstance(worker, Workers)
        worker.restart(apart=worker.apart, tune_afresh=True)
        self._load_spec()
        for side in (Side.CANDIDATE, Side.BASELINE):
            self._load(side)
            for case in cases:
                self._check(side, case)

    def _load_and_check(self, may_part: bool, keep_cuda_unused: bool = False) -> list[Case]:
        worker, request = self._worker, self._request
        cases = self._load_spec()
        if request.run.mode is Mode.QUICK:
            # A run that could back a keep checks the tiers too, though it does not time them.
            tiers = [replace(c, timed=False) for c in cases if c.tier and request.run.hypothesis]
            cases = [case for case in cases if case.tier is None] + tiers
        self._emit(events.Listed(tuple(cases)))
        cases = request.share.of(cases)
        if cases and request.spec.form is SpecFormat.PYTHON and not keep_cuda_unused:
            worker.tell("remember_reference", case=cases[0].name)
        try:
            self._load(Side.CANDIDATE)
        except Invalid as invalid:
            if may_part and _NEEDS_UNUSED_CUDA in invalid.problem.message:
                raise _Clash(invalid.problem) from invalid
            raise
        self._note_builds()
        for case in cases:
            self._emit(events.Checked(case.name, self._check(Side.CANDIDATE, case.name)))
        self._worker.tell("require_reference_kept", side=Side.CANDIDATE)
        for warning in worker.ask(list[str], "check_spec") if request.share.is_first else ():
            self._emit(events.Noted(warning))
        if request.baseline:
            try:
                self._add_baseline([case.name for case in cases if case.timed])
            except Invalid as invalid:
                if may_part and invalid.problem.fault in _MAY_BE_A_CLASH:
                    raise _Clash(invalid.problem) from invalid
                raise
        self._note_builds()
        return cases

    def _load_spec(self) -> list[Case]:
        request = self._request
        with self._step(Stage.LOADING):
            files = list(request.candidate.frozen)
            return self._worker.ask(
                list[Case], "load_spec", program=request.spec, kernel_files=files
            )

    def _load(self, side: Side) -> None:
        program = self._request.candidate if side is Side.CANDIDATE else self._request.baseline
        with self._step(Stage.LOADING, side):
            self._worker.tell("load", side=side, program=program)
        self.note_loaded(side)

    def _check(self, side: Side, case: str) -> GateReport:
        try:
            with self._step(Stage.GATE, side, case):
                report = self._worker.ask(GateReport, "check", side=side, case=case)
        except Invalid:
            # The fault may lie in a file that only the call has loaded.
            with suppress(Invalid):
                self.note_loaded(side)
            raise
        if pins := self._worker.ask(tuple[Pin, ...], "pins", side=side, case=case):
            self._has_pins = True
            self._emit(events.Observed(case, side, Ran(pins=pins)))
        return report

    def _add_baseline(self, cases: list[str]) -> None:
        self._load(Side.BASELINE)
        for case in cases:
            self._check(Side.BASELINE, case)
        self._worker.tell("require_reference_kept", side=Side.BASELINE)
        for case in cases:
            with self._step(Stage.WARMING, case=case):
                self._worker.tell("require_apart", case=case)

    def _note_builds(self) -> None:
        if builds := self._worker.ask(tuple[Build, ...], "builds"):
            self._emit(events.Built(builds))

    @contextmanager
    def _step(
        self, stage: Stage, side: Side | None = None, case: str | None = None
    ) -> Iterator[None]:
        self._emit(events.Staged(stage, case))
        try:
            yield
        except Invalid as invalid:
            raise invalid.within(side, case) from invalid


def _apart_note(problem: Problem) -> str:
    return tr(
        "Each side has a process of its own, and the interval allows ±{percent:g}% for it, "
        "or ±{most:g}% for short calls. What kept them from sharing one: {cause}",
        percent=PROCESS_OFFSET * 100,
        most=SHORT_CALL_OFFSET * 100,
        cause=problem.message.partition("\n")[0],
    )
