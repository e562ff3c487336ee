"""A project as the front ends show it: one immutable reading at a time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ktui.errors import KtuiError
from ktui.loop.distances import CaseDistance, Distances, read_distances
from ktui.loop.edits.journal import Recovery, RecoveryState, recover
from ktui.loop.edits.patches import patch_text
from ktui.loop.history import LatencyTrend, Milestone, kept_diff, milestones, read_trend
from ktui.loop.measure.devices import device_for_conditions
from ktui.loop.overview import Overview, Step, overview
from ktui.loop.remember.reconsider import Reminder
from ktui.loop.remember.upkeep import alteration_warning, ignored_records
from ktui.loop.state import KernelState
from ktui.memory.labels import Field, field_named
from ktui.model.job import Environment
from ktui.project import config
from ktui.project.config import Kernel, Project
from ktui.project.roots import project_root
from ktui.runs.start.spec_formats import is_program

__all__ = [
    "CaseDistance",
    "Distances",
    "KernelState",
    "LatencyTrend",
    "Milestone",
    "Overview",
    "ProjectReader",
    "Reminder",
    "Step",
    "View",
    "alteration_warning",
    "ignored_records",
    "is_next_step",
    "is_of_the_cases",
    "kept_diff",
    "milestones",
    "patch_text",
    "read_kernel",
    "read_kernels",
]


@dataclass(frozen=True)
class View:
    """One reading. After a failed one, `error` stands over the last good `state`."""

    project: Project | None = None
    kernel: Kernel | None = None
    state: KernelState | None = None
    overview: Overview | None = None
    error: str | None = None
    broken_file: Path | None = None
    recoveries: tuple[Recovery, ...] = ()
    trend: LatencyTrend | None = None
    distances: Distances | None = None

    @property
    def recorded(self) -> frozenset[str]:
        """The ids of the finished runs and of the profiles. A glance has read none."""
        if self.state is None or self.overview is None:
            return frozenset()
        return frozenset(
            [*(run.id for run in self.state.runs), *(each.id for each in self.state.profiles)]
        )

    @property
    def recovered(self) -> list[str]:
        """What became of each interrupted decision that this reading settled."""
        return self._recoveries_that_are(RecoveryState.FINISHED, RecoveryState.UNDONE)

    @property
    def stuck(self) -> list[str]:
        """Why each decision that is still half made could not be settled."""
        return self._recoveries_that_are(RecoveryState.STUCK)

    @property
    def is_deciding(self) -> bool:
        """Whether another process is carrying out a decision."""
        return bool(self._recoveries_that_are(RecoveryState.UNDER_WAY))

    @property
    def device_file(self) -> Path | None:
        """The spec, where that names the device, as a benchmark program's does."""
        if self.kernel and is_program(self.kernel.spec):
            return self.kernel.root / self.kernel.spec
        return None

    def _recoveries_that_are(self, *states: RecoveryState) -> list[str]:
        return [each.text for each in self.recoveries if each.state in states]


def is_next_step(label: str) -> bool:
    """Whether this field of the current state is the user's note of the next step."""
    return field_named(label) is Field.NEXT_STEP


def is_of_the_cases(label: str) -> bool:
    """Whether this field of the current state lists figures that `Distances` has too."""
    return field_named(label) in (Field.LATENCY, Field.RIVALS, Field.ROOFLINE)


def read_kernels(kernels: Iterable[Kernel]) -> Iterator[tuple[KernelState, Overview]]:
    """Read where each kernel of one project stands, and its next step. Git is read once for all."""
    first = None
    for kernel in kernels:
        state = KernelState.of(kernel, beside=first)
        first = first or state
        yield state, overview(state, device_for_conditions(state), with_diff=False)


def read_kernel(kernel: Kernel) -> tuple[KernelState, Overview]:
    """Read where one kernel stands, and the loop's next step."""
    return next(read_kernels([kernel]))


class ProjectReader:
    """Reads the project around a folder, again and again. What goes wrong is in the view."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.root = project_root(folder) or folder
        self.config_path = self.root / config.CONFIG_NAME

    def glance(self, kernel_name: str | None) -> View:
        """Read enough for a first frame: no git, and only the end of a long log."""
        return self._read_files(kernel_name, View(), is_glance=True)

    def read(self, kernel_name: str | None, device: Environment | None, last: View) -> View:
        """Settle interrupted decisions, then read everything. No name means the first kernel."""
        kernels = last.project.kernels if last.project else ()
        recoveries = tuple(filter(None, map(recover, kernels)))
        view = replace(self._read_files(kernel_name, last), recoveries=recoveries)
        if view.state is None or view.error:
            return view
        seen = overview(view.state, device)
        distances = None
        # An error, such as a spec that cannot be read, leaves open which version stands.
        if not seen.error:
            with suppress(KtuiError):
                distances = read_distances(view.state, device)
        trend = read_trend(view.state, distances)
        return replace(view, overview=seen, trend=trend, distances=distances)

    def _read_files(self, kernel_name: str | None, last: View, is_glance: bool = False) -> View:
        project, kernel, path = last.project, last.kernel, self.config_path
        try:
            project = config.find_project(self._folder)
            if project:
                config.adopt_language(project)
            if project is None or not project.kernels:
                return View(project)
            kernel = project.kernel(kernel_name) if kernel_name else project.kernels[0]
            path = kernel.memory_path
            state = KernelState.glance(kernel) if is_glance else KernelState.of(kernel)
            return View(project, kernel, state)
        except KtuiError as error:
            last_good = last.state if last.kernel == kernel else None
            return View(project, kernel, last_good, error=str(error), broken_file=path)
