"""How much faster a case could get: the roofline's floor, and the cost of a launch under it."""

from dataclasses import dataclass
from enum import StrEnum

from ktui.language import tr
from ktui.model.job import Environment, Timer
from ktui.model.run import CaseResult

# Assumed, not measured on the user's card. On an H100 the smallest real kernels take about 2 us by
# CUPTI, and an empty one less. A figure on the low side keeps "at most" true.
LAUNCH_US = 1.5
# What timing with CUDA events adds to every call, as seen on an H100.
EVENTS_US = 2.9


class FloorCause(StrEnum):
    """What sets a case's floor."""

    COMPUTE = "compute"
    MEMORY = "memory"
    LAUNCH = "launch"
    UNKNOWN = "unknown"
    """A peak is missing, so the true floor may be far higher."""


@dataclass(frozen=True)
class Headroom:
    """A case's time beside the least that its timer could read. An estimate."""

    time_us: float
    floor_us: float
    cause: FloorCause
    work_us: float
    """The floor by FLOPs and bytes alone, which is a run's `roofline.floor_us`."""

    @property
    def share(self) -> float:
        """How much of the floor's speed is reached. Above 1, the time is past the estimate."""
        return self.floor_us / self.time_us

    @property
    def speedup(self) -> float:
        """The speed-up that is left at most."""
        return max(1.0, self.time_us / self.floor_us)

    @property
    def is_assumed(self) -> bool:
        """Whether the floor rests on `LAUNCH_US` or `EVENTS_US`. Say so wherever it is shown."""
        return self.floor_us > self.work_us


def assumption(environment: Environment | None) -> str:
    """What a floor that `is_assumed` rests on, as a phrase."""
    if environment and environment.timer is Timer.EVENTS:
        return tr(
            "assuming {launch:g} us for a launch and {events:g} us for CUDA events",
            launch=LAUNCH_US,
            events=EVENTS_US,
        )
    return tr("assuming {launch:g} us for a launch", launch=LAUNCH_US)


def headroom_of(
    case: CaseResult, environment: Environment | None, time_us: float | None = None
) -> Headroom | None:
    """The floor that a case can reach and what is left to it, or None without a roofline.

    `time_us` is the time of the version in question, and by default the candidate's.
    """
    if time_us is None and case.candidate:
        time_us = case.candidate.median_us
    if case.roofline is None or not time_us:
        return None
    work_us = case.roofline.floor_us
    launch_us = LAUNCH_US if environment and environment.on_gpu else 0
    timer_us = EVENTS_US if environment and environment.timer is Timer.EVENTS else 0
    # A time under the assumed floor shows that launches cost less on this card.
    reachable_us = min(max(work_us, launch_us) + timer_us, time_us)
    if case.roofline.lacks_a_peak:
        cause = FloorCause.UNKNOWN
    elif launch_us > work_us:
        cause = FloorCause.LAUNCH
    else:
        cause = FloorCause(case.roofline.bound)
    return Headroom(time_us, max(work_us, reachable_us), cause, work_us)
