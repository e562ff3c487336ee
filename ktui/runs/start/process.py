"""Starting a run as a process of its own or as a Slurm job."""

import fcntl
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.machine import slurm
from ktui.model.share import Share
from ktui.project.config import Slurm
from ktui.runs.folder import Request, RunFolder, cancel
from ktui.runs.job_folder import JobFolder
from ktui.storage import files


def launch(folder: RunFolder, request: Request) -> None:
    """Start the runner apart from the terminal, so that a dropped connection does not end it."""
    with locked_for_its_runner(folder) as lock:
        _write_request(folder, request)
        if slurm.is_used(request.settings):
            _submit(folder, request)
        else:
            start_runner(folder, lock, request.sudo)


@contextmanager
def locked_for_its_runner(folder: JobFolder) -> Iterator[int]:
    """Take the lock that the runner inherits, so that there is no moment when it looks dead."""
    with files.naming(folder.live), folder.lock.open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


def start_runner(folder: JobFolder, lock: int, sudo: bool = False) -> None:
    """Start the process of a run or a race on this machine."""
    with folder.output.open("ab") as log:
        runner = subprocess.Popen(
            _runner_command(folder),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            # sudo honours a login only within the terminal's session.
            start_new_session=not sudo,
            process_group=0 if sudo else None,
        )
    threading.Thread(target=runner.wait, daemon=True).start()


def submit_runner(folder: JobFolder, whole: JobFolder, kernel: str, options: Slurm) -> None:
    """Send it to Slurm instead. `folder` is `whole`, or a share of it."""
    command, name = _runner_command(folder, whole.path), f"ktui-{kernel}-{whole.id}"
    files.write_json(folder.job_file, slurm.submit(command, name, folder.output, options))


def _write_request(folder: RunFolder, request: Request) -> None:
    folder.write_request(request)
    folder.events.touch()


def _runner_command(folder: JobFolder, *more: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "ktui.runs.runner", *map(str, (folder.path, *more))]


def _submit(folder: RunFolder, request: Request) -> None:
    options = request.settings.slurm
    assert options
    if request.sudo:
        raise InputError(tr("A Slurm job has no terminal, so it cannot use sudo."))
    count = options.jobs if request.baseline else 1
    try:
        for index in range(count):
            part = folder
            if count > 1:
                part = folder.share(index)
                _write_request(part, replace(request, share=Share(index, count)))
            submit_runner(part, folder, request.run.kernel or "compare", options)
    except InputError:
        cancel(folder)
        raise
