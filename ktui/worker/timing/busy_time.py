"""From a stream of device activities to the time that each call kept the device busy."""

from collections.abc import Container, Iterable, Sequence

from ktui.worker.timing.cupti import Activity

# The idle time that events may count: around a call, and before each kernel or copy in it.
_EVENTS_US, _KERNEL_GAP_US, _COPY_GAP_US = 5, 4, 15
_CLOCKS_DIFFER = 1.02


def split_at(activities: Iterable[Activity], markers: Container[bytes]) -> list[list[Activity]]:
    """What follows each marker, up to the next."""
    spans: list[list[Activity]] = []
    for activity in activities:
        if activity.name in markers:
            spans.append([])
        elif spans:
            spans[-1].append(activity)
    return spans


def busy_us(activities: Iterable[Activity]) -> float:
    """The length of the union: overlap counts once, and waiting for the host not at all."""
    total = reached = 0
    for start, end in sorted((each.start_ns, each.end_ns) for each in activities):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total / 1000


def unseen_us(activities: Sequence[Activity], elapsed_us: float) -> float:
    """How much of the time between two events neither these activities nor their gaps explain."""
    gaps_us = sum(_KERNEL_GAP_US if each.sizes else _COPY_GAP_US for each in activities)
    return max(0, elapsed_us - _CLOCKS_DIFFER * busy_us(activities) - gaps_us - _EVENTS_US)
