"""Ending a child that the user's code has forked, before it can carry on as a second worker."""

import os
import sys
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

_WORKER_FOLDER = f"{Path(__file__).parent}/"


@cache
def end_children_that_return() -> None:
    """Have each forked child exit when it comes back to ktui's code. The parent pays nothing."""
    os.register_at_fork(after_in_child=_watch_the_caller)


def _watch_the_caller() -> None:
    for frame, _ in traceback.walk_stack(sys._getframe().f_back):
        # Its children exit by themselves, and tracing would slow their work.
        if frame.f_globals.get("__name__") == "multiprocessing.popen_fork":
            return
        if frame.f_code.co_filename.startswith(_WORKER_FOLDER):
            frame.f_trace = _exit_on_return
            # A frame's own function is called only while there is one for all frames.
            sys.settrace(lambda *_: None)
            return


def _exit_on_return(_frame: FrameType, event: str, detail: Any) -> NoReturn:
    """Exit as Python would, had the user's code been the whole program."""
    error = detail[1] if event == "exception" else None
    status = 0
    if isinstance(error, SystemExit) and isinstance(error.code, int | None):
        status = error.code or 0
    elif error is not None:
        traceback.print_exception(error)
        status = 1
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(status)
