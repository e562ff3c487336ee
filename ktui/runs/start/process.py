"""Starting a run as a process of its own or as a Slurm job."""

import fcntl
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.machine import slurm
from ktui.model.share import Share
from ktui.runs.folder import Request, RunFolder, cancel
from ktui.storage import files


def launch(folder: RunFolder, request: Request) -> None:
    """Start the runner apart from the terminal, so that a dropped connection does not end it."""
    with files.naming(folder.live), folder.lock.open("wb") as lock:
        # Locked here and inherited, so that there is no moment when the run looks dead.
        fcntl.flock(lock, fcntl.LOCK_EX)
        _write_request(folder, request)
        if slurm.is_used(request.settings):
            _submit(folder, request)
            return
        with folder.output.open("ab") as log:
            runner = subprocess.Popen(
                _runner_command(folder),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                # sudo honours a login only within the terminal's session.
                start_new_session=not request.sudo,
                process_group=0 if request.sudo else None,
            )
    threading.Thread(target=runner.wait, daemon=True).start()


def _write_request(folder: RunFolder, request: Request) -> None:
    folder.write_request(request)
    folder.events.touch()


def _runner_command(folder: RunFolder, *more: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "ktui.runs.runner", *map(str, (folder.path, *more))]


def _submit(folder: RunFolder, request: Request) -> None:
    options = request.settings.slurm
    assert options
    if request.sudo:
        raise InputError(tr("A Slurm job has no terminal, so it cannot use sudo."))
    name = f"ktui-{request.run.kernel or 'compare'}-{folder.id}"
    count = options.jobs if request.baseline else 1
    try:
        for index in range(count):
            part = folder
            if count > 1:
                part = folder.share(index)
                _write_request(part, replace(request, share=Share(index, count)))
            command = _runner_command(part, folder.path)
            files.write_json(part.job_file, slurm.submit(command, name, part.output, options))
    except InputError:
        cancel(folder)
        raise
