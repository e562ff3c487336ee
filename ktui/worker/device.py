"""The device that this worker measures on."""

import os
import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ktui.cuda.toolkit import architecture_of, version_numbers
from ktui.model.job import Environment
from ktui.worker.gpu_trouble import TorchBuild, rocm_limits, why_unused

# A card's UUID and L2 size came in 2.5. This is checked on import, as an older torch may also
# lack what the worker's modules name as they load.
if version_numbers(torch.__version__)[:2] < (2, 5):
    raise ImportError(f"ktui needs torch 2.5 or newer, and this is {torch.__version__}")

_MOST_SPARE_BYTES = 4 << 30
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
    """Return `cuda` if torch has a GPU, and else `cpu`."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def on_gpu() -> bool:
    """Whether kernels run on a GPU."""
    return name() == "cuda"


def architecture() -> str | None:
    """Return the card's architecture as nvcc names it, or None without an NVIDIA card."""
    if not on_gpu() or torch.version.hip:
        return None
    return architecture_of(*torch.cuda.get_device_capability())


def synchronise() -> None:
    """Wait for all the device's work."""
    if on_gpu():
        torch.cuda.synchronize()


def is_usable() -> bool:
    """Whether the device still works. After a bad access, CUDA fails every call of the process."""
    try:
        synchronise()
    except RuntimeError:
        return False
    return True


def spare_bytes() -> int:
    """Return how much memory a worker that waits for a run may fill with answers."""
    if not on_gpu():
        return _MOST_SPARE_BYTES // 4
    return min(torch.cuda.mem_get_info()[0] // 8, _MOST_SPARE_BYTES)


def allow_interpreter() -> None:
    """Turn Triton's interpreter on if there is no GPU, so that its kernels can still be checked."""
    if not on_gpu():
        os.environ["TRITON_INTERPRET"] = "1"


def describe() -> Environment:
    """Name the device and the versions, and say why if a GPU is here and cannot be used in full."""
    card = torch.cuda.get_device_properties(0) if on_gpu() else None
    return Environment(
        device=name(),
        name=card.name if card else _processor(),
        python=platform.python_version(),
        torch=str(torch.__version__),
        host=platform.node(),
        triton=_triton_version(),
        cuda=torch.version.cuda if card else None,
        rocm=torch.version.hip if card else None,
        uuid=_uuid(card) if card else None,
        l2_bytes=card.L2_cache_size if card else 0,
        gpu_trouble=_gpu_trouble(),
    )


def _uuid(card: Any) -> str | None:
    """The UUID as NVML writes it. torch leaves out the prefix that tells a slice from a card."""
    uuid = getattr(card, "uuid", None)
    if not uuid:
        return None
    is_slice = " MIG " in card.name or os.environ.get("CUDA_VISIBLE_DEVICES", "").startswith("MIG-")
    return f"MIG-{uuid}" if is_slice else f"GPU-{uuid}"


def _gpu_trouble() -> str | None:
    if on_gpu():
        return rocm_limits() if torch.version.hip else None
    return why_unused(TorchBuild(str(torch.__version__), torch.version.cuda, torch.cuda.init))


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
