"""One side in one case: every draw through the same buffers, then a look for caching."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ktui.language import tr
from ktui.model.gate import Caution, CautionCode, Fault, GateReport, Invalid, Problem, Side
from ktui.worker.blame import at_line
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.calls import GuardedCall
from ktui.worker.gate.circumstances import Circumstances
from ktui.worker.gate.draws import EDGE, SPEC
from ktui.worker.gate.gradients import GradientCheck
from ktui.worker.gate.judging import Passed
from ktui.worker.gate.reference import Outputs
from ktui.worker.gate.reuse import MOST_BYTES_HELD, Reuse
from ktui.worker.gate.sampling import compare_many_calls
from ktui.worker.kernel import ExecutedLines, LoadedKernel
from ktui.worker.tensors import Inputs, bytes_in, identical, tensors_in


class Trial:
    """Calls a side, judges it, and remembers how it did. `first_answer` computes that one anew."""

    def __init__(self, kernel: LoadedKernel, case: str, first_answer: Callable[[], Answer]) -> None:
        self.gradients = GradientCheck()
        self._kernel = kernel
        self._case = case
        self._first_answer = first_answer
        self._buffers: Inputs = ()
        self._passed: list[tuple[str, list[Passed]]] = []
        self._steps_on_new_values: ExecutedLines = set()
        self._reuse = Reuse()
        self._random_calls = 0

    def forget_answer(self) -> None:
        """Free what belongs to the last answer, before the next is made."""
        self._reuse.forget()
        self.gradients.forget_answer()
        self._kernel.bands.release()

    def end(self) -> None:
        """Free all the trial's memory."""
        self._buffers = ()
        self.forget_answer()

    def _new_call(self, answer: Answer, is_first: bool = False) -> GuardedCall:
        self._buffers = self._kernel.bands.copy_of(answer.values, self._buffers)
        return GuardedCall(self._kernel, answer, self._buffers, is_first=is_first)

    def _forward(self, call: GuardedCall) -> ExecutedLines:
        call.forward()
        call.answer.require_own_memory(call.outputs, call.buffers)
        self._reuse.note(call.outputs, call.buffers)
        return call.steps

    def begin(self, answer: Answer) -> None:
        """The first call is untraced, as tuners choose in it. The second has the same values."""
        first_problem = self._first_call(answer)
        first_outputs = self._reuse.held
        try:
            self.run(SPEC, answer)
        except Invalid as invalid:
            problem = invalid.problem
            if problem.fault is not Fault.MISMATCH:
                raise
            if not first_problem:
                # The first call differed from this one in two ways.
                cause = tr("The first call passed, with memory that was not yet poisoned.")
                raise Invalid(replace(problem.adding(cause), fault=Fault.WRONG_LATER)) from None
            if not all(map(identical, tensors_in(first_outputs), tensors_in(self._reuse.held))):
                advice = f"{problem.advice} {_advice_on_chance(answer)}".strip()
                problem = replace(problem, advice=advice)
            raise Invalid(problem) from None
        if first_problem:
            cause = tr("Only the first call is wrong.")
            if self._kernel.tuners.pins(self._case):
                cause += " " + tr(
                    "The tuner launches each config in it: name what the kernel adds to or "
                    "overwrites in reset_to_zero or restore_value."
                )
            raise Invalid(replace(first_problem.adding(cause), advice=""))

    def _first_call(self, answer: Answer) -> Problem | None:
        call = self._new_call(answer, is_first=True)
        try:
            call.forward()
            self._reuse.note(call.outputs, call.buffers)
            answer.judge(call.outputs)
            self.gradients.check(call)
        except Invalid as invalid:
            if invalid.problem.fault in (Fault.RAISED, Fault.OUT_OF_BOUNDS):
                raise
            return invalid.problem
        return None

    def run(self, kind: str, answer: Answer) -> None:
        """Call the side on an answer's values, and judge its outputs and its gradients."""
        call = self._new_call(answer)
        self._steps_on_new_values |= self._forward(call)
        try:
            passed = answer.judge(call.outputs)
        except Invalid as invalid:
            if not self._passed or invalid.problem.fault is Fault.UNWRITTEN:
                raise
            raise Invalid(self._explained(invalid.problem, answer, call.outputs)) from invalid
        self._passed.append((kind, passed + self.gradients.check(call)))

    def try_circumstances(self, answer: Answer, other_values: Callable[[str], Inputs]) -> None:
        """Run the backward pass as training may. The baseline is only tried for the caution."""
        right = self.gradients.right_for(answer) if self.gradients.compared else None
        if right is None:
            return
        circumstances = Circumstances(self.gradients, right, partial(self._new_call, answer))
        if answer.is_random and not circumstances.can_repeat_random_side():
            return
        if self._kernel.side is Side.CANDIDATE:
            circumstances.try_strided_upstream()
        if bytes_in(answer.values) <= MOST_BYTES_HELD:
            others = other_values(SPEC)
            circumstances.try_call_between(partial(self._kernel.call, others))

    def sample(self, answer: Answer) -> None:
        """Compare the distribution of a random side's results with the reference's."""
        self._random_calls = compare_many_calls(self._kernel, answer, self.gradients)

    def _explained(self, problem: Problem, answer: Answer, outputs: Outputs) -> Problem:
        """The kernel passed an earlier draw. Find out whether the values or the history matter."""
        first = self._first_answer()
        if first.accepts(outputs):
            return stale(problem)
        if not self._passes_in_new_tensors(first):
            cause = tr("Inputs that passed on an earlier call now fail too.")
            return replace(problem.adding(cause), fault=Fault.WRONG_LATER, advice="")
        if self._passes_in_new_tensors(answer):
            cause = tr("The same values pass in new tensors, so something is kept by address.")
            return replace(problem.adding(cause), fault=Fault.CACHED, advice="")
        return problem

    def _passes_in_new_tensors(self, answer: Answer) -> bool:
        call = GuardedCall(self._kernel, answer, self._kernel.bands.copy_of(answer.values))
        return answer.accepts(call.forward())

    def look_for_cache(self, answer: Answer, other_values: Callable[[str], Inputs]) -> None:
        """A cache keyed on content is always right, so it shows only in the work that it skips.

        The side has not met `answer` yet. `other_values` draws more of a kind that it has met.
        """
        self.run(SPEC, answer)
        repeated: ExecutedLines = set()
        for _ in range(2):
            call = self._new_call(answer)
            repeated |= self._forward(call)
        try:
            answer.judge(call.outputs)
        except Invalid as invalid:
            raise Invalid(self._explained(invalid.problem, answer, call.outputs)) from invalid
        skipped = self._steps_on_new_values - repeated
        if skipped:
            # What was skipped only because a warm-up had ended does not come back for new values.
            kind = next((kind for kind, _ in self._passed if kind not in (SPEC, EDGE)), SPEC)
            buffers = self._kernel.bands.copy_of(other_values(kind), self._buffers)
            with self._kernel.tracing() as steps:
                self._kernel.call(buffers)
            skipped &= steps
        if skipped:
            message = tr("this line runs for new values, and is skipped for values seen before.")
            path, line, _ = min(skipped)
            raise Invalid(
                at_line(Problem(Fault.CACHED, message), self._kernel.namespace, path, line)
            )

    def _usual(self) -> list[Passed]:
        """The edge draw's errors are on another scale, and would hide the others."""
        return [each for kind, passed in self._passed if kind != EDGE for each in passed]

    def report(self, skipped: tuple[str, ...]) -> GateReport:
        """Sum up a trial that the side has passed."""
        first = self._passed[0][1]
        outputs = [
            each for each in self._usual() if each.accuracy.name not in self.gradients.compared
        ]
        return GateReport(
            draws=tuple(dict.fromkeys(kind for kind, _ in self._passed)),
            skipped_draws=skipped,
            max_abs=max((each.errors.max_abs for each in outputs), default=None),
            max_rel=max((each.errors.max_rel for each in outputs), default=None),
            accuracy=tuple(each.accuracy for each in first),
            gradients=self.gradients.compared,
            random_calls=self._random_calls,
        )

    def cautions(self) -> list[Caution]:
        """Return what the side has got away with."""
        found = list(self.gradients.cautions.values())
        for name in self._reuse.shared | self.gradients.reuse.shared:
            message = tr(
                "Every call returns {name} in the same buffer, so a call destroys the last result.",
                name=name,
            )
            found.append(Caution(CautionCode.SHARED_OUTPUT, message, name))
        for name, bias in self._biases().items():
            message = tr(
                "The errors of {name} lean one way, by {bias:+.2%} of its values. "
                "Truncating does that, and such errors add up.",
                name=name,
                bias=bias,
            )
            found.append(Caution(CautionCode.BIAS, message, name))
        return found

    def _biases(self) -> dict[str, float]:
        """Those that lean the same way on all of the spec's own inputs."""
        if self._kernel.interpreted_formats:
            return {}  # The interpreter truncates where a GPU rounds.
        seen: dict[str, list[float]] = {}
        for kind, passed in self._passed:
            for each in passed if kind == SPEC else ():
                seen.setdefault(each.accuracy.name, []).append(each.accuracy.bias or 0)
        return {name: each[0] for name, each in seen.items() if min(each) > 0 or max(each) < 0}


def _advice_on_chance(answer: Answer) -> str:
    if answer.spec.random:
        return tr("Two calls gave different results. RANDOM needs a reference that is random too.")
    return tr(
        "Two calls gave different results. If that is meant, make the reference random too and "
        "write RANDOM = True in the spec. If not, ktui check --sanitize may find a race."
    )


def stale(problem: Problem) -> Problem:
    """Return the problem as a cached result, for an output that fits earlier inputs."""
    cause = tr("It is the answer to earlier inputs.")
    return replace(problem.adding(cause), fault=Fault.CACHED, advice="")
