"""Latency across decisions."""

from dataclasses import dataclass

from ktui.loop.state import KernelState, keep_trailer
from ktui.model import figures
from ktui.model.memory import Decision, Outcome
from ktui.model.run import CaseResult, Run


@dataclass(frozen=True)
class Milestone:
    """A measured decision. Latencies are geometric means over the cases that all of them share."""

    decision: Decision
    baseline_us: float
    candidate_us: float

    @property
    def standing_us(self) -> float:
        return self.candidate_us if self.decision.outcome is Outcome.KEEP else self.baseline_us


def _conditions(run: Run) -> object:
    place = run.environment
    return place and (place.name, place.timer, place.cache, place.regime)


def _shape(case: CaseResult) -> tuple[str, ...]:
    return case.name, case.parameters, case.regime


def milestones(state: KernelState) -> list[Milestone]:
    """Decisions measured like the latest: another device, timer or regime does not compare.

    Each step is its run's paired ratio, so drift between runs does not look like progress.
    """
    runs = {run.id: run for run in state.runs if run.timed_cases}
    alike: list[tuple[Decision, Run]] = []
    shared: set[tuple[str, ...]] = set()
    for decision in reversed(state.memory.standing_decisions):
        run = runs.get(decision.run or "")
        if run is None or run.hypothesis != decision.hypothesis:
            continue
        shapes = set(map(_shape, run.timed_cases))
        if not alike or (_conditions(run) == _conditions(alike[0][1]) and shared & shapes):
            shared = shared & shapes or shapes
            alike.append((decision, run))
    found: list[Milestone] = []
    standing = None
    for decision, run in reversed(alike):
        cases = [case for case in run.cases if _shape(case) in shared]
        if found and run.baseline and run.baseline.source_hash == standing:
            before = found[-1].standing_us
        else:
            before = figures.geomean(case.baseline.median_us for case in cases if case.baseline)
        ratio = figures.geomean(case.speedup.geomean for case in cases if case.speedup)
        found.append(Milestone(decision, before, before / ratio))
        version = run.candidate if decision.outcome is Outcome.KEEP else run.baseline
        standing = version and version.source_hash
    return found


def kept_diff(state: KernelState, decision: Decision, run: Run) -> str:
    """What a keep changed in the kernel's source, if git still has both commits."""
    repository = state.repository
    before = decision.baseline_commit and repository.resolve(decision.baseline_commit)
    after = repository.find_commit(keep_trailer(decision.id))
    if not (before and after and run.baseline):
        return ""
    paths = {*run.baseline.files, *run.candidate.files}
    return repository.diff(before, after, paths).decode(errors="replace")
