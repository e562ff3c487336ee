"""What is timed: a call of a kernel, or the backward pass after one."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from torch import Tensor

from ktui.worker import device
from ktui.worker.backward import Backward, draw_upstream, forget_gradients
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.reference import OutputReader
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, cloned, overwrite, tensors_in


@dataclass(frozen=True)
class Upstream:
    """The gradients that a backward pass starts from, and how to find the outputs that get them."""

    gradients: Mapping[str, Tensor]
    reader: OutputReader


def upstream_for(answer: Answer, through: Collection[str]) -> Upstream | None:
    """Draw the gradients of those of an answer's outputs that a backward pass goes `through`."""
    outputs = {each.name: each.native for each in answer.expected if each.name in through}
    return Upstream(draw_upstream(outputs, answer.seed), answer.reader) if outputs else None


class Buffers:
    """The inputs that both sides are timed on. `inputs` hold a copy of `values`."""

    def __init__(
        self, spec: Spec, inputs: Inputs, values: Inputs, upstream: Upstream | None = None
    ) -> None:
        self.inputs = inputs
        self.upstream = upstream
        positions = (*spec.in_place, *spec.scratch_in(inputs))
        self._written = tensors_in([inputs[index] for index in positions])
        self._unwritten = tensors_in([values[index] for index in positions])
        if upstream:
            gradients = (*upstream.gradients.values(),)
            self._written += [*gradients, *_differentiated(inputs)]
            self._unwritten += [*cloned(gradients), *_differentiated(values)]

    @property
    def need_restoring(self) -> bool:
        """Whether there is work on the device between two timed calls."""
        return bool(self._written)

    def restore(self) -> None:
        """Put back all that a call may have changed."""
        overwrite(self._written, self._unwritten)


def _differentiated(inputs: Inputs) -> list[Tensor]:
    return [tensor for tensor in tensors_in(inputs) if tensor.requires_grad]


class TimedCall:
    """One function's pass on the buffers. Before each call comes `prepare`, which is not timed."""

    def __init__(
        self, function: Callable[..., object], trained: Mapping[str, Tensor], buffers: Buffers
    ) -> None:
        self._function = function
        self._buffers = buffers
        self.trained = trained
        self._backward: Backward | None = None

    def prepare(self) -> None:
        """Restore the buffers, and for a backward pass run the forward one."""
        buffers = self._buffers
        buffers.restore()
        forget_gradients(self.trained)
        if upstream := buffers.upstream:
            outputs = upstream.reader.outputs(self._function(*buffers.inputs), buffers.inputs)
            self._backward = Backward(outputs, upstream.gradients, self.trained)

    def forward_before_us(self) -> float:
        """Measure the forward pass that comes before each backward one. Otherwise there is none."""
        if self._buffers.upstream is None:
            return 0
        device.synchronise()
        start = time.perf_counter()
        self.prepare()
        device.synchronise()
        self._backward = None
        return (time.perf_counter() - start) * 1e6

    def __call__(self) -> object:
        backward, self._backward = self._backward, None
        return backward() if backward else self._function(*self._buffers.inputs)

    def prepare_and_call(self) -> object:
        """Do both, for a call that is not timed."""
        self.prepare()
        return self()
