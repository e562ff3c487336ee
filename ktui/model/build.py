"""How CUDA and C++ source is built, and what the compiler said of the result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import final

from ktui.model.gate import Side

ENTRY_SUFFIXES = (".cu", ".cuh", ".cpp", ".cc", ".cxx")
SOURCE_SUFFIXES = (*ENTRY_SUFFIXES, ".c", ".h", ".hpp", ".hh", ".inl", ".inc")


def is_native(file: str) -> bool:
    """Whether nvcc builds this entry, as opposed to Python importing it."""
    return file.endswith(ENTRY_SUFFIXES)


@dataclass(frozen=True)
class Resources:
    """What ptxas gave one `__global__` function. `shared_bytes` is the static part only."""

    name: str
    registers: int
    shared_bytes: int = 0
    stack_bytes: int = 0
    spill_store_bytes: int = 0
    spill_load_bytes: int = 0

    @property
    def sizes_bytes(self) -> tuple[int, ...]:
        """The shared memory, stack, spill stores and spill loads, in that order."""
        return self.shared_bytes, self.stack_bytes, self.spill_store_bytes, self.spill_load_bytes

    @property
    def spills(self) -> bool:
        """Whether registers spill to local memory."""
        return bool(self.spill_store_bytes or self.spill_load_bytes)


@final
@dataclass(frozen=True)
class Build:
    """One library that a side loaded. `seconds` is None where it came from the cache."""

    side: Side
    compiler: str
    architecture: str | None
    flags: tuple[str, ...]
    seconds: float | None
    kernels: tuple[Resources, ...]

    @property
    def recipe(self) -> str:
        """The compiler, architecture and flags on one line."""
        return ", ".join(filter(None, (self.compiler, self.architecture, " ".join(self.flags))))


def kernels_of(builds: Iterable[Build], side: Side) -> list[Resources]:
    """Return the `__global__` functions of all that one side has built."""
    return [kernel for build in builds if build.side is side for kernel in build.kernels]
