"""Measuring the peaks of a card that has no datasheet here."""

import time
from collections.abc import Callable
from functools import cache

import torch

from ktui.model.job import MeasuredPeaks
from ktui.worker import device
from ktui.worker.gate.switches import tf32_off


def measure_peaks(precision: str) -> MeasuredPeaks:
    """The GB/s of a large copy, and the TFLOP/s of a large matrix product where torch has one."""
    return MeasuredPeaks(_copy_gb_s(), _product_tflops(precision))


@cache
def _copy_gb_s() -> float:
    source = torch.empty(1 << 28, dtype=torch.uint8, device=device.name())
    target = torch.empty_like(source)
    return 2 * source.numel() / _best_seconds(lambda: target.copy_(source)) / 1e9


@cache
def _product_tflops(precision: str) -> float | None:
    dtypes = {word: dtype for dtype, word in device.PRECISIONS.items()} | {"tf32": torch.float32}
    dtype = dtypes.get(precision)
    if dtype is None or dtype.itemsize < 2:
        return None
    size = 8192 // dtype.itemsize
    matrix = torch.randn(size, size, dtype=dtype, device=device.name())
    # The spec may have turned TF32 on, and leaving this block puts its choice back.
    with tf32_off():
        torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        try:
            seconds = _best_seconds(lambda: matrix @ matrix)
        finally:
            torch.backends.cuda.matmul.allow_tf32 = False
    return 2 * size**3 / seconds / 1e12


def _best_seconds(call: Callable[[], object], repeats: int = 8) -> float:
    times = []
    for _ in range(3):
        device.synchronise()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        device.synchronise()
        times.append((time.perf_counter() - start) / repeats)
    return min(times)
