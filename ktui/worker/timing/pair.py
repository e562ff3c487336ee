"""One case's sides, timed on the same buffers. A worker of its own has only one of them."""

import gc
import hashlib
import random
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.job import Batch, LongTurn, Observation, Preparation, Timer
from ktui.model.launch import Ran
from ktui.worker import device
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.checks import Gate, blaming, stale
from ktui.worker.gate.draws import SPEC, draw
from ktui.worker.gate.poison import poisoned_memory
from ktui.worker.gate.switches import switches_kept
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launches import counted, identified, triton_launches
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, cloned, overwrite, refilled, tensors_in
from ktui.worker.timing.back_to_back import BackToBack
from ktui.worker.timing.clocks import Clock, Pace, elapsed_us

_BATCH_S = 0.008
# More would fill CUDA's launch queue, and the host could no longer run ahead.
_MOST_BLOCKS = 48
_FEWEST_BLOCKS = 3
_SLOW_BLOCK_S = 0.05
_WARM_S = 0.015
_WARM_CALLS = 3
_REFERENCE_CALLS = 5
_PATH_CALLS = 3
_LETTERS = {Side.BASELINE: "A", Side.CANDIDATE: "B"}


@dataclass(frozen=True)
class _Timed:
    """Each call's time, the host's mean time for launching one, and what the last returned."""

    device_us: list[float]
    host_us: float
    returned: object


