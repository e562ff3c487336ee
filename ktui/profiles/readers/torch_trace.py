"""The PyTorch profiler's Chrome trace, from CUDA or ROCm."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.profiles.readers import lookalikes
from ktui.profiles.readers.json_stream import Damaged, JsonStream
from ktui.profiles.readers.kernel_totals import KernelTotals, dimensions, size_counters
from ktui.profiles.readers.trace_launches import TraceEvent, TraceLaunches, amount, arguments_of

_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_EVENT_START = re.compile(r'\{\s*"ph"')
_KERNEL_CATEGORY = re.compile(r'"cat"\s*:\s*"[kK]ernel"')

# "est. achieved occupancy %" is left out: it is a guess, and 0 where the guess fails.
_LAUNCH_IDS = {
    "registers per thread": "launch__registers_per_thread",
    "shared memory": "launch__shared_mem_per_block",
}
_DEVICE_IDS = {
    "numSms": "launch__sm_count",
    "computeMajor": "device__attribute_compute_capability_major",
    "computeMinor": "device__attribute_compute_capability_minor",
    "warpSize": "device__attribute_warp_size",
    "maxThreadsPerMultiprocessor": "device__attribute_max_threads_per_multiprocessor",
    "regsPerMultiprocessor": "device__attribute_max_registers_per_multiprocessor",
    "sharedMemPerMultiprocessor": "device__attribute_max_shared_memory_per_multiprocessor",
}


def may_be_trace(start: str) -> bool:
    """Whether text that starts so is JSON of a trace's shape."""
    return bool(_START.match(start))


def read(path: Path, chunks: Iterator[str]) -> Profile | None:
    """Read a trace. None if it is not one after all: a program may print JSON above a table."""
    trace = _Trace(JsonStream(path, chunks))
    try:
        trace.read()
    except Damaged:
        if trace.is_trace and (trace.totals or not trace.is_from_rocprof):
            raise
    if trace.is_from_rocprof and not trace.totals:
        raise InputError(tr(lookalikes.FROM_ROCPROF, path=path))
    if not trace.is_trace:
        return None
    if not trace.totals:
        raise InputError(
            tr(
                "{path} is a trace without GPU kernels. Record it with ProfilerActivity.CUDA, "
                "or for Ascend use kernel_details.csv.",
                path=path,
            )
        )
    return trace.profile()


class _Trace:
    def __init__(self, stream: JsonStream) -> None:
        self.is_trace = self.is_from_rocprof = False
        self.totals: KernelTotals[TraceEvent] = KernelTotals()
        self._launches = TraceLaunches()
        self._stream = stream
        self._devices: list[TraceEvent] = []
        self._first_launch: TraceEvent | None = None
        self._skipped = 0

    def read(self) -> None:
        if self._stream.take("["):
            # The format lets a bare list go unclosed.
            self._read_events()
        while not self.is_from_rocprof and self._stream.take("{"):
            self._read_object()

    def profile(self) -> Profile:
        name = self._device(self._first_launch or {}).get("name")
        device = name if isinstance(name, str) else None
        self._launches.finish(self._multiprocessors)
        notes = []
        if self._skipped:
            notes.append(
                tr("Damaged events, none of them a kernel, were skipped: {n}.", n=self._skipped)
            )
        return self.totals.profile(Format.TORCH, self._describe, device, notes)

    def _read_object(self) -> None:
        stream = self._stream
        while not stream.take("}"):
            key = stream.value()
            if key == lookalikes.ROCPROFV3_KEY:
                self.is_from_rocprof = True
                return
            if key == "traceEvents" and stream.take("["):
                self.is_trace = True
                self._read_events()
                if not stream.take("]"):
                    raise stream.damage()
            elif key != "deviceProperties":
                stream.skip_value()
            elif isinstance(devices := stream.value(), list):
                self._devices = [device for device in devices if isinstance(device, dict)]

    def _read_events(self) -> None:
        while self._stream.peek() not in ("]", ""):
            try:
                event = self._stream.value()
            except Damaged:
                # Some releases do not escape the quotes and backslashes in Python's names.
                skipped = self._stream.skip_to(_EVENT_START) if self.is_trace else None
                if skipped is None or _KERNEL_CATEGORY.search(skipped):
                    raise
                self._skipped += 1
                continue
            if isinstance(event, dict) and "ph" in event:
                self.is_trace = True
                if event["ph"] == "X" and str(event.get("cat")).strip().lower() == "kernel":
                    self._add(event)
                elif event["ph"] == "X":
                    self._launches.add_call(event)
                elif event["ph"] == "M" and lookalikes.is_rocprof_label(event):
                    self.is_from_rocprof = True

    def _add(self, event: TraceEvent) -> None:
        name, launch = str(event.get("name") or "?"), arguments_of(event)
        self._first_launch = self._first_launch or launch
        self.totals.add(name, launch, amount(event.get("dur")))
        self._launches.add_kernel(name, event)

    def _multiprocessors(self, device_id: str) -> float | None:
        return amount(self._device({"device": device_id}).get("numSms"))

    def _device(self, launch: TraceEvent) -> TraceEvent:
        wanted = str(launch.get("device"))
        used = (device for device in self._devices if str(device.get("id")) == wanted)
        return next(used, self._devices[0] if self._devices else {})

    def _describe(self, kernel: ProfiledKernel, launch: TraceEvent) -> ProfiledKernel:
        grid, block = (dimensions(str(launch.get(key))) for key in ("grid", "block"))
        device = self._device(launch)
        values = {
            **{id_: device.get(key) for key, id_ in _DEVICE_IDS.items()},
            **{id_: launch.get(key) for key, id_ in _LAUNCH_IDS.items()},
            **size_counters(grid, block),
        }
        numbers = {id_: amount(value) for id_, value in values.items()}
        counters = {id_: number for id_, number in numbers.items() if number is not None}
        counters |= self._launches.counters(kernel)
        return replace(kernel, grid=grid, block=block, counters=counters)
