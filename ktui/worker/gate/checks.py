"""The gate's course for one case: every draw through the same buffers, then a look for caching."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from ktui.language import tr
from ktui.model.gate import Errors, Fault, GateReport, Invalid, Problem, Side
from ktui.worker.blame import at_line
from ktui.worker.gate.answer import Answer, Outputs
from ktui.worker.gate.draws import EDGE, SPEC, draw
from ktui.worker.gate.poison import poisoned_memory
from ktui.worker.kernel import ExecutedLines, LoadedKernel
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, cloned, refilled, tensors_in

_MOST_ELEMENTS_REMEMBERED = 1 << 27


@contextmanager
def blaming(side: Side, kind: str) -> Iterator[None]:
    """Say whose output was being judged, and on which draw."""
    try:
        yield
    except Invalid as invalid:
        raise invalid.within(side, draw=kind) from invalid


class Gate:
    """Checks kernels against one spec, and the spec for being too easy to pass."""

    def __init__(self, spec: Spec, seeds: random.Random) -> None:
        self.spec = spec
        self._seeds = seeds
        self._remembered: Answer | None = None
        # One telling case clears the spec: a one-element softmax may well equal a constant.
        self._zeros_pass = self._input_passes = not spec.allow_trivial

    def new_seed(self) -> int:
        """Return the next of the run's seeds."""
        return self._seeds.getrandbits(32)

    def answer(self, case: str, kind: str, seed: int) -> Answer | None:
        """Return the answer on a draw of this kind, or None if the case has no such draw."""
        values = draw(self.spec, case, kind, seed)
        return None if values is None else Answer(self.spec, case, values, edge=kind == EDGE)

    def own_answer(self, case: str, seed: int) -> Answer:
        """Return the answer on the spec's own inputs."""
        answer = self.answer(case, SPEC, seed)
        assert answer
        return answer

    def remember_reference(self, case: str) -> None:
        """Keep one answer of the reference, before any side is loaded.

        Before any side is loaded. The gate itself reports a reference that fails.
        """
        with suppress(Invalid):
            values = draw(self.spec, case, SPEC, 0) or ()
            if sum(each.numel() for each in tensors_in(values)) <= _MOST_ELEMENTS_REMEMBERED:
                self._remembered = Answer(self.spec, case, values)

    def require_reference_kept(self, side: Side) -> None:
        """Refuse a side since whose loading the reference gives other results.

        A side that has changed torch for the reference too would be checked against itself.
        """
        if self._remembered and not self._remembered.is_repeatable():
            message = tr(
                "the reference gives other results since this side was loaded. It has changed "
                "something for the whole process, as a hook, a mode or mock.patch does."
            )
            raise Invalid(Problem(Fault.GLOBAL_SWITCH, message, side))

    def check(self, kernel: LoadedKernel, case: str) -> GateReport:
        """Put a side through the gate in one case.

        The candidate meets every draw. The baseline need only be right on the spec's own.
        """
        thorough = kernel.side is Side.CANDIDATE
        kernel.turn_to(self.spec, case)
        trial = _Trial(self, kernel, case)
        with blaming(kernel.side, SPEC):
            answer: Answer | None = self.own_answer(case, trial.first_seed)
            assert answer
            has_nan, has_any = answer.not_finite()
            if thorough:
                self._require_sound(answer, case, has_nan)
            trial.begin(answer)
        skipped = []
        redraws = self.spec.draws if thorough else ()
        for kind in redraws:
            answer = None  # Its memory is freed before the next is made.
            with blaming(kernel.side, kind):
                answer = self._redrawn(case, kind, (has_nan, has_any))
                if answer is None:
                    skipped.append(kind)
                else:
                    self._note_trivial(answer)
                    trial.run(kind, answer)
        if thorough:
            answer = None
            with blaming(kernel.side, SPEC):
                trial.look_for_cache()
        return trial.report(tuple(skipped))

    def _redrawn(self, case: str, kind: str, usual: tuple[bool, bool]) -> Answer | None:
        """None where the draw lies outside the reference's domain."""
        try:
            answer = self.answer(case, kind, self.new_seed())
        except Invalid:
            return None
        if answer and any(
            now > before for now, before in zip(answer.not_finite(), usual, strict=True)
        ):
            return None
        return answer

    def _require_sound(self, answer: Answer, case: str, has_nan: bool) -> None:
        if has_nan and case not in self.spec.allow_nan:
            raise self.spec.fault(
                tr("the reference gives NaN. If that is meant, name the case in ALLOW_NAN.")
            )
        if not answer.is_repeatable():
            raise self.spec.fault(
                tr("the reference disagrees with itself when it is given the same inputs twice.")
            )
        self._note_trivial(answer)

    def _note_trivial(self, answer: Answer) -> None:
        self._zeros_pass = self._zeros_pass and answer.accepts_zeros()
        self._input_passes = self._input_passes and answer.accepts_an_input()

    def check_spec(self) -> list[str]:
        """Refuse a spec whose every case a kernel that does nothing would have passed.

        A gate for someone else's problem returns warnings instead.
        """
        advice = tr("Use more telling inputs or a tighter TOLERANCE, or set ALLOW_TRIVIAL = True.")
        if self._zeros_pass:
            raise self.spec.fault(f"{tr('an output of zeros would pass every case.')} {advice}")
        if self._input_passes:
            raise self.spec.fault(f"{tr('returning the input would pass every case.')} {advice}")
        return []

    def _kindness(self) -> list[str]:
        outputs = []
        if self._zeros_pass:
            outputs.append(tr("an output of zeros"))
        if self._input_passes:
            outputs.append(tr("a copy of the input"))
        return [tr("The gate is too kind: {output} would pass.", output=each) for each in outputs]


