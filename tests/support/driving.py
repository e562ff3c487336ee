"""Driving the app through Textual's Pilot, and reading what is on its screen.

Two things differ from a plain Pilot. It waits until the app has nothing left to do, and not for
the CPU to look idle. And the screen is drawn after each step of a test, not sixty times a second.
"""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from ktui.screens.app import KtuiApp
from textual._compositor import Compositor
from textual._context import visible_screen_stack
from textual.css.stylesheet import Stylesheet
from textual.events import Paste
from textual.pilot import Pilot

_PATIENCE_S = 90
_POLL_S = 0.02
_LAYOUT_EVERY_S = 0.25
# A thread may be waiting for the test itself, as for a lock that it holds.
_IDLE_PATIENCE_S = 1
# In a tiny terminal, a form's layout may never come to rest.
_MOST_LAYOUTS = 5


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self._drawn = None
        self._text = ""

    @property
    def text(self):
        """The characters on the screen."""
        self._draw()
        return self._text

    def _draw(self):
        compositor = self.app.screen._compositor
        if compositor is self._drawn and not compositor._dirty_regions:
            return
        compositor._dirty_regions.clear()
        visible_screen_stack.set(self.app._background_screens)
        self._text = "\n".join(strip.text.rstrip() for strip in compositor.render_strips())
        self._drawn = compositor

    @property
    def screen(self):
        return type(self.app.screen).__name__

    async def settle(self):
        """Let the app finish what it is doing, and draw the result."""
        await self.until(lambda: not self.app.has_keys_waiting)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()

    async def type(self, text):
        """As one paste."""
        self.app.post_message(Paste(text))
        await self.pilot.pause()
        await self.settle()

    async def resize(self, columns, rows):
        await self.pilot.resize_terminal(columns, rows)
        await self.settle()

    async def until(self, condition):
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            assert self.app.return_code is None, "The app has ended."
            assert time.monotonic() < deadline, self.text
            await self.pilot.pause(_POLL_S)
        await self.pilot.pause()
        self._draw()

    async def sees(self, text):
        await self.until(lambda: text in self.text)

    async def opens(self, screen, *keys):
        await self.press(*keys)
        await self.until(lambda: self.screen == screen)

    async def finishes(self, key="b"):
        """Start a run and wait for its end."""
        before = self.app.screen
        await self.press(key)
        await self.until(lambda: self.app.screen is not before and self.screen == "RunScreen")
        return await self.finished()

    async def finished(self):
        """Wait for the end of the run that is on the screen."""
        await self.until(lambda: self.app.screen.progress and self.app.screen.progress.finished)
        return self.app.screen.progress.run


class _Activity:
    """What an app still has to do: callbacks in its loop, work in threads, a layout or a resize."""

    def __init__(self, app):
        self._app = app
        self._loop = asyncio.get_running_loop()
        self._to_thread = asyncio.to_thread
        self._in_threads = set()

    async def to_thread(self, *arguments, **keywords):
        work = asyncio.ensure_future(self._to_thread(*arguments, **keywords))
        self._in_threads.add(work)
        work.add_done_callback(self._in_threads.discard)
        return await work

    async def wait_for_idle(self, *_):
        deadline = time.monotonic() + _IDLE_PATIENCE_S
        layouts = 0
        while time.monotonic() < deadline and layouts < _MOST_LAYOUTS:
            await asyncio.sleep(0)
            if self._loop._ready:
                continue
            if self._in_threads:
                await asyncio.wait(self._in_threads, timeout=_IDLE_PATIENCE_S)
            elif self._app.screen_stack and self._app.screen._update_timer._active.is_set():
                self._app.screen._on_timer_update()
                layouts += 1
            elif self._app._resize_timer:
                await asyncio.sleep(_POLL_S / 4)
            else:
                return


_parse_rules = Stylesheet._parse_rules
_rules = {}


def _parsed_once(stylesheet, css, **options):
    """Parse a style sheet once for all the apps of this process."""
    key = css, repr(options), repr(stylesheet._variables)
    if key not in _rules:
        _rules[key] = _parse_rules(stylesheet, css, **options)
    return _rules[key]


_render_update = Compositor.render_update


def _only_screenshots(compositor, full=False, **options):
    """With no terminal, every frame but a screenshot's whole one would be thrown away."""
    return _render_update(compositor, full, **options) if full else None


def driving(folder, size=(132, 40), kernel=None):
    """Open ktui's app in a folder."""
    return driving_app(KtuiApp(folder, kernel), size)


@asynccontextmanager
async def driving_app(app, size):
    activity = _Activity(app)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncio, "to_thread", activity.to_thread)
        patch.setattr(Pilot, "_wait_for_screen", activity.wait_for_idle)
        patch.setattr("textual.app.wait_for_idle", activity.wait_for_idle)
        patch.setattr("textual.pilot.wait_for_idle", activity.wait_for_idle)
        # The driver lays the screen out whenever the app is idle, so the timer seldom has to.
        patch.setattr("textual.screen.UPDATE_PERIOD", _LAYOUT_EVERY_S)
        patch.setattr(Stylesheet, "_parse_rules", _parsed_once)
        patch.setattr(Compositor, "render_update", _only_screenshots)
        async with app.run_test(size=size, notifications=True) as pilot:
            driver = Driver(pilot)
            await driver.settle()
            yield driver
            # End as a user's quit does. Pilot would remove the screens under a running handler.
            if app.return_code is None:
                app.exit()
                await app._task
