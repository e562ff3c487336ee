"""The variants that a worker has loaded: compiling them, a first check, and timing them."""

import random
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ktui.cuda.library import build_library
from ktui.language import tr
from ktui.model.build import is_native
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.job import CompiledVariant, Pass, Program, backward_name
from ktui.model.knobs import ConfigList
from ktui.worker.backward import run_any_backward
from ktui.worker.extensions import keep_extensions_apart
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.calls import GuardedCall
from ktui.worker.gate.checks import Gate, blaming
from ktui.worker.gate.draws import SPEC
from ktui.worker.gate.gradients import GradientCheck
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launches import triton_launches
from ktui.worker.namespace import Namespace, watch_programs
from ktui.worker.racing.compilers import Compilers
from ktui.worker.racing.identity import code_of
from ktui.worker.racing.lists import NamedTuners, config_lists, own_tuners, with_lists
from ktui.worker.racing.survey import Surveyed, allow_surveys, surveying
from ktui.worker.tensors import cloned
from ktui.worker.timing.clocks import Clock, Pace
from ktui.worker.timing.heats import Entrant, Heats
from ktui.worker.timing.passes import Buffers, TimedCall, upstream_for
from ktui.worker.tuning.steering import Tuners


@dataclass
class _Row:
    """One pass of a case, with the buffers that all variants are timed on."""

    case: str
    buffers: Buffers
    heats: Heats
    through: tuple[str, ...] = ()


@dataclass
class _Entered:
    kernel: LoadedKernel
    awaited: set[str] = field(default_factory=set)
    """The identities of the compilations that it needs."""
    steady_tuners: NamedTuners | None = None
    """Those that it launches in every call, and not only in the first."""


def build_ahead(program: Program, architecture: str | None) -> None:
    """Fill the build cache with a variant's C++, or the extensions that it builds on import."""
    if is_native(program.file):
        build_library(program, Side.CANDIDATE, architecture)
        return
    watch_programs()
    keep_extensions_apart()
    namespace = Namespace(program)
    # The worker that races it meets any error again, and then it is known whose it is.
    with suppress(Exception), namespace:
        namespace.load()


