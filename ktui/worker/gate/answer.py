"""The right answer for one set of inputs, from the spec's reference."""

import math

import torch
from torch import Tensor

from ktui.language import tr
from ktui.model.gate import Errors, Fault, Invalid, Problem
from ktui.worker import device
from ktui.worker.gate.elements import Expected, compare
from ktui.worker.gate.switches import tf32_off
from ktui.worker.gate.tolerance import Tolerance, tolerance_for
from ktui.worker.spec import Spec
from ktui.worker.tensors import (
    Inputs,
    chunks,
    cloned,
    dense,
    identical,
    leaves,
    mapped,
    storage_bytes,
    tensors_in,
)

Outputs = dict[str, object]

_ANY = Tolerance(0, 1e30)


def _widened(tensor: Tensor) -> Tensor:
    if not tensor.is_floating_point():
        return tensor
    return tensor.to(torch.float32 if tensor.dtype.itemsize < 4 else torch.float64)


def _named(value: object, name: str) -> Outputs:
    """Outputs by name. A Python number counts as a tensor, and None as no output."""
    return {
        path: torch.tensor(leaf) if isinstance(leaf, (bool, int, float)) else leaf
        for path, leaf in leaves(value, name)
        if leaf is not None
    }


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout is torch.strided else 0


def _laid_out_alike(tensor: object, other: Tensor) -> bool:
    return isinstance(tensor, Tensor) and (
        not _memory(other)
        or tensor.stride() == other.stride()
        or (tensor.is_contiguous() and other.is_contiguous())
    )


def _is_kept(before: Tensor, after: object, written: list[Tensor]) -> bool:
    """Where no output shares an input's memory, the padding between its rows counts too."""
    if not isinstance(after, Tensor):
        return False
    if any(after.data_ptr() == each.data_ptr() for each in written):
        return True
    if not _memory(before) or any(_memory(after) == _memory(each) for each in written):
        return identical(before, after)
    return before.shape == after.shape and identical(storage_bytes(before), storage_bytes(after))


