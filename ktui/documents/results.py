"""From the first version to the current one, for each set-up apart. Set-ups never compare."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ktui.documents.attempts import Attempt
from ktui.model.job import Environment
from ktui.model.run import CaseResult, Latency, Roofline, Run, Speedup, Status, Version
from ktui.runs.comparability import Setup, Source, setup_of, source_of


@dataclass(frozen=True)
class CaseTime:
    """One version's time in one case of one run."""

    run: Run
    case: CaseResult
    version: Version
    latency: Latency

    @property
    def us(self) -> float:
        return self.latency.median_us

    @property
    def is_candidate(self) -> bool:
        """The gate's errors in a run are those of this side."""
        return self.latency is self.case.candidate

    @property
    def over_reference(self) -> float | None:
        return self.case.reference_us and self.case.reference_us / self.us


@dataclass(frozen=True)
class CaseProgress:
    """One case. `steps` are the paired runs that lead from `first` to `last`, where any do."""

    first: CaseTime | None
    last: CaseTime
    steps: tuple[CaseTime, ...] = ()

    @property
    def case(self) -> CaseResult:
        return self.last.case

    @property
    def paired(self) -> Speedup | None:
        return self.steps[0].case.speedup if len(self.steps) == 1 else None

    @property
    def speedup(self) -> float | None:
        if self.steps:
            return math.prod(each.case.speedup.geomean for each in self.steps if each.case.speedup)
        return self.first.us / self.last.us if self.first else None

    @property
    def roofline(self) -> Roofline | None:
        """The estimate, unless it lacks a peak and so says nothing of what is left."""
        roofline = self.case.roofline
        return None if roofline and roofline.lacks_a_peak else roofline

    def share(self, timing: CaseTime) -> float:
        """How much of the roof a time reaches."""
        assert self.roofline
        return self.roofline.floor_us / timing.us


@dataclass(frozen=True)
class Results:
    """What one set-up measured of the versions that stood."""

    environment: Environment
    spec_hash: str
    rows: tuple[CaseProgress, ...]
    starts_at_first: bool
    ends_at_current: bool

    @property
    def compared(self) -> tuple[CaseProgress, ...]:
        return tuple(row for row in self.rows if row.first)

    @property
    def modelled(self) -> tuple[CaseProgress, ...]:
        return tuple(row for row in self.rows if row.roofline)

    @property
    def main(self) -> CaseProgress:
        """The representative case, or the nearest to it that has a speed-up."""
        return max(reversed(self.compared or self.rows), key=lambda row: row.case.representative)

    @property
    def has_products(self) -> bool:
        return any(len(row.steps) > 1 for row in self.rows)

    @property
    def unpaired(self) -> tuple[str, ...]:
        return tuple(row.case.name for row in self.compared if not row.steps)


def read_results(
    runs: Sequence[Run], attempts: Sequence[Attempt], current: str, spec: str
) -> list[Results]:
    """The set-up that says most of today's source and spec comes first. Both are hashes."""
    decided = {each.run.id: each for each in attempts if each.run and not each.voided_by}
    voided = {each.run.id for each in attempts if each.run and each.voided_by} - decided.keys()
    kept = {run_id for run_id, each in decided.items() if each.is_kept}
    timed = [run for run in runs if run.timed_cases and run.id not in voided]
    stood: list[Source] = []
    for run in timed:
        if run.baseline and (run.unchanged or run.id in decided):
            stood.append(source_of(run.baseline))
        if run.id in kept:
            stood.append(source_of(run.candidate))
    if not stood or stood[-1][0] != current:
        measured = (source_of(each.version) for run in timed[::-1] for each in _timings(run))
        stood.append(next((each for each in measured if each[0] == current), (current,)))
    setups: dict[Setup, list[Run]] = {}
    for run in reversed(timed):
        if run.status is not Status.UNSTABLE or run.id in kept:
            setups.setdefault(setup_of(run), []).append(run)
    found = filter(None, (_results(group[::-1], kept, stood) for group in setups.values()))
    return sorted(found, key=lambda r: (not r.ends_at_current, r.spec_hash != spec, not r.compared))


def _timings(run: Run) -> Iterator[CaseTime]:
    for case in run.timed_cases:
        for version, latency in ((run.baseline, case.baseline), (run.candidate, case.candidate)):
            if version and latency:
                yield CaseTime(run, case, version, latency)


def _results(runs: list[Run], kept: set[str], stood: list[Source]) -> Results | None:
    timings = [each for run in runs for each in _timings(run)]
    versions = {source_of(each.version) for each in timings}
    seen = [each for each in stood if each in versions]
    if not seen:
        return None
    first, last = seen[0], seen[-1]
    names = dict.fromkeys(each.case.name for each in timings if source_of(each.version) == last)
    rows = (_row([t for t in timings if t.case.name == name], kept, first, last) for name in names)
    assert runs[0].environment
    return Results(
        environment=runs[0].environment,
        spec_hash=runs[0].spec.source_hash,
        rows=tuple(rows),
        starts_at_first=first == stood[0],
        ends_at_current=last == stood[-1],
    )


def _row(timings: list[CaseTime], kept: set[str], first: Source, last: Source) -> CaseProgress:
    def of(source: Source, run: Run | None = None) -> CaseTime | None:
        """From `run`, else from the run that a keep cites, else the latest."""
        fitting = [each for each in reversed(timings) if source_of(each.version) == source]
        return max(
            fitting, key=lambda t: (t.run is run, t.run.id in kept, t.is_candidate), default=None
        )

    paired = [t for t in timings if t.is_candidate and t.case.speedup]
    direct = [each for each in paired if _ends(each.run) == (first, last)]
    chain = [each for each in paired if each.run.id in kept]
    steps = sorted(direct, key=lambda each: each.run.id in kept)[-1:] or chain
    if first == last or not _leads(steps, first, last):
        steps = []
    newest = of(last, steps[-1].run if steps else None)
    assert newest
    oldest = None if first == last else of(first, steps[0].run if steps else None)
    return CaseProgress(oldest, newest, tuple(steps))


def _ends(run: Run) -> tuple[Source, Source]:
    return source_of(run.baseline) if run.baseline else (), source_of(run.candidate)


def _leads(steps: Sequence[CaseTime], first: Source, last: Source) -> bool:
    ends = [((), first), *(_ends(each.run) for each in steps), (last, ())]
    return all(before[1] == after[0] for before, after in pairwise(ends))