class Lineup:
    """Variants of one kernel, by their numbers. `ktui.worker.protocol.RaceCalls` has the calls."""

    def __init__(self, gate: Gate, coin: random.Random, timed_pass: Pass) -> None:
        self._gate = gate
        self._spec = gate.spec
        self._coin = coin
        self._timed_pass = timed_pass
        self._with_backward = timed_pass is not Pass.FORWARD
        self._entered: dict[int, _Entered] = {}
        self._compilers = Compilers()
        self._rows: dict[str, _Row] = {}
        self._answer: tuple[str, Answer] | None = None
        allow_surveys()

    def kernel(self, variant: int) -> LoadedKernel:
        """Return a variant that has been entered."""
        return self._entered[variant].kernel

    def enter(self, variant: int, program: Program, with_bands: bool) -> None:
        """Import or build a variant, in place of any of that number."""
        kernel = LoadedKernel(Side.CANDIDATE, program, self._spec, with_bands)
        self._entered[variant] = _Entered(kernel)

    def enter_beside(
        self, variant: int, original: int, lists: Sequence[ConfigList], cases: Sequence[str]
    ) -> bool:
        """Let a variant be another with these autotune lists. False if it would ignore them."""
        entered = self._entered[original]
        kernel = entered.kernel
        if entered.steady_tuners is None:
            # A second call does not reach a kernel that the first has put in a graph or a cache.
            self._dry_run(kernel, cases)
            entered.steady_tuners = own_tuners(
                self._dry_run(kernel, cases).tuners, kernel.namespace
            )
        if any((each.file, each.tuner) not in entered.steady_tuners for each in lists):
            return False
        self._entered[variant] = _Entered(with_lists(kernel, entered.steady_tuners, lists))
        return True

    def keep_only(self, variants: Collection[int]) -> None:
        """Forget the other variants."""
        self._entered = {each: self._entered[each] for each in self._entered if each in variants}

    def survey(self, variant: int, cases: Sequence[str]) -> list[ConfigList]:
        """Start compiling what Triton lacks for these cases, and return the autotune lists met."""
        entered = self._entered[variant]
        found = self._dry_run(entered.kernel, cases)
        entered.awaited |= found.compilations.keys()
        for identity, compilation in found.compilations.items():
            self._compilers.add(identity, compilation, entered.kernel)
        return config_lists(own_tuners(found.tuners, entered.kernel.namespace))

    def _dry_run(self, kernel: LoadedKernel, cases: Sequence[str]) -> Surveyed:
        found = Surveyed()
        if "triton.runtime" not in sys.modules:
            return found
        # A forward pass that is not timed needs its kernels, but its lists are not raced.
        in_forward = Surveyed(found.compilations) if self._timed_pass is Pass.BACKWARD else found
        for case in cases:
            kernel.turn_to(self._spec, case)
            buffers = self._row(case).buffers
            buffers.restore()
            # Without its kernels' results a call may fail, which says nothing against it.
            with suppress(Invalid), kernel.running():
                with surveying(in_forward):
                    returned = kernel.function(*buffers.inputs)
                if self._with_backward:
                    with surveying(found):
                        run_any_backward(returned, kernel.trained(buffers.inputs))
        # One that ktui cannot skip has chosen among empty calls.
        kernel.tuners = Tuners(kernel.tuners.lists)
        return found

    def compiled(self, variants: Sequence[int], limit_s: float) -> list[CompiledVariant]:
        """Wait a moment, and return those of these variants that have nothing left to compile."""
        self._compilers.advance(limit_s)
        ended, done = self._compilers.ended, []
        for variant in variants:
            awaited = self._entered[variant].awaited
            if awaited <= ended.keys():
                problems = (ended[identity] for identity in sorted(awaited))
                done.append(CompiledVariant(variant, next(filter(None, problems), None)))
        return done

    def set_case(self, case: str) -> None:
        """Compute the answer that variants are screened against."""
        if self._answer is None or self._answer[0] != case:
            self._answer = None
            self._answer = case, self._gate.first_answer(case)

    def screen(self, variant: int) -> list[str]:
        """Check a variant against that answer, and return the rows that it can be timed in."""
        assert self._answer
        (case, answer), kernel = self._answer, self.kernel(variant)
        kernel.turn_to(self._spec, case)
        gradients = GradientCheck()
        try:
            with blaming(Side.CANDIDATE, SPEC):
                # Only the second call meets poisoned memory, as tuners choose in the first.
                for is_first in (True, False):
                    buffers = kernel.bands.copy_of(answer.values)
                    call = GuardedCall(kernel, answer, buffers, is_first=is_first)
                    answer.judge(call.forward())
                    if self._with_backward:
                        gradients.check(call)
        finally:
            kernel.bands.release()
        if kernel.interpreted:
            message = tr("Triton's interpreter is never timed, so a race needs a GPU.")
            raise Invalid(Problem(Fault.SETUP, message))
        if not gradients.compared or not gradients.through:
            return [case]
        name = backward_name(case)
        if name not in self._rows:
            upstream = upstream_for(answer, gradients.through)
            shared = Buffers(self._spec, cloned(answer.values), answer.values, upstream)
            self._rows[name] = _Row(case, shared, Heats(self._coin, True), gradients.through)
        return [case, name] if self._rows[name].through == gradients.through else [case]

    def _row(self, name: str) -> _Row:
        if name not in self._rows:
            values = self._gate.own_values(name)
            buffers = Buffers(self._spec, cloned(values), values)
            self._rows[name] = _Row(name, buffers, Heats(self._coin, buffers.need_restoring))
        return self._rows[name]

    def _call(self, kernel: LoadedKernel, row: _Row) -> TimedCall:
        kernel.turn_to(self._spec, row.case)
        return TimedCall(kernel.function, kernel.trained(row.buffers.inputs), row.buffers)

    def identify(self, clock: Clock, variant: int, name: str) -> str | None:
        """Look at one warm call, and return a hash of its code if all of that is known."""
        kernel, row = self.kernel(variant), self._row(name)
        call = self._call(kernel, row)
        with kernel.running():
            row.heats.note_streams(clock.uses_other_streams(call))
            call.prepare()
            with triton_launches() as by_triton:
                call()
            look = clock.look_at(call, Pace(0))
        if look.device_us <= 0 and not row.through:
            message = tr("the call ran nothing on the device, so there is nothing to time.")
            raise Invalid(Problem(Fault.RAISED, message))
        return code_of(kernel, look.launches, by_triton)

    def heat(
        self, clock: Clock, name: str, variants: Sequence[int], rounds: int
    ) -> list[list[float]]:
        """Return each variant's microseconds in so many shuffled rounds."""
        row, entrants = self._row(name), []
        for kernel in map(self.kernel, variants):
            call = self._call(kernel, row)
            entrants.append(Entrant(call, call.prepare, kernel.running))
        return row.heats.run(clock, entrants, rounds)