class Answer:
    """What a kernel must give for one set of inputs.

    Computed before the kernel runs, on copies, so that the kernel cannot disturb it.
    """

    def __init__(self, spec: Spec, case: str, values: Inputs, edge: bool = False) -> None:
        self._spec = spec
        self.values = values
        self._returns_in_place = False
        native = self._reference(cloned(values))
        if not native or not all(isinstance(each, Tensor) for each in native.values()):
            raise spec.fault(tr("reference must return tensors, or write to IN_PLACE arguments."))
        precise = self._precise_reference()
        self.expected: list[Expected] = []
        for position, (name, own) in enumerate(native.items()):
            assert isinstance(own, Tensor)
            want = precise.get(name)
            if not isinstance(want, Tensor) or want.shape != own.shape:
                want = own
            tolerance = self._tolerance(position, want, own, edge)
            self.expected.append(Expected(name, want, own, tolerance, case in spec.allow_nan))

    def _tolerance(
        self, position: int, want: Tensor, native: Tensor, edge: bool = False
    ) -> Tolerance:
        if edge and not native.is_floating_point():
            return _ANY  # Extremes tie, and then several indices are right.
        limits = self._spec.tolerance(position)
        stated = Tolerance(**limits) if limits else None
        if stated and not edge:
            return stated
        default = self._spec.default_tolerances.get(native.dtype)
        derived = tolerance_for(dense(want), dense(native), tensors_in(self.values), edge, default)
        if stated:
            return Tolerance(max(stated.rtol, derived.rtol), max(stated.atol, derived.atol))
        return derived

    def _reference(self, inputs: Inputs) -> Outputs:
        declared = [inputs[index] for index in self._spec.in_place]
        before = tensors_in(cloned(tuple(declared)))
        with self._spec.running():
            returned = self._spec.reference(*inputs)
            device.synchronise()
        untouched = declared and all(map(identical, before, tensors_in(declared)))
        if returned is not None and untouched:
            # A plain reference returns what the kernel is to write into its buffers.
            self._returns_in_place = True
            results = tensors_in(returned)
            if len(results) != len(before):
                raise self._spec.fault(tr("reference must give one result per IN_PLACE tensor."))
            return dict(zip(self._written(inputs), results, strict=True))
        buffers = {id(tensor) for tensor in tensors_in(declared)}
        self._returns_in_place = all(
            leaf is None or id(leaf) in buffers for _, leaf in leaves(returned)
        )
        return self.outputs(returned, inputs)

    def _precise_reference(self) -> Outputs:
        try:
            with tf32_off():
                return self._reference(mapped(cloned(self.values), _widened))
        except Invalid:
            # It insists on its own dtypes, or the wider copy does not fit in memory.
            with tf32_off():
                return self._reference(cloned(self.values))

    def _written(self, inputs: Inputs) -> Outputs:
        return {
            path: leaf
            for index in self._spec.in_place
            for path, leaf in leaves(inputs[index], f"args[{index}]")
            if isinstance(leaf, Tensor)
        }

    def outputs(self, returned: object, buffers: Inputs) -> Outputs:
        """What a call left to be judged."""
        if self._returns_in_place:
            return self._written(buffers)
        return _named(self._spec.canonical(returned, buffers), "output") | self._written(buffers)

    def judge(self, outputs: Outputs) -> list[Errors]:
        """Return each output's errors. Raises Invalid unless every output is right."""
        names = [each.name for each in self.expected]
        if list(outputs) != names:
            message = tr(
                "the kernel gives {found}, where the reference gives {wanted}.",
                found=", ".join(outputs) or "None",
                wanted=", ".join(names),
            )
            raise Invalid(Problem(Fault.STRUCTURE, message))
        return [compare(outputs[each.name], each) for each in self.expected]

    def accepts(self, outputs: Outputs) -> bool:
        """Whether every output is right."""
        try:
            self.judge(outputs)
        except Invalid:
            return False
        return True

    def require_inputs_kept(self, buffers: Inputs) -> None:
        """Refuse a call that has changed an input which is not listed in `IN_PLACE`."""
        written = tensors_in(self._written(buffers))
        now = dict(leaves(buffers, "args"))
        for path, before in leaves(self.values, "args"):
            if isinstance(before, Tensor) and not _is_kept(before, now.get(path), written):
                message = tr(
                    "the kernel changed {name}. If it is an output, list it in IN_PLACE.", name=path
                )
                raise Invalid(Problem(Fault.INPUT_OVERWRITTEN, message))

    def require_own_memory(self, outputs: Outputs, buffers: Inputs) -> None:
        """Refuse an output that is a view of an input, in another layout than the reference's.

        A view of an input has the right values without the work of laying them out.
        """
        inputs = {_memory(tensor) for tensor in tensors_in(buffers)} - {0}
        for each in self.expected:
            got = outputs.get(each.name)
            is_view = isinstance(got, Tensor) and _memory(got) in inputs
            if (
                is_view
                and each.name not in self._written(buffers)
                and not _laid_out_alike(got, each.native)
            ):
                message = tr(
                    "{name} is a view of an input, in another layout than the reference's.",
                    name=each.name,
                )
                raise Invalid(Problem(Fault.STRUCTURE, message))

    def not_finite(self) -> tuple[bool, bool]:
        """Whether the answer has any NaN, and whether it has any NaN or infinity."""
        has_nan = has_any = False
        for each in self.expected:
            if not each.native.is_floating_point():
                continue
            for (piece,) in chunks(dense(each.native)):
                largest = float(piece.float().abs().max())
                has_nan |= math.isnan(largest)
                has_any |= not math.isfinite(largest)
        return has_nan, has_any

    def is_repeatable(self) -> bool:
        """Whether the reference, run again, agrees with this answer."""
        again = self._reference(cloned(self.values))
        for position, each in enumerate(self.expected):
            other = again.get(each.name)
            if isinstance(other, Tensor) and identical(other, each.native):
                continue
            tolerance = self._tolerance(position, each.native, each.native)
            try:
                compare(other, Expected(each.name, each.native, each.native, tolerance, True))
            except Invalid:
                return False
        return True

    def accepts_zeros(self) -> bool:
        """Whether a kernel that returns zeros would pass."""
        return self.accepts({each.name: torch.zeros_like(each.native) for each in self.expected})

    def accepts_an_input(self) -> bool:
        """Whether a kernel that hands back one of its inputs, or does nothing, would pass."""
        if self._returns_in_place and self.accepts(self._written(self.values)):
            return True
        return len(self.expected) == 1 and any(
            self.accepts({self.expected[0].name: tensor})
            for tensor in tensors_in(self.values)
            if _laid_out_alike(tensor, self.expected[0].native)
        )
