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
_ONE_LAUNCH = "import torch; torch.ones(1, device='cuda').cpu()"


def check_profilers(site: Installation, scratch: Path) -> Iterator[Check]:
    ncu = find_ncu()
    remedy = tr("For hardware counters, install Nsight Compute, and put ncu on the PATH.")
    yield (installed := _installed(Component.NCU, ncu, remedy))
    if ncu and installed.state is Health.OK:
        yield _permission(site, ncu, scratch)
    else:
        yield skipped(Component.NCU_PERMISSION, Component.NCU)
    remedy = tr(
        "For kernel times without replay, install Nsight Systems, and put nsys on the PATH."
    )
    yield _installed(Component.NSYS, shutil.which("nsys"), remedy)


def _installed(subject: Component, path: str | None, remedy: str) -> Check:
    if path is None:
        return absent(subject, remedy)
    reply = toolkit.reply_to([path, "--version"])
    if not reply.succeeded:
        return Check(subject, Health.FAILED, one_line(reply.text)[-300:], remedy)
    version = re.search(r"\d+\.\d+[\d.]*", reply.text)
    return Check(subject, Health.OK, f"{version[0]}, {path}" if version else path)


def _permission(site: Installation, ncu: str, scratch: Path) -> Check:
    """Only reading a counter tells: the driver, the user and the container all have a say."""
    subject, program = Component.NCU_PERMISSION, scratch / Component.CUDA_PROGRAM.value
    if site.architecture and program.exists():
        target = [str(program)]
    elif isinstance(site.worker, Worker) and site.worker.architecture:
        target = [site.python, "-c", _ONE_LAUNCH]
    else:
        return skipped(subject, Component.GPU)
    command = [ncu, "--clock-control", "none", "--metrics", _COUNTER, "--launch-count", "1"]
    said = toolkit.reply_to([*command, *target], scratch, caller_environment()).text
    if re.search(rf"(?m)^ *{_COUNTER} .*\d", said):
        return Check(subject, Health.OK, tr("it read a counter"))
    if "ERR_NVGPUCTRPERM" in said:
        remedy = f"{tr(advice.ALLOW_COUNTERS)} {tr('If you have sudo, collect with --sudo.')}"
        return Check(subject, Health.WARNING, "ERR_NVGPUCTRPERM", remedy)
    remedy = advice.advice_for(said) or tr(
        "Profiles will come from the PyTorch profiler. ncu needs a version that knows this card "
        "and driver, and no other profiler, such as DCGM, on the card."
    )
    lines = (line for line in said.splitlines() if "==PROF==" not in line)
    return Check(subject, Health.WARNING, one_line(" ".join(lines))[:300], remedy)
