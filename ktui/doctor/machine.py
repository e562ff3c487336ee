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


def check_machine(site: Installation) -> Iterator[Check]:
    for check in (_git, _python, _nvml, _driver, _torch, _gpu, _triton):
        yield check(site)


def _git(site: Installation) -> Check:
    git = shutil.which("git")
    version = git and toolkit.said_by(git, "--version").removeprefix("git version ")
    if not git or not version:
        return absent(Component.GIT, tr("Install git: baselines come from it."), Health.FAILED)
    found = f"{version}, {git}"
    if (
        site.settings.commit
        and not toolkit.reply_to([git, "var", "GIT_AUTHOR_IDENT"], site.root).succeeded
    ):
        remedy = tr("A keep is a commit. Set user.name and user.email with `git config`.")
        return Check(Component.GIT, Health.WARNING, f"{found}, {tr('no author is set')}", remedy)
    return Check(Component.GIT, Health.OK, found)


def _python(site: Installation) -> Check:
    remedy = tr(
        "Activate the environment that has torch, with Python 3.10 or newer, or put "
        'python = "/path/to/python" at the top of ktui.toml.'
    )
    if isinstance(site.interpreter, str):
        return Check(Component.PYTHON, Health.FAILED, _last_line(site.interpreter), remedy)
    found = f"{site.interpreter.version}, {site.python}"
    if toolkit.version_numbers(site.interpreter.version) < _OLDEST_PYTHON:
        return Check(Component.PYTHON, Health.FAILED, found, remedy)
    return Check(Component.PYTHON, Health.OK, found)


def _nvml(site: Installation) -> Check:
    if isinstance(site.driver, Driver):
        return Check(Component.NVML, Health.OK, tr("cards: {count}", count=len(site.driver.cards)))
    is_absent = site.driver.endswith(_NO_DRIVER)
    remedy = advice.advice_for(site.driver) or tr(
        "Runs will lack clocks, temperature and throttling. NVML comes with the driver, and a "
        "container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility."
    )
    return Check(
        Component.NVML, Health.WARNING if is_absent else Health.FAILED, site.driver, remedy
    )


def _driver(site: Installation) -> Check:
    if isinstance(site.driver, Driver):
        cuda = ".".join(map(str, site.driver.cuda))
        found = tr("{version}, for CUDA up to {cuda}", version=site.driver.version, cuda=cuda)
        return Check(Component.DRIVER, Health.OK, found)
    if site.architecture or not site.driver.endswith(_NO_DRIVER):
        return skipped(Component.DRIVER, Component.NVML)
    remedy = tr("If this machine has an NVIDIA card, install its driver. nvidia-smi then lists it.")
    return absent(Component.DRIVER, remedy)


def _torch(site: Installation) -> Check:
    if isinstance(site.interpreter, str):
        return skipped(Component.TORCH, Component.PYTHON)
    if isinstance(site.worker, Worker):
        return Check(Component.TORCH, Health.OK, site.worker.environment.torch)
    reply = site.run_python("import torch")
    cause = site.worker if reply.succeeded else _last_line(reply.text)
    remedy = advice.advice_for(cause) or tr(
        "Run `{python} -m pip install torch`, or name another Python.", python=site.python
    )
    return Check(Component.TORCH, Health.FAILED, cause, remedy)


def _gpu(site: Installation) -> Check:
    if isinstance(site.worker, str):
        return skipped(Component.GPU, Component.TORCH)
    place = site.worker.environment
    if place.rocm:
        found = f"{place.name}, ROCm {place.rocm}"
        return Check(Component.GPU, Health.WARNING, found, place.gpu_trouble)
    if place.on_gpu:
        return Check(Component.GPU, Health.OK, f"{place.name}, {site.architecture}")
    if site.architecture is None and place.gpu_trouble is None:
        found = tr("none, so kernels are checked and timed on the CPU")
        return Check(Component.GPU, Health.WARNING, found, tr(advice.NO_DEVICE))
    # A card that the driver offers should work. One that is hidden may be meant to be.
    state = Health.FAILED if site.architecture else Health.WARNING
    remedy = place.gpu_trouble or tr(advice.NO_DEVICE)
    return Check(Component.GPU, state, tr("torch cannot use it"), remedy)


def _triton(site: Installation) -> Check:
    if isinstance(site.interpreter, str):
        return skipped(Component.TRITON, Component.PYTHON)
    reply = site.run_python("import triton; print(triton.__version__)")
    found = _last_line(reply.text)
    if not reply.succeeded:
        state = Health.WARNING if found.endswith("No module named 'triton'") else Health.FAILED
        remedy = tr("For Triton kernels, run `{python} -m pip install triton`.", python=site.python)
        return Check(Component.TRITON, state, found, remedy)
    # It builds each kernel's launcher as a C extension.
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        found = tr("{version}, without a C compiler", version=found)
        return Check(Component.TRITON, Health.WARNING, found, tr("Install gcc, or set CC."))
    if not Path(site.interpreter.headers, "Python.h").exists():
        found = tr("{version}, without Python.h", version=found)
        return Check(Component.TRITON, Health.WARNING, found, tr(advice.INSTALL_PYTHON_HEADERS))
    return Check(Component.TRITON, Health.OK, found)


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]
