"""The process that ncu or nsys starts. It makes the one call that a `ProfilingJob` describes."""

import faulthandler
import fcntl
import os
import sys
import threading
from pathlib import Path

from ktui.language import set_language
from ktui.model.gate import Invalid
from ktui.model.job import ProfilingJob
from ktui.worker import wire
from ktui.worker.failures import failure_of, is_own_bug
from ktui.worker.protocol import load_subject


def play(job_file: Path) -> None:
    """Load the job's candidate, warm it up, and call it in the range that the tool profiles."""
    threading.Thread(target=_end_with_the_runner, args=(job_file,), daemon=True).start()
    try:
        _make_the_call(wire.decode(job_file.read_bytes(), ProfilingJob))
    except Invalid as invalid:
        sys.exit(invalid.problem.summary)
    except Exception as error:
        if not is_own_bug(error):
            raise
        # The runner keeps the log, as this process may be root's.
        sys.exit("\n" + wire.failed(failure_of(error)).decode())


def _make_the_call(job: ProfilingJob) -> None:
    # This needs no interpreter lock, so it also ends a hang that keeps the thread from running.
    faulthandler.dump_traceback_later(job.seconds, exit=True)
    set_language(job.language)
    os.chdir(job.candidate.origin)
    sys.dont_write_bytecode = True

    from ktui.worker.session import Session

    session = Session()
    load_subject(session, job)
    session.rehearse()
    session.call_in_range()


def _end_with_the_runner(job_file: Path) -> None:
    """The runner locks the file while it waits. It could not signal a process of root's."""
    with job_file.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
    os._exit(1)
