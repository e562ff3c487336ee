"""What the folders of a run and of a race share: a record, and a `live` part that git ignores."""

import fcntl
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from ktui.language import tr
from ktui.machine import slurm
from ktui.model import ids
from ktui.model.gate import Fault, Problem
from ktui.storage import files
from ktui.storage.output import OutputLog

_LAST_WORDS_BYTES = 400


class JobFolder:
    """The files of work that a process of its own does, here or in a Slurm job."""

    KIND: str
    """The letter that its id begins with."""
    RECORD: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self.record = path / self.RECORD
        self.live = path / "live"
        self.request = self.live / "request.json"
        self.output = self.live / "output.log"
        self.error_log = self.live / "errors.log"
        self.stack = self.live / "stack.txt"
        self.lock = self.live / "lock"
        self.cancel = self.live / "cancel"
        self.job_file = self.live / "job.json"
        self.exports = self.live / "exports"

    @classmethod
    def create(cls, parent: Path) -> Self:
        """Make the folder of a new one, with the next free id."""
        with files.naming(parent):
            files.confined(parent).mkdir(parents=True, exist_ok=True)
            while True:
                folder = cls(
                    parent / ids.new_id(cls.KIND, (each.id for each in cls.all_in(parent)))
                )
                try:
                    folder.path.mkdir()
                except FileExistsError:
                    continue
                folder.live.mkdir()
                (folder.live / ".gitignore").write_text("*\n")
                return folder

    @classmethod
    def all_in(cls, parent: Path) -> list[Self]:
        """Return those in a folder, the oldest first."""
        paths = [path for path in parent.glob(f"{cls.KIND}*") if ids.is_id(path.name)]
        paths.sort(key=lambda path: (ids.number(path.name), path.name))
        return [cls(path) for path in paths]

    @property
    def job(self) -> slurm.SlurmJob | None:
        """The Slurm job that was submitted for this folder, if any."""
        return files.read_json(self.job_file, slurm.SlurmJob) if self.job_file.exists() else None

    def is_running(self) -> bool:
        """Whether a runner is at work, here or in a Slurm job, or such a job is waiting."""
        if self.is_locked():
            return True
        if self.record.exists():
            return False
        job = self.job
        return job is not None and slurm.state_of(job).ending is None

    def is_locked(self) -> bool:
        """Whether a runner on this machine holds the lock, which is freed however it ends."""
        return is_held(self.lock)

    def why_it_stopped(self) -> Problem:
        """Say what has ended a runner that left no record."""
        if self.cancel.exists():
            return Problem(Fault.CANCELLED, tr("stopped on request."))
        job = self.job
        state = slurm.state_of(job) if job else None
        message = tr("the run was ended from outside before it had a result.")
        if job and state:
            message = tr("Slurm job {id} has no result: {why}.", id=job.id, why=state.ending)
        if state and state.name not in ("", "FAILED"):
            return Problem(Fault.CANCELLED if state.name == "CANCELLED" else Fault.SETUP, message)
        last_words = self.output_tail(_LAST_WORDS_BYTES).rpartition("\n")[2]
        return Problem(Fault.SETUP, f"{message} {last_words}".strip())

    @cached_property
    def output_log(self) -> OutputLog:
        """Where the runner puts what the kernels print."""
        return OutputLog(self.output)

    def output_tail(self, size: int = 4000) -> str:
        """The end of what the kernels printed."""
        try:
            with self.output.open("rb") as output:
                output.seek(max(0, self.output.stat().st_size - size))
                return output.read().decode(errors="replace").strip()
        except OSError:
            return ""


def is_held(lock: Path) -> bool:
    """Whether a process has locked this file."""
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False


def cancel_all(folders: Iterable[JobFolder]) -> None:
    """Ask their runners to stop. A file needs no process id, so it works from any machine."""
    going = [each for each in folders if each.is_running()]
    for each in going:
        with files.naming(each.cancel):
            files.confined(each.cancel).touch()
    # Last, so that every runner has been told even if Slurm does not answer.
    for each in going:
        if job := each.job:
            slurm.cancel(job)
