"""Telling a bug of ktui's own from an error that the user's code or the machine has caused.

It needs no torch, as the spare uses it when torch cannot be imported.
"""

import sys
import traceback
from pathlib import Path
from types import ModuleType

from ktui.model.gate import Fault, Invalid, Problem
from ktui.model.job import CallFailure

_MESSAGE_LIMIT = 2000
_OWN_FOLDER = f"{Path(__file__).parent.parent}/"
_STANDARD_FOLDER = f"{Path(traceback.__file__).parent}/"
_WORKER = f"{_OWN_FOLDER}worker/"
_TIMERS = tuple(_WORKER + name for name in ("timing/clocks", "timing/cupti", "timing/busy_time"))
# These take whatever a spec or a kernel hands over, so a bad value there may well be the user's.
_TAKE_USERS_VALUES = tuple(
    _WORKER + name
    for name in ("spec", "tensors", "problems/", "gate/answer", "gate/elements", "gate/reference")
)
_BAD_VALUE = (TypeError, ValueError, OverflowError)
# torch reports CUDA's errors, a lack of memory and tensors that it cannot handle as RuntimeError.
_OF_THE_MACHINE = (RuntimeError, MemoryError, OSError, ImportError)


def describe(error: BaseException) -> str:
    """Return an error's type and text, as one short message."""
    if isinstance(error, SyntaxError):
        text = error.msg
    else:
        text = getattr(error, "error_message", None) or str(error)
    return f"{type(error).__name__}: {text}".strip(": \n")[:_MESSAGE_LIMIT]


def failure_of(error: Exception) -> CallFailure:
    """Return what to tell the runner of an error that has ended a call."""
    if not isinstance(error, Invalid):
        problem = Problem(Fault.SETUP, describe(error))
        return CallFailure(problem, _traceback_of(error), is_own_bug(error))
    # ktui's hooks run inside the user's code, so a bug in one may have been blamed on that code.
    is_from_an_error = error.problem.fault in (Fault.RAISED, Fault.SPEC) and error.__cause__
    return CallFailure(error.problem, _traceback_of(error) if is_from_an_error else "")


def is_own_bug(error: BaseException) -> bool:
    """Whether a caught error, which no side or spec was blamed for, is ktui's own doing."""
    if _has_an_outside_cause(error):
        return False
    files = _files_passed(error)
    if isinstance(error, _BAD_VALUE) and files[-1].startswith(_TAKE_USERS_VALUES):
        return False
    return is_timer_bug(error) or all(path.startswith(_OWN_FOLDER) for path in files)


def is_timer_bug(error: BaseException) -> bool:
    """Whether a timer itself has failed. Timers run between the calls of the user's code."""
    return _files_passed(error)[-1].startswith(_TIMERS) and not _has_an_outside_cause(error)


def _has_an_outside_cause(error: BaseException) -> bool:
    if isinstance(error, (*_OF_THE_MACHINE, Invalid)) or not isinstance(error, Exception):
        return True
    if not isinstance(error, AttributeError):
        return False
    # A broken torch, or an object of the user's, may lack what ktui asks of it.
    owner = error.obj
    module = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
    return module.partition(".")[0] not in ("ktui", *sys.stdlib_module_names)


def _files_passed(error: BaseException) -> list[str]:
    """The file of each frame, the innermost last. The standard library acts only for its caller."""
    paths = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        paths.append(error.filename)
    return [path for path in paths if path.startswith(_OWN_FOLDER) or not _is_standard(path)]


def _is_standard(path: str) -> bool:
    is_installed = "-packages/" in path
    return path.startswith(("<", _STANDARD_FOLDER)) and not is_installed


def _traceback_of(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))
