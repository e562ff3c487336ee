"""What a document tells of each race that found a winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ktui.documents.attempts import Attempt
from ktui.documents.drawing import clipped
from ktui.model import sweep
from ktui.model.race import Race, Variant, VariantStatus
from ktui.model.run import Run

_LATEST_IN_DETAIL = 3
_TOP_ROWS = 8
_TIES_NAMED = 5
_MESSAGE_CELLS = 160


@dataclass(frozen=True)
class FailedVariants:
    """The variants of a race that failed in one way. `example` is the first of them."""

    status: VariantStatus
    count: int
    example: Variant
    message: str


@dataclass(frozen=True)
class ToldRace:
    """A race with its winner, the file that its figures link to, and what came of it."""

    race: Race
    winner: Variant
    record: Path
    run: Run | None
    """The run that confirmed the winner, if its record is still there."""
    attempt: Attempt | None
    """The decision that cites that run. One that stands goes before one that was voided."""
    is_detailed: bool

    @property
    def tried(self) -> int:
        """How many variants were timed or failed."""
        return sum(1 for each in self.race.variants if each.time or each.problem)

    @property
    def ties(self) -> list[Variant]:
        """The variants that the race could not tell from the winner."""
        return [each for each in self.race.variants if each.status is VariantStatus.TIED]

    @property
    def named_ties(self) -> list[Variant]:
        """The first few of those."""
        return self.ties[:_TIES_NAMED]

    @property
    def top(self) -> list[Variant]:
        """The best variants, without those that only repeat another's code."""
        distinct = [each for each in self.race.timed if each.status is not VariantStatus.SAME_CODE]
        return distinct[:_TOP_ROWS]

    @property
    def has_long_turns(self) -> bool:
        """Whether finalists were ranked at the power limit."""
        return any(each.sustained for each in self.top)

    @property
    def costs(self) -> dict[str, list[sweep.ValueCost]]:
        """What each knob's values cost, the knob that matters most first."""
        return {knob: sweep.value_costs(self.race, knob) for knob in sweep.knob_weights(self.race)}

    @property
    def case_bests(self) -> list[sweep.CaseBest]:
        """The best variant of each case, where there are several cases."""
        return sweep.case_bests(self.race) if len(self.race.cases) > 1 else []

    @property
    def failures(self) -> list[FailedVariants]:
        """The commonest causes for which variants failed."""
        failures = []
        for each in sweep.shared_failures(self.race)[:_TOP_ROWS]:
            example = each.example
            assert example.problem
            message = clipped(example.problem.message, _MESSAGE_CELLS)
            failures.append(FailedVariants(example.status, each.count, example, message))
        return failures


def read_races(
    races: Sequence[Race],
    records: dict[str, Path],
    runs: Sequence[Run],
    attempts: Sequence[Attempt],
) -> tuple[ToldRace, ...]:
    """Pick the races that have a winner, newest first. `records` has their files, by id."""
    runs_by_id = {run.id: run for run in runs}
    standing_last = sorted(attempts, key=lambda each: each.voided_by is None)
    attempts_by_run = {each.run.id: each for each in standing_last if each.run}
    told: list[ToldRace] = []
    for race in reversed(races):
        if not race.finished or race.winner is None or race.id not in records:
            continue
        run = runs_by_id.get(race.run or "")
        attempt = attempts_by_run.get(race.run or "")
        is_cited = attempt is not None and attempt.voided_by is None
        is_detailed = is_cited or len(told) < _LATEST_IN_DETAIL
        told.append(ToldRace(race, race.winner, records[race.id], run, attempt, is_detailed))
    return tuple(told)
