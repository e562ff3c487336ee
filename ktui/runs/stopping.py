"""Which case to measure next, and when to stop."""

from collections.abc import Collection, Iterable

from ktui.model.run import Speedup, Verdict
from ktui.runs.statistics import (
    FEWEST_BATCHES,
    PLACEMENT_OFFSET,
    Estimate,
    may_be_slower,
    speedup_of,
    verdict_of,
)

# How long to go on after the first interval, however clear it is. Next to starting a worker this
# costs nothing, and it steadies the figures.
_STEADYING_S = 0.08


class Round:
    """One pass of measuring. A gain or a regression is confirmed by a second, from nothing."""

    def __init__(
        self,
        cases: Iterable[str],
        bar_percent: float,
        budget_s: float,
        offset: float = PLACEMENT_OFFSET,
    ) -> None:
        self._offset = offset
        self.estimates = {case: Estimate() for case in cases}
        self._spent_s = dict.fromkeys(self.estimates, 0.0)
        self._bar_percent = bar_percent
        self._budget_s = budget_s
        self._first_interval_s = dict.fromkeys(self.estimates, 0.0)

    def add(self, case: str, log_ratio: float, seconds: float) -> None:
        self.estimates[case].add(log_ratio)
        self._spent_s[case] += seconds
        if self.estimates[case].batches <= FEWEST_BATCHES:
            self._first_interval_s[case] += seconds

    def speedup(self, case: str | None = None) -> Speedup | None:
        estimates = [self.estimates[case]] if case else list(self.estimates.values())
        return speedup_of(estimates, self._offset)

    def verdict(self, case: str | None = None) -> Verdict:
        speedup = self.speedup(case)
        return verdict_of(speedup, self._bar_percent) if speedup else Verdict.INCONCLUSIVE

    def next_case(self, among: Collection[str] = ()) -> str | None:
        """None once the verdict is settled, or the budget is spent.

        With `among`, only those cases are measured, on a budget of their own. They are judged
        together with any that have been measured before.
        """
        cases = list(among or self.estimates)
        fewest = min(cases, key=lambda case: self.estimates[case].batches)
        if self.estimates[fewest].batches < FEWEST_BATCHES:
            return fewest
        spent_s = sum(self._spent_s[case] for case in cases)
        if spent_s >= self._budget_s:
            return None
        speedup = speedup_of([e for e in self.estimates.values() if e.batches], self._offset)
        assert speedup
        verdict = verdict_of(speedup, self._bar_percent)
        steadying_s = spent_s - sum(self._first_interval_s[case] for case in cases)
        if verdict is Verdict.INCONCLUSIVE or steadying_s < _STEADYING_S:
            return max(cases, key=self._narrowing_per_second)
        if verdict is Verdict.SLOWER:
            return None
        unsure = (case for case in self.unsure_cases() if case in cases)
        return min(unsure, key=self._spent_s.__getitem__, default=None)

    def _narrowing_per_second(self, case: str) -> float:
        # A case's variance falls as 1/time, so its slope is variance/time.
        return self.estimates[case].radius ** 2 / self._spent_s[case]

    def unsure_cases(self) -> list[str]:
        """Cases that could still hide a regression under a good mean."""
        return [
            case
            for case in self.estimates
            if (speedup := self.speedup(case)) and may_be_slower(speedup, self._bar_percent)
        ]
