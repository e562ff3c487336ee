"""Running one of NVIDIA's tools around a fresh process, which makes the calls of a job."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ktui.errors import InputError
from ktui.machine import sudo
from ktui.model.job import ToolJob
from ktui.model.text import one_line
from ktui.runs.backends.link import logged
from ktui.runs.backends.spare import BOOT, caller_environment
from ktui.storage.output import OutputLog, piped_to
from ktui.worker import wire

BACKSTOP_S = 5
"""The process ends itself this long after the runner would have ended it."""

_POLL_S = 0.05
_GRACE_S = 3
_SAID_LIMIT = 400


@dataclass(frozen=True)
class ToolExit:
    """How a tool ended, and all that it and the process under it printed."""

    status: int
    output: str


@dataclass(frozen=True)
class Tools:
    """Runs tools with their files in `folder`. `interrupt` raises to cancel.

    A tool that cannot start raises InputError, and so does a bug of ktui's in the process under it.
    """

    python: str
    folder: Path
    interrupt: Callable[[], None]
    error_log: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def around(
        self,
        name: str,
        command: list[str],
        job: ToolJob,
        as_root: bool = False,
        watch: Callable[[str], bool] | None = None,
    ) -> ToolExit:
        """Run the command, followed by that of a process which does the job.

        `watch` is shown all that the tool has printed so far, and returns whether to end it early.
        """
        job_file, log = self.folder / f"{name}-job.json", self.folder / f"{name}.log"
        job_file.write_bytes(wire.encode(job))
        command = [*command, self.python, str(BOOT), str(job_file)]
        if as_root:
            command = sudo.as_root(command, caller_environment())
        log.unlink(missing_ok=True)
        printed = OutputLog(log)
        with job_file.open("r+b") as lifeline, piped_to(printed.add) as pipe:
            fcntl.flock(lifeline, fcntl.LOCK_EX)
            with self._started(command, pipe) as process:
                try:
                    self._wait(process, partial(_has_enough, log, watch))
                finally:
                    fcntl.flock(lifeline, fcntl.LOCK_UN)
        printed.refresh()
        job_file.unlink()
        output = _text_of(log)
        if process.returncode and (bug := wire.failure_printed_in(output)):
            raise InputError(logged(bug, self.error_log).problem.message)
        return ToolExit(process.returncode, output)

    def run(self, command: list[str], output: int) -> None:
        """Run a command by itself, and send what it prints to this descriptor."""
        with self._started(command, output) as process:
            self._wait(process)

    @contextmanager
    def _started(self, command: list[str], output: int) -> Iterator[subprocess.Popen[bytes]]:
        # In `folder`, as the tools expand % in a path, and ncu obeys a config file where it runs.
        try:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**caller_environment(), **self.variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        except OSError as error:
            raise InputError(f"{command[0]}: {error.strerror}") from error
        try:
            yield process
        finally:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                if process.poll() is None:
                    with suppress(OSError):
                        os.killpg(process.pid, ending)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_GRACE_S)

    def _wait(
        self, process: subprocess.Popen[bytes], may_stop: Callable[[], bool] = lambda: False
    ) -> None:
        while process.poll() is None and not may_stop():
            self.interrupt()
            time.sleep(_POLL_S)


def _text_of(log: Path) -> str:
    return log.read_text(errors="replace") if log.exists() else ""


def _has_enough(log: Path, watch: Callable[[str], bool] | None) -> bool:
    return watch is not None and watch(_text_of(log))


def last_words(lines: list[str]) -> str:
    """Return the end of what a tool has printed, as one line."""
    return one_line(" ".join(lines))[-_SAID_LIMIT:]
