"""What Triton's interpreter cannot judge. A kernel that fails there is not to blame."""

import re
import sys
import traceback
from dataclasses import replace
from types import ModuleType

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.worker import device
from ktui.worker.kernel import INTERPRETER_FILE, LoadedKernel

_OF_VALUES = (
    *(Fault.MISMATCH, Fault.NOT_FINITE, Fault.CONSTANT, Fault.GRADIENT),
    *(Fault.UNWRITTEN, Fault.WRONG_LATER),
)
_MOST_CAUSES = 32
# The interpreter shares these with the compiler, and in them checks shapes and arguments.
_FRONT_END = re.compile(r"/triton/(language/\w+|_utils)\.py$")
_UNKNOWN_KEYWORD = re.compile(r"(\w+)\(\) got an unexpected keyword")
_TUNER_FILES = ("triton/testing.py", "triton/runtime/driver.py")


def excused(invalid: Invalid, kernel: LoadedKernel | None) -> Problem | None:
    """Return the problem as one of this machine, if the interpreter may be its cause."""
    problem = invalid.problem
    if kernel and kernel.interpreted and problem.fault in _OF_VALUES:
        why = _why_values_may_be_off(problem, kernel)
        problem = replace(problem, errors=None, file=None, line=None, excerpt="")
    elif problem.fault is Fault.RAISED and not device.on_gpu():
        why = _why_it_may_have_raised(invalid)
    else:
        why = None
    if why is None:
        return None
    message = tr("the kernel cannot be checked here, without a GPU. {why}", why=why)
    return replace(problem, fault=Fault.SETUP, message=message, draw=None, advice="")


def _why_values_may_be_off(problem: Problem, kernel: LoadedKernel) -> str | None:
    if _release_of("triton") < (3, 2) and _release_of("numpy") >= (2, 0):
        return tr("Before Triton 3.2, the interpreter gives wrong results with NumPy 2.")
    if not kernel.interpreted_formats:
        return None
    return tr(
        "Triton's interpreter does not compute in {formats} as a GPU does, so try a case in fp16 "
        "or fp32. The gate saw this, which may be the interpreter's doing: {fault}.",
        formats=", ".join(sorted(kernel.interpreted_formats)),
        fault=problem.fault.title,
    )


def _release_of(package: str) -> tuple[int, ...]:
    return tuple(map(int, sys.modules[package].__version__.split(".")[:2]))


def _why_it_may_have_raised(invalid: Invalid) -> str | None:
    error: BaseException = invalid
    files: list[str] = []
    for _ in range(_MOST_CAUSES):
        files += [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        if error.__cause__ is None:
            break
        error = error.__cause__
    said = invalid.problem.message
    if any(file.endswith(INTERPRETER_FILE) for file in files):
        if _would_not_compile(error, files[-1]):
            return None
        return tr(
            "Triton's interpreter refuses it. The code may be wrong, or may use what only the "
            "compiler accepts. It said: {error}",
            error=said,
        )
    if any(file.endswith(_TUNER_FILES) for file in files):
        return tr("It asks for Triton's driver or timer, and they said: {error}", error=said)
    return None


def _would_not_compile(error: BaseException, file: str) -> bool:
    """Whether the compiler is sure to meet this error too. `file` is where it was raised."""
    if isinstance(error, AttributeError):
        return isinstance(error.obj, ModuleType)
    if isinstance(error, ValueError):
        # What counts as a constant is where the two differ.
        return bool(_FRONT_END.search(file)) and "constexpr" not in str(error)
    if isinstance(error, TypeError) and (match := _UNKNOWN_KEYWORD.match(str(error))):
        return hasattr(sys.modules["triton.language"], match[1])
    return isinstance(error, NameError)
