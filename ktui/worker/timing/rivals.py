"""The spec's rivals: other implementations, which are checked once and timed for comparison."""

import random
import time
from contextlib import suppress

from ktui.model.gate import Invalid
from ktui.model.job import LongTurn, RivalTimes, typical_us
from ktui.worker import device
from ktui.worker.gate.checks import Gate
from ktui.worker.tensors import cloned
from ktui.worker.timing.back_to_back import back_to_back_us
from ktui.worker.timing.clocks import Clock, Pace
from ktui.worker.timing.heats import Entrant, Heats
from ktui.worker.timing.passes import Buffers, TimedCall

_HEATS = 6
_MOST_ROUNDS = 6
_HEAT_US = 5000


class Rival:
    """One of the spec's rivals, in one case. What it raises is blamed on the spec."""

    def __init__(self, gate: Gate, name: str, case: str) -> None:
        self._gate = gate
        self._spec = gate.spec
        self._case = case
        self._function = gate.spec.rivals[name]

    def require_right(self, clock: Clock) -> None:
        """Refuse a rival whose result is not the reference's. It compiles and tunes meanwhile."""
        clock.close()
        answer = self._gate.first_answer(self._case)
        inputs = cloned(answer.values)
        with self._spec.running():
            returned = self._function(*inputs)
            device.synchronise()
        answer.judge(answer.outputs(returned, inputs))

    def _call(self, buffers: Buffers) -> TimedCall:
        trained = self._spec.trained(buffers.inputs, {})
        return TimedCall(self._function, trained, buffers)

    def beside(
        self, candidate: Entrant, clock: Clock, buffers: Buffers, coin: random.Random
    ) -> RivalTimes:
        """Time it and the candidate in shuffled rounds. Each heat gives one time of each."""
        call, heats = self._call(buffers), Heats(coin, buffers.need_restoring)
        with self._spec.running():
            heats.note_streams(clock.uses_other_streams(call))
        with candidate.running():
            heats.note_streams(clock.uses_other_streams(candidate))
        entrants = [Entrant(call, call.prepare, self._spec.running), candidate]
        round_us = sum(times[0] for times in heats.run(clock, entrants, 1))
        rounds = max(1, min(_MOST_ROUNDS, int(_HEAT_US / max(round_us, 1))))
        timed = [heats.run(clock, entrants, rounds) for _ in range(_HEATS)]
        rival_us, candidate_us = (tuple(map(typical_us, each)) for each in zip(*timed, strict=True))
        return RivalTimes(rival_us, candidate_us)

    def in_a_long_turn(self, clock: Clock, buffers: Buffers, turn: LongTurn) -> RivalTimes:
        """Time it alone, back to back."""
        call = self._call(buffers)
        with self._spec.running():
            call.prepare_and_call()
            start = time.perf_counter()
            call.prepare_and_call()
            host_us = (time.perf_counter() - start) * 1e6
            pace = Pace(host_us, restores_inputs=buffers.need_restoring)
            return RivalTimes((back_to_back_us(clock, call, pace, turn),))


def warm_rivals(gate: Gate, case: str) -> None:
    """Call each rival once, so that it has compiled. One that fails does so again when timed."""
    for rival in gate.spec.rivals.values():
        with suppress(Invalid):
            inputs = gate.own_values(case)
            with gate.spec.running():
                rival(*inputs)
