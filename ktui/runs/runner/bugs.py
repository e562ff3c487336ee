"""Bugs of ktui's own in the runner's process. Each is logged, and ends the run as invalid."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ktui.errors import KtuiError
from ktui.model.gate import Fault, Invalid, Problem
from ktui.model.job import CallFailure
from ktui.runs.backends.link import logged

# No code of the user's runs in this process, so any other error is ktui's.
_NOT_BUGS = (Invalid, KtuiError, OSError, MemoryError)


@contextmanager
def reporting_bugs(log: Path) -> Iterator[None]:
    """Raise `Invalid` for a bug in the block, or in another thread meanwhile, and log it."""
    in_threads: list[Exception] = []
    usual_hook = threading.excepthook

    def keep(raised: threading.ExceptHookArgs) -> None:
        if isinstance(raised.exc_value, Exception) and not isinstance(raised.exc_value, _NOT_BUGS):
            in_threads.append(raised.exc_value)
        else:
            usual_hook(raised)

    threading.excepthook = keep
    try:
        yield
    except _NOT_BUGS:
        raise
    except Exception as error:
        raise _logged_bug(error, log) from error
    finally:
        threading.excepthook = usual_hook
        of_threads = [_logged_bug(error, log) for error in in_threads]
    if of_threads:
        raise of_threads[0]


def _logged_bug(error: Exception, log: Path) -> Invalid:
    # Imported here, as a run without a bug should not wait for it.
    import traceback

    summary = f"{type(error).__name__}: {error}".strip(": \n")
    text = "".join(traceback.format_exception(error))
    return logged(CallFailure(Problem(Fault.SETUP, summary), text, is_own_bug=True), log)
