"""The device that this worker measures on."""

import os
import platform
import re
import time
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path

import torch

from ktui.cuda.toolkit import architecture_of
from ktui.model.job import Environment

PRECISIONS = {
    torch.float64: "fp64",
    torch.float32: "fp32",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "fp8",
    torch.float8_e5m2: "fp8",
    torch.int8: "int8",
}


@cache
def name() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def on_gpu() -> bool:
    return name() == "cuda"


def architecture() -> str | None:
    """The card's, as nvcc names it."""
    return architecture_of(*torch.cuda.get_device_capability()) if on_gpu() else None


def synchronise() -> None:
    if on_gpu():
        torch.cuda.synchronize()


def allow_interpreter() -> None:
    """Without a GPU, Triton kernels can still be checked."""
    if not on_gpu():
        os.environ["TRITON_INTERPRET"] = "1"


def describe() -> Environment:
    card = torch.cuda.get_device_properties(0) if on_gpu() else None
    uuid = getattr(card, "uuid", None)
    return Environment(
        device=name(),
        name=card.name if card else _processor(),
        python=platform.python_version(),
        torch=str(torch.__version__),
        host=platform.node(),
        triton=_triton_version(),
        cuda=torch.version.cuda if card else None,
        rocm=torch.version.hip if card else None,
        uuid=f"GPU-{uuid}" if uuid else None,
        l2_bytes=card.L2_cache_size if card else 0,
    )


def _processor() -> str:
    model = re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def _triton_version() -> str | None:
    for distribution in ("triton", "pytorch-triton"):
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            continue
    return None


@cache
def measure_peaks(precision: str) -> tuple[float, float | None]:
    """The GB/s of a large copy, and the TFLOP/s of a large matrix product where torch has one."""
    source = torch.empty(1 << 28, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    bandwidth = 2 * source.numel() / _best_seconds(lambda: target.copy_(source)) / 1e9
    dtype = next((each for each, word in PRECISIONS.items() if word == precision), None)
    if dtype is None or dtype.itemsize < 2:
        return bandwidth, None
    size = 8192 // dtype.itemsize
    matrix = torch.randn(size, size, dtype=dtype, device="cuda")
    return bandwidth, 2 * size**3 / _best_seconds(lambda: matrix @ matrix) / 1e12


def _best_seconds(call: Callable[[], object], repeats: int = 8) -> float:
    times = []
    for _ in range(3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / repeats)
    return min(times)
