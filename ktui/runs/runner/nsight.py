"""Nsight Compute and Nsight Systems, each around a fresh process that makes one call."""

import fcntl
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.machine import sudo
from ktui.model.job import Cache, ProfilingJob
from ktui.model.profile import Profile
from ktui.model.text import one_line
from ktui.profiles.formats import read_profile
from ktui.profiles.readers.ncu_report import find_ncu
from ktui.runs.backends.link import logged
from ktui.runs.backends.spare import BOOT, caller_environment
from ktui.storage.output import OutputLog, piped_to
from ktui.worker import wire

MOST_LAUNCHES = 32
"""ncu replays each launch some forty times."""

_POLL_S = 0.05
_GRACE_S = 3
_SAID_LIMIT = 400
_NO_PERMISSION = "ERR_NVGPUCTRPERM"


@dataclass(frozen=True)
class Nsight:
    """Runs the Nsight tools around `job`, with their files in `folder`.

    `interrupt` raises to cancel. A tool that fails raises InputError.
    """

    python: str
    folder: Path
    job: Callable[[], ProfilingJob]
    interrupt: Callable[[], None]
    error_log: Path

    def count(self, cache: Cache, as_root: bool) -> Profile:
        """Hardware counters, from ncu."""
        ncu = find_ncu()
        if ncu is None:
            raise InputError(
                tr(
                    "ncu was not found, so there are no hardware counters. An administrator "
                    "would install Nsight Compute, and put ncu on the PATH."
                )
            )
        report = self.folder / "counters.ncu-rep"
        command = [
            *(ncu, "--set", "full", "--profile-from-start", "off", "--clock-control", "none"),
            *("--cache-control", "all" if cache is Cache.COLD else "none"),
            *("--target-processes", "all", "--launch-count", str(MOST_LAUNCHES)),
            *("--force-overwrite", "--export", report.stem),
        ]
        try:
            self._around_the_call("ncu", command, report, as_root)
        finally:
            if as_root and report.exists():
                # Should the login have run out, the report can still be read and removed.
                sudo.give_back(report)
        return read_profile(report)

    def trace(self) -> Profile | None:
        """Kernel times without replay, from nsys. None where it is not installed."""
        nsys = shutil.which("nsys")
        if nsys is None:
            return None
        report, table = self.folder / "timeline.nsys-rep", self.folder / "timeline.csv"
        command = [
            *(nsys, "profile", "--trace=cuda", "--sample=none", "--cpuctxsw=none"),
            *("--capture-range=cudaProfilerApi", "--capture-range-end=stop"),
            *("--cuda-graph-trace=node", "--force-overwrite=true", f"--output={report.stem}"),
        ]
        self._around_the_call("nsys", command, report, as_root=False)
        summary = [nsys, "stats", "--report=cuda_gpu_kern_sum", "--format=csv", report.name]
        with table.open("wb") as rows, self._started(summary, rows.fileno()) as process:
            self._wait(process)
        return read_profile(table)

    def _around_the_call(self, tool: str, command: list[str], report: Path, as_root: bool) -> None:
        job_file, log = self.folder / f"{tool}-job.json", self.folder / f"{tool}.log"
        job_file.write_bytes(wire.encode(self.job()))
        command = [*command, self.python, str(BOOT), str(job_file)]
        if as_root:
            command = sudo.as_root(command, caller_environment())
        log.unlink(missing_ok=True)
        printed = OutputLog(log)
        with job_file.open("r+b") as lifeline, piped_to(printed.add) as pipe:
            fcntl.flock(lifeline, fcntl.LOCK_EX)
            with self._started(command, pipe) as process:
                try:
                    self._wait(process)
                finally:
                    fcntl.flock(lifeline, fcntl.LOCK_UN)
        printed.refresh()
        job_file.unlink()
        if process.returncode or not report.exists():
            output = log.read_text(errors="replace")
            if bug := wire.failure_printed_in(output):
                raise InputError(logged(bug, self.error_log).problem.message)
            raise InputError(_why_it_failed(tool, output))

    @contextmanager
    def _started(self, command: list[str], output: int) -> Iterator[subprocess.Popen[bytes]]:
        # In `folder`, as both tools expand % in a path, and ncu obeys a config file where it runs.
        try:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=caller_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        except OSError as error:
            raise InputError(f"{command[0]}: {error.strerror}") from error
        try:
            yield process
        finally:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                if process.poll() is None:
                    with suppress(OSError):
                        os.killpg(process.pid, ending)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_GRACE_S)

    def _wait(self, process: subprocess.Popen[bytes]) -> None:
        while process.poll() is None:
            self.interrupt()
            time.sleep(_POLL_S)


def _why_it_failed(tool: str, output: str) -> str:
    if _NO_PERMISSION in output:
        return tr(
            "ncu may not read this card's counters (ERR_NVGPUCTRPERM). An administrator would put "
            "`options nvidia NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d "
            "and reboot, or start the container with --cap-add=SYS_ADMIN. If you have sudo, "
            "use --sudo."
        )
    lines = [line for line in output.splitlines() if line.strip() and "==PROF==" not in line]
    said = one_line(" ".join(lines))[-_SAID_LIMIT:]
    return tr("{tool} made no report: {said}", tool=tool, said=said)
