"""Running one of a program's commands, and ending all that it started."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ktui.model.text import printable
from ktui.runs.backends.spare import caller_environment
from ktui.storage import files
from ktui.storage.output import Output, OutputLog, piped_to

_POLL_S = 0.05
_KILLED = 128


@dataclass(frozen=True)
class CommandResult:
    """How a command ended, what it printed and how long it took.

    `status` is as a shell gives it: 128 and a signal's number for a command that was killed.
    """

    status: int
    output: str
    seconds: float

    @property
    def signal_name(self) -> str | None:
        """The signal that killed the command, if one did."""
        return next((each.name for each in signal.Signals if each == self.status - _KILLED), None)


def execute(
    command: str,
    folder: Path,
    variables: Mapping[str, str],
    log: OutputLog,
    interrupt: Callable[[], None],
) -> CommandResult:
    """Run a shell command to its end, and then kill whatever it has left running.

    What the command prints is appended to `log`. `interrupt` raises to stop it.
    """
    # A failure anywhere must show: `./test | tee log` would otherwise always pass.
    shell = ["bash", "-eo", "pipefail"] if shutil.which("bash") else ["sh", "-e"]
    printed = Output()
    with files.naming(folder), piped_to(printed.add, log.add) as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [*shell, "-c", command],
            cwd=folder,
            env={**caller_environment(), **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        # It is not reaped before the kill, so its id cannot have passed to another process.
        ended = (os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        waiter = threading.Thread(target=os.waitid, args=ended)
        waiter.start()
        try:
            interrupt()
            while waiter.is_alive():
                waiter.join(_POLL_S)
                interrupt()
        finally:
            seconds = time.perf_counter() - start
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            waiter.join()
            code = process.wait()
    text = bytes(printed).decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    status = code if code >= 0 else _KILLED - code
    return CommandResult(status, printable(text), seconds)
