"""A profile: what a profiler saw, in one shape whichever tool wrote it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Format(StrEnum):
    """The kinds of file that a profile is read from."""

    NCU_DETAILS = "ncu-details"
    NCU_RAW = "ncu-raw"
    NCU_SUMMARY = "ncu-summary"
    NCU_GUI = "ncu-gui"
    NCU_TEXT = "ncu-text"
    NCU_REPORT = "ncu-report"
    NSYS = "nsys-kernel-summary"
    TORCH = "torch-trace"
    ASCEND_DETAILS = "ascend-kernel-details"
    ASCEND_SUMMARY = "ascend-op-summary"


@dataclass(frozen=True, kw_only=True)
class Advice:
    """What one of Nsight Compute's own rules said."""

    rule: str
    text: str


@dataclass(frozen=True, kw_only=True)
class ProfiledKernel:
    """All launches of one kernel. What the file does not say is None or absent, never zero."""

    name: str
    launches: int
    total_us: float | None
    grid: tuple[int, ...] | None = None
    block: tuple[int, ...] | None = None
    counters: Mapping[str, float] = field(default_factory=dict)
    """Of the longest launch, as are grid and block: by ncu's raw metric id, in base units."""
    advice: tuple[Advice, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The kernels that a profiler saw. `launches` and `total_us` are over all of them."""

    format: Format
    launches: int
    total_us: float | None
    kernels: tuple[ProfiledKernel, ...]
    """The most time first."""
    device: str | None = None
    notes: tuple[str, ...] = ()
