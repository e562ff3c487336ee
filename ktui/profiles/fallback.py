"""What can be known without hardware counters: Triton's own figures, and the CPU's operators."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.job import TritonKernel
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.profiles.metrics import TRITON_SPILLS
from ktui.profiles.readers.kernel_totals import KernelTotals


def with_triton_figures(profile: Profile, compiled: Iterable[TritonKernel]) -> Profile:
    """The profile with the registers, spills and shared memory that Triton reports."""
    by_name = {each.name: each for each in compiled}

    def completed(kernel: ProfiledKernel) -> ProfiledKernel:
        if (known := by_name.get(kernel.name)) is None:
            return kernel
        figures = {
            TRITON_SPILLS: known.spills,
            "launch__registers_per_thread": known.registers,
            "launch__shared_mem_per_block_dynamic": known.shared_bytes,
        }
        stated = {name: float(value) for name, value in figures.items() if value is not None}
        return replace(kernel, counters={**stated, **kernel.counters})

    return replace(profile, kernels=tuple(map(completed, profile.kernels)))


def of_operators(operators: Sequence[tuple[str, float]]) -> Profile:
    """A profile of the CPU's operators, from each one's name and microseconds."""
    totals: KernelTotals[None] = KernelTotals()
    for name, time_us in operators:
        totals.add(name, None, time_us)
    if not totals:
        raise InputError(tr("The call ran no torch operator, so the profiler saw nothing."))
    return totals.profile(Format.TORCH, lambda kernel, _: kernel, None, [])
