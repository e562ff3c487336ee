"""Latency across decisions, and what a keep changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ktui.loop.lineage import MeasuredDecision
from ktui.loop.state import KernelState
from ktui.model import figures
from ktui.model.memory import Decision, Outcome
from ktui.model.run import Run
from ktui.runs.comparability import setup_of


@dataclass(frozen=True)
class Milestone:
    """A measured decision. Latencies are geometric means over the cases that all of them share."""

    decision: Decision
    baseline_us: float
    candidate_us: float

    @property
    def standing_us(self) -> float:
        return self.candidate_us if self.decision.outcome is Outcome.KEEP else self.baseline_us


def milestones(lineage: Sequence[MeasuredDecision]) -> list[Milestone]:
    """Give a latency to each decision that can be compared with the latest, oldest first.

    Each step is its run's paired ratio, so drift between runs does not look like progress.
    """
    comparable, shared_cases = _comparable_with_latest(lineage)
    found: list[Milestone] = []
    previous = None
    for step in comparable:
        cases = [case for case in step.run.timed_cases if case.name in shared_cases]
        if previous and previous.leads_to(step.run):
            before_us = found[-1].standing_us
        else:
            before_us = figures.geomean(case.baseline.median_us for case in cases if case.baseline)
        ratio = figures.geomean(case.speedup.geomean for case in cases if case.speedup)
        found.append(Milestone(step.decision, before_us, before_us / ratio))
        previous = step
    return found


def _comparable_with_latest(
    lineage: Sequence[MeasuredDecision],
) -> tuple[list[MeasuredDecision], set[str]]:
    """Those decisions, and the names of the cases that all of their runs timed."""
    if not lineage:
        return [], set()
    latest = lineage[-1].run
    shared_cases = {case.name for case in latest.timed_cases}
    comparable = []
    for step in reversed(lineage):
        in_common = shared_cases & {case.name for case in step.run.timed_cases}
        if in_common and setup_of(step.run) == setup_of(latest):
            shared_cases = in_common
            comparable.append(step)
    return comparable[::-1], shared_cases


def kept_diff(state: KernelState, decision: Decision, run: Run) -> str:
    """Show what a keep changed in the kernel's source, if git still has both commits."""
    repository = state.repository
    before = decision.baseline_commit and repository.resolve(decision.baseline_commit)
    after = state.keep_commits.get(decision.id)
    if not (before and after and run.baseline):
        return ""
    old, new = run.baseline.files, run.candidate.files
    paths = [path for path in old | new if old.get(path) != new.get(path)]
    return repository.diff(before, after, paths).decode(errors="replace") if paths else ""
