"""Finding the code off the screen's thread, and opening its screens."""

from functools import partial

from textual.app import App

from ktui.api.code import code_of, newest_code
from ktui.code.view import CodeView
from ktui.language import tr
from ktui.model.build import is_native
from ktui.model.code import SourceLine

from ..workbench import Workbench
from .diff import CodeDiffScreen
from .screen import CodeScreen
from .source import SourceRows


async def open_code(
    app: App[None], workbench: Workbench, of: str, name: str, line: tuple[str, int] | None
) -> None:
    """Open the code of the run, profile or decision `of`, or else today's, at a kernel's line."""

    def load() -> tuple[CodeView, SourceRows]:
        view = code_of(workbench.kernel, of) if of else newest_code(workbench.kernel)
        named = (each for each in view.kernels if each.listing.name == name)
        return view, SourceRows(next(named, view.kernels[0]))

    _say_if_slow(app, workbench, of)
    if loaded := await workbench.attempt(load):
        app.clear_notifications()
        app.push_screen(CodeScreen(workbench, *loaded, SourceLine(*line) if line else None))


async def open_diff(app: App[None], workbench: Workbench, of: str, case: str) -> None:
    """Open what the edit of that run or decision did, or else today's."""
    find = partial(code_of, workbench.kernel, of, case=case or None, with_baseline=True)
    _say_if_slow(app, workbench, of)
    view = await workbench.attempt(find)
    app.clear_notifications()
    if view and view.change:
        app.push_screen(CodeDiffScreen(workbench.kernel.name, view))
    elif view:
        app.notify(tr("This run has no baseline to compare with."), severity="warning")


def _say_if_slow(app: App[None], workbench: Workbench, of: str) -> None:
    if is_native(workbench.kernel.file) and not of:
        app.notify(tr("Reading the machine code. nvcc may have to build it first."), timeout=600)
