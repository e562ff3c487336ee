"""Finding the code off the screen's thread, and opening its screens."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from textual.app import App

from ktui.api.code import code_of, newest_code
from ktui.code.view import CodeView
from ktui.errors import KtuiError
from ktui.language import tr
from ktui.model.code import SourceLine

from ..widgets.dialogs import Notice
from ..workbench import Workbench, in_daemon_thread
from .diff import CodeDiffScreen
from .screen import CodeScreen
from .source import SourceRows

T = TypeVar("T")

_KEYS_WAIT_S = 1
_TOAST_S = 600
_BREAKPOINTS = frozenset(("-narrow", "-wide", "-short", "-tall"))


async def open_code(
    app: App[None], workbench: Workbench, of: str, name: str, line: tuple[str, int] | None
) -> None:
    """Open the code of the run, profile or decision `of`, or else today's, at a kernel's line."""

    def load() -> tuple[CodeView, SourceRows]:
        view = code_of(workbench.kernel, of) if of else newest_code(workbench.kernel)
        named = (each for each in view.kernels if each.listing.name == name)
        return view, SourceRows(next(named, view.kernels[0]))

    def show(loaded: tuple[CodeView, SourceRows]) -> None:
        screen = CodeScreen(workbench, *loaded, SourceLine(*line) if line else None)
        # Textual would set the classes of its breakpoints only after the first frame.
        screen.add_class(*_BREAKPOINTS & app.screen.classes)
        app.push_screen(screen)

    await _load_and_show(app, load, show)


async def open_diff(app: App[None], workbench: Workbench, of: str, case: str) -> None:
    """Open what the edit of that run or decision did, or else today's."""

    def show(view: CodeView) -> None:
        if view.change:
            app.push_screen(CodeDiffScreen(workbench.kernel.name, view))
        else:
            app.notify(tr("This run has no baseline to compare with."), severity="warning")

    load = partial(code_of, workbench.kernel, of, case=case or None, with_baseline=True)
    await _load_and_show(app, load, show)


async def _load_and_show(app: App[None], load: Callable[[], T], show: Callable[[T], None]) -> None:
    """Keys wait for stored code, and not for nvcc. A user who has moved on is left alone."""
    loading, asked_from = asyncio.ensure_future(in_daemon_thread(load)), app.screen

    async def finish() -> None:
        try:
            loaded = await loading
        except KtuiError as error:
            app.clear_notifications()
            app.push_screen(Notice(error.title, str(error)))
            return
        app.clear_notifications()
        if app.screen is asked_from:
            show(loaded)

    await asyncio.wait([loading], timeout=_KEYS_WAIT_S)
    if loading.done():
        await finish()
        return
    app.notify(tr("Reading the machine code. nvcc may have to build it first."), timeout=_TOAST_S)
    app.run_worker(finish(), group="code", exclusive=True)
