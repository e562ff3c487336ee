"""The most memory that some work holds at once, as torch's allocator sees it."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch._C._profiler import ProfilerConfig, ProfilerState, _ExperimentalConfig

from ktui.worker import device


def peak_bytes(work: Callable[[], object]) -> int | None:
    """Return the peak above what was in use before, or None if the allocator keeps no count."""
    return _peak_on_gpu(work) if device.on_gpu() else _peak_on_cpu(work)


def _peak_on_gpu(work: Callable[[], object]) -> int | None:
    if torch.cuda.get_allocator_backend() != "native":
        return None
    torch.cuda.reset_peak_memory_stats()
    before = _requested()["current"]
    work()
    return _requested()["peak"] - before


def _requested() -> dict[str, int]:
    """What was asked for. The size of the blocks that were handed out depends on the past."""
    counts: dict[str, int] = torch.cuda.memory_stats_as_nested_dict()["requested_bytes"]["all"]
    return counts


def _peak_on_cpu(work: Callable[[], object]) -> int:
    # The legacy profiler, as the newer one prints among the kernel's output.
    profiler: Any = torch.autograd
    profile_memory = (False, True, False, False, False)
    config = ProfilerConfig(ProfilerState.CPU, *profile_memory, _ExperimentalConfig())
    profiler._enable_profiler_legacy(config)
    try:
        work()
    finally:
        threads = profiler._disable_profiler_legacy()
    events = (event for thread in threads for event in thread if event.kind() == "memory_alloc")
    return max(accumulate((event.cpu_memory_usage() for event in events), initial=0))
