"""The process that ncu, nsys or compute-sanitizer starts. It makes the calls of a `ToolJob`."""

import faulthandler
import fcntl
import os
import sys
import threading
from pathlib import Path

from ktui.language import set_language
from ktui.model.gate import Invalid
from ktui.model.job import ProfilingJob, SanitizingJob, ToolJob
from ktui.worker import wire
from ktui.worker.failures import failure_of, is_own_bug
from ktui.worker.protocol import WorkerCalls, load_plainly, load_subject


def play(job_file: Path) -> None:
    """Load the job's candidate, and call it for the tool to see."""
    threading.Thread(target=_end_with_the_runner, args=(job_file,), daemon=True).start()
    try:
        job = wire.decode(job_file.read_bytes(), ToolJob)
        if job.profiling:
            _profiled_call(job.profiling)
        if job.sanitizing:
            _sanitized_calls(job.sanitizing, job_file.with_suffix(".case"))
    except Invalid as invalid:
        sys.exit(invalid.problem.summary)
    except Exception as error:
        if not is_own_bug(error):
            raise
        # The runner keeps the log, as this process may be root's.
        sys.exit("\n" + wire.failed(failure_of(error)).decode())


def _profiled_call(job: ProfilingJob) -> None:
    session = _new_session(job)
    load_subject(session, job)
    session.rehearse()
    session.call_in_range()


def _sanitized_calls(job: SanitizingJob, progress: Path) -> None:
    session = _new_session(job)
    load_plainly(session, job)
    for case, pins in job.pins.items():
        progress.write_text(case, encoding="utf-8")
        session.call_plainly(case, job.seed, pins)
    progress.write_text("")


def _new_session(job: ProfilingJob | SanitizingJob) -> WorkerCalls:
    # This needs no interpreter lock, so it also ends a hang that keeps the thread from running.
    faulthandler.dump_traceback_later(job.seconds, exit=True)
    set_language(job.language)
    os.chdir(job.candidate.origin)
    sys.dont_write_bytecode = True

    from ktui.worker.session import Session

    return Session()


def _end_with_the_runner(job_file: Path) -> None:
    """The runner locks the file while it waits. It could not signal a process of root's."""
    with job_file.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
    os._exit(1)
