"""A profile that is recorded as evidence for a kernel. Its fields are the JSON's fields."""

from dataclasses import dataclass
from typing import final

from ktui.model.code import SourceLine
from ktui.model.job import Case, Environment
from ktui.model.kernel_names import are_one_kernel
from ktui.model.launch import Launch
from ktui.model.profile import Profile
from ktui.model.run import Run, Version

HOTTEST = "samples"
"""Among a kernel's culprits, the lines that cause the most samples of any kind."""


@final
@dataclass(frozen=True)
class Roofs:
    """The card's peaks at one precision, and where they come from."""

    bandwidth_gb_s: float | None
    tflops: float | None
    source: str


@final
@dataclass(frozen=True, kw_only=True)
class ProfiledCall:
    """The one call that ktui profiled. `device_us` is from a trace, which replays nothing."""

    case: Case
    environment: Environment
    host_us: float
    device_us: float | None = None
    launches: int | None = None
    traced_by: str | None = None
    roofs: Roofs | None = None


@final
@dataclass(frozen=True)
class KernelLines:
    """The source lines that most of a kernel's metrics come from, by the metric's short name."""

    launch: Launch
    kernel: str
    is_sampled: bool
    culprits: dict[str, tuple[SourceLine, ...]]


@final
@dataclass(frozen=True, kw_only=True)
class ProfileRecord:
    """A profile, with the source that it was taken of.

    One that ktui collected has a `call` and a `run`. One that was added has a `file`.
    """

    id: str
    started: str
    source: Version
    spec: Version
    file: str | None = None
    run: str | None = None
    call: ProfiledCall | None = None
    shortfalls: tuple[str, ...] = ()
    """Why it holds less than was asked for."""
    profile: Profile
    lines: tuple[KernelLines, ...] = ()

    def lines_of(self, kernel: str) -> KernelLines | None:
        """The lines of a kernel that the profiler names so, if no other could be meant."""
        namesakes = [each for each in self.profile.kernels if are_one_kernel(each.name, kernel)]
        named = [each for each in self.lines if are_one_kernel(each.kernel, kernel)]
        codes = {each.launch.listing for each in named}
        return named[0] if len(codes) == len(namesakes) == 1 else None

    @property
    def device(self) -> str | None:
        """The name of the device that was profiled, if the profile says."""
        return self.profile.device


Evidence = Run | ProfileRecord
"""What a hypothesis or a bottleneck may rest on."""
