"""For how long each kernel shared its device with the kernels of other streams."""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)

# A device counts as full from this share of its multiprocessors.
_FULL = 0.8


@dataclass(slots=True)
class Overlap:
    """The time in which other streams' kernels ran too."""

    shared_us: float = 0
    filled_us: float = 0
    """The part of that in which they all had, together, a block for most multiprocessors."""


class _Edge(NamedTuple):
    """A launch's start or end. At one time, ends sort first."""

    time_us: float
    is_start: bool
    stream: int
    launch: int


class _Stream(Generic[T]):
    """One stream's launches, as arrays since there may be millions."""

    def __init__(self) -> None:
        self.keys: list[T] = []
        self.starts_us, self.ends_us, self.blocks = array("d"), array("d"), array("d")

    def edges(self, number: int) -> Iterator[_Edge]:
        """Its launches one after another. Clocks round, so each starts after the one before."""
        free_from_us = -inf
        for launch in array("L", sorted(range(len(self.keys)), key=self.starts_us.__getitem__)):
            start_us, end_us = max(self.starts_us[launch], free_from_us), self.ends_us[launch]
            if end_us > start_us:
                yield _Edge(start_us, True, number, launch)
                yield _Edge(end_us, False, number, launch)
                free_from_us = end_us


class Timeline(Generic[T]):
    """One device's launches, in any order. Overlaps are summed by the launches' keys."""

    def __init__(self) -> None:
        self._streams: defaultdict[str, _Stream[T]] = defaultdict(_Stream)

    def add(
        self, key: T, stream: str, start_us: float, time_us: float, blocks: float = inf
    ) -> None:
        """Note a launch. One whose grid is not known is taken to fill the device."""
        launches = self._streams[stream]
        launches.keys.append(key)
        launches.starts_us.append(start_us)
        launches.ends_us.append(start_us + time_us)
        launches.blocks.append(blocks)

    def overlaps(self, multiprocessors: float = 1) -> dict[T, Overlap]:
        """The overlap of each key that has any."""
        streams = list(self._streams.values())
        if len(streams) < 2:
            return {}
        found: defaultdict[T, Overlap] = defaultdict(Overlap)
        # The device's running totals, and what they were when each running launch started.
        shared_us = filled_us = busy = 0.0
        at_start: dict[int, tuple[float, float]] = {}
        before_us = 0.0
        for edge in heapq.merge(*(each.edges(number) for number, each in enumerate(streams))):
            if len(at_start) > 1:
                shared_us += edge.time_us - before_us
                if busy >= _FULL * multiprocessors:
                    filled_us += edge.time_us - before_us
            before_us = edge.time_us
            stream = streams[edge.stream]
            taken = min(stream.blocks[edge.launch], multiprocessors)
            if edge.is_start:
                at_start[edge.stream] = shared_us, filled_us
                busy += taken
                continue
            shared_before_us, filled_before_us = at_start.pop(edge.stream)
            busy -= taken
            if shared_us > shared_before_us:
                overlap = found[stream.keys[edge.launch]]
                overlap.shared_us += shared_us - shared_before_us
                overlap.filled_us += filled_us - filled_before_us
        return dict(found)
