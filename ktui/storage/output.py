"""Taking in what other programs print, of which only the start and the end are kept."""

import fcntl
import os
import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ktui.language import tr

END_MB = 1
"""How much is kept at each end."""
END_BYTES = END_MB << 20

# The most that Linux gives an ordinary user's pipe, so one read of this size empties it.
_PIPE_BYTES = 1 << 20
_TRICKLE_BYTES = 1 << 15
_PAUSE_S = 0.005
_REFRESH_S = 0.5
_LONGEST_LINE_BYTES = 4096


class Output:
    """The start and the end of what was printed, however much that was."""

    def __init__(self, printed: bytes = b"") -> None:
        # It has no digits, which a pattern for a program's time could match.
        self._mark = f"\n[{tr('ktui has cut the output here.')}]\n".encode()
        self._start = bytearray()
        self._end = bytearray()
        self.is_cut = False
        self.add(printed)

    def add(self, printed: bytes) -> None:
        """Take in what was printed next."""
        room = END_BYTES - len(self._start)
        self._start += printed[:room]
        self._end += printed[room:]
        if len(self._end) > END_BYTES:
            del self._end[:-END_BYTES]
            self.is_cut = True

    def __bytes__(self) -> bytes:
        """What is kept. A cut is marked, and falls between lines lest it halve a number."""
        start, end = bytes(self._start), bytes(self._end)
        if not self.is_cut:
            return start + end
        last_break = start.rfind(b"\n", -_LONGEST_LINE_BYTES)
        if last_break >= 0:
            start = start[:last_break]
        first_break = end.find(b"\n", 0, _LONGEST_LINE_BYTES)
        return start + self._mark + end[first_break + 1 :]


class OutputLog:
    """A file that holds an `Output`. It grows until that is cut, and is then rewritten.

    A failure to write it is passed over, as it is no reason to fail the run.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._output = Output()
        self._is_stale = False
        self._refreshed = 0.0
        # Slurm may have started the job before, or printed something of its own.
        with suppress(OSError), path.open("a+b") as earlier:
            earlier.seek(0)
            while chunk := earlier.read(END_BYTES):
                self._output.add(chunk)

    @property
    def is_cut(self) -> bool:
        """Whether anything has been left out."""
        return self._output.is_cut

    def add(self, printed: bytes) -> None:
        """Take in what was printed next. After a cut, the file lags by up to half a second."""
        if printed:
            with self._lock:
                self._output.add(printed)
                self._is_stale = self.is_cut
                if not self.is_cut:
                    with suppress(OSError), self._path.open("ab") as file:
                        file.write(printed)
        if time.monotonic() > self._refreshed + _REFRESH_S:
            self.refresh()

    def refresh(self) -> None:
        """Bring the file up to date."""
        with self._lock:
            if not self._is_stale:
                return
            self._is_stale, self._refreshed = False, time.monotonic()
            # In place, as Slurm and the runner's own streams hold the file open.
            with suppress(OSError), self._path.open("r+b") as file:
                file.write(bytes(self._output))
                file.truncate()


@contextmanager
def piped_to(*takers: Callable[[bytes], None]) -> Iterator[int]:
    """Give a descriptor for a program to print to. What arrives there goes to each taker."""
    read_end, write_end = os.pipe()
    try:
        with draining(read_end, *takers):
            yield write_end
    finally:
        os.close(write_end)


@contextmanager
def draining(pipe: int, *takers: Callable[[bytes], None]) -> Iterator[None]:
    """Pass on what arrives in a pipe until the block ends, and then close it.

    The caller holds the pipe open for writing too. In a silence, the takers get empty bytes.
    """
    # A user may have used up the allowance for large pipes. A small one is only slower.
    with suppress(OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    stop = os.eventfd(0)
    thread = threading.Thread(target=_drain, args=(pipe, stop, takers), daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.eventfd_write(stop, 1)
        thread.join()
        os.close(stop)
        os.close(pipe)


def _drain(pipe: int, stop: int, takers: tuple[Callable[[bytes], None], ...]) -> None:
    either, stopping = select.poll(), select.poll()
    either.register(pipe, select.POLLIN)
    either.register(stop, select.POLLIN)
    stopping.register(stop, select.POLLIN)
    while True:
        # Asked first, so that the last read has all that was printed before the stop.
        is_last = bool(stopping.poll(0))
        ready = dict(either.poll(_REFRESH_S * 1000))
        printed = os.read(pipe, _PIPE_BYTES) if pipe in ready else b""
        for take in takers:
            take(printed)
        if is_last:
            return
        if len(printed) < _TRICKLE_BYTES:
            # A reader that waited on the pipe would be woken by each print, in the kernel's time.
            stopping.poll(_PAUSE_S * 1000)
