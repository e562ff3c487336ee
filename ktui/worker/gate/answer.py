"""The right answer for one set of inputs, from the spec's reference."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.worker.gate.elements import checked_form
from ktui.worker.gate.expected import Expectations, Expected
from ktui.worker.gate.inputs import overwritten_inputs
from ktui.worker.gate.judging import Passed, judge
from ktui.worker.gate.pieces import precise_in_pieces
from ktui.worker.gate.reference import OutputReader, Outputs, call_reference, precisely
from ktui.worker.spec import Spec
from ktui.worker.tensors import (
    Inputs,
    address_of,
    chunks,
    dense,
    identical,
    named_tensors,
    tensors_in,
)


def _laid_out_alike(tensor: object, other: Tensor) -> bool:
    return isinstance(tensor, Tensor) and (
        not address_of(other)
        or tensor.stride() == other.stride()
        or (tensor.is_contiguous() and other.is_contiguous())
    )


def not_finite(expected: Iterable[Expected]) -> tuple[bool, bool]:
    """Return whether the reference has given any NaN, and whether any NaN or infinity."""
    has_nan = has_any = False
    for each in expected:
        if not each.native.is_floating_point():
            continue
        for (piece,) in chunks(dense(each.native)):
            largest = float(piece.float().abs().max())
            has_nan |= math.isnan(largest)
            has_any |= not math.isfinite(largest)
    return has_nan, has_any


class Answer:
    """What a kernel must give for one set of inputs.

    Computed before the kernel runs, on copies, so that the kernel cannot disturb it.
    """

    is_random = False
    needs_gradients = False
    """Whether an input requires a gradient."""
    ran_backward = False
    """Whether the reference takes the gradients itself."""
    differentiable: tuple[str, ...] = ()
    """The outputs that the reference can differentiate."""

    def __init__(
        self, spec: Spec, case: str, values: Inputs, seed: int = 0, edge: bool = False
    ) -> None:
        self.spec = spec
        self.values = values
        self.seed = seed
        self.expectations = Expectations(spec, values, case in spec.allow_nan, edge)
        native = self._native_outputs()
        precise = self._precise_outputs(native)
        self.expected: list[Expected] = []
        for position, (name, own) in enumerate(native.items()):
            want = precise.get(name)
            if not isinstance(want, Tensor) or want.shape != own.shape:
                want = own
            self.expected.append(self.expectations.of_output(name, position, want.detach(), own))

    def _native_outputs(self) -> dict[str, Tensor]:
        call = call_reference(self.spec, self.values)
        tensors = {name: each for name, each in call.outputs.items() if isinstance(each, Tensor)}
        if not tensors or len(tensors) != len(call.outputs):
            message = tr("reference must return tensors, or write to IN_PLACE arguments.")
            raise self.spec.fault(message)
        self.reader: OutputReader = call.reader
        self.needs_gradients, self.ran_backward = bool(call.leaves), call.ran_backward
        # An input that is returned passes its gradient on. One that is updated in place does not.
        written = self.reader.written(self.values)
        self.differentiable = tuple(
            name
            for name, each in tensors.items()
            if each.grad_fn or (each.requires_grad and name not in written)
        )
        return {name: each.detach() for name, each in tensors.items()}

    def _precise_outputs(self, native: dict[str, Tensor]) -> Outputs:
        in_pieces = precise_in_pieces(self.spec, self.values, native)
        return in_pieces or precisely(partial(call_reference, self.spec, self.values)).outputs

    def outputs(self, returned: object, buffers: Inputs) -> Outputs:
        """What a call left to be judged."""
        return self.reader.outputs(returned, buffers)

    def judge(self, outputs: Outputs) -> list[Passed]:
        """Return each output's errors. Raises Invalid unless every output is right."""
        self._require_names(outputs)
        return [
            judge(outputs[each.name], each, partial(self._spec_line, position))
            for position, each in enumerate(self.expected)
        ]

    def _require_names(self, outputs: Outputs) -> None:
        names = [each.name for each in self.expected]
        if list(outputs) != names:
            message = tr(
                "the kernel gives {found}, where the reference gives {wanted}.",
                found=", ".join(outputs) or "None",
                wanted=", ".join(names),
            )
            raise Invalid(Problem(Fault.STRUCTURE, message))

    def _spec_line(self, position: int, tolerance: str) -> str:
        if len(self.expected) == 1:
            return f"TOLERANCE = {tolerance}"
        stated = [repr(self.spec.tolerance(each)) for each in range(len(self.expected))]
        stated[position] = tolerance
        return f"TOLERANCE = [{', '.join(stated)}]"

    def accepts(self, outputs: Outputs) -> bool:
        """Whether every output is right."""
        try:
            self.judge(outputs)
        except Invalid:
            return False
        return True

    def require_inputs_kept(
        self, buffers: Inputs, values: Inputs | None = None, also_writable: Collection[str] = ()
    ) -> None:
        """Refuse a call that has changed an input which it may not. `values` filled `buffers`."""
        writable = set(also_writable)
        for index in (*self.spec.in_place, *self.spec.scratch_in(buffers)):
            writable.update(named_tensors(buffers[index], f"args[{index}]"))
        if names := overwritten_inputs(values or self.values, buffers, writable):
            raise Invalid(self._overwritten(names))

    def _overwritten(self, names: list[str]) -> Problem:
        positions = {int(name.removeprefix("args[").partition("]")[0]) for name in names}
        advice = tr(
            "For an output, write IN_PLACE = {in_place} in the spec. "
            "For what the kernel may destroy, write SCRATCH = {scratch}.",
            in_place=tuple(sorted(positions.union(self.spec.in_place))),
            scratch=tuple(sorted(positions.union(self.spec.scratch_in(self.values)))),
        )
        message = tr("the kernel changed {name}.", name=", ".join(names))
        return Problem(Fault.INPUT_OVERWRITTEN, message, advice=advice)

    def require_own_memory(self, outputs: Outputs, buffers: Inputs) -> None:
        """Refuse an output that is a view of an input, in another layout than the reference's.

        A view of an input has the right values without the work of laying them out.
        """
        scratch = [buffers[index] for index in self.spec.scratch_in(buffers)]
        inputs = {*map(address_of, tensors_in(buffers))} - {
            0,
            *map(address_of, tensors_in(scratch)),
        }
        for each in self.expected:
            got = outputs.get(each.name)
            is_view = isinstance(got, Tensor) and address_of(got) in inputs
            if (
                is_view
                and each.name not in self.reader.written(buffers)
                and not _laid_out_alike(got, each.native)
            ):
                message = tr(
                    "{name} is a view of an input, in another layout than the reference's.",
                    name=each.name,
                )
                raise Invalid(Problem(Fault.STRUCTURE, message))

    def is_repeatable(self) -> bool:
        """Whether the reference, run again, agrees with this answer."""
        again = call_reference(self.spec, self.values).outputs
        for position, each in enumerate(self.expected):
            other = again.get(each.name)
            if isinstance(other, Tensor) and identical(other, each.native):
                continue
            itself = self.expectations.of_output(each.name, position, each.native, each.native)
            try:
                judge(other, replace(itself, allow_nan=True, is_judged_whole=False), str)
            except Invalid:
                return False
        return True

    def accepts_zeros(self) -> bool:
        """Whether a kernel that returns zeros would pass."""
        return self.accepts({each.name: torch.zeros_like(each.native) for each in self.expected})

    def accepts_an_input(self) -> bool:
        """Whether a kernel that hands back one of its inputs, or does nothing, would pass."""
        if self.reader.returns_nothing and self.accepts(self.reader.written(self.values)):
            return True
        return len(self.expected) == 1 and any(
            self.accepts({self.expected[0].name: tensor})
            for tensor in tensors_in(self.values)
            if _laid_out_alike(tensor, self.expected[0].native)
        )


class RandomAnswer(Answer):
    """One of a random reference's answers. A single call can only be held to its form."""

    is_random = True

    def _precise_outputs(self, native: dict[str, Tensor]) -> Outputs:
        return {}

    def judge(self, outputs: Outputs) -> list[Passed]:
        self._require_names(outputs)
        for each in self.expected:
            checked_form(outputs[each.name], each)
        return []
