"""The runner's process. Queued Slurm jobs name it, so `-m ktui.runs.runner` must keep working."""

import os
import signal
import sys
import time
from pathlib import Path

from ktui.language import set_language
from ktui.machine import sudo
from ktui.model.gate import Fault, Invalid
from ktui.model.run import Run
from ktui.runs.folder import Request, RunFolder
from ktui.runs.following import Follower
from ktui.runs.runner.bugs import reporting_bugs
from ktui.runs.runner.conductor import HeadStart, Runner
from ktui.runs.status import invalidated

_SIGNAL_SPREAD_S = 1


def main(path: Path, whole: Path | None = None) -> None:
    """Conduct the run or the race that the folder at `path` requests, and leave its record.

    `whole` is given to a Slurm job: the run of which `path` is a share, or `path` itself.
    """
    if path.name.startswith("T"):
        # Imported here, as a run should not wait for what only a race needs.
        from ktui.runs.runner.race.conductor import conduct_race

        conduct_race(path)
        return
    folder = RunFolder(path)
    if folder.record.exists():
        return  # Slurm has requeued a job that had finished, and a decision may cite its record.
    conduct(folder, folder.read_request(), is_job=whole is not None)
    if whole and whole != path:
        # The last share to finish leaves the record of the whole.
        Follower(RunFolder(whole)).poll()


def conduct(
    folder: RunFolder, request: Request, is_job: bool = False, head_start: HeadStart | None = None
) -> None:
    """Conduct a run, and leave its record whatever happens."""
    set_language(request.language)
    try:
        with reporting_bugs(folder.error_log):
            folder.write(_conduct(folder, request, is_job, head_start))
    except Invalid as bug:
        # The bug lies in making or writing the record, so this one has only what was requested.
        folder.write(invalidated(request.run, bug.problem))


def _conduct(
    folder: RunFolder, request: Request, is_job: bool, head_start: HeadStart | None
) -> Run:
    with folder.events.open("ab", buffering=0) as log:
        runner = Runner(folder, request, log, head_start=head_start)
        if is_job:
            runner.note_job(int(os.environ["SLURM_JOB_ID"]))
            # The clock goes on while a job is suspended.
            signal.signal(signal.SIGCONT, lambda *_: runner.renew_deadline())
        try:
            run = runner.run()
        finally:
            if request.sudo:
                sudo.forget()
    if is_job and run.problem and run.problem.fault is Fault.CRASHED:
        # If Slurm is ending the job, its signal may have reached the worker first.
        time.sleep(_SIGNAL_SPREAD_S)
    return run


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
