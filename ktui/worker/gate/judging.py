"""The verdict on one output, and what a spec can say if the kernel is right all the same."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ktui.language import tr
from ktui.model.gate import Accuracy, Errors, Fault, Invalid, Problem
from ktui.worker.gate.elements import Differences, checked_form, differences, exceptions_allowed
from ktui.worker.gate.expected import Expected
from ktui.worker.gate.tolerance import working_dtype
from ktui.worker.gate.whole import WholeError, is_8_bit_float, objection, whole_error
from ktui.worker.tensors import chunks, dense

SpecLine = Callable[[str], str]
"""Returns the line of a spec that gives this output a tolerance, which is Python source."""

# No choice of precision explains an RMS error above this share of the values.
_ROUGHEST_RMS = 0.05
# Rounding ties are few. With more elements off than this, something else is wrong.
_MOST_TIES = 0.1
_INDEX_DTYPES = (torch.int32, torch.int64)


@dataclass(frozen=True)
class Passed:
    """The errors of an output that has passed."""

    errors: Errors
    accuracy: Accuracy


def judge(got: object, expected: Expected, spec_line: SpecLine) -> Passed:
    """Return the errors of an output that passes. Raises Invalid for one that does not."""
    output = checked_form(got, expected)
    found, whole = differences(output, expected), whole_error(output, expected)
    exceptions = exceptions_allowed(expected)
    if found.fault and (found.far_misses or found.misses > exceptions):
        fault = found.fault
        message = tr(
            "{count} of {total} elements of {name} are wrong.",
            count=f"{found.misses:,}",
            total=f"{found.elements:,}",
            name=expected.name,
        )
    elif whole and (complaint := objection(whole, expected)):
        fault, message = Fault.MISMATCH, complaint
    else:
        return Passed(found.errors(expected), _accuracy(expected, exceptions, whole))
    advice = _advice(output, expected, found, whole, spec_line) if fault is Fault.MISMATCH else ""
    raise Invalid(Problem(fault, message, errors=found.errors(expected), advice=advice))


def _accuracy(expected: Expected, exceptions: int, whole: WholeError | None) -> Accuracy:
    tolerance = expected.tolerance
    limits = expected.name, tolerance.rtol, tolerance.atol, tolerance.is_stated, exceptions
    if whole is None:
        return Accuracy(*limits)
    return Accuracy(*limits, whole.rms_limit, whole.rms, whole.floor, whole.bias)


def _advice(
    output: Tensor,
    expected: Expected,
    found: Differences,
    whole: WholeError | None,
    spec_line: SpecLine,
) -> str:
    ways = []
    is_wide_float = output.is_floating_point() and not is_8_bit_float(output)
    share = found.misses / found.elements
    if found.misses and not found.beyond_a_step and share <= _MOST_TIES:
        tolerance = expected.tolerance
        bounds = f'"rtol": {tolerance.rtol:.2g}, "atol": {tolerance.atol:.2g}, '
        one_step = f'"one_step": {_rounded_up(max(3 * share, 0.001)):g}'
        line = spec_line(f"{{{bounds if tolerance.rtol or tolerance.atol else ''}{one_step}}}")
        ways.append(tr("All are one step off. If ties may round either way: {line}", line=line))
    elif whole and whole.rms <= _ROUGHEST_RMS and is_wide_float:
        line = spec_line(_covering_tolerance(output, expected, whole))
        way = tr(
            "If it is meant to compute in lower precision, this lets it pass, along with any bug "
            "of that size: {line}",
            line=line,
        )
        ways.append(way)
    if output.dtype in _INDEX_DTYPES:
        ways.append(
            tr(
                "If several answers are right, as among equal scores, add "
                "def canonical(output, *inputs) to the spec."
            )
        )
    return " ".join(ways)


def _covering_tolerance(output: Tensor, expected: Expected, whole: WholeError) -> str:
    """A tolerance that these errors meet, with room for other inputs."""
    rtol = _rounded_up(max(4 * whole.rms, expected.tolerance.rtol, 1e-7))
    excess = expected.tolerance.atol / 2
    for piece, want in chunks(output, dense(expected.want)):
        piece, want = (each.to(working_dtype(output)) for each in (piece, want))
        beyond = ((piece - want).abs() - rtol * want.abs()).nan_to_num_(0, 0, 0)
        excess = max(excess, float(beyond.max()))
    return f'{{"rtol": {rtol:g}, "atol": {_rounded_up(2 * excess):g}}}'


def _rounded_up(value: float) -> float:
    """To one significant digit."""
    if value <= 0:
        return 0
    unit = 10.0 ** math.floor(math.log10(value))
    return math.ceil(value / unit) * unit
