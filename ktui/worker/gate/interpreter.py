"""What Triton's interpreter cannot judge. A kernel that fails there is not to blame."""

import traceback
from dataclasses import replace

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.worker.kernel import INTERPRETER_FILE, LoadedKernel

_OF_VALUES = (
    *(Fault.MISMATCH, Fault.NOT_FINITE, Fault.CONSTANT, Fault.GRADIENT),
    *(Fault.UNWRITTEN, Fault.WRONG_LATER),
)
_MOST_CAUSES = 32


def excused(invalid: Invalid, kernel: LoadedKernel) -> Problem | None:
    """Return the problem as one of this machine, if the interpreter may be its cause."""
    problem = invalid.problem
    if problem.fault in _OF_VALUES and kernel.interpreted_formats:
        why = tr(
            "Triton's interpreter does not compute in {formats} as a GPU does.",
            formats=", ".join(sorted(kernel.interpreted_formats)),
        )
        problem = replace(problem, errors=None, file=None, line=None, excerpt="")
    elif problem.fault is Fault.RAISED and _may_be_the_interpreters(invalid):
        why = tr(
            "Triton's interpreter refuses some code that the compiler accepts. It said: {error}",
            error=problem.message,
        )
    else:
        return None
    message = tr("the kernel cannot be checked here, without a GPU. {why}", why=why)
    return replace(problem, fault=Fault.SETUP, message=message, draw=None, advice="")


def _may_be_the_interpreters(error: BaseException) -> bool:
    """Whether the error arose inside the interpreter, and is not a name that nothing defines."""
    is_inside = False
    for _ in range(_MOST_CAUSES):
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
        is_inside |= any(file.endswith(INTERPRETER_FILE) for file in files)
        if error.__cause__ is None:
            break
        error = error.__cause__
    return is_inside and not isinstance(error, NameError)
