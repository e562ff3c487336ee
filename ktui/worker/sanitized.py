"""One call of a kernel, made for compute-sanitizer to see.

It has no bands and no poison. Those would make stray accesses legal, and all memory initialised.
"""

import re
from collections.abc import Callable
from functools import partial

import torch

from ktui.model.gate import Invalid
from ktui.model.launch import COPY, FILL, Pin
from ktui.worker import device
from ktui.worker.backward import Backward, draw_upstream
from ktui.worker.gate.reference import OutputReader
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launches import triton_launches
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, mapped, named_tensors
from ktui.worker.timing import cupti

_FIRST_WITH_TMA = (9, 0)
_TMA_IN_CPP = re.compile(r"cp[._]async[._]bulk|CUtensorMap|cutlass|cute/|memcpy_async|kittens")
_PLAIN_LAUNCH = re.compile(r"at6native|at_cuda_detail")


def call_plainly(
    spec: Spec, kernel: LoadedKernel, case: str, seed: int, pins: tuple[Pin, ...]
) -> None:
    """Run a side forward, and backward if it can be, with the configs that the gate checked."""
    kernel.turn_to(spec, case)
    kernel.tuners.pin(pins)
    inputs = _as_leaves(spec.make_inputs(case, seed))
    returned = kernel.perform_first(partial(kernel.function, *inputs))
    trained = kernel.trained(inputs)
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


def may_use_tma(kernel: LoadedKernel, call: Callable[[], None]) -> bool:
    """Whether any kernel that a call launches is not known to do without TMA."""
    if torch.cuda.get_device_capability() < _FIRST_WITH_TMA:
        return False
    try:
        recorder = cupti.recorder()
    except cupti.Unavailable:
        return True
    recorder.start()
    try:
        with triton_launches() as by_triton:
            call()
        launched = {each.launch.name for each in recorder.drain()} - {COPY, FILL}
    finally:
        recorder.stop()
    known = {
        each.kernel.name for each in by_triton if "cp.async.bulk" not in each.kernel.asm["ptx"]
    }
    if not any(map(_TMA_IN_CPP.search, kernel.namespace.program.frozen.values())):
        known.update(kernel.native_code)
    return not launched or not all(map(_PLAIN_LAUNCH.search, launched - known))


def _as_leaves(inputs: Inputs) -> Inputs:
    return tuple(mapped(inputs, lambda each: each.detach().requires_grad_(each.requires_grad)))
