"""Checks of git, the worker's Python and its packages, the driver and the card."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ktui.cuda import advice, toolkit
from ktui.doctor.check import Check, State, Subject, absent, skipped
from ktui.doctor.site import Site, Worker
from ktui.language import tr
from ktui.runs.telemetry import Driver

_OLDEST_PYTHON = (3, 10)
_NO_DRIVER = ("Shared Library Not Found", "Driver Not Loaded")


def check_machine(site: Site) -> Iterator[Check]:
    for check in (_git, _python, _nvml, _driver, _torch, _gpu, _triton):
        yield check(site)


def _git(site: Site) -> Check:
    git = shutil.which("git")
    version = git and toolkit.said_by(git, "--version").removeprefix("git version ")
    if not git or not version:
        return absent(Subject.GIT, tr("Install git: baselines come from it."), State.FAILED)
    found = f"{version}, {git}"
    if (
        site.settings.commit
        and not toolkit.reply_to([git, "var", "GIT_AUTHOR_IDENT"], site.root).succeeded
    ):
        remedy = tr("A keep is a commit. Set user.name and user.email with `git config`.")
        return Check(Subject.GIT, State.WARNING, f"{found}, {tr('no author is set')}", remedy)
    return Check(Subject.GIT, State.OK, found)


def _python(site: Site) -> Check:
    remedy = tr(
        "Activate the environment that has torch, with Python 3.10 or newer, or put "
        'python = "/path/to/python" at the top of ktui.toml.'
    )
    if isinstance(site.interpreter, str):
        return Check(Subject.PYTHON, State.FAILED, _last_line(site.interpreter), remedy)
    found = f"{site.interpreter.version}, {site.python}"
    if toolkit.version_numbers(site.interpreter.version) < _OLDEST_PYTHON:
        return Check(Subject.PYTHON, State.FAILED, found, remedy)
    return Check(Subject.PYTHON, State.OK, found)


def _nvml(site: Site) -> Check:
    if isinstance(site.driver, Driver):
        return Check(Subject.NVML, State.OK, tr("cards: {count}", count=len(site.driver.cards)))
    is_absent = site.driver.endswith(_NO_DRIVER)
    remedy = advice.advice_for(site.driver) or tr(
        "Runs will lack clocks, temperature and throttling. NVML comes with the driver, and a "
        "container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility."
    )
    return Check(Subject.NVML, State.WARNING if is_absent else State.FAILED, site.driver, remedy)


def _driver(site: Site) -> Check:
    if isinstance(site.driver, Driver):
        cuda = ".".join(map(str, site.driver.cuda))
        found = tr("{version}, for CUDA up to {cuda}", version=site.driver.version, cuda=cuda)
        return Check(Subject.DRIVER, State.OK, found)
    if site.architecture or not site.driver.endswith(_NO_DRIVER):
        return skipped(Subject.DRIVER, Subject.NVML)
    remedy = tr("If this machine has an NVIDIA card, install its driver. nvidia-smi then lists it.")
    return absent(Subject.DRIVER, remedy)


def _torch(site: Site) -> Check:
    if isinstance(site.interpreter, str):
        return skipped(Subject.TORCH, Subject.PYTHON)
    if isinstance(site.worker, Worker):
        return Check(Subject.TORCH, State.OK, site.worker.environment.torch)
    reply = site.run_python("import torch")
    cause = site.worker if reply.succeeded else _last_line(reply.text)
    remedy = advice.advice_for(cause) or tr(
        "Run `{python} -m pip install torch`, or name another Python.", python=site.python
    )
    return Check(Subject.TORCH, State.FAILED, cause, remedy)


def _gpu(site: Site) -> Check:
    if isinstance(site.worker, str):
        return skipped(Subject.GPU, Subject.TORCH)
    place = site.worker.environment
    if place.rocm:
        found = f"{place.name}, ROCm {place.rocm}"
        return Check(Subject.GPU, State.WARNING, found, place.gpu_trouble)
    if place.on_gpu:
        return Check(Subject.GPU, State.OK, f"{place.name}, {site.architecture}")
    if site.architecture is None and place.gpu_trouble is None:
        found = tr("none, so kernels are checked and timed on the CPU")
        return Check(Subject.GPU, State.WARNING, found, tr(advice.NO_DEVICE))
    # A card that the driver offers should work. One that is hidden may be meant to be.
    state = State.FAILED if site.architecture else State.WARNING
    remedy = place.gpu_trouble or tr(advice.NO_DEVICE)
    return Check(Subject.GPU, state, tr("torch cannot use it"), remedy)


def _triton(site: Site) -> Check:
    if isinstance(site.interpreter, str):
        return skipped(Subject.TRITON, Subject.PYTHON)
    reply = site.run_python("import triton; print(triton.__version__)")
    found = _last_line(reply.text)
    if not reply.succeeded:
        state = State.WARNING if found.endswith("No module named 'triton'") else State.FAILED
        remedy = tr("For Triton kernels, run `{python} -m pip install triton`.", python=site.python)
        return Check(Subject.TRITON, state, found, remedy)
    # It builds each kernel's launcher as a C extension.
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        found = tr("{version}, without a C compiler", version=found)
        return Check(Subject.TRITON, State.WARNING, found, tr("Install gcc, or set CC."))
    if not Path(site.interpreter.headers, "Python.h").exists():
        found = tr("{version}, without Python.h", version=found)
        return Check(Subject.TRITON, State.WARNING, found, tr(advice.INSTALL_PYTHON_HEADERS))
    return Check(Subject.TRITON, State.OK, found)


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]
