"""Running the spec's reference on a copy of the inputs, at their own precision or a higher one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from ktui.language import tr
from ktui.model.gate import Invalid
from ktui.worker import device
from ktui.worker.backward import differentiated, forget_gradients
from ktui.worker.gate.switches import tf32_off
from ktui.worker.spec import Spec
from ktui.worker.tensors import (
    Inputs,
    cloned,
    identical,
    leaves,
    named_tensors,
    tensors_in,
    widened,
)

T = TypeVar("T")
Outputs = dict[str, object]


@dataclass(frozen=True)
class OutputReader:
    """Finds what a call has left to be judged, in the places where the reference leaves it."""

    spec: Spec
    returns_nothing: bool = False
    leaves_gradients: bool = False
    """Whether the only result is in the inputs' `grad`."""

    def written(self, inputs: Inputs) -> Outputs:
        """Return the tensors that `IN_PLACE` names."""
        return {
            name: tensor
            for index in self.spec.in_place
            for name, tensor in named_tensors(inputs[index], f"args[{index}]").items()
        }

    def outputs(self, returned: object, inputs: Inputs) -> Outputs:
        """Return the outputs by name. A Python number counts as a tensor, and None as no output."""
        if self.leaves_gradients:
            return {name: leaf.grad for name, leaf in differentiated(inputs, {}).items()}
        if self.returns_nothing:
            return self.written(inputs)
        named = {
            path: torch.tensor(leaf) if isinstance(leaf, (bool, int, float)) else leaf
            for path, leaf in leaves(self.spec.canonical(returned, inputs), "output")
            if leaf is not None
        }
        return named | self.written(inputs)


@dataclass(frozen=True)
class ReferenceCall:
    """What one call of the reference has left. `leaves` are the tensors that need a gradient."""

    outputs: Outputs
    reader: OutputReader
    leaves: dict[str, Tensor]
    ran_backward: bool
    """Whether it has taken gradients itself."""


def call_reference(spec: Spec, values: Inputs, widen: bool = False) -> ReferenceCall:
    """Call the reference on a copy of the values, which with `widen` is in wider dtypes."""
    with spec.running():
        inputs = widened(values) if widen else cloned(values)
        reference, weights = spec.reference_at(widen)
    declared = tensors_in([inputs[index] for index in spec.in_place])
    before = tensors_in(cloned(tuple(declared)))
    trained = spec.trained(inputs, weights)
    forget_gradients(trained)
    reached: list[bool] = []
    hooks = [leaf.register_hook(lambda _: reached.append(True)) for leaf in trained.values()]  # type: ignore[no-untyped-call]
    try:
        with spec.running():
            returned = reference(*inputs)
            device.synchronise()
    finally:
        for hook in hooks:
            hook.remove()
    if returned is not None and declared and all(map(identical, before, declared)):
        # A plain reference returns what the kernel is to write into its buffers.
        reader, results = OutputReader(spec, returns_nothing=True), tensors_in(returned)
        if len(results) != len(before):
            raise spec.fault(tr("reference must give one result per IN_PLACE tensor."))
        outputs: Outputs = dict(zip(reader.written(inputs), results, strict=True))
        return ReferenceCall(outputs, reader, trained, bool(reached))
    buffers = {id(tensor) for tensor in declared}
    returns_nothing = all(leaf is None or id(leaf) in buffers for _, leaf in leaves(returned))
    reader = OutputReader(spec, returns_nothing, returns_nothing and not declared and bool(reached))
    return ReferenceCall(reader.outputs(returned, inputs), reader, trained, bool(reached))


def precisely(compute: Callable[[bool], T]) -> T:
    """Return `compute(widen)` with TF32 off, and widened if the reference allows it."""
    with tf32_off():
        # It may insist on its own dtypes, or the wider copy may not fit in memory.
        with suppress(Invalid):
            return compute(True)
        return compute(False)
