"""Reading the card now and then while a run is timing, as only then does its state matter."""

import threading
from collections.abc import Callable
from typing import Self

from ktui.machine.telemetry import Card
from ktui.model.run import CardReading
from ktui.runs import events

_EVERY_S = 0.25


class Sensor:
    """Reads the card in a thread, and emits each reading.

    It reads while it is entered, and waits while `paused` is held.
    """

    def __init__(self, card: Card | None, emit: Callable[[events.Event], None]) -> None:
        self._card = card
        self._emit = emit
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sense)
        self.paused = threading.Lock()
        self.readings: list[CardReading] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _sense(self) -> None:
        while self._card:
            with self.paused:
                self.readings.append(self._card.read())
            self._emit(events.Sensed(self.readings[-1]))
            if self._done.wait(_EVERY_S):
                self.readings.append(self._card.read())
                return
