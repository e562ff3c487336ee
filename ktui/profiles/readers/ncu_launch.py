"""A launch as any of Nsight Compute's layouts prints it, and the profile that launches make."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.profile import Advice, Format, Profile, ProfiledKernel
from ktui.model.text import one_line
from ktui.profiles.counters import DURATION, figures_in, metric_id, nanoseconds_in, scale_of
from ktui.profiles.numbers import AmbiguousNumber, Notation, NumberError
from ktui.profiles.readers.kernel_totals import KernelTotals, dimensions, size_counters

DEVICE_NAME = "device__attribute_display_name"

_SAMPLE_SIZE = 20_000
_DECORATION = re.compile(r"^\(!\)|\{\d+\}$|(?<= )\(.*")
# ncu writes these with a point in every locale, so they say nothing of the other numbers.
_UNLOCALISED = re.compile(r"\d+\.\d{6}")


class Cell(NamedTuple):
    """A value as the file has it, with its unit and the line that it is on."""

    text: str
    unit: str
    line: int

    @property
    def figure(self) -> str:
        """The number's text, without a warning sign before it or the instances after it."""
        return _DECORATION.sub("", self.text.strip())


@dataclass
class NcuLaunch:
    """One launch, still in words: numbers can be read only once the file shows its notation."""

    name: str
    grid: str = ""
    block: str = ""
    capability: str = ""
    stream: tuple[str, ...] = ()
    """What tells its stream from the others: its process, its device, and last its own id."""
    invocations: Cell | None = None
    """In a summary, how many launches the cells are the averages of."""
    cells: dict[str, Cell] = field(default_factory=dict)
    advice: list[Advice] = field(default_factory=list)

    def record(self, label: str, cell: Cell, table: str = "") -> None:
        """Keep a cell under its metric's raw id, if that is known. The first one stays."""
        id_ = metric_id(label, cell.unit, table)
        if id_ and cell.text:
            self.cells.setdefault(id_, cell)

    def advise(self, rule: str, text: str) -> None:
        """Keep what one of ncu's rules said."""
        self.advice.append(Advice(rule=one_line(rule), text=one_line(text)))


def profile_of(path: Path, format: Format, launches: Iterator[NcuLaunch]) -> Profile:
    """The profile that these launches make. The first of them show how numbers are written."""
    first: list[NcuLaunch] = []
    samples: list[str] = []
    for launch in launches:
        first.append(launch)
        samples += [cell.figure for cell in launch.cells.values()]
        if len(samples) + len(first) >= _SAMPLE_SIZE:
            break
    if not first:
        raise InputError(tr("{path} has a header, but no kernels under it.", path=path))
    notation = Notation.of(text for text in samples if not _UNLOCALISED.fullmatch(text))
    figures = _Figures(path, notation)
    totals: KernelTotals[NcuLaunch] = KernelTotals()
    streams: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for launch in chain(first, launches):
        if launch.stream:
            streams[launch.stream[:-1]].add(launch.stream[-1])
        count, each_us = figures.invocations(launch), figures.duration_us(launch)
        total_us = None if each_us is None else each_us * count
        totals.add(launch.name, launch, total_us, count)
    device = first[0].cells.get(DEVICE_NAME)
    notes = []
    if first[0].invocations:
        notes.append(tr("Counters are averages over each kernel's launches."))
    if any(len(each) > 1 for each in streams.values()):
        notes.append(
            tr(
                "These kernels are from several streams, and ncu runs them one at a time. "
                "In the program, others may use the multiprocessors that one leaves idle."
            )
        )
    return totals.profile(format, figures.describe, device.text if device else None, notes)


@dataclass(frozen=True)
class _Figures:
    path: Path
    notation: Notation

    def invocations(self, launch: NcuLaunch) -> int:
        if launch.invocations is None:
            return 1
        try:
            return self.notation.count(launch.invocations.text)
        except NumberError as error:
            raise self._error(launch.invocations, str(error)) from None

    def duration_us(self, launch: NcuLaunch) -> float | None:
        cell = launch.cells.get(DURATION)
        if cell is None:
            return None
        duration_ns = self._read(cell)
        if duration_ns is None:
            return None
        if nanoseconds_in(cell.unit) is None:
            raise self._error(cell, tr("the duration has no known unit of time."))
        return duration_ns / 1000 if duration_ns >= 0 else None

    def describe(self, kernel: ProfiledKernel, launch: NcuLaunch) -> ProfiledKernel:
        grid, block = dimensions(launch.grid), dimensions(launch.block)
        counters = size_counters(grid, block)
        version = self._read(Cell(launch.capability, "", 0), may_be_words=True)
        if version and 0 < version < 100:
            major, minor = divmod(round(version * 10), 10)
            counters["device__attribute_compute_capability_major"] = float(major)
            counters["device__attribute_compute_capability_minor"] = float(minor)
        for advice in launch.advice:
            counters |= figures_in(advice.text)
        for id_, cell in launch.cells.items():
            if (value := self._read(cell, may_be_words=True)) is not None:
                counters[one_line(id_)] = value
        return replace(
            kernel, grid=grid, block=block, counters=counters, advice=tuple(launch.advice)
        )

    def _read(self, cell: Cell, may_be_words: bool = False) -> float | None:
        scale = scale_of(cell.unit)
        try:
            # ncu never prints three decimals, so in an unscaled unit three digits are a group.
            value = self.notation.read(cell.figure, whole=scale == 1 and cell.unit != "%")
        except NumberError as error:
            if may_be_words and not isinstance(error, AmbiguousNumber):
                return None
            raise self._error(cell, str(error)) from None
        if value is None or not math.isfinite(value * scale):
            return None
        # Fifteen digits drop the noise of the multiplication.
        return float(f"{value * scale:.15g}")

    def _error(self, cell: Cell, message: str) -> InputError:
        return InputError(f"{self.path}:{cell.line}: {message}")
