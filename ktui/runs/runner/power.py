"""The power limit: noticing a case that would hold the card at it, and timing that in long turns.

Timed call by call, both sides run at one clock, so the one that needs more energy does not pay for
it. Alone, each settles at the clock that its own draw allows.
"""

import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import median

from ktui.machine.telemetry import Card, Draw
from ktui.model.gate import Side
from ktui.model.job import Batch, LongTurn, Observation
from ktui.model.launch import same_code
from ktui.runs import events
from ktui.runs.statistics import FEWEST_BATCHES, batch_of_turns
from ktui.worker.protocol import KernelCalls

Observations = Mapping[tuple[str, Side], Observation]

# Trying a side takes a tenth of a second, which shorter calls are spared. Tiles in shared memory
# are the mark of the products and attention that reach the limit with short calls too.
_LONG_CALL_US, _TILED_CALL_US, _TILE_BYTES = 100, 20, 32 << 10
# A call that Python can barely launch in time would reach the limit in one run and not in the next.
_HOST_KEEPS_UP = 1.25
# NVML renews its figures ten times a second, and the first after a change is partly of before.
_STALE_S, _TRIAL_S, _STEP_S = 0.06, 0.25, 0.015
_WELL_UNDER, _OVER = 0.9, 1.03

# An H100 follows a change of side within 0.1 s. After a rest, though, its clock swings for many
# seconds with a period of about one. A shorter measurement catches one part of that swing.
SETTLE_S, MEASURE_S = 0.3, 1.0
COOL_DOWN_S = 0.3


def least_seconds(cases: int) -> float:
    """How long one pass over so many cases takes at least, in long turns."""
    return (1 + cases * FEWEST_BATCHES * len(Side)) * (SETTLE_S + MEASURE_S)


def at_the_limit(worker: KernelCalls, card: Card, case: str, seen: Observations) -> bool:
    """Whether either side, run back to back, holds the card at its power limit."""
    is_one_code = same_code(seen[case, Side.BASELINE].ran, seen[case, Side.CANDIDATE].ran)
    sides = [Side.CANDIDATE] if is_one_code else list(Side)
    return any(holds_the_limit(worker, card, side, case, seen[case, side]) for side in sides)


def holds_the_limit(
    worker: KernelCalls, card: Card, side: Side, case: str, call: Observation
) -> bool:
    """Whether one side does, whose `call` has been observed."""
    return _is_worth_trying(call) and _reaches_the_limit(worker, card, side, case)


def _is_worth_trying(call: Observation) -> bool:
    has_tiles = any((each.shared_bytes or 0) >= _TILE_BYTES for each in call.ran.launches)
    may_have_tiles = has_tiles or not call.ran.all_launches_known
    is_long = call.device_us >= (_TILED_CALL_US if may_have_tiles else _LONG_CALL_US)
    return is_long and host_keeps_up(call)


def host_keeps_up(call: Observation) -> bool:
    """Whether the device never waits for such calls, when they are made back to back."""
    return call.device_us >= _HOST_KEEPS_UP * call.host_us


def long_turn(case: str, seen: Observations) -> LongTurn:
    """Return a case's turn. It is the same for both sides, so that one timer measures them."""
    return LongTurn(SETTLE_S, MEASURE_S, all(host_keeps_up(seen[case, side]) for side in Side))


def _reaches_the_limit(worker: KernelCalls, card: Card, side: Side, case: str) -> bool:
    start, draw = time.monotonic(), card.draw()
    stale_w, limit_w = draw.power_w, draw.limit_w
    if stale_w is None or not limit_w:
        return False
    answer = None
    while answer is None:
        worker.hold(side, case, _STEP_S)
        draw, elapsed_s = card.draw(), time.monotonic() - start
        share = (draw.power_w or 0) / limit_w
        if elapsed_s < _STALE_S:
            stale_w = draw.power_w
        elif elapsed_s > _TRIAL_S:
            answer = bool(draw.capped) or share > _OVER
        elif draw.power_w == stale_w:
            continue
        elif draw.capped and share > _OVER:
            answer = True
        elif not draw.capped and share < _WELL_UNDER:
            answer = False
    worker.rest()
    return answer


class LongTurns:
    """Times these cases in turns of one side each, paired, in an order that a coin decides."""

    def __init__(
        self,
        worker: KernelCalls,
        card: Card | None,
        cases: Sequence[str],
        seen: Observations,
        emit: Callable[[events.Event], None],
        seed: int,
    ) -> None:
        self.cases = cases
        self._worker = worker
        self._card = card
        self._seen = seen
        self._emit = emit
        self._coin = random.Random(seed)
        self._draws: dict[tuple[str, Side], list[Draw]] = {}

    def cool_down(self) -> None:
        """Let the card's clock recover from long turns, before cases that go call by call."""
        if self._card:
            time.sleep(COOL_DOWN_S)

    def heat_up(self) -> None:
        """Run one uncounted turn, as an idle card lets a load pass its limit for a while."""
        if self._card:
            self._turn(self._coin.choice(list(Side)), self.cases[0])

    def batch(self, case: str) -> Batch:
        """Time one turn of each side."""
        order = self._coin.sample(list(Side), len(Side))
        return batch_of_turns(order[0], {side: self._watched_turn(side, case) for side in order})

    def _turn(self, side: Side, case: str) -> list[float]:
        return self._worker.long_turn(side, case, long_turn(case, self._seen))

    def _watched_turn(self, side: Side, case: str) -> list[float]:
        card, draws = self._card, self._draws.setdefault((case, side), [])
        if card is None:
            return self._turn(side, case)
        reading = threading.Timer(SETTLE_S + MEASURE_S * 2 / 3, lambda: draws.append(card.draw()))
        reading.start()
        try:
            times = self._turn(side, case)
        finally:
            reading.cancel()
        clocks = [each.clock_mhz for each in draws if each.clock_mhz]
        powers = [each.power_w for each in draws if each.power_w]
        ran = replace(
            self._seen[case, side].ran,
            clock_mhz=round(median(clocks)) if clocks else None,
            power_w=round(median(powers), 1) if powers else None,
        )
        self._emit(events.Observed(case, side, ran))
        return times
