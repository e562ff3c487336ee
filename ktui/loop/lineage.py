"""A kernel's measured decisions in order, and where one does not build on the one before.

The home and History screens, `ktui table history` and the documents all show this one lineage.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from ktui.memory import labels
from ktui.model.ids import IdIndex
from ktui.model.memory import Decision, Memory, Outcome
from ktui.model.run import Run, Speedup, Version
from ktui.runs.comparability import Setup, setup_of, source_of


class Restart(StrEnum):
    """Why a decision's speed-up cannot be put on top of the one before it."""

    OTHER_SPEC = "other-spec"
    OTHER_SETUP = "other-setup"
    OTHER_CASES = "other-cases"
    OTHER_SOURCE = "other-source"


@dataclass(frozen=True)
class MeasuredDecision:
    """A decision that stands, with the run that timed it.

    `level` is the speed-up that stood before it. After a `restart` that is 1 again.
    """

    decision: Decision
    outcome: Outcome
    run: Run
    setup: Setup
    speedup: Speedup
    level: float
    restart: Restart | None

    @property
    def standing(self) -> float:
        """The speed-up that stood after it."""
        if self.outcome is Outcome.KEEP:
            return self.level * self.speedup.geomean
        return self.level

    def left_in_place(self, version: Version | None) -> bool:
        """Whether this is the source that stood after the decision."""
        left = self.run.candidate if self.outcome is Outcome.KEEP else self.run.baseline
        if left is None or version is None:
            return False
        return source_of(left) == source_of(version)


def cited_run_id(decision: Decision) -> str | None:
    """The run that a decision cites for its result. An unmeasured one cites only evidence."""
    if labels.says(decision.result, labels.UNMEASURED):
        return None
    return decision.run


def own_run(decision: Decision, runs: IdIndex[Run]) -> Run | None:
    """The run of this decision's very change, if `runs` still has it."""
    run = runs.get(cited_run_id(decision))
    if run is None:
        return None
    if decision.after_the_fact:
        return run
    # The gate's finding holds for the source, under whichever hypothesis it was made.
    if run.hypothesis == decision.hypothesis or run.candidate_is_wrong:
        return run
    return None


def read_lineage(memory: Memory, runs: Mapping[str, Run]) -> tuple[MeasuredDecision, ...]:
    """Chain the decisions that have a speed-up, oldest first. Voided ones are left out."""
    lineage: list[MeasuredDecision] = []
    index = IdIndex(runs)
    for decision in memory.standing_decisions:
        run = own_run(decision, index)
        if run is None or run.speedup is None or decision.outcome is None:
            continue
        setup, level, restart = setup_of(run), 1.0, None
        if lineage:
            restart = _restart(lineage[-1], run, setup)
            if restart is None:
                level = lineage[-1].standing
        lineage.append(
            MeasuredDecision(decision, decision.outcome, run, setup, run.speedup, level, restart)
        )
    return tuple(lineage)


def _restart(last: MeasuredDecision, run: Run, setup: Setup) -> Restart | None:
    if last.setup.spec_hash != setup.spec_hash:
        return Restart.OTHER_SPEC
    if last.setup != setup:
        return Restart.OTHER_SETUP
    if _case_names(last.run) != _case_names(run):
        return Restart.OTHER_CASES
    if not last.left_in_place(run.baseline):
        return Restart.OTHER_SOURCE
    return None


def _case_names(run: Run) -> list[str]:
    return [case.name for case in run.timed_cases]
