"""Ranking finalists that hold the card at its power limit, where short turns would flatter some."""

import random
from collections.abc import Sequence
from statistics import fmean

from ktui.model.gate import Side
from ktui.model.job import LongTurn, Observation
from ktui.runs.runner import power
from ktui.runs.runner.race.entries import Entries
from ktui.runs.runner.race.track import Track

# Long turns have moved a speed-up by 6%, so one that is further behind than this cannot win them.
WITHIN_REACH = 1.08
MOST_FINALISTS = 4


class LongHeats:
    """Heats of long turns, one for each variant. The variants must have passed the gate."""

    def __init__(self, track: Track, entries: Entries, coin: random.Random) -> None:
        self._track = track
        self._entries = entries
        self._coin = coin
        self._seen: dict[tuple[int, int, str], Observation] = {}

    def _observed(self, variant: int, row: str) -> Observation:
        """Promote a variant, and warm it up unless this worker has."""
        worker, key = self._track.worker(), (self._track.generation, variant, row)
        worker.promote(variant)
        if key not in self._seen:
            worker.race_clock()
            worker.warm(row)
            self._seen[key] = worker.observe(Side.CANDIDATE, row)
        return self._seen[key]

    def is_at_the_limit(self, variant: int, row: str) -> bool:
        """Whether a variant, run back to back, holds the card at its power limit."""
        card, answer = self._track.card, False
        if card:
            with self._entries.running(variant):
                seen = self._observed(variant, row)
                answer = power.holds_the_limit(
                    self._track.worker(), card, Side.CANDIDATE, row, seen
                )
        return answer

    def heat(self, row: str, variants: Sequence[int]) -> dict[int, float] | None:
        """Return a time for each variant, or None if one has failed."""
        # All are warmed first, as a rest between turns would set the card's clock swinging.
        seen, times_us = [], {}
        for variant in variants:
            with self._entries.running(variant):
                seen.append(self._observed(variant, row))
        turn = LongTurn(power.SETTLE_S, power.MEASURE_S, all(map(power.host_keeps_up, seen)))
        for variant in self._coin.sample(variants, len(variants)):
            if len(self._entries.living(variants)) < len(variants):
                return None
            with self._entries.running(variant):
                self._observed(variant, row)
                times_us[variant] = fmean(self._track.worker().long_turn(Side.CANDIDATE, row, turn))
        return times_us if len(times_us) == len(variants) else None
