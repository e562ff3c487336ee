"""What the app knows of the project, kept up to date with the files on disk."""

import asyncio
import platform
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, TypeVar

from textual.app import App
from textual.signal import Signal

from ktui.errors import InputError, KtuiError
from ktui.language import tr
from ktui.loop.edits.journal import Recovery, RecoveryState, recover
from ktui.loop.measure.devices import find_device, kernel_device
from ktui.loop.overview import Overview, overview
from ktui.loop.remember.upkeep import alteration_warning
from ktui.loop.state import KernelState
from ktui.machine import slurm
from ktui.model.job import Environment
from ktui.model.run import Run
from ktui.project import config
from ktui.project.config import Kernel, Project
from ktui.runs.start.spec_formats import is_program

from .editor import edit_file
from .forms.drafts import Drafts
from .widgets.dialogs import Notice

if TYPE_CHECKING:
    from .forms.form import Form

T = TypeVar("T")
Stamps = dict[Path, tuple[int, int] | None]


@dataclass(frozen=True)
class View:
    """One immutable reading. After a failed one, `error` stands over the last good `state`."""

    project: Project | None = None
    kernel: Kernel | None = None
    state: KernelState | None = None
    overview: Overview | None = None
    error: str | None = None
    broken_file: Path | None = None
    recoveries: tuple[Recovery, ...] = ()


def _stamps(paths: Iterable[Path]) -> Stamps:
    def stamp(path: Path) -> tuple[int, int] | None:
        try:
            status = path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

    return {path: stamp(path) for path in paths}


