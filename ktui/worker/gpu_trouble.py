"""Why a machine's GPU is not used, or what ktui cannot do on it, and what to do about that."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from ktui.cuda.advice import advice_for
from ktui.language import tr
from ktui.worker.hardware import Nvidia, find_nvidia

# The oldest driver that runs each major version of CUDA.
_OLDEST_DRIVER = {"11": 450, "12": 525, "13": 580}


@dataclass(frozen=True)
class TorchBuild:
    """The installed torch, and the `cuda` that it was built for. `start_cuda` raises on failure."""

    version: str
    cuda: str | None
    start_cuda: Callable[[], object]


def why_unused(torch: TorchBuild) -> str | None:
    """Explain why torch has no GPU, or return None if the machine has no NVIDIA card."""
    nvidia = find_nvidia()
    if nvidia is None:
        return None
    return tr(
        "This machine's NVIDIA GPU is not used, so kernels run on the CPU. {reason}",
        reason=_obstacle(nvidia, torch) or _failure_to_start(nvidia, torch),
    )


def rocm_limits() -> str:
    """Say what a run on an AMD card goes without."""
    return tr(
        "ktui has never been tried on ROCm. There is no CUPTI, so it times with events. It reads "
        "no clocks, temperature or other processes, and cannot notice the power limit. ncu and "
        "nvcc do not work here, so there are no hardware counters and no CUDA C++ kernels."
    )


def _obstacle(nvidia: Nvidia, torch: TorchBuild) -> str | None:
    """The first of the reasons that show without starting CUDA."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and visible.strip() in ("", "-1"):
        return tr(
            'CUDA_VISIBLE_DEVICES is "{value}", which hides every card. Unset it to use one.',
            value=visible,
        )
    if not nvidia.driver_loaded:
        return tr("NVIDIA's driver is not loaded. Install it, and check that nvidia-smi works.")
    if not nvidia.device_files:
        return tr(
            "A sandbox or container probably hides it, as /dev has no file for it. Run ktui "
            "outside the sandbox, or start the container with --gpus all."
        )
    if not any(os.access(path, os.R_OK | os.W_OK) for path in nvidia.device_files):
        return tr(
            "You may not open {path}. Join the group that owns it, or on a cluster ask the "
            "scheduler for a GPU.",
            path=nvidia.device_files[0],
        )
    if torch.cuda is None:
        return tr(
            "torch {version} is built without CUDA. Install a CUDA build, as pytorch.org shows, "
            "or set python in ktui.toml to an environment that has one.",
            version=torch.version,
        )
    return None


def _failure_to_start(nvidia: Nvidia, torch: TorchBuild) -> str:
    """Start CUDA, which raises the reason that `torch.cuda.is_available` keeps to itself."""
    try:
        torch.start_cuda()
    except Exception as error:
        cause = " ".join(str(error).split())
    else:
        cause = "torch.cuda.is_available() is False"
    if re.search("driver on your system is too old|driver version is insufficient", cause):
        return _old_driver(nvidia, torch)
    if "Found no NVIDIA driver" in cause:
        return tr(
            "torch cannot load the driver's libcuda.so.1. Check LD_LIBRARY_PATH. A container "
            "needs --gpus all, and compute in NVIDIA_DRIVER_CAPABILITIES."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible and re.search("No CUDA GPUs are available|invalid device ordinal", cause):
        return tr(
            'CUDA_VISIBLE_DEVICES is "{value}", which names no card that you can use. Unset it, '
            "or name one that `nvidia-smi -L` lists.",
            value=visible,
        )
    return tr(
        "CUDA does not start ({cause}). {remedy}",
        cause=_gist(cause),
        remedy=advice_for(cause) or tr("Check that nvidia-smi works here."),
    )


def _old_driver(nvidia: Nvidia, torch: TorchBuild) -> str:
    needed = _OLDEST_DRIVER.get(str(torch.cuda).partition(".")[0])
    return tr(
        "The driver ({driver}) is too old for torch {version}, whose CUDA {cuda} needs {needed}. "
        "Upgrade it, or install a torch built for the CUDA version that nvidia-smi shows.",
        driver=nvidia.driver_version or tr("version unknown"),
        version=torch.version,
        cuda=torch.cuda,
        needed=tr("{version} or newer", version=needed) if needed else tr("a newer one"),
    )


def _gist(cause: str) -> str:
    """CUDA's own error where torch quotes it, or else torch's first sentence."""
    if quoted := re.search(r"Error \d+: [^(]+", cause):
        return quoted[0].strip(". ")
    return cause.partition(". ")[0].rstrip(".")
