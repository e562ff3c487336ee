"""CUPTI's activity records, read straight from the library that torch has loaded.

`torch.profiler` gives the same records, but must be stopped and started again to hand them over.
"""

import ctypes
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ktui.model.launch import COPY, FILL, Launch
from ktui.worker.native import mapped_libraries

_MEMCPY, _MEMSET, _KERNEL = 1, 2, 10
_FLUSH_FORCED = 1
_BUFFER_BYTES = 4 << 20

# Kind, start, end, stream, correlation id and name, as cupti_activity.h lays them out. They have
# kept these places from CUpti_ActivityKernel4 to 10, Memcpy4 to 6 and Memset3 to 4.
_KERNEL_FIELDS = struct.Struct("<I12xQQ16xI40xI8xQ")
_COPY_FIELDS = struct.Struct("<I12xQQ8xII")
# A kernel's registers, grid, block, and static and dynamic shared memory.
_LAUNCH_FIELDS = struct.Struct("<6xH44x3i3i2i")
_COPY_NAMES = {_MEMCPY: COPY.encode(), _MEMSET: FILL.encode()}

_SIZE = ctypes.c_size_t
_POINTER = ctypes.c_void_p
_Request = ctypes.CFUNCTYPE(
    None, ctypes.POINTER(_POINTER), ctypes.POINTER(_SIZE), ctypes.POINTER(_SIZE)
)
_Complete = ctypes.CFUNCTYPE(None, _POINTER, ctypes.c_uint32, _POINTER, _SIZE, _SIZE)


class Unavailable(RuntimeError):
    """CUPTI cannot be used here."""


@dataclass(slots=True)
class Activity:
    """A kernel, copy or fill. `order` is the order of launch on the host."""

    order: int
    start_ns: int
    end_ns: int
    stream: int
    name: bytes
    sizes: tuple[int, ...] = ()

    @property
    def launch(self) -> Launch:
        """The activity as a run records it."""
        name = self.name.decode(errors="replace")
        if not self.sizes:
            return Launch(name)
        registers, grid, block = self.sizes[0], self.sizes[1:4], self.sizes[4:7]
        return Launch(name, grid, block, registers, shared_bytes=sum(self.sizes[7:]))


@cache
def recorder() -> "Recorder":
    """Return the process's only recorder, as CUPTI holds one pair of callbacks."""
    return Recorder()


class Recorder:
    """Lends CUPTI its buffers, and reads the activities out of them."""

    def __init__(self) -> None:
        self._library = _library()
        self._buffers: dict[int, Any] = {}
        self._free: list[int] = []
        self._filled: list[tuple[int, int]] = []
        self._callbacks = _Request(self._lend), _Complete(self._take_back)

    def start(self) -> None:
        """Start recording kernels, copies and fills."""
        self._call("cuptiActivityRegisterCallbacks", *self._callbacks)
        for kind in (_KERNEL, _MEMCPY, _MEMSET):
            self._call("cuptiActivityEnable", kind)

    def stop(self) -> None:
        """Stop recording, and drop what has not been drained."""
        for kind in (_KERNEL, _MEMCPY, _MEMSET):
            self._library.cuptiActivityDisable(kind)
        self._library.cuptiActivityFlushAll(_FLUSH_FORCED)
        self._free += (address for address, _ in self._filled)
        self._filled.clear()

    def _call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._library, function)(*arguments):
            text = ctypes.c_char_p()
            self._library.cuptiGetResultString(code, ctypes.byref(text))
            raise Unavailable(f"{function}: {(text.value or b'').decode() or code}")

    def _lend(self, buffer: Any, size: Any, max_records: Any) -> None:
        if not self._free:
            memory = (ctypes.c_uint64 * (_BUFFER_BYTES // 8))()
            self._buffers[ctypes.addressof(memory)] = memory
            self._free.append(ctypes.addressof(memory))
        buffer[0], size[0], max_records[0] = self._free.pop(), _BUFFER_BYTES, 0

    def _take_back(self, context: int, stream: int, buffer: int, size: int, used: int) -> None:
        self._filled.append((buffer, used))

    def drain(self) -> list[Activity]:
        """Everything since the last call, in launch order. The device must be idle."""
        self._call("cuptiActivityFlushAll", _FLUSH_FORCED)
        activities: list[Activity] = []
        while self._filled:
            address, used = self._filled.pop()
            activities += self._parse(address, used)
            self._free.append(address)
        return sorted(activities, key=lambda activity: activity.order)

    def _parse(self, address: int, used: int) -> list[Activity]:
        memory, record, found = self._buffers[address], _POINTER(), []
        arguments = _POINTER(address), _SIZE(used), ctypes.byref(record)
        while self._library.cuptiActivityGetNextRecord(*arguments) == 0:
            offset = (record.value or 0) - address
            kind, start, end, stream, order = _COPY_FIELDS.unpack_from(memory, offset)
            if kind == _KERNEL:
                _, start, end, stream, order, name = _KERNEL_FIELDS.unpack_from(memory, offset)
                sizes = _LAUNCH_FIELDS.unpack_from(memory, offset)
                found.append(Activity(order, start, end, stream, ctypes.string_at(name), sizes))
            elif kind in _COPY_NAMES:
                found.append(Activity(order, start, end, stream, _COPY_NAMES[kind]))
        return found


def _library() -> ctypes.CDLL:
    loaded = (path for path in mapped_libraries() if Path(path).name.startswith("libcupti"))
    try:
        return ctypes.CDLL(next(loaded, "libcupti.so"))
    except OSError as error:
        raise Unavailable(str(error)) from error
