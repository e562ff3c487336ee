"""One call of a kernel, made for compute-sanitizer to see.

It has no bands and no poison. Those would make stray accesses legal, and all memory initialised.
"""

from functools import partial

from ktui.model.gate import Invalid
from ktui.model.launch import Pin
from ktui.worker import device
from ktui.worker.backward import Backward, differentiated, draw_upstream
from ktui.worker.gate.reference import OutputReader
from ktui.worker.kernel import LoadedKernel
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, mapped, named_tensors


def call_plainly(
    spec: Spec, kernel: LoadedKernel, case: str, seed: int, pins: tuple[Pin, ...]
) -> None:
    """Run a side forward, and backward if it can be, with the configs that the gate checked."""
    kernel.turn_to(spec, case)
    kernel.tuners.pin(pins)
    inputs = _as_leaves(spec.make_inputs(case, seed))
    returned = kernel.perform_first(partial(kernel.function, *inputs))
    trained = differentiated(inputs, kernel.weights)
    if not trained or any(leaf.grad is not None for leaf in trained.values()):
        return
    outputs = named_tensors(OutputReader(spec).outputs(returned, inputs), "")
    roots = {name: each for name, each in outputs.items() if each.grad_fn}
    try:
        if roots:
            kernel.perform_first(Backward(roots, draw_upstream(roots, seed), trained))
    except Invalid:
        # The gate has passed this kernel, so an error means that it has no backward pass.
        if not device.is_usable():
            raise


def _as_leaves(inputs: Inputs) -> Inputs:
    return tuple(mapped(inputs, lambda each: each.detach().requires_grad_(each.requires_grad)))
