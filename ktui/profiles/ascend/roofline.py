"""The roofline check: each launch's time against the least that the card's peaks allow."""

from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from sys import intern

from msgspec.structs import replace

from ktui.language import tr
from ktui.profiles.ascend.as_profile import find_table
from ktui.profiles.ascend.operators import has_model, model
from ktui.profiles.ascend.report import (
    AscendReport,
    Gap,
    ModelledLaunch,
    OperatorEstimate,
    Sum,
    sums,
)
from ktui.profiles.ascend.settings import AscendSettings
from ktui.profiles.ascend.table import AscendLaunch, Table, open_table
from ktui.profiles.ascend.tensors import Unmodelled
from ktui.profiles.opening import OnBytesRead
from ktui.profiles.timeline import Overlap, Timeline


@dataclass(slots=True)
class _OpenGap:
    line: int = 0
    launches: int = 0
    actual_us: float | None = None
    reaching_threshold: int = 0

    def add(self, launch: AscendLaunch, reaches_threshold: bool) -> None:
        self.line = self.line or launch.line
        self.launches += 1
        self.reaching_threshold += reaches_threshold
        if launch.duration_us is not None:
            self.actual_us = (self.actual_us or 0) + launch.duration_us


class _Check:
    def __init__(self, table: Table, settings: AscendSettings) -> None:
        self._table = table
        self._settings = settings
        self._known: dict[tuple[str, ...], OperatorEstimate | _OpenGap] = {}
        self._gaps: dict[tuple[str, str], _OpenGap] = {}
        self._rows: list[ModelledLaunch] = []
        self._timelines: defaultdict[str, Timeline[int]] = defaultdict(Timeline)
        self._has_mac_ratios = False

    def add(self, launch: AscendLaunch) -> None:
        self._add_to_its_timeline(launch)
        cells = self._table.operator_cells(launch.cells)
        found = self._known.get(cells)
        if found is None:
            found = self._known[cells] = self._estimate(cells)
        ratio = self._table.mac_ratio(launch)
        self._has_mac_ratios |= ratio is not None
        reaches = self._settings.reaches_threshold(ratio)
        if isinstance(found, _OpenGap):
            found.add(launch, reaches)
        elif not launch.duration_us:
            self._gap(cells[0], tr("the row has no duration")).add(launch, reaches)
        else:
            row = ModelledLaunch(
                line=launch.line,
                name=intern(launch.name),
                estimate=found,
                theory_us=found.theory_us,
                actual_us=launch.duration_us,
                mac_ratio=ratio,
                reaches_threshold=reaches,
                is_in_a_graph=self._table.is_in_a_graph(launch),
                uses_hf32=self._table.uses_hf32(launch),
            )
            self._rows.append(row)

    def _add_to_its_timeline(self, launch: AscendLaunch) -> None:
        columns, start_us = self._table.columns, self._table.start_on_the_cores_us(launch)
        if start_us is not None and launch.duration_us:
            timeline = self._timelines[launch.cells[columns.device]]
            timeline.add(launch.line, launch.cells[columns.stream], start_us, launch.duration_us)

    def _mark_overlaps(self) -> None:
        overlaps: dict[int, Overlap] = {}
        for timeline in self._timelines.values():
            overlaps |= timeline.overlaps()
        for index, row in enumerate(self._rows):
            if overlap := overlaps.get(row.line):
                share = min(1, overlap.shared_us / row.actual_us)
                self._rows[index] = replace(row, overlapped_share=share)

    def _estimate(self, cells: tuple[str, ...]) -> OperatorEstimate | _OpenGap:
        try:
            operator, work = model(cells)
        except Unmodelled as reason:
            return self._gap(cells[0], str(reason))
        compute_us = work.flops / self._settings.flops_per_us(work.operand_bits)
        return OperatorEstimate(
            operator, work, compute_us, work.bytes / self._settings.bytes_per_us
        )

    def _gap(self, kind: str, reason: str) -> _OpenGap:
        return self._gaps.setdefault((kind.strip() or "N/A", reason), _OpenGap())

    def report(self) -> AscendReport:
        self._mark_overlaps()
        ranked = sorted(self._rows, key=attrgetter("waste_us"), reverse=True)
        counted = [row for row in ranked if row.counted]
        gaps = [
            Gap(
                type=kind,
                reason=reason,
                has_model=has_model(kind),
                line=gap.line,
                launches=gap.launches,
                actual_us=gap.actual_us,
                reaching_threshold=gap.reaching_threshold,
            )
            for (kind, reason), gap in self._gaps.items()
        ]
        gaps.sort(key=_most_telling_first)
        times = [row.actual_us for row in ranked]
        times += [gap.actual_us for gap in gaps if gap.actual_us is not None]
        input_shapes = "".join(shapes for _, shapes, *_ in self._known)
        return AscendReport(
            path=self._table.path,
            settings=self._settings,
            launches=len(ranked) + sum(gap.launches for gap in gaps),
            total_us=sum(times) if times else None,
            has_shapes=any(map(str.isdigit, input_shapes)),
            has_mac_ratios=self._has_mac_ratios,
            counted=tuple(counted),
            below_threshold=tuple(row for row in ranked if not row.reaches_threshold),
            overestimated=tuple(row for row in ranked if row.reaches_threshold and not row.counted),
            by_type=sums(counted, attrgetter("operator.type")),
            by_shape=sums(counted, lambda estimate: estimate),
            total=Sum.of(counted) if counted else None,
            gaps=tuple(gaps),
            notes=tuple(self._table.notes),
        )


def _most_telling_first(gap: Gap) -> tuple[bool, bool, float]:
    """First those that the check ought to have understood, or that it would have counted."""
    return not gap.has_model, not gap.reaching_threshold, -(gap.actual_us or 0)


def check(
    path: Path, settings: AscendSettings, progress: OnBytesRead | None = None
) -> AscendReport:
    """Check a table, or the one in a profiling folder."""
    with open_table(find_table(path) if path.is_dir() else path, progress) as table:
        checking = _Check(table, settings)
        for launch in table:
            checking.add(launch)
    return checking.report()
