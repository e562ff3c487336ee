"""Which of several launches is the fastest, by ktui's own clock."""

import random
import statistics
import time
from collections.abc import Callable, Mapping

from ktui.worker.timing.clocks import Clock, Pace

# Each stage's rounds, and how far behind the leader a launch may then be and stay in.
_STAGES = ((3, 1.15), (12, 1.04), (48, 1.0))
_STAGE_S = 0.1
# More would fill CUDA's launch queue, and the host could no longer run ahead.
_MOST_CALLS = 128
_FIRST_HOST_US = 80


def race(calls: Mapping[str, Callable[[], object]], clock: Clock) -> dict[str, float]:
    """The microseconds of each call, fastest first. Those that fell behind were timed less."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    alive, dropped = list(calls), list[str]()
    heats = _Heats(calls, clock)
    for rounds, margin in _STAGES:
        heats.run(alive, rounds, times)
        alive.sort(key=lambda name: _typical(times[name]))
        limit = margin * _typical(times[alive[0]])
        behind = [name for name in alive[1:] if _typical(times[name]) > limit]
        alive, dropped = alive[: len(alive) - len(behind)], behind + dropped
        if len(alive) == 1:
            break
    best = _typical(times[alive[0]])
    return {name: max(best, _typical(times[name])) for name in alive + dropped}


def _typical(times: list[float]) -> float:
    """The mean without the slowest quarter. A median would snap to the timer's steps."""
    return statistics.fmean(sorted(times)[: len(times) - (len(times) + 1) // 4])


class _Heats:
    """Times calls in rounds, each in a new order, so that drift falls on all alike."""

    def __init__(self, calls: Mapping[str, Callable[[], object]], clock: Clock) -> None:
        self._calls = calls
        self._clock = clock
        self._random = random.Random()
        self._host_us = float(_FIRST_HOST_US)
        self._call_s: float | None = None

    def run(self, names: list[str], rounds: int, times: dict[str, list[float]]) -> None:
        """Add these rounds to `times`, or as many as the stage has time for."""
        end = time.perf_counter() + _STAGE_S
        while rounds > 0:
            count = min(rounds, self._rounds_that_fit(len(names)))
            order = [name for _ in range(count) for name in self._random.sample(names, len(names))]
            for name, time_us in zip(order, self._time(order), strict=True):
                times[name].append(time_us)
            rounds -= count
            if time.perf_counter() > end and len(times[names[0]]) >= _STAGES[0][0]:
                return

    def _rounds_that_fit(self, size: int) -> int:
        if self._call_s is None:
            return 1
        return max(1, min(_MOST_CALLS, int(_STAGE_S / self._call_s)) // size)

    def _time(self, order: list[str]) -> list[float]:
        # The first call starts on an idle device, and is dropped.
        order = [order[0], *order]
        self._clock.begin(len(order), Pace(self._host_us))
        start = time.perf_counter()
        for name in order:
            self._clock.start()
            self._calls[name]()
            self._clock.stop()
        self._host_us = (time.perf_counter() - start) * 1e6 / len(order)
        times = self._clock.read_us()
        self._call_s = (time.perf_counter() - start) / len(order)
        return times[1:]
