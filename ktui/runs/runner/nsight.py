"""Nsight Compute and Nsight Systems, each around a fresh process that makes one call."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.machine import sudo
from ktui.model.job import Cache, ProfilingJob, ToolJob
from ktui.model.profile import Profile
from ktui.profiles.formats import read_profile
from ktui.profiles.readers.ncu_report import find_ncu
from ktui.runs.runner.tools import Tools, last_words

MOST_LAUNCHES = 32
"""ncu replays each launch some forty times."""

_PROFILING = re.compile(r'==PROF== Profiling "(.*?)"')
_NO_PERMISSION = "ERR_NVGPUCTRPERM"


@dataclass(frozen=True)
class Nsight:
    """Runs the Nsight tools around `job`. One that fails raises InputError."""

    tools: Tools
    job: Callable[[], ProfilingJob]

    @property
    def report(self) -> Path:
        """Where ncu leaves its counters."""
        return self.tools.folder / "counters.ncu-rep"

    def count(self, cache: Cache, as_root: bool, on_launch: Callable[[int, str], None]) -> Profile:
        """Hardware counters, from ncu. `on_launch` is told which launch it is at, and its name."""

        def watch(printed: str) -> bool:
            if begun := _PROFILING.findall(printed):
                on_launch(len(begun), begun[-1])
            return False

        ncu = find_ncu()
        if ncu is None:
            raise InputError(
                tr(
                    "ncu was not found, so there are no hardware counters. An administrator "
                    "would install Nsight Compute, and put ncu on the PATH."
                )
            )
        report = self.report
        command = [
            *(ncu, "--set", "full", "--profile-from-start", "off", "--clock-control", "none"),
            *("--cache-control", "all" if cache is Cache.COLD else "none"),
            *("--target-processes", "all", "--launch-count", str(MOST_LAUNCHES)),
            # Without the suffix, newer versions would compress it and name it otherwise.
            *("--force-overwrite", "--export", report.name),
        ]
        try:
            self._around_the_call("ncu", command, report, as_root, watch)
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
        report, table = self.tools.folder / "timeline.nsys-rep", self.tools.folder / "timeline.csv"
        command = [
            *(nsys, "profile", "--trace=cuda", "--sample=none", "--cpuctxsw=none"),
            *("--capture-range=cudaProfilerApi", "--capture-range-end=stop"),
            *("--cuda-graph-trace=node", "--force-overwrite=true", f"--output={report.stem}"),
        ]
        self._around_the_call("nsys", command, report, as_root=False)
        summary = [nsys, "stats", "--report=cuda_gpu_kern_sum", "--format=csv", report.name]
        with table.open("wb") as rows:
            self.tools.run(summary, rows.fileno())
        return read_profile(table)

    def _around_the_call(
        self,
        tool: str,
        command: list[str],
        report: Path,
        as_root: bool,
        watch: Callable[[str], bool] | None = None,
    ) -> None:
        ended = self.tools.around(tool, command, ToolJob(profiling=self.job()), as_root, watch)
        if ended.status or not report.exists():
            raise InputError(_why_it_failed(tool, ended.output))


def _why_it_failed(tool: str, output: str) -> str:
    if _NO_PERMISSION in output:
        return tr(
            "ncu may not read this card's counters (ERR_NVGPUCTRPERM). An administrator would put "
            "`options nvidia NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d "
            "and reboot, or start the container with --cap-add=SYS_ADMIN. If you have sudo, "
            "use --sudo."
        )
    lines = [line for line in output.splitlines() if line.strip() and "==PROF==" not in line]
    return tr("{tool} made no report: {said}", tool=tool, said=last_words(lines))
