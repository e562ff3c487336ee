"""Noticing a tuner that ktui cannot steer, from what a side does on import and in its first calls.

A sign only has the confirming pass start afresh. A false one costs a second or two, and no more.
"""

import re
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ktui.model.job import Tuner
from ktui.worker import device
from ktui.worker.compiling import graphs_compiled
from ktui.worker.namespace import Namespace

_CLOCKS = ("perf_counter", "perf_counter_ns", "monotonic", "monotonic_ns", "time", "time_ns")
_NATIVE_CLOCK = re.compile(r"EventElapsedTime|chrono::|clock_gettime|cudnnFind")


class OtherTuners:
    """Watches one side for signs of a tuner. `found` is the surest so far."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self.found: Tuner | None = None

    def _note(self, tuner: Tuner) -> None:
        if self.found in (None, Tuner.UNKNOWN):
            self.found = tuner

    def note_native_source(self) -> None:
        """Look in a side's C++ for the reading of a clock, which Python cannot see."""
        if any(map(_NATIVE_CLOCK.search, self._namespace.program.frozen.values())):
            self._note(Tuner.OWN)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Look for signs of tuning in the block. Call this with the namespace entered."""
        graphs, state = graphs_compiled(), self._state()
        with self._clocks_watched():
            yield
        if device.on_gpu():
            if graphs_compiled() > graphs:
                self.found = Tuner.INDUCTOR
            elif torch.backends.cudnn.benchmark:
                self.found = Tuner.CUDNN
        if "helion" in sys.modules and self._mentions("helion"):
            self.found = Tuner.HELION
        now = self._state()
        if any(now.get(name, before) != before for name, before in state.items()):
            self._note(Tuner.UNKNOWN)

    def _mentions(self, word: str) -> bool:
        return any(word in text for text in self._namespace.program.frozen.values())

    def _state(self) -> dict[tuple[str, str], int]:
        """A number for each of the side's globals, which changes if a choice is stored in it."""
        return {
            (module.__name__, name): len(value) if type(value) in (dict, list, set) else id(value)
            for module in self._namespace.modules()
            for name, value in list(vars(module).items())
            if not name.startswith("__")
        }

    @contextmanager
    def _clocks_watched(self) -> Iterator[None]:
        replacements: list[tuple[object, str, object]] = [
            *((time, name, _Clock(getattr(time, name), self._on_clock)) for name in _CLOCKS),
            (timeit, "default_timer", _Clock(timeit.default_timer, self._on_clock)),
            (timeit.Timer, "timeit", self._timing(timeit.Timer.timeit)),
            (torch.cuda.Event, "elapsed_time", self._timing(torch.cuda.Event.elapsed_time)),
        ]
        originals = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
        for owner, name, replacement in replacements:
            setattr(owner, name, replacement)
        try:
            yield
        finally:
            for owner, name, original in originals:
                setattr(owner, name, original)

    def _on_clock(self, caller: str) -> None:
        """Libraries read the host's clock for their logs, so only the side's own code counts."""
        if self.found is not Tuner.OWN and self._namespace.relative(caller):
            self._note(Tuner.OWN)

    def _timing(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any, **options: Any) -> Any:
            if not sys._getframe(1).f_globals.get("__name__", "").startswith("ktui."):
                self._note(Tuner.OWN)
            return method(*arguments, **options)

        return noted


class _Clock:
    """A function of `time` that reports its caller. Like the original, it binds to nothing."""

    def __init__(self, read: Callable[[], Any], report: Callable[[str], None]) -> None:
        self._read = read
        self._report = report
        self.__name__ = read.__name__

    def __call__(self) -> Any:
        self._report(sys._getframe(1).f_code.co_filename)
        return self._read()
