"""Keys that arrive in a burst, as they do over a slow connection, act one after another.

Textual hands each key at once to the focused widget. Text typed after a Tab, or after the key that
opens a form, would go to the widget that was about to lose the focus.
"""

import asyncio
from collections import deque
from contextlib import suppress

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.message_pump import MessagePump

# A widget that is removed meanwhile never answers.
_WIDGET_PATIENCE_S = 0.5


class InOrderApp(App[None]):
    """An app that finishes with one key before it takes the next."""

    def __init__(self, driver: type[Driver]) -> None:
        super().__init__(driver)
        self._waiting: deque[events.Event] = deque()
        self._acting: events.Event | None = None
        self._feeder: asyncio.Task[None] | None = None

    @property
    def has_keys_waiting(self) -> bool:
        return self._acting is not None

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_typed and self._acting is None:
            self._acting = event
            self._feeder = asyncio.create_task(self._feed())
        if is_typed and event is not self._acting:
            self._waiting.append(event)
        else:
            await super().on_event(event)

    async def _feed(self) -> None:
        while True:
            # Once for the key, and once for the messages and the change of screen that it causes.
            for _ in range(2):
                await _caught_up(self, None)
                if not self.screen_stack:
                    return
                for node in (self.focused or self.screen).ancestors_with_self:
                    await _caught_up(node, None if node is self else _WIDGET_PATIENCE_S)
            self._acting = self._waiting.popleft() if self._waiting else None
            if self._acting is None:
                return
            self.post_message(self._acting)


async def _caught_up(node: MessagePump, patience_s: float | None) -> None:
    """Wait until the node has handled all that is now in its queue."""
    done = asyncio.Event()
    if node.call_later(done.set):
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), patience_s)
