"""Calling a side between guard bands, and looking at what it has done to memory."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

from torch import Tensor

from ktui.model.gate import Invalid
from ktui.worker.backward import Backward, Gradients, forget_gradients
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.poison import poison_free_memory
from ktui.worker.gate.reference import Outputs
from ktui.worker.kernel import ExecutedLines, LoadedKernel
from ktui.worker.tensors import Inputs, named_tensors

T = TypeVar("T")


class GuardedCall:
    """One call of a side on `buffers`, and perhaps its backward pass. Either raises Invalid.

    The buffers hold the answer's values, or else `values`. A case's first call is the one in which
    tuners choose, and memory is not yet poisoned in it.
    """

    def __init__(
        self,
        kernel: LoadedKernel,
        answer: Answer,
        buffers: Inputs,
        *,
        values: Inputs | None = None,
        is_first: bool = False,
    ) -> None:
        self.answer = answer
        self.buffers = buffers
        self.trained = kernel.trained(buffers)
        self.outputs: Outputs = {}
        self.steps: ExecutedLines = set()
        """The side's own steps in the forward pass, unless this is a first call."""
        self._kernel = kernel
        self._values = values
        self._is_first = is_first
        self._named = named_tensors(buffers, "args")

    def forward(self) -> Outputs:
        """Return the outputs, which have not been judged."""
        forget_gradients(self.trained)
        if not self._is_first:
            poison_free_memory(each.native for each in self.answer.expected)
        returned, self.steps = self._watched(partial(self._kernel.function, *self.buffers))
        self._named |= named_tensors(returned, "output")
        self._kernel.bands.require_intact(self._named)
        self.answer.require_inputs_kept(self.buffers, self._values)
        self.outputs = self.answer.outputs(returned, self.buffers)
        return self.outputs

    def backward(self, upstream: Mapping[str, Tensor]) -> Gradients:
        """Return the gradients, which have not been judged.

        A backward pass may destroy the upstream gradients and the inputs that it differentiates.
        """
        copies = dict(zip(upstream, self._kernel.bands.copy_of((*upstream.values(),)), strict=True))
        self._named |= {f"{name}.grad": each for name, each in copies.items()}
        gradients, _ = self._watched(Backward(self.outputs, copies, self.trained))
        given = {name: each for name, each in gradients.items() if each is not None}
        self._kernel.bands.require_intact(self._named | given)
        writable = [name.removesuffix(".grad") for name in self.trained]
        self.answer.require_inputs_kept(self.buffers, self._values, writable)
        return gradients

    def _watched(self, work: Callable[[], T]) -> tuple[T, ExecutedLines]:
        kernel = self._kernel
        try:
            with kernel.bands.watching(self._named, poisons=not self._is_first):
                if self._is_first:
                    return kernel.perform_first(work), set()
                with kernel.noting_launches(), kernel.tracing() as steps:
                    return kernel.perform(work), steps
        except Invalid:
            # A stray write is the better explanation, if the card can still be asked.
            with suppress(RuntimeError):
                kernel.bands.require_intact(self._named)
            raise
