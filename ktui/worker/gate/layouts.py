"""Trying a side on inputs that are sliced, transposed or offset."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from ktui.model.gate import Arrangement, Fault, Invalid, Layout, LayoutOutcome, LayoutResult
from ktui.worker import device
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.calls import GuardedCall
from ktui.worker.gate.gradients import GradientCheck
from ktui.worker.gate.strides import laid_out, strides_for
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launcher import Launcher
from ktui.worker.tensors import address_of, mapped, named_tensors

_MOST_INPUTS = 8


def arrangements(kernel: LoadedKernel, answer: Answer, case: str) -> Iterator[Arrangement]:
    """Yield the layouts to try in a case.

    Inputs take turns, lest an error for one hide a wrong result for another. They are offset all
    at once, as Triton compiles anew for each input that is not aligned.
    """
    if answer.is_random:
        return
    promised = answer.spec.layouts
    tensors = named_tensors(answer.values, "args")
    owners = Counter(map(address_of, tensors.values()))
    own = {name: each for name, each in tensors.items() if owners[address_of(each)] == 1}
    for layout in Layout if promised is None else promised:
        names = [name for name, each in own.items() if strides_for(each, layout)]
        if layout is Layout.OFFSET:
            groups = [names] if names else []
        elif isinstance(kernel.function, Launcher):
            groups = []  # It is given pointers, and no strides.
        else:
            groups = [[name] for name in names[:_MOST_INPUTS]]
        for group in groups:
            yield Arrangement(case, layout, tuple(group), is_promised=promised is not None)


def try_arrangement(
    kernel: LoadedKernel, answer: Answer, gradients: GradientCheck, arrangement: Arrangement
) -> LayoutResult:
    """Call a side on the answer's values in this arrangement, and say how it went."""
    tensors = named_tensors(answer.values, "args")
    chosen = {id(tensors[name]) for name in arrangement.inputs if name in tensors}

    def rearranged(tensor: Tensor) -> Tensor:
        other = laid_out(tensor, arrangement.layout) if id(tensor) in chosen else None
        return tensor if other is None else other

    values = tuple(mapped(answer.values, rearranged))
    call = GuardedCall(kernel, answer, kernel.bands.copy_of(values), values=values)
    try:
        answer.judge(call.forward())
        gradients.check(call)
    except Invalid as invalid:
        problem = replace(invalid.within(kernel.side, arrangement.case).problem, advice="")
        if not device.is_usable():
            return LayoutResult(arrangement, LayoutOutcome.CRASHED, problem)
        # The spec's `canonical` may be the one to refuse.
        is_refused = problem.fault in (Fault.RAISED, Fault.SPEC)
        outcome = LayoutOutcome.REFUSED if is_refused else LayoutOutcome.WRONG
        return LayoutResult(arrangement, outcome, problem)
    return LayoutResult(arrangement, LayoutOutcome.RIGHT)
