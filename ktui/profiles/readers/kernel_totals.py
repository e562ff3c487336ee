"""Launches, summed by kernel as they stream past."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from ktui.language import tr
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.model.text import one_line

T = TypeVar("T")


@dataclass
class _Sum(Generic[T]):
    longest: T
    longest_us: float = -1
    launches: int = 0
    total_us: float | None = None


class KernelTotals(Generic[T]):
    """Each kernel's launches and time, with its longest launch in the reader's own form `T`."""

    def __init__(self) -> None:
        self._sums: dict[str, _Sum[T]] = {}
        self._untimed = 0

    def __bool__(self) -> bool:
        return bool(self._sums)

    def add(self, name: str, launch: T, total_us: float | None, launches: int = 1) -> None:
        """Count a launch, or several that took `total_us` together."""
        entry = self._sums.get(name)
        if entry is None:
            entry = self._sums.setdefault(one_line(name), _Sum(launch))
        entry.launches += launches
        if total_us is None:
            self._untimed += launches
            return
        entry.total_us = (entry.total_us or 0) + total_us
        if (each_us := total_us / max(launches, 1)) > entry.longest_us:
            entry.longest, entry.longest_us = launch, each_us

    def profile(
        self,
        format: Format,
        describe: Callable[[ProfiledKernel, T], ProfiledKernel],
        device: str | None = None,
        notes: Iterable[str] = (),
    ) -> Profile:
        """The sums as a profile. `describe` adds to a kernel what its longest launch says."""
        kernels = []
        for name, entry in self._sums.items():
            kernel = ProfiledKernel(
                name=name, launches=entry.launches, total_us=_rounded(entry.total_us)
            )
            kernels.append(describe(kernel, entry.longest))
        kernels.sort(key=_longest_first)
        times = [kernel.total_us for kernel in kernels if kernel.total_us is not None]
        profile = Profile(
            format=format,
            launches=sum(kernel.launches for kernel in kernels),
            total_us=_rounded(sum(times)) if times else None,
            kernels=tuple(kernels),
            device=one_line(device) if device else None,
            notes=tuple(notes),
        )
        if not self._untimed:
            return profile
        note = tr(
            "Launches without a duration, which no total includes: {untimed} of {launches}.",
            untimed=self._untimed,
            launches=profile.launches,
        )
        return replace(profile, notes=(*profile.notes, note))


def dimensions(text: str) -> tuple[int, ...] | None:
    """A grid or a block. One with a zero in it belongs to a launch that failed."""
    sizes = tuple(map(int, re.findall(r"(\d{1,10})(?:\.0\b)?", text)))
    return sizes if len(sizes) == 3 and all(sizes) else None


def size_counters(grid: tuple[int, ...] | None, block: tuple[int, ...] | None) -> dict[str, float]:
    """The sizes of a grid and a block, under ncu's ids."""
    shapes = {"launch__grid_size": grid, "launch__block_size": block}
    return {id_: float(math.prod(sizes)) for id_, sizes in shapes.items() if sizes}


def _longest_first(kernel: ProfiledKernel) -> tuple[bool, float, str]:
    return kernel.total_us is None, -(kernel.total_us or 0), kernel.name


def _rounded(total_us: float | None) -> float | None:
    """The sum without the noise of adding floats, which is far below any profiler's resolution."""
    return None if total_us is None else round(total_us, 6)
