"""The kernels that a call launches, from CUPTI's records and from Triton."""

import hashlib
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch

from ktui.cuda.cubins import instruction_hashes
from ktui.model.launch import Launch

_WARP = 32
_LONGEST_NAME = 240


@dataclass(frozen=True)
class TritonLaunch:
    """One launch that Triton has made.

    `kernel` is Triton's `CompiledKernel`. `signature` is the arguments without their data.
    """

    kernel: Any
    grid: tuple[int, ...]
    signature: str

    @property
    def launch(self) -> Launch:
        """The launch as a run records it, with a hash of its instructions."""
        kernel = self.kernel
        hashes = instruction_hashes(kernel.asm.get("cubin", b""))
        return Launch(
            name=kernel.name,
            grid=(*self.grid, 1, 1)[:3],
            block=(_WARP * kernel.metadata.num_warps, 1, 1),
            registers=getattr(kernel, "n_regs", None),
            shared_bytes=kernel.metadata.shared,
            code=hashes.get(kernel.name),
        )


@contextmanager
def triton_launches() -> Iterator[list[TritonLaunch]]:
    """Collect what Triton launches meanwhile. Its own hooks give a name, but not the binary."""
    launched: list[TritonLaunch] = []
    compiled: Any = getattr(sys.modules.get("triton.compiler.compiler"), "CompiledKernel", None)
    original = getattr(compiled, "launch_metadata", None)
    if original is None:
        yield launched
        return

    def noting(kernel: Any, grid: Sequence[int], stream: object, *arguments: object) -> Any:
        if all(grid):  # Triton comes here for an empty grid too, and then launches nothing.
            signature = repr([_described(each) for each in _at_run_time(kernel, arguments)])
            launched.append(TritonLaunch(kernel, tuple(map(int, grid)), signature))
        return original(kernel, grid, stream, *arguments)

    compiled.launch_metadata = noting
    try:
        yield launched
    finally:
        compiled.launch_metadata = original


def _at_run_time(kernel: Any, arguments: Sequence[object]) -> Sequence[object]:
    """Without the constants, which count only by what they do to the instructions."""
    kinds = list(kernel.src.signature.values())
    if len(kinds) != len(arguments):
        return arguments
    return [each for each, kind in zip(arguments, kinds, strict=True) if kind != "constexpr"]


def _described(argument: object) -> object:
    if isinstance(argument, torch.Tensor):
        return argument.shape, argument.stride(), argument.dtype
    return argument if isinstance(argument, (int, float, str)) else type(argument).__name__


def readable(symbol: str) -> str:
    """A kernel's name as a run records it."""
    name: str = torch._C._demangle(symbol) if symbol.startswith("_Z") else symbol
    if len(name) <= _LONGEST_NAME:
        return name
    # Instances of one template may differ only at the end.
    return f"{name[:_LONGEST_NAME]}…{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def counted(launches: Iterable[Launch]) -> tuple[Launch, ...]:
    """Equal launches as one, in the order of their first."""
    return tuple(replace(launch, count=count) for launch, count in Counter(launches).items())