class Workbench:
    def __init__(self, app: App[None], folder: Path, kernel_name: str | None) -> None:
        self._app = app
        self.folder = folder
        self.root = config.repository_root(folder) or folder
        self.config_path = self.root / config.CONFIG_NAME
        self.kernel_name = kernel_name
        self.device: Environment | None = None
        self.device_error: str | None = None
        self.drafts = Drafts(self.root)
        self.watching = False
        self.changed = Signal[View](app, "changed")
        self.recorded = Signal[str](app, "recorded")
        self._lock = asyncio.Lock()
        self._stamps: Stamps = {}
        self._asked_device: object = None
        self.view = View()
        # Without git or the whole of a long log, which the first frame does not wait for.
        self.view = self._read_files(KernelState.glance)

    @property
    def kernel(self) -> Kernel:
        assert self.view.kernel
        return self.view.kernel

    @property
    def needs_setup(self) -> bool:
        return self.view.kernel is None and self.view.error is None

    def _read_files(self, read: Callable[[Kernel], KernelState] = KernelState.of) -> View:
        project, kernel, path = self.view.project, self.view.kernel, self.config_path
        try:
            project = config.find_project(self.folder)
            if project:
                config.adopt_language(project)
            if project is None or not project.kernels:
                return View(project)
            kernel = project.kernel(self.kernel_name) if self.kernel_name else project.kernels[0]
            path = kernel.memory_path
            return View(project, kernel, read(kernel))
        except KtuiError as error:
            last = self.view.state if self.view.kernel == kernel else None
            return View(project, kernel, last, error=str(error), broken_file=path)

    def _read(self) -> tuple[View, Stamps]:
        # Stamped first, so that a change made during the reading brings another.
        before = _stamps(self._stamps)
        kernels = self.view.project.kernels if self.view.project else ()
        recoveries = tuple(filter(None, map(recover, kernels)))
        view = replace(self._read_files(), recoveries=recoveries)
        if view.state and not view.error:
            view = replace(view, overview=overview(view.state, self.device))
        paths = view.overview.paths if view.overview else (self.config_path, view.broken_file)
        return view, {path: before.get(path) for path in paths if path}

    async def reload(self, *, force: bool = True) -> None:
        async with self._lock:
            # Nothing on disk changes when the process that was carrying out a decision dies.
            force = force or any(
                each.state is RecoveryState.UNDER_WAY for each in self.view.recoveries
            )
            if not force and self._stamps and _stamps(self._stamps) == self._stamps:
                return
            self.view, self._stamps = await asyncio.to_thread(self._read)
        self.changed.publish(self.view)
        for each in self.view.recoveries:
            if each.state in (RecoveryState.FINISHED, RecoveryState.UNDONE):
                self._app.push_screen(Notice(tr("Recovered"), each.text, "news"))
        kernel, project = self.view.kernel, self.view.project
        settings = kernel.settings if kernel else project.settings if project else None
        # A benchmark program's spec names its device.
        program = kernel and is_program(kernel.spec) and self._stamps.get(kernel.root / kernel.spec)
        asked = settings and (settings.python, settings.slurm, program or None)
        if settings and self._asked_device != asked:
            self._asked_device = asked
            ask = (
                partial(kernel_device, kernel)
                if kernel
                else partial(find_device, self.root, settings)
            )
            self._app.run_worker(self._find_device(ask), group="device", exclusive=True)

    async def ask_device_again(self) -> None:
        self._asked_device = None
        await self.reload()

    async def _find_device(self, ask: Callable[[], Environment | None]) -> None:
        self.device = self.device_error = None
        try:
            self.device = await in_daemon_thread(ask)
        except InputError as error:
            self.device_error = str(error)
        await self.reload()

    async def after_run(self, run: Run) -> None:
        """A run on this machine names the device, also where it could not be asked for."""
        place = run.environment
        if self.device is None and place and place.host == platform.node():
            self.device, self.device_error = place, None
        await self.reload()

    @property
    def trouble(self) -> str:
        """All that the user has to put right, a line each."""
        view, seen = self.view, self.view.overview
        lines = [each.text for each in view.recoveries if each.state is RecoveryState.STUCK]
        lines.append(view.error or (seen and seen.error) or self.device_error or "")
        lines.append(self.unused_gpu or "")
        if view.kernel and seen:
            lines.append(alteration_warning(view.kernel, seen.altered) or "")
        return "\n".join(filter(None, lines))

    @property
    def unused_gpu(self) -> str | None:
        """Why runs go to the CPU although the machine has a GPU."""
        if self.device is None or self.device.on_gpu:
            return None
        return self.device.gpu_trouble

    @property
    def device_label(self) -> str:
        kernel = self.view.kernel
        if kernel and kernel.settings.slurm and slurm.is_used(kernel.settings):
            return f"Slurm {kernel.settings.slurm.partition}".strip()
        if self.unused_gpu:
            return tr("GPU not used")
        if self.device and self.device.rocm:
            return tr("{name} (ROCm, untried)", name=self.device.name.removeprefix("AMD "))
        if self.device:
            is_cpu = self.device.device == "cpu"
            return tr("CPU only") if is_cpu else self.device.name.removeprefix("NVIDIA ")
        return tr("no torch") if self.device_error else tr("device not known yet")

    def open(
        self, form: "Form", topic: tuple[str, ...], closed: Callable[[str | None], Awaitable[None]]
    ) -> None:
        """Show a form whose typing is kept as a draft. `topic` is for opening it again."""
        form.keep_draft(self.drafts, self.view.kernel.name if self.view.kernel else None, topic)
        self._app.push_screen(form, closed)

    async def attempt(self, operation: Callable[[], T]) -> T | None:
        """Run an operation off the screen's thread. If it fails, say why and return None."""
        try:
            return await asyncio.to_thread(operation)
        except KtuiError as error:
            self._app.push_screen(Notice(error.title, str(error)))
            return None

    async def perform(self, operation: Callable[[], T]) -> T | None:
        """Attempt an operation that changes files, and show its effect."""
        result = await self.attempt(operation)
        await self.reload()
        return result

    async def edit(self, path: Path, line: int | None = None) -> None:
        try:
            edit_file(self._app, path, line)
        except KtuiError as error:
            self._app.push_screen(Notice(error.title, str(error)))
        await self.reload()


async def in_daemon_thread(operation: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but quitting does not wait for torch to finish importing."""
    future: Future[T] = Future()

    def work() -> None:
        future.set_running_or_notify_cancel()
        try:
            future.set_result(operation())
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)
