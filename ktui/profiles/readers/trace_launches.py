"""How a trace's kernels were launched: from a graph or not, and beside what else."""

import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from ktui.model.profile import ProfiledKernel
from ktui.model.text import one_line
from ktui.profiles.metrics import FILLED, FROM_GRAPH, OVERLAPPED
from ktui.profiles.timeline import Overlap, Timeline

TraceEvent = dict[str, Any]

_LAUNCH = re.compile(r"(?:cuda|cu|hip)(?P<graph>Graph)?(?:Ext)?(?:Module)?Launch")


def amount(value: Any) -> float | None:
    """A trace's value as a number that is finite and not negative, if it is one."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < math.inf else None


def arguments_of(event: TraceEvent) -> TraceEvent:
    """An event's `args`, which are empty if they are missing or damaged."""
    arguments = event.get("args")
    return arguments if isinstance(arguments, dict) else {}


class TraceLaunches:
    """Takes in a trace's events in any order. A kernel and its call share a correlation id."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._timelines: defaultdict[str, Timeline[str]] = defaultdict(Timeline)
        self._correlations: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._has_calls = False
        self._graph_calls: set[float | None] = set()
        self._graph_nodes: Counter[str] = Counter()
        self._overlaps: defaultdict[str, Overlap] = defaultdict(Overlap)

    def add_call(self, event: TraceEvent) -> None:
        """Take in an event of the host's."""
        if not (call := _LAUNCH.match(str(event.get("name")))):
            return
        self._has_calls = True
        if call["graph"]:
            self._graph_calls.add(amount(arguments_of(event).get("correlation")))

    def add_kernel(self, name: str, event: TraceEvent) -> None:
        """Take in a kernel's event."""
        if name not in self._names:
            self._names[name] = one_line(name)
        name, launch = self._names[name], arguments_of(event)
        if amount(launch.get("graph id")) or amount(launch.get("graph node id")):
            self._graph_nodes[name] += 1
        elif (correlation := amount(launch.get("correlation"))) is not None:
            self._correlations[name].append(correlation)
        start_us, time_us = amount(event.get("ts")), amount(event.get("dur"))
        if start_us is not None and time_us:
            device = str(launch.get("device", event.get("pid")))
            stream = str(launch.get("stream", event.get("tid")))
            self._timelines[device].add(name, stream, start_us, time_us, _blocks(launch))

    def finish(self, multiprocessors_of: Callable[[str], float | None]) -> None:
        """Work out the overlaps, once every event is in."""
        for device, timeline in self._timelines.items():
            for name, overlap in timeline.overlaps(multiprocessors_of(device) or 1).items():
                self._overlaps[name].shared_us += overlap.shared_us
                self._overlaps[name].filled_us += overlap.filled_us

    def counters(self, kernel: ProfiledKernel) -> dict[str, float]:
        """The percentages of all the kernel's launches, and of all their time."""
        by_calls = sum(each in self._graph_calls for each in self._correlations[kernel.name])
        from_graphs = self._graph_nodes[kernel.name] + by_calls
        counters = {}
        if from_graphs or self._has_calls:
            counters[FROM_GRAPH] = _percent(from_graphs, kernel.launches)
        if kernel.total_us and self._timelines:
            overlap = self._overlaps[kernel.name]
            counters[OVERLAPPED] = _percent(overlap.shared_us, kernel.total_us)
            counters[FILLED] = _percent(overlap.filled_us, kernel.total_us)
        return counters


def _blocks(launch: TraceEvent) -> float:
    match launch.get("grid"):
        case [int(x), int(y), int(z)] if 0 < x * y * z < 2**63:
            return x * y * z
    return math.inf


def _percent(part: float, whole: float) -> float:
    return round(min(100.0, 100 * part / whole), 3)
