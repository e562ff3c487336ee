"""Which of an autotuner's launches is the fastest, by ktui's own clock."""

import random
import time
from collections.abc import Callable, Mapping

from ktui.model.job import typical_us
from ktui.worker.timing.clocks import Clock
from ktui.worker.timing.heats import Entrant, Heats

_ROUNDS = 3
# Each stage's heats, and how far behind the leader a launch may then be and stay in.
_STAGES = ((1, 1.15), (4, 1.04), (16, 1.0))
_STAGE_S = 0.1


def race(calls: Mapping[str, Callable[[], object]], clock: Clock) -> dict[str, float]:
    """The microseconds of each call, fastest first. Those that fell behind were timed less."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    alive, dropped = list(calls), list[str]()
    heats = Heats(random.Random())
    for count, margin in _STAGES:
        entrants = [Entrant(calls[name]) for name in alive]
        end = time.perf_counter() + _STAGE_S
        for _ in range(count):
            for name, more in zip(alive, heats.run(clock, entrants, _ROUNDS), strict=True):
                times[name] += more
            if time.perf_counter() > end:
                break
        alive.sort(key=lambda name: typical_us(times[name]))
        limit = margin * typical_us(times[alive[0]])
        behind = [name for name in alive[1:] if typical_us(times[name]) > limit]
        alive, dropped = alive[: len(alive) - len(behind)], behind + dropped
        if len(alive) == 1:
            break
    best = typical_us(times[alive[0]])
    return {name: max(best, typical_us(times[name])) for name in alive + dropped}
