"""Which device a run would use."""

from pathlib import Path

from ktui.errors import InputError
from ktui.loop.state import KernelState
from ktui.machine import slurm
from ktui.model.gate import Invalid
from ktui.model.job import Environment
from ktui.project.config import Kernel, Settings
from ktui.project.interpreter import may_start_unasked, worker_python
from ktui.runs.backends.link import probe
from ktui.runs.start import spec_formats


def find_device(root: Path, settings: Settings) -> Environment | None:
    """The device that a run would use. Asking also leaves a spare worker ready.

    The answer is None where Slurm will choose the device, or where asking would start a program
    that the repository chose.
    """
    if slurm.is_used(settings) or not may_start_unasked(settings.python, root):
        return None
    try:
        return probe(worker_python(settings.python, root))
    except Invalid as invalid:
        raise InputError(invalid.problem.message) from invalid


def kernel_device(kernel: Kernel) -> Environment | None:
    """Find a kernel's device. A benchmark program names its own, and needs no torch."""
    if spec_formats.is_program(kernel.spec) and not slurm.is_used(kernel.settings):
        return spec_formats.program_device(kernel.root, kernel.spec)
    return find_device(kernel.root, kernel.settings)


def device_if_known(kernel: Kernel) -> Environment | None:
    """Find a kernel's device, or return None where there is no torch to ask."""
    try:
        return kernel_device(kernel)
    except InputError:
        return None


def device_for_conditions(state: KernelState) -> Environment | None:
    """Find the device only if a dead end's condition needs it, as asking may import torch."""
    tests = " ".join(each.test for each in state.memory.standing_directions).casefold()
    needed = any(word in tests for word in ("gpu", "triton", "cuda", "torch"))
    return device_if_known(state.kernel) if needed else None
