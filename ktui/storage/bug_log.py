"""The log of ktui's own bugs, for those that happen outside a run."""

import shlex
import sys
from datetime import datetime
from pathlib import Path

from ktui import __version__
from ktui.errors import bug_message
from ktui.model.text import one_line
from ktui.storage.files import state_folder


def bug_log_path() -> Path:
    """Where the user's log of bugs is."""
    return state_folder() / "bugs.log"


def log_bug(error: BaseException) -> str:
    """Append the error's traceback to the user's log, and return the message that says where.

    Where the log cannot be written, the traceback itself is returned, so that it is not lost.
    """
    import traceback  # Here, as every run imports this module and few meet a bug.

    moment = datetime.now().astimezone().isoformat(timespec="seconds")
    heading = f"{moment} ktui {__version__}: {shlex.join(sys.argv[1:])}"
    trace = "".join(traceback.format_exception(error))
    path = bug_log_path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{heading}\n{trace}\n")
    except OSError:
        return trace
    return bug_message(one_line(f"{type(error).__name__}: {error}"), path)
