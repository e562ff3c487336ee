"""What a case offers a launcher, and the outputs that are allocated for it."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from ktui.worker import device
from ktui.worker.binding import Buffer, BufferRole, Number, Offer
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, cloned, identical, leaves, mapped, tensors_in


class Rehearsed:
    """A case as one call of the reference shows it. It holds on to no device memory."""

    def __init__(self, spec: Spec, case: str) -> None:
        values = spec.make_inputs(case, 0)
        inputs = cloned(values)
        with spec.running():
            returned = spec.reference(*inputs)
            device.synchronise()
        before = tensors_in([values[index] for index in spec.in_place])
        after = tensors_in([inputs[index] for index in spec.in_place])
        if after and all(map(identical, before, after)):
            returned = None  # The reference returns what the kernel is to write into its buffers.
        named = list(_named_leaves(spec, inputs))
        self._places = {id(leaf): index for index, (_, leaf) in enumerate(named)}
        self._in_place = {id(tensor) for tensor in after}
        self._buffers = [
            self._input(name, index, leaf)
            for index, (name, leaf) in enumerate(named)
            if leaf is None or isinstance(leaf, Tensor)
        ]
        self._count = len(named)
        self._outputs: list[tuple[torch.Size, torch.dtype, torch.device]] = []
        self._returned = mapped(returned, self._output)
        numbers = [
            *((name, value, None) for name, value in spec.scalars(case).items()),
            *((name, leaf, index) for index, (name, leaf) in enumerate(named)),
            *((name, value, None) for name, value in spec.keywords(case).items()),
        ]
        offered = [_number(name, value, index) for name, value, index in numbers]
        self.offer = Offer(tuple(self._buffers), tuple(each for each in offered if each))

    def _input(self, name: str, index: int, tensor: Tensor | None) -> Buffer:
        if tensor is None:
            return Buffer(name, index, BufferRole.READ, None)
        role = BufferRole.IN_PLACE if id(tensor) in self._in_place else BufferRole.READ
        return _buffer(name, index, role, tensor)

    def _output(self, tensor: Tensor) -> Tensor:
        """A stand-in that holds the index of the tensor to return in its place."""
        if id(tensor) in self._in_place:
            return torch.tensor(self._places[id(tensor)], device="cpu")
        number = len(self._outputs)
        name = f"output[{number}]" if number else "output"
        index = self._count + number
        self._buffers.append(_buffer(name, index, BufferRole.OUTPUT, tensor))
        self._outputs.append((tensor.shape, tensor.dtype, tensor.device))
        return torch.tensor(index, device="cpu")

    def arguments(self, inputs: Inputs) -> list[Any]:
        """The inputs' leaves and new outputs, as `Buffer.index` counts them.

        They come from `torch.empty` at each call, as a Python kernel's do: the gate poisons
        that memory, and in a pair the allocator gives both sides the same block.
        """
        outputs = (
            torch.empty(shape, dtype=dtype, device=where) for shape, dtype, where in self._outputs
        )
        return [*(leaf for _, leaf in leaves(inputs)), *outputs]

    def result(self, arguments: list[Any]) -> object:
        """The outputs, in the structure that the reference returns."""
        return mapped(self._returned, lambda index: arguments[int(index)])


def _number(name: object, value: object, index: int | None) -> Number | None:
    if isinstance(value, Integral):
        return Number(str(name), int(value), index)
    if isinstance(value, Real):
        return Number(str(name), float(value), index)
    return None


def _buffer(name: str, index: int, role: BufferRole, tensor: Tensor) -> Buffer:
    return Buffer(name, index, role, str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape))


def _named_leaves(spec: Spec, inputs: Inputs) -> Iterator[tuple[str, object]]:
    names = spec.argument_names()
    for index, value in enumerate(inputs):
        yield from leaves(value, names[index] if index < len(names) else f"args[{index}]")
