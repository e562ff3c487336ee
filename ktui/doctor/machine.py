"""Checks of git, the worker's Python and its packages, the driver and the card."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ktui.cuda import advice, toolkit
from ktui.doctor.check import Check, Component, Health, absent, skipped
from ktui.doctor.installation import Installation, Worker
from ktui.language import tr
from ktui.machine.telemetry import Driver

_OLDEST_PYTHON = (3, 10)
_NO_DRIVER = ("Shared Library Not Found", "Driver Not Loaded")


def check_machine(installation: Installation) -> Iterator[Check]:
    """Check each of them, in the order of `Component`."""
    for check in (_git, _python, _nvml, _driver, _torch, _gpu, _triton):
        yield check(installation)


def _git(installation: Installation) -> Check:
    git = shutil.which("git")
    version = toolkit.said_by(git, "--version").removeprefix("git version ") if git else ""
    if not git or not version:
        return absent(Component.GIT, tr("Install git: baselines come from it."), Health.FAILED)
    found = f"{version}, {git}"
    if installation.settings.commit and not _knows_author(git, installation.root):
        remedy = tr("A keep is a commit. Set user.name and user.email with `git config`.")
        return Check(Component.GIT, Health.WARNING, f"{found}, {tr('no author is set')}", remedy)
    return Check(Component.GIT, Health.OK, found)


def _knows_author(git: str, root: Path) -> bool:
    return toolkit.reply_to([git, "var", "GIT_AUTHOR_IDENT"], root).succeeded


def _python(installation: Installation) -> Check:
    remedy = tr(
        "Activate the environment that has torch, with Python 3.10 or newer, or put "
        'python = "/path/to/python" at the top of ktui.toml.'
    )
    if isinstance(installation.interpreter, str):
        return Check(Component.PYTHON, Health.FAILED, _last_line(installation.interpreter), remedy)
    found = f"{installation.interpreter.version}, {installation.python}"
    if toolkit.version_numbers(installation.interpreter.version) < _OLDEST_PYTHON:
        return Check(Component.PYTHON, Health.FAILED, found, remedy)
    return Check(Component.PYTHON, Health.OK, found)


def _nvml(installation: Installation) -> Check:
    driver = installation.driver
    if isinstance(driver, Driver):
        return Check(Component.NVML, Health.OK, tr("cards: {count}", count=len(driver.cards)))
    health = Health.WARNING if driver.endswith(_NO_DRIVER) else Health.FAILED
    remedy = advice.advice_for(driver) or tr(
        "Runs will lack clocks, temperature and throttling. NVML comes with the driver, and a "
        "container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility."
    )
    return Check(Component.NVML, health, driver, remedy)


def _driver(installation: Installation) -> Check:
    if isinstance(installation.driver, Driver):
        cuda = ".".join(map(str, installation.driver.cuda))
        found = tr(
            "{version}, for CUDA up to {cuda}", version=installation.driver.version, cuda=cuda
        )
        return Check(Component.DRIVER, Health.OK, found)
    if installation.architecture or not installation.driver.endswith(_NO_DRIVER):
        return skipped(Component.DRIVER, Component.NVML)
    remedy = tr("If this machine has an NVIDIA card, install its driver. nvidia-smi then lists it.")
    return absent(Component.DRIVER, remedy)


def _torch(installation: Installation) -> Check:
    if isinstance(installation.interpreter, str):
        return skipped(Component.TORCH, Component.PYTHON)
    if isinstance(installation.worker, Worker):
        return Check(Component.TORCH, Health.OK, installation.worker.environment.torch)
    reply = installation.run_python("import torch")
    cause = installation.worker if reply.succeeded else _last_line(reply.text)
    remedy = advice.advice_for(cause) or tr(
        "Run `{python} -m pip install torch`, or name another Python.", python=installation.python
    )
    return Check(Component.TORCH, Health.FAILED, cause, remedy)


def _gpu(installation: Installation) -> Check:
    if isinstance(installation.worker, str):
        return skipped(Component.GPU, Component.TORCH)
    environment = installation.worker.environment
    if environment.rocm:
        found = f"{environment.name}, ROCm {environment.rocm}"
        return Check(Component.GPU, Health.WARNING, found, environment.gpu_trouble)
    if environment.on_gpu:
        return Check(Component.GPU, Health.OK, f"{environment.name}, {installation.architecture}")
    if installation.architecture is None and environment.gpu_trouble is None:
        found = tr("none, so kernels are checked and timed on the CPU")
        return Check(Component.GPU, Health.WARNING, found, tr(advice.NO_DEVICE))
    # A card that the driver offers should work. One that is hidden may be meant to be.
    health = Health.FAILED if installation.architecture else Health.WARNING
    remedy = environment.gpu_trouble or tr(advice.NO_DEVICE)
    return Check(Component.GPU, health, tr("torch cannot use it"), remedy)


def _triton(installation: Installation) -> Check:
    if isinstance(installation.interpreter, str):
        return skipped(Component.TRITON, Component.PYTHON)
    reply = installation.run_python("import triton; print(triton.__version__)")
    found = _last_line(reply.text)
    if not reply.succeeded:
        health = Health.WARNING if found.endswith("No module named 'triton'") else Health.FAILED
        remedy = tr(
            "For Triton kernels, run `{python} -m pip install triton`.", python=installation.python
        )
        return Check(Component.TRITON, health, found, remedy)
    # It builds each kernel's launcher as a C extension.
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        found = tr("{version}, without a C compiler", version=found)
        return Check(Component.TRITON, Health.WARNING, found, tr("Install gcc, or set CC."))
    if not Path(installation.interpreter.headers, "Python.h").exists():
        found = tr("{version}, without Python.h", version=found)
        return Check(Component.TRITON, Health.WARNING, found, tr(advice.INSTALL_PYTHON_HEADERS))
    return Check(Component.TRITON, Health.OK, found)


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]
