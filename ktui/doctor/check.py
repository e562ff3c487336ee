"""What the doctor looks at, and what it can find."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from ktui.language import tr, translatable


class Component(Enum):
    """In the order in which they are checked."""

    GIT = "git"
    PYTHON = "python"
    NVML = "nvml"
    DRIVER = "driver"
    TORCH = "torch"
    GPU = "gpu"
    TRITON = "triton"
    NVCC = "nvcc"
    HOST_COMPILER = "host-compiler"
    LIBCUDACXX = "libcudacxx"
    CUTLASS = "cutlass"
    CUDA_PROGRAM = "cuda-program"
    CUTE_PROGRAM = "cute-program"
    NCU = "ncu"
    NCU_PERMISSION = "ncu-permission"
    NSYS = "nsys"

    @property
    def title(self) -> str:
        return tr(_TITLES.get(self, self.value))


_TITLES = {
    Component.PYTHON: translatable("worker's Python"),
    Component.NVML: "NVML",
    Component.DRIVER: translatable("NVIDIA driver"),
    Component.GPU: "GPU",
    Component.TRITON: "Triton",
    Component.HOST_COMPILER: translatable("host compiler"),
    Component.LIBCUDACXX: "libcu++",
    Component.CUTLASS: "CUTLASS",
    Component.CUDA_PROGRAM: translatable("CUDA program"),
    Component.CUTE_PROGRAM: translatable("CuTe program"),
    Component.NCU_PERMISSION: translatable("ncu permission"),
}


class Health(Enum):
    """A warning is for what ktui can do without. What it needs, or what is broken, has failed."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Check:
    name: Component
    state: Health
    found: str
    remedy: str | None = None


def skipped(subject: Component, needed: Component) -> Check:
    return Check(subject, Health.SKIPPED, tr("needs: {subject}", subject=needed.title))


def absent(subject: Component, remedy: str, state: Health = Health.WARNING) -> Check:
    return Check(subject, state, tr("not found"), remedy)


def is_healthy(checks: Iterable[Check]) -> bool:
    return all(check.state is not Health.FAILED for check in checks)
