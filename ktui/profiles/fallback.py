"""What hardware counters do not say: Triton's own figures, a trace's, and the CPU's operators."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.job import TritonKernel
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.model.signatures import function_name
from ktui.profiles.metrics import FILLED, FROM_GRAPH, OVERLAPPED, TRITON_SPILLS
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


def with_timeline(counted: Profile, traced: Profile | None) -> Profile:
    """ncu's profile with what a trace of the same call shows: graphs, and other streams.

    The two spell types differently, so kernels pair by their bare names. Namesakes get the least
    of their figures.
    """
    namesakes: dict[str, list[ProfiledKernel]] = {}
    for kernel in traced.kernels if traced else ():
        namesakes.setdefault(_bare_name(kernel), []).append(kernel)

    def completed(kernel: ProfiledKernel) -> ProfiledKernel:
        counters = dict(kernel.counters)
        twins = namesakes.get(_bare_name(kernel), [])
        for name in (FROM_GRAPH, OVERLAPPED, FILLED):
            if known := [each.counters[name] for each in twins if name in each.counters]:
                counters[name] = min(known)
        return replace(kernel, counters=counters)

    return replace(counted, kernels=tuple(map(completed, counted.kernels)))


def _bare_name(kernel: ProfiledKernel) -> str:
    function = function_name(kernel.name)
    return function.stem if function else kernel.name


def of_operators(operators: Sequence[tuple[str, float]]) -> Profile:
    """A profile of the CPU's operators, from each one's name and microseconds."""
    totals: KernelTotals[None] = KernelTotals()
    for name, time_us in operators:
        totals.add(name, None, time_us)
    if not totals:
        raise InputError(tr("The call ran no torch operator, so the profiler saw nothing."))
    return totals.profile(Format.TORCH, lambda kernel, _: kernel, None, [])
