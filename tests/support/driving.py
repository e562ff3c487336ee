"""Driving the app through Textual's Pilot, and reading what is on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from ktui.screens.app import KtuiApp
from textual.events import Paste

_PATIENCE_S = 90


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def text(self):
        """The characters on the screen."""
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    @property
    def screen(self):
        return type(self.app.screen).__name__

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.until(lambda: not self.app.has_keys_waiting)

    async def type(self, text):
        """As one paste, since Pilot waits for the app to go idle after each key."""
        await self.pilot.pause()
        self.app.post_message(Paste(text))
        await self.pilot.pause()
        await self.until(lambda: not self.app.has_keys_waiting)

    async def until(self, condition):
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.05)
        await self.pilot.pause()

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
        await self.until(lambda: self.app.screen.progress and self.app.screen.progress.finished)
        return self.app.screen.progress.run


@asynccontextmanager
async def driving(folder, size=(160, 50), kernel=None):
    async with KtuiApp(folder, kernel).run_test(size=size, notifications=True) as pilot:
        await pilot.pause()
        yield Driver(pilot)
