"""Timing the spec's rivals after the verdict, which nothing that they do can change."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import median

from ktui.model.gate import Fault, Invalid, OwnBug
from ktui.model.job import LongTurn, RivalTimes
from ktui.model.run import CaseResult, RivalResult, Run
from ktui.model.text import one_line
from ktui.runs.backends.contract import WorkerBackend
from ktui.runs.runner.deadline import Deadline
from ktui.runs.statistics import RunningMean, speedup_of

_LONGEST_PROBLEM = 300


class RivalTiming:
    """Adds each rival's time to a run's cases. If one `has_raised`, the worker is in doubt."""

    def __init__(self, workers: WorkerBackend, deadline: Deadline) -> None:
        self._workers = workers
        self._deadline = deadline
        self.has_raised = False
        self._fatal: str | None = None

    def completed(self, run: Run, turns: Mapping[str, LongTurn]) -> Run:
        """Return the run with its rivals. `turns` has the cases that were timed in long turns."""
        names = self._workers.rivals()

        def with_rivals(case: CaseResult) -> CaseResult:
            if not (case.candidate and case.in_verdict):
                return case
            turn = turns.get(case.name)
            return replace(case, rivals=tuple(self._timed(name, case.name, turn) for name in names))

        return replace(run, cases=tuple(map(with_rivals, run.cases)))

    def _timed(self, name: str, case: str, turn: LongTurn | None) -> RivalResult:
        if self._fatal:
            return RivalResult(name, problem=self._fatal)
        try:
            with self._deadline.shortened(round(self._deadline.seconds_left() / 2, 1)):
                return _result(name, self._workers.time_rival(name, case, turn))
        except Invalid as invalid:
            problem = invalid.problem
            if isinstance(invalid, OwnBug) or problem.fault is Fault.CANCELLED:
                raise
        self.has_raised = True
        text = one_line(problem.message)[:_LONGEST_PROBLEM]
        if problem.fault in (Fault.CRASHED, Fault.TIMED_OUT):
            self._fatal = f"{name}: {text}"
        return RivalResult(name, problem=text)


def _result(name: str, times: RivalTimes) -> RivalResult:
    ratio = RunningMean()
    for rival_us, candidate_us in zip(times.rival_us, times.candidate_us, strict=False):
        if rival_us > 0 and candidate_us > 0:
            ratio.add(math.log(rival_us / candidate_us))
    return RivalResult(name, round(median(times.rival_us), 3) or None, speedup_of([ratio]))