class Pair:
    """The loaded sides with one case's buffers. `coin` decides the order within each block."""

    def __init__(
        self,
        spec: Spec,
        gate: Gate,
        case: str,
        sides: Mapping[Side, LoadedKernel],
        coin: random.Random,
    ) -> None:
        self._spec = spec
        self._gate = gate
        self._case = case
        self._kernels = {letter: sides[side] for side, letter in _LETTERS.items() if side in sides}
        self._coin = coin
        self._blocks = 1
        self._buffers: Inputs = ()
        self._loads: dict[Side, BackToBack] = {}
        self.renew()

    def renew(self) -> None:
        """Move to new values in new memory. The old is held meanwhile, so it cannot be reused."""
        self._seed = self._gate.new_seed()
        values = draw(self._spec, self._case, SPEC, self._seed)
        assert values is not None
        self._adopt(cloned(values), values)

    def _adopt(self, buffers: Inputs, values: Inputs) -> None:
        self._buffers = buffers
        self._written = tensors_in([buffers[index] for index in self._spec.in_place])
        self._unwritten = tensors_in([values[index] for index in self._spec.in_place])

    def _restore(self) -> None:
        overwrite(self._written, self._unwritten)

    def _turn_to_case(self) -> None:
        for kernel in self._kernels.values():
            kernel.turn_to(self._spec, self._case)

    def require_apart(self) -> None:
        """Refuse two sides of which one runs the other's code."""
        self._turn_to_case()
        for kernel, other in permutations(self._kernels.values(), 2):
            self._restore()
            kernel.require_apart_from(other, self._buffers)

    def warm(self) -> Preparation:
        """Take host times. This comes before CUPTI attaches, which slows every launch."""
        self._turn_to_case()
        times: dict[str, list[float]] = {letter: [] for letter in self._kernels}
        start = time.perf_counter()
        while min(map(len, times.values())) < _WARM_CALLS or time.perf_counter() - start < _WARM_S:
            for letter, kernel in self._kernels.items():
                self._restore()
                with kernel.running():
                    before = time.perf_counter()
                    returned = kernel.function(*self._buffers)
                    times[letter].append((time.perf_counter() - before) * 1e6)
                    device.synchronise()
                    del returned
        baseline_us, candidate_us = (statistics.median(times.get(each, [0])) for each in "AB")
        self._own_paces = {
            letter: self._own_pace(kernel, statistics.median(times[letter]))
            for letter, kernel in self._kernels.items()
        }
        self._pace = Pace(max(baseline_us, candidate_us), restores_inputs=bool(self._written))
        return Preparation(baseline_us, candidate_us, self._spec.precision(self._buffers))

    def _own_pace(self, kernel: LoadedKernel, host_us: float) -> Pace:
        self._restore()
        with kernel.running():
            by_events_us = elapsed_us(partial(kernel.function, *self._buffers), host_us)
        return Pace(host_us, elapsed_us=by_events_us)

    def observe(self, clock: Clock, side: Side) -> Observation:
        """What a side launches in one warm call."""
        self._turn_to_case()
        kernel = self._kernels[_LETTERS[side]]
        pace = self._own_paces[_LETTERS[side]]
        self._restore()
        with kernel.running():
            with triton_launches() as by_triton:
                kernel.function(*self._buffers)
            self._restore()
            look = clock.look_at(lambda: kernel.function(*self._buffers), pace)
        if look.launches is None:
            launches = [each.launch for each in by_triton]
        else:
            launches = list(identified(look.launches, by_triton, kernel.native_code))
        ran = Ran(counted(launches), look.launches is not None, kernel.tuners.pins(self._case))
        call_us = max(look.device_us, pace.host_us)
        self._loads[side] = BackToBack(
            lambda: kernel.function(*self._buffers), self._restore, call_us
        )
        path = self._path(kernel) if kernel.other_tuners.found else None
        return Observation(ran, look.device_us, pace.host_us, look.unseen_us, path)

    def _path(self, kernel: LoadedKernel) -> str:
        """A hash of the lines that every call runs, which leaves out an occasional log."""
        runs = []
        for _ in range(_PATH_CALLS):
            self._restore()
            runs.append(kernel.lines_run(self._buffers))
        return hashlib.sha256(repr(sorted(set.intersection(*runs))).encode()).hexdigest()[:12]

    def calibrate(self, clock: Clock) -> list[str]:
        """Reach a steady state under the clock, and size the batches. Returns notes."""
        self._turn_to_case()
        calls = [partial(self._launch, kernel) for kernel in self._kernels.values()]
        self._pace = replace(self._pace, other_streams=any(map(clock.uses_other_streams, calls)))
        times: list[float] = []
        host_times = []
        block = "ABBA" if len(self._kernels) == len(Side) else 4 * next(iter(self._kernels))
        start = time.perf_counter()
        while not times or time.perf_counter() - start < _WARM_S:
            is_short = times and max(times) < _BATCH_S * 1e6 / 16
            timed = self._time(clock, block * (4 if is_short else 1))
            times += timed.device_us
            host_times.append(timed.host_us)
        self._pace = replace(
            self._pace, host_us=statistics.median(host_times), device_us=min(times)
        )
        call_us = max(self._pace.host_us, statistics.fmean(times) + clock.flush_us)
        block_s = 4 * call_us / 1e6
        if block_s < _SLOW_BLOCK_S:
            self._blocks = max(_FEWEST_BLOCKS, min(_MOST_BLOCKS, round(_BATCH_S / block_s)))
        if self._pace.other_streams and clock.timer is Timer.EVENTS:
            note = tr(
                "{case} leaves work on another stream. Events had to wait for the whole device, "
                "so its times include host time.",
                case=self._case,
            )
            return [note]
        return []

    def _launch(self, kernel: LoadedKernel) -> None:
        with kernel.running():
            kernel.function(*self._buffers)

    def _time(self, clock: Clock, letters: str) -> _Timed:
        returned = None
        gc.disable()
        clock.begin(len(letters), self._pace)
        start = time.perf_counter()
        for letter in letters:
            kernel, buffers = self._kernels[letter], self._buffers
            # Freed first, so that both sides get the same output memory from the allocator.
            returned = None
            self._restore()
            with kernel.running():
                clock.start()
                returned = kernel.function(*buffers)
                clock.stop()
        host_us = (time.perf_counter() - start) * 1e6 / len(letters)
        gc.enable()
        with self._kernels[letters[-1]].running():
            device.synchronise()
        times = clock.read_us()
        if min(times) <= 0:
            self._refuse_idle(self._kernels[letters[times.index(min(times))]])
        return _Timed(times, host_us, returned)

    def _refuse_idle(self, kernel: LoadedKernel) -> None:
        """A call that launches nothing has either stopped working, or only makes a view."""
        if candidate := self._kernels.get("B"):
            earlier_seed = self._seed
            answer = self._change_values()
            self._audit(answer, candidate.call(self._buffers), earlier_seed)
        message = tr("the call ran nothing on the device, so there is nothing to time.")
        raise Invalid(Problem(Fault.SETUP, message, kernel.side))

    def measure(self, clock: Clock, audit: bool) -> Batch:
        """One batch. An audited one runs on new values, and its last output is checked."""
        self._turn_to_case()
        earlier_seed = self._seed
        answer = self._change_values() if audit else None
        orders = [self._coin.choice(("ABBA", "BAAB")) for _ in range(self._blocks + 1)]
        with switches_kept(Side.CANDIDATE):
            timed = self._time(clock, "".join(orders) + ("B" if audit else ""))
        if answer:
            self._audit(answer, timed.returned, earlier_seed)
        # The first block starts on an idle device, and is dropped.
        return _batch(orders[1:], timed.device_us[4:])

    def short_turn(self, clock: Clock, side: Side) -> list[float]:
        """A batch's worth of one side's calls. The first two start on an idle device."""
        self._turn_to_case()
        with switches_kept(side):
            return self._time(clock, _LETTERS[side] * 2 * (self._blocks + 1)).device_us[2:]

    def hold(self, clock: Clock, side: Side, seconds: float) -> None:
        """Keep the device busy with a side for about so long. It is still busy on return."""
        self._turn_to_case()
        with self._kernels[_LETTERS[side]].running():
            self._loads[side].hold(seconds)
            clock.keep_up()

    def long_turn(self, clock: Clock, side: Side, turn: LongTurn) -> list[float]:
        """Run a side back to back, and return a call's microseconds in each quarter of the turn."""
        self._turn_to_case()
        with switches_kept(side), self._kernels[_LETTERS[side]].running():
            return self._loads[side].time(clock, self._pace, turn)

    def audit(self, clock: Clock) -> None:
        """Check the candidate's timed output on new values."""
        self._turn_to_case()
        earlier_seed = self._seed
        answer = self._change_values()
        self._audit(answer, self._time(clock, "BB").returned, earlier_seed)

    def _change_values(self) -> Answer:
        self._seed = self._gate.new_seed()
        answer = self._gate.own_answer(self._case, self._seed)
        self._adopt(refilled(self._buffers, answer.values), answer.values)
        return answer

    @blaming(Side.CANDIDATE, SPEC)
    def _audit(self, answer: Answer, returned: object, earlier_seed: int) -> None:
        answer.require_inputs_kept(self._buffers)
        outputs = answer.outputs(returned, self._buffers)
        try:
            answer.judge(outputs)
            # The baseline's answer may have lain in the memory that the last call was given.
            self._restore()
            with poisoned_memory(each.native for each in answer.expected):
                outputs = answer.outputs(self._kernels["B"].call(self._buffers), self._buffers)
            answer.judge(outputs)
        except Invalid as invalid:
            problem = invalid.problem
            if self._gate.own_answer(self._case, earlier_seed).accepts(outputs):
                raise Invalid(stale(problem)) from invalid
            message = f"{problem.message} {tr('It passed the gate, then failed while timed.')}"
            raise Invalid(replace(problem, fault=Fault.WRONG_LATER, message=message)) from invalid

    def time_reference(self, clock: Clock, turn: LongTurn | None) -> float:
        """Return the reference's median microseconds, in a long turn if one is given."""
        inputs = cloned(self._buffers)
        start = time.perf_counter()
        with self._spec.running():
            self._spec.reference(*inputs)
        host_s = time.perf_counter() - start
        if turn:
            return self._reference_back_to_back(clock, inputs, host_s, turn)
        calls = _REFERENCE_CALLS if host_s < _SLOW_BLOCK_S else 1
        clock.begin(calls, Pace(host_s * 1e6))
        with self._spec.running():
            for _ in range(calls):
                clock.start()
                self._spec.reference(*inputs)
                clock.stop()
        return statistics.median(clock.read_us())

    def _reference_back_to_back(
        self, clock: Clock, inputs: Inputs, host_s: float, turn: LongTurn
    ) -> float:
        call, pace = partial(self._spec.reference, *inputs), Pace(host_s * 1e6)
        with self._spec.running():
            device_us = clock.look_at(call, pace).device_us
            if device_us < pace.host_us:
                turn = replace(turn, host_keeps_up=False)
            load = BackToBack(call, lambda: None, max(pace.host_us, device_us))
            return statistics.median(load.time(clock, pace, turn))


def _batch(orders: Sequence[str], times: Sequence[float]) -> Batch:
    timed = list(zip("".join(orders), times, strict=False))
    baseline = tuple(time_us for letter, time_us in timed if letter == "A")
    candidate = tuple(time_us for letter, time_us in timed if letter == "B")
    return Batch(tuple(orders), baseline, candidate)