class _Trial:
    """One kernel on one case."""

    def __init__(self, gate: Gate, kernel: LoadedKernel, case: str) -> None:
        self._gate = gate
        self._kernel = kernel
        self._case = case
        self.first_seed = gate.new_seed()
        self._buffers: Inputs | None = None
        self._errors: dict[str, list[Errors]] = {}
        self._steps_on_new_values: ExecutedLines = set()

    def _call(self, answer: Answer, buffers: Inputs) -> tuple[Outputs, ExecutedLines]:
        outputs = [each.native for each in answer.expected]
        with poisoned_memory(outputs), self._kernel.tracing() as steps:
            returned = self._kernel.call(buffers)
        answer.require_inputs_kept(buffers)
        found = answer.outputs(returned, buffers)
        answer.require_own_memory(found, buffers)
        return found, steps

    def begin(self, answer: Answer) -> None:
        """The first call is plain, as tuners choose in it. The same values then meet the checks."""
        first_problem = self._first_call(answer)
        try:
            self.run(SPEC, answer)
        except Invalid as invalid:
            if first_problem or invalid.problem.fault is not Fault.MISMATCH:
                raise
            # The first call differed from this one in two ways.
            cause = tr("The first call passed, with memory that was not yet poisoned.")
            message = f"{invalid.problem.message} {cause}"
            raise Invalid(
                replace(invalid.problem, fault=Fault.WRONG_LATER, message=message)
            ) from None
        if first_problem:
            cause = tr("Only the first call is wrong.")
            if self._kernel.tuners.pins(self._case):
                cause += " " + tr(
                    "The tuner launches each config in it: name what the kernel adds to or "
                    "overwrites in reset_to_zero or restore_value."
                )
            raise Invalid(replace(first_problem, message=f"{first_problem.message} {cause}"))

    def _first_call(self, answer: Answer) -> Problem | None:
        self._buffers = cloned(answer.values)
        returned = self._kernel.first_call(self._buffers)
        try:
            answer.require_inputs_kept(self._buffers)
            answer.judge(answer.outputs(returned, self._buffers))
        except Invalid as invalid:
            return invalid.problem
        return None

    def run(self, kind: str, answer: Answer) -> None:
        self._buffers = refilled(self._buffers, answer.values)
        outputs, steps = self._call(answer, self._buffers)
        self._steps_on_new_values |= steps
        try:
            self._errors[kind] = answer.judge(outputs)
        except Invalid as invalid:
            if not self._errors or invalid.problem.fault is Fault.UNWRITTEN:
                raise
            raise Invalid(self._explained(invalid.problem, answer, outputs)) from invalid

    def _explained(self, problem: Problem, answer: Answer, outputs: Outputs) -> Problem:
        """The kernel passed an earlier draw. Find out whether the values or the history matter."""
        first = self._gate.own_answer(self._case, self.first_seed)
        if first.accepts(outputs):
            return stale(problem)
        if not first.accepts(self._call(first, cloned(first.values))[0]):
            cause = tr("Inputs that passed on an earlier call now fail too.")
            return replace(problem, fault=Fault.WRONG_LATER, message=f"{problem.message} {cause}")
        if answer.accepts(self._call(answer, cloned(answer.values))[0]):
            cause = tr("The same values pass in new tensors, so something is kept by address.")
            return replace(problem, fault=Fault.CACHED, message=f"{problem.message} {cause}")
        return problem

    def look_for_cache(self) -> None:
        """A cache keyed on content is always right, so it shows only in the work that it skips."""
        answer = self._gate.own_answer(self._case, self._gate.new_seed())
        self.run(SPEC, answer)
        repeated: ExecutedLines = set()
        for _ in range(2):
            self._buffers = refilled(self._buffers, answer.values)
            outputs, steps = self._call(answer, self._buffers)
            repeated |= steps
        try:
            answer.judge(outputs)
        except Invalid as invalid:
            raise Invalid(self._explained(invalid.problem, answer, outputs)) from invalid
        skipped = self._steps_on_new_values - repeated
        if skipped:
            skipped &= self._steps_on_other_values()
        if skipped:
            message = tr("this line runs for new values, and is skipped for values seen before.")
            path, line, _ = min(skipped)
            raise Invalid(
                at_line(Problem(Fault.CACHED, message), self._kernel.namespace, path, line)
            )

    def _steps_on_other_values(self) -> ExecutedLines:
        """What was skipped only because a warm-up had ended does not come back for new values."""
        seed = self._gate.new_seed()
        kind = next((kind for kind in self._errors if kind not in (SPEC, EDGE)), SPEC)
        values = draw(self._gate.spec, self._case, kind, seed) or ()
        with self._kernel.tracing() as steps:
            self._kernel.call(refilled(self._buffers, values))
        return steps

    def report(self, skipped: tuple[str, ...]) -> GateReport:
        # The edge draw's errors are on another scale, and would hide the usual ones.
        usual = [each for kind, errors in self._errors.items() if kind != EDGE for each in errors]
        return GateReport(
            draws=tuple(self._errors),
            skipped_draws=skipped,
            max_abs=max((each.max_abs for each in usual), default=None),
            max_rel=max((each.max_rel for each in usual), default=None),
        )


def stale(problem: Problem) -> Problem:
    """Return the problem as a cached result, for an output that fits earlier inputs."""
    cause = tr("It is the answer to earlier inputs.")
    return replace(problem, fault=Fault.CACHED, message=f"{problem.message} {cause}")
