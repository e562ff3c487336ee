"""Checking a result that was produced under the clock, on values that the kernel has not met."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Side
from ktui.worker.backward import Gradients
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.calls import GuardedCall
from ktui.worker.gate.checks import blaming
from ktui.worker.gate.draws import SPEC
from ktui.worker.gate.gradients import RightGradients, judge_gradients
from ktui.worker.gate.trial import stale
from ktui.worker.kernel import LoadedKernel
from ktui.worker.timing.passes import Buffers


@blaming(Side.CANDIDATE, SPEC)
def audit_outputs(
    kernel: LoadedKernel,
    answer: Answer,
    buffers: Buffers,
    returned: object,
    earlier_answer: Callable[[], Answer],
) -> None:
    """Refuse the candidate unless what it `returned` is right, and is so again in fresh memory."""
    answer.require_inputs_kept(buffers.inputs)
    outputs = answer.outputs(returned, buffers.inputs)
    try:
        answer.judge(outputs)
        # The baseline's answer may have lain in the memory that the last call was given.
        buffers.restore()
        outputs = GuardedCall(kernel, answer, buffers.inputs).forward()
        answer.judge(outputs)
    except Invalid as invalid:
        if invalid.problem.fault is Fault.OUT_OF_BOUNDS:
            raise
        if earlier_answer().accepts(outputs):
            raise Invalid(stale(invalid.problem)) from invalid
        raise _wrong_later(invalid) from invalid


@blaming(Side.CANDIDATE, SPEC)
def audit_gradients(right: RightGradients, returned: object) -> None:
    """Refuse the candidate unless the gradients that its backward pass `returned` are right."""
    try:
        judge_gradients(cast(Gradients, returned), right.expected)
    except Invalid as invalid:
        raise _wrong_later(invalid) from invalid


def _wrong_later(invalid: Invalid) -> Invalid:
    problem = invalid.problem.adding(tr("It passed the gate, then failed while timed."))
    return Invalid(replace(problem, fault=Fault.WRONG_LATER))
