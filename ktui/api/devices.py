"""The device that runs use, the machine's cards, and sudo."""

from pathlib import Path

from ktui.loop.measure.devices import find_device, kernel_device
from ktui.machine import slurm
from ktui.machine.gpus import choose_gpu, usable_gpus
from ktui.machine.sudo import login as sudo_login
from ktui.model.job import Environment
from ktui.project.config import Kernel, Project, Settings

__all__ = ["ask_device", "choose_gpu", "slurm_partition", "sudo_login", "usable_gpus"]


def ask_device(
    root: Path, project: Project | None = None, kernel: Kernel | None = None
) -> Environment | None:
    """Ask which device a run would use: the kernel's, else the project's, else the machine's.

    This may wait for torch to import. The answer is None where only a run can tell.
    """
    if kernel:
        return kernel_device(kernel)
    return find_device(root, project.settings if project else Settings())


def can_run_on_a_gpu(kernel: Kernel) -> bool:
    """Whether the kernel's runs go to a GPU, or to a cluster that may have one."""
    device = kernel_device(kernel)
    return device is None or device.on_gpu


def slurm_partition(kernel: Kernel) -> str | None:
    """The partition that the kernel's runs go to: empty for the default, None if they run here."""
    if kernel.settings.slurm and slurm.is_used(kernel.settings):
        return kernel.settings.slurm.partition
    return None
