"""Timing several calls against each other, in rounds that each have a new order."""

import gc
import random
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from ktui.worker import device
from ktui.worker.timing.clocks import Clock, Pace

# More would fill CUDA's launch queue, and the host could no longer run ahead.
_MOST_CALLS = 128
_FIRST_HOST_US = 150


@dataclass(frozen=True)
class Entrant:
    """A call to time. It is made within `running`, after `prepare`, which is not timed."""

    call: Callable[[], object]
    prepare: Callable[[], None] = lambda: None
    running: Callable[[], AbstractContextManager[None]] = nullcontext

    def __call__(self) -> object:
        return self.call()


class Heats:
    """Times entrants in shuffled rounds, so that drift falls on all alike."""

    def __init__(self, coin: random.Random, restores_inputs: bool = False) -> None:
        self._coin = coin
        self._pace = Pace(_FIRST_HOST_US, restores_inputs=restores_inputs)

    def note_streams(self, other_streams: bool) -> None:
        """Say whether an entrant leaves work on another stream. One that does counts for all."""
        if other_streams:
            self._pace = replace(self._pace, other_streams=True)

    def run(self, clock: Clock, entrants: Sequence[Entrant], rounds: int) -> list[list[float]]:
        """Return each entrant's microseconds in so many rounds."""
        places = range(len(entrants))
        order = [place for _ in range(rounds) for place in self._coin.sample(places, len(places))]
        times: list[list[float]] = [[] for _ in entrants]
        for first in range(0, len(order), _MOST_CALLS):
            batch = order[first : first + _MOST_CALLS]
            measured = self._time(clock, [entrants[place] for place in batch])
            for place, time_us in zip(batch, measured, strict=True):
                times[place].append(time_us)
        return times

    def _time(self, clock: Clock, batch: list[Entrant]) -> list[float]:
        # The first call starts on an idle device, and is dropped.
        batch = [batch[0], *batch]
        gc.disable()
        try:
            clock.begin(len(batch), self._pace)
            start = time.perf_counter()
            for entrant in batch:
                with entrant.running():
                    entrant.prepare()
                    clock.start()
                    returned = entrant()
                    clock.stop()
                # Freed now, so that all get the same output memory from the allocator.
                del returned
            host_us = (time.perf_counter() - start) * 1e6 / len(batch)
        finally:
            gc.enable()
        with batch[-1].running():
            device.synchronise()
        times = clock.read_us()[1:]
        self._pace = replace(self._pace, host_us=host_us, device_us=min(times))
        return times
