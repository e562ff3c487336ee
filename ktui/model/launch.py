"""What a side ran in one case: the kernels that it launched, and the configs that were pinned."""

from dataclasses import dataclass
from typing import final

COPY, FILL = "memcpy", "memset"
# Both sides get these from one torch and one driver, so equal names mean equal code.
_SHARED_PREFIXES = (COPY, FILL, "at::", "void at::")


@final
@dataclass(frozen=True)
class Launch:
    """A kernel that one call launches `count` times.

    `code` is a hash of its instructions, or None where the binary was not at hand.
    """

    name: str
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    registers: int | None = None
    shared_bytes: int | None = None
    code: str | None = None
    count: int = 1

    @property
    def is_identified(self) -> bool:
        """Whether an equal launch on the other side must run the same instructions."""
        return self.code is not None or self.name.startswith(_SHARED_PREFIXES)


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
