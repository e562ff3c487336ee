"""Work that ends while its screen or the app is closing, when the widgets are gone."""

import asyncio
from threading import Event

import pytest
from driving import driving
from ktui.screens import doctor
from ktui.screens.run import screen as run_screen
from projects import HANGS
from textual.css.query import NoMatches
from textual.screen import Screen
from textual.widget import Widget
from threaded import runner_in_a_thread  # noqa: F401

from ktui import api

_TICK_S = 0.001


class Lingering(Widget):
    """The last widget of a screen to go. Once the others have, it lets the screen's work end."""

    def __init__(self, may_answer):
        super().__init__()
        self._may_answer = may_answer

    async def on_unmount(self):
        screen = self.screen
        while screen.query("#run-title"):
            await asyncio.sleep(_TICK_S)
        self._may_answer.set()
        while any(each.node is screen and not each.is_finished for each in self.workers):
            await asyncio.sleep(_TICK_S)


class SlowToOpen(Screen):
    """While it opens, the timers of the screen that it replaces go on ticking."""

    async def on_mount(self):
        await asyncio.sleep(50 * _TICK_S)


def held_back(function, may_answer):
    def held(*arguments):
        may_answer.wait()
        return function(*arguments)

    return held


async def close_before_the_answer(app, screen, may_answer):
    try:
        await app.push_screen(screen)
        await screen.mount(Lingering(may_answer))
        assert any(each.node is screen for each in app.workers)
        await app.switch_screen(SlowToOpen())
        assert may_answer.is_set()
    finally:
        may_answer.set()


async def test_a_runs_progress_comes_as_its_screen_closes(project, monkeypatch):
    monkeypatch.setattr(run_screen, "_POLL_S", _TICK_S)
    project.write("kernel.py", HANGS)
    may_answer = Event()
    async with driving(project.root) as app:
        await app.sees("benchmark for evidence")
        run = api.bench(project.kernel)
        try:
            followed = api.find_run(project.kernel, run.id)
            monkeypatch.setattr(followed, "poll", held_back(followed.poll, may_answer))
            screen = run_screen.RunScreen(app.app.workbench, followed)
            await close_before_the_answer(app.app, screen, may_answer)
        finally:
            run.cancel()
            run.wait()
        assert app.app.return_code is None


@pytest.mark.recorded
async def test_a_check_ends_as_the_doctors_screen_closes(project, monkeypatch):
    may_answer, examine = Event(), doctor.examine

    def first_check(installation):
        may_answer.wait()
        yield next(examine(installation))

    monkeypatch.setattr(doctor, "examine", first_check)
    async with driving(project.root) as app:
        await close_before_the_answer(app.app, doctor.DoctorScreen(app.app.workbench), may_answer)
        assert app.app.return_code is None


@pytest.mark.recorded
async def test_quitting_as_a_screen_opens_reports_no_bug(project):
    handle = api.find_run(project.kernel, project.bench().id)
    async with driving(project.root) as app:
        app.app.push_screen(run_screen.RunScreen(app.app.workbench, handle))
        await app.app.action_quit()
    assert app.app.return_code == 0


@pytest.mark.recorded
async def test_a_missing_widget_is_a_bug_while_the_app_runs(project, capsys):
    with pytest.raises(NoMatches):
        async with driving(project.root) as app:
            app.app.screen.call_later(app.app.screen.query_one, "#no-such-widget")
            await app.until(lambda: app.app.return_code is not None)
    assert "This is a bug in ktui: NoMatches" in capsys.readouterr().err
