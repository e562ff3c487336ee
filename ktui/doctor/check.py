"""What the doctor looks at, and what it can find."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from ktui.language import tr, translatable


class Component(Enum):
    """What the doctor checks, in the order in which it does."""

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
    """How a check came out.

    A warning is for what ktui can do without. What it needs, or what is broken, has failed.
    """

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Check:
    """What was found of one component. The fields' names are those of `ktui doctor --json`."""

    name: Component
    state: Health
    found: str
    remedy: str | None = None


def skipped(component: Component, needed: Component) -> Check:
    """The check of a component that cannot be looked at without `needed`."""
    return Check(component, Health.SKIPPED, tr("needs: {subject}", subject=needed.title))


def absent(component: Component, remedy: str, health: Health = Health.WARNING) -> Check:
    """The check of a component that is not installed."""
    return Check(component, health, tr("not found"), remedy)


def is_healthy(checks: Iterable[Check]) -> bool:
    """Whether no check has failed."""
    return all(check.state is not Health.FAILED for check in checks)
