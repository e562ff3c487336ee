"""One side's calls with nothing between them, as in a training loop. This is what heats a card."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median

from ktui.model.job import LongTurn
from ktui.worker import device
from ktui.worker.timing.clocks import Clock, Pace
from ktui.worker.timing.passes import TimedCall

_SAMPLES = 4


class BackToBack:
    """Calls one function back to back, to load the card or to time it under that load."""

    def __init__(
        self, call: Callable[[], object], restore: Callable[[], None], call_us: float
    ) -> None:
        """`restore` puts in-place inputs back. `call_us` is a first guess at a call's time."""
        self._call = call
        self._restore = restore
        self._call_us = call_us

    def _calls_in(self, seconds: float) -> int:
        return math.ceil(seconds * 1e6 / self._call_us)

    def hold(self, seconds: float) -> None:
        """Queue about so much work."""
        for _ in range(self._calls_in(seconds)):
            self._restore()
            self._call()

    def time(self, clock: Clock, pace: Pace, turn: LongTurn) -> list[float]:
        """Settle, and then give a call's mean time in each quarter of the measuring."""
        each = self._calls_in(turn.measure_s / _SAMPLES)
        # A span is many calls, unless inputs must be restored between them.
        spans, calls_in_span = (each, 1) if pace.restores_inputs else (1, each)
        if turn.host_keeps_up and not pace.restores_inputs:
            # Reading a turn's CUPTI records would let the card rest, and its clock then swings for
            # many seconds. They are needed only to leave the host's time or the restoring out.
            clock = clock.untraced()
        clock.begin(_SAMPLES * spans, replace(pace, back_to_back=True))
        start = time.perf_counter()
        self.hold(turn.settle_s)
        for _ in range(_SAMPLES * spans):
            self._restore()
            clock.start()
            for _ in range(calls_in_span):
                self._call()
            clock.stop()
        device.synchronise()
        calls = self._calls_in(turn.settle_s) + _SAMPLES * each
        self._call_us = (time.perf_counter() - start) * 1e6 / calls
        times = clock.read_us()
        starts = range(0, _SAMPLES * spans, spans)
        return [fmean(times[first : first + spans]) / calls_in_span for first in starts]


def back_to_back_us(clock: Clock, call: TimedCall, pace: Pace, turn: LongTurn) -> float:
    """Return the median microseconds of a call that is no side, in one long turn."""
    forward_us = call.forward_before_us()
    device_us = clock.look_at(call, pace).device_us
    if device_us < pace.host_us:
        turn = replace(turn, host_keeps_up=False)
    load = BackToBack(call, call.prepare, forward_us + max(pace.host_us, device_us))
    return median(load.time(clock, pace, turn))
