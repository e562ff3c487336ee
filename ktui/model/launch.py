"""What a side ran in one case: the kernels that it launched, and the configs that were pinned."""

import hashlib
from dataclasses import dataclass, field
from typing import final

COPY, FILL = "memcpy", "memset"
# Both sides get these from one torch and one driver, so equal names mean equal code.
_SHARED_PREFIXES = (COPY, FILL, "at::", "void at::")


@final
@dataclass(frozen=True)
class Launch:
    """A kernel that one call launches `count` times.

    `code` is a hash of its instructions, or None where the binary was not at hand. `listing` is
    the id under which its disassembly is stored.
    """

    name: str
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    registers: int | None = None
    shared_bytes: int | None = None
    code: str | None = None
    count: int = 1
    listing: str | None = field(default=None, compare=False)

    @property
    def is_identified(self) -> bool:
        """Whether an equal launch on the other side must run the same instructions."""
        return self.code is not None or self.name.startswith(_SHARED_PREFIXES)


@dataclass(frozen=True)
class TritonFiles:
    """What Triton keeps beside a cubin, and where the kernel's `def` is in the user's files."""

    package: str
    ttgir: str | None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Binary:
    """A cubin or a library, with the symbols that were launched on a card of `architecture`.

    `version` changes with the source that is shown beside its code. `ptx` are the files that it
    was assembled from, where those were kept. `built_in` is the root of the copy of the project
    that it was built from, where that is known.
    """

    path: str
    version: str
    symbols: tuple[str, ...] = ()
    architecture: str | None = None
    ptx: tuple[str, ...] = ()
    triton: TritonFiles | None = None
    built_in: str | None = None

    def listing_id(self, symbol: str) -> str:
        """The id under which one of its kernels is stored."""
        return hashlib.sha256(repr((self.version, symbol)).encode()).hexdigest()[:16]


@final
@dataclass(frozen=True)
class Pin:
    """The config that ktui chose for an autotuned Triton kernel, out of `configs`."""

    kernel: str
    config: str
    configs: int


@final
@dataclass(frozen=True)
class Ran:
    """One side in one case. Without CUPTI, only Triton's launches are known.

    The clock and the power are the medians over the side's turns in the sustained regime.
    """

    launches: tuple[Launch, ...] = ()
    all_launches_known: bool = False
    pins: tuple[Pin, ...] = ()
    clock_mhz: int | None = None
    power_w: float | None = None


def same_code(baseline: Ran, candidate: Ran) -> bool | None:
    """Whether both sides launched the same instructions in the same way. None if not known."""
    if not (baseline.all_launches_known and candidate.all_launches_known):
        return None
    if baseline.launches != candidate.launches:
        return False
    return True if all(each.is_identified for each in candidate.launches) else None
