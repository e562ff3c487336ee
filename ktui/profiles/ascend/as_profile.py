"""An Ascend table as a profile, and finding that table in a profiling folder."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.profile import Profile, ProfiledKernel
from ktui.profiles.ascend.table import AscendLaunch, Table, is_header, open_table
from ktui.profiles.opening import OnBytesRead, open_lines
from ktui.storage import files

__all__ = ["find_table", "is_header", "read_profile"]

_DETAILS, _SUMMARY = "kernel_details", "op_summary"
_LINES_TO_HEADER = 50
_NAMED_TABLES = 8
# Each launch of a collective has a name of its own, such as hcom_allReduce__483_2.
_COLLECTIVE = re.compile(r"(hcom_[A-Za-z]+)_+\d[\d_]*")


def find_table(folder: Path) -> Path:
    """The one table of launches in a profiling folder, at any depth."""
    with files.naming(folder):
        found = sorted(
            path
            for path in folder.rglob("*.csv*")
            if path.name.endswith((".csv", ".csv.gz")) and path.is_file()
        )
    details = [path for path in found if path.name.startswith(_DETAILS)]
    # torch_npu derives kernel_details.csv from the op_summary of the same capture.
    captures = {_capture(path) for path in details}
    summaries = [
        path
        for path in found
        if path.name.startswith(_SUMMARY) and captures.isdisjoint(path.parents)
    ]
    tables = details + summaries
    if not tables:
        tables = [path for path in found if _has_header(path)]
    if not tables:
        raise InputError(
            tr("{path} holds no kernel_details.csv and no op_summary_*.csv.", path=folder)
        )
    if len(tables) > 1:
        names = [str(path.relative_to(folder)) for path in tables[:_NAMED_TABLES]]
        if len(tables) > _NAMED_TABLES:
            names.append("…")
        raise InputError(
            tr(
                "{path} holds {count} Ascend tables. Name one of them: {names}",
                path=folder,
                count=len(tables),
                names=", ".join(names),
            )
        )
    return tables[0]


def _capture(details: Path) -> Path:
    folder = details.parent
    return folder.parent if folder.name == "ASCEND_PROFILER_OUTPUT" else folder


def _has_header(path: Path) -> bool:
    with suppress(InputError), open_lines(path) as lines:
        return any(map(is_header, islice(lines, _LINES_TO_HEADER)))
    return False


@dataclass(slots=True)
class _Kernel:
    launches: int = 0
    total_us: float | None = None
    longest_us: float = -1
    longest_line: int = 0
    ratios: str = ""
    """The longest launch's cells, as one string since a file may have a million names."""

    def add(self, launch: AscendLaunch, table: Table) -> None:
        self.launches += 1
        if launch.duration_us is None:
            return
        self.total_us = (self.total_us or 0) + launch.duration_us
        if launch.duration_us > self.longest_us:
            self.longest_us, self.longest_line = launch.duration_us, launch.line
            self.ratios = "\0".join([launch.cells[column] for column in table.columns.ratios])

    def profiled(self, name: str, table: Table) -> ProfiledKernel:
        counters = {}
        for column, text in zip(table.columns.ratios, self.ratios.split("\0"), strict=False):
            ratio = table.ratio(self.longest_line, text, column)
            if ratio is not None:
                counters[table.columns.titles[column]] = ratio
        total_us = None if self.total_us is None else round(self.total_us, 6)
        return ProfiledKernel(
            name=name, launches=self.launches, total_us=total_us, counters=counters
        )


def read_profile(path: Path, progress: OnBytesRead | None = None) -> Profile:
    """Launches summed by name. The counters are the ratios, under their columns' names."""
    by_name: defaultdict[str, _Kernel] = defaultdict(_Kernel)
    communication_us = 0.0
    with open_table(path, progress) as table:
        for launch in table:
            collective = _COLLECTIVE.fullmatch(launch.name)
            name = collective[1] if collective else launch.name
            by_name[name].add(launch, table)
            if collective or table.is_communication(launch):
                communication_us += launch.duration_us or 0
    kernels = [kernel.profiled(name, table) for name, kernel in by_name.items()]
    times = [kernel.total_us for kernel in kernels if kernel.total_us is not None]
    notes = table.notes
    if communication_us:
        notes.append(
            tr(
                "Communication is {share:.0%} of the total. It overlaps compute, "
                "so the total is not wall time.",
                share=communication_us / sum(times),
            )
        )
    return Profile(
        format=table.columns.format,
        launches=sum(kernel.launches for kernel in kernels),
        total_us=round(sum(times), 6) if times else None,
        kernels=tuple(sorted(kernels, key=lambda kernel: -(kernel.total_us or 0))),
        notes=tuple(notes),
    )
