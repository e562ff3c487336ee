"""When a run has to stop: on request, or when its time is up."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem


class Deadline:
    """A run's time-out. The run is cancelled once one of the files `cancel` exists."""

    def __init__(self, timeout_s: float, *cancel: Path) -> None:
        self._allowed_s = timeout_s
        self._cancel = cancel
        self.renew()

    def renew(self) -> None:
        """Start the time-out again, after a wait that was not the kernel's doing."""
        self._end = time.monotonic() + self._allowed_s

    def seconds_left(self) -> float:
        """Return how long the run may still take, which is negative once its time is up."""
        return self._end - time.monotonic()

    def interrupt(self) -> None:
        """Raise Invalid if the run has to stop."""
        if any(each.exists() for each in self._cancel):
            raise Invalid(Problem(Fault.CANCELLED, tr("stopped on request.")))
        if self.seconds_left() < 0:
            message = tr("no result within {seconds:g} s.", seconds=self._allowed_s)
            raise Invalid(Problem(Fault.TIMED_OUT, message))

    @contextmanager
    def shortened(self, seconds: float) -> Iterator[None]:
        """Time the block out after so long, if the run's own time lasts until then."""
        usual = self._allowed_s, self._end
        if seconds < self.seconds_left():
            self._allowed_s, self._end = seconds, time.monotonic() + seconds
        try:
            yield
        finally:
            self._allowed_s, self._end = usual
