"""Telling other people's processes on a card from a run's own workers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Processes:
    """The ids in NVML's three lists. One process can be in several."""

    compute: Sequence[int]
    mps_clients: Sequence[int]
    graphics: Sequence[int]


def others_computing(listed: Processes, workers: Collection[int]) -> int | None:
    """Count the compute processes that are not ours, or return None if the lists hide some.

    One that also draws, as a browser does, belongs to the desktop and is not counted here.
    """
    if not listed.compute and not listed.mps_clients:
        return None  # Our workers are on the card, so a list that hid nothing would have them.
    direct = [pid for pid in listed.compute if pid not in listed.mps_clients]
    pids = [pid for pid in (*direct, *listed.mps_clients) if pid not in listed.graphics]
    if any(pid in workers for pid in (*listed.compute, *listed.mps_clients)):
        count = len(set(pids).difference(workers))
    else:
        # In a container the ids are the host's, and each worker has one of them.
        count = len(pids) - len(workers)
    if listed.mps_clients and any(pid not in workers for pid in direct):
        count -= 1  # The MPS server only does its clients' work, and they are counted.
    return max(0, count)


def others_drawing(listed: Processes, workers: Collection[int]) -> int:
    """Count the graphics processes that are not ours."""
    return len(set(listed.graphics).difference(workers))
