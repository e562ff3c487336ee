"""Checks of Nsight Compute, its permission to read counters, and Nsight Systems."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from ktui.cuda import advice, toolkit
from ktui.doctor.check import Check, Component, Health, absent, skipped
from ktui.doctor.installation import Installation, Worker
from ktui.language import tr
from ktui.model.text import one_line
from ktui.profiles.readers.ncu_report import find_ncu
from ktui.runs.backends.spare import caller_environment

_COUNTER = "sm__cycles_elapsed.avg"
_SHOWN_CHARACTERS = 300
_ONE_LAUNCH = "import torch; torch.ones(1, device='cuda').cpu()"


def check_profilers(installation: Installation, scratch: Path) -> Iterator[Check]:
    """Check ncu, its permission and nsys. `scratch` may hold the CUDA program that was built."""
    ncu = find_ncu()
    remedy = tr("For hardware counters, install Nsight Compute, and put ncu on the PATH.")
    installed = _installed(Component.NCU, ncu, remedy)
    yield installed
    if ncu and installed.state is Health.OK:
        yield _permission(installation, ncu, scratch)
    else:
        yield skipped(Component.NCU_PERMISSION, Component.NCU)
    remedy = tr(
        "For kernel times without replay, install Nsight Systems, and put nsys on the PATH."
    )
    yield _installed(Component.NSYS, shutil.which("nsys"), remedy)


def _installed(component: Component, path: str | None, remedy: str) -> Check:
    if path is None:
        return absent(component, remedy)
    reply = toolkit.reply_to([path, "--version"])
    if not reply.succeeded:
        return Check(component, Health.FAILED, one_line(reply.text)[-_SHOWN_CHARACTERS:], remedy)
    version = re.search(r"\d+\.\d+[\d.]*", reply.text)
    return Check(component, Health.OK, f"{version[0]}, {path}" if version else path)


def _permission(installation: Installation, ncu: str, scratch: Path) -> Check:
    """Try to read a counter. Nothing else tells: driver, user and container all have a say."""
    component, program = Component.NCU_PERMISSION, scratch / Component.CUDA_PROGRAM.value
    if installation.architecture and program.exists():
        target = [str(program)]
    elif isinstance(installation.worker, Worker) and installation.worker.architecture:
        target = [installation.python, "-c", _ONE_LAUNCH]
    else:
        return skipped(component, Component.GPU)
    command = [ncu, "--clock-control", "none", "--metrics", _COUNTER, "--launch-count", "1"]
    said = toolkit.reply_to([*command, *target], scratch, caller_environment()).text
    if re.search(rf"(?m)^ *{_COUNTER} .*\d", said):
        return Check(component, Health.OK, tr("it read a counter"))
    if "ERR_NVGPUCTRPERM" in said:
        remedy = f"{tr(advice.ALLOW_COUNTERS)} {tr('If you have sudo, collect with --sudo.')}"
        return Check(component, Health.WARNING, "ERR_NVGPUCTRPERM", remedy)
    remedy = advice.advice_for(said) or tr(
        "Profiles will come from the PyTorch profiler. ncu needs a version that knows this card "
        "and driver, and no other profiler, such as DCGM, on the card."
    )
    lines = (line for line in said.splitlines() if "==PROF==" not in line)
    return Check(component, Health.WARNING, one_line(" ".join(lines))[:_SHOWN_CHARACTERS], remedy)
