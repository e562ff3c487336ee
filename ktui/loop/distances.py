"""How far the version that stands is from each case's roof, and from the spec's rivals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from ktui.loop.state import KernelState
from ktui.model.headroom import FloorCause, Headroom, headroom_of
from ktui.model.job import Environment
from ktui.model.run import CaseResult, Run, Status, Version
from ktui.model.scan import Matchup, rival_matchup
from ktui.project.sources import is_current
from ktui.runs.comparability import device_difference


@dataclass(frozen=True)
class CaseDistance:
    """One case's time beside what it is held against."""

    name: str
    time_us: float
    roof: Headroom | None
    """None if the spec has no formulas, or a peak that the case needs is not known."""
    rivals: dict[str, Matchup | None]
    """By name. A rival that failed has no matchup."""

    @property
    def fastest_rival(self) -> tuple[str, Matchup] | None:
        """Its name and matchup, if any rival has a time."""
        timed = [(name, matchup) for name, matchup in self.rivals.items() if matchup]
        return min(timed, key=lambda each: each[1].ratio, default=None)


@dataclass(frozen=True)
class Distances:
    """The cases of one run of the version that stands. An edit under test is no part of that."""

    run: Run
    version: Version
    cases: tuple[CaseDistance, ...]
    is_of_another_device: bool


def read_distances(state: KernelState, device: Environment | None) -> Distances | None:
    """Take the distances from the best run of the version that stands, under today's spec.

    Best is a run on this device, then a stable one, then one that had this version as its
    candidate, since rivals are paired with that. Of equals, the latest is taken.
    """

    def flaws(found: tuple[Run, bool]) -> tuple[bool, bool, bool]:
        run, was_baseline = found
        return _is_of_another_device(run, device), run.status is Status.UNSTABLE, was_baseline

    best = min(_runs_of_what_stands(state), key=flaws, default=None)
    if best is None:
        return None
    run, was_baseline = best
    cases = map(_of_the_baseline, run.timed_cases) if was_baseline else run.timed_cases
    distances = tuple(_distance(run, case) for case in cases)
    version = run.baseline if was_baseline and run.baseline else run.candidate
    return Distances(run, version, distances, _is_of_another_device(run, device))


def _runs_of_what_stands(state: KernelState) -> Iterator[tuple[Run, bool]]:
    """Whole runs that timed it, the latest first, each with whether it was only their baseline."""
    timed = [run for run in state.runs if run.timed_cases and not run.is_partial]
    if not timed:
        return
    standing, spec = state.without_change.version(), state.spec.version()
    hash_of = cache(state.tree_without_change.hash_of)

    def stands(side: Version | None) -> bool:
        return side is not None and is_current(side, standing, hash_of)

    for run in reversed(timed):
        if run.problem or run.spec.source_hash != spec.source_hash:
            continue
        if stands(run.candidate):
            yield run, False
        elif stands(run.baseline):
            yield run, True


def _is_of_another_device(run: Run, device: Environment | None) -> bool:
    return bool(device and run.environment and device_difference(run.environment, device))


def _of_the_baseline(case: CaseResult) -> CaseResult:
    """The case with its baseline in the candidate's place. The rivals were not paired with it."""
    rivals = tuple(replace(rival, speedup=None) for rival in case.rivals)
    return replace(case, candidate=case.baseline, rivals=rivals)


def _distance(run: Run, case: CaseResult) -> CaseDistance:
    assert case.candidate
    roof = headroom_of(case, run.environment)
    if roof and roof.cause is FloorCause.UNKNOWN:
        roof = None
    rivals = {rival.name: rival_matchup(run, case, rival) for rival in case.rivals}
    return CaseDistance(case.name, case.candidate.median_us, roof, rivals)
