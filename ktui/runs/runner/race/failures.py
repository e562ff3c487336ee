"""Which failures are a variant's own, and what they are called."""

import re

from ktui.model.gate import Fault, Invalid, OwnBug, Problem
from ktui.model.race import VariantStatus

_TOO_LARGE = re.compile(
    "OutOfResources|out of resource|out of memory|OutOfMemory|too much shared|too many resources"
    "|InvalidConfiguration|invalid configuration",
    re.IGNORECASE,
)
_BY_FAULT = {
    Fault.COMPILE: VariantStatus.DOES_NOT_BUILD,
    Fault.SETUP: VariantStatus.DOES_NOT_BUILD,
    Fault.RAISED: VariantStatus.RAISED,
    Fault.CRASHED: VariantStatus.CRASHED,
    Fault.TIMED_OUT: VariantStatus.HUNG,
}

LOSE_THE_WORKER = (Fault.CRASHED, Fault.TIMED_OUT, Fault.OUT_OF_BOUNDS, Fault.GLOBAL_SWITCH)
"""After these a worker is gone, or what the other variants rely on may be damaged."""


def ends_the_race(invalid: Invalid) -> bool:
    """Whether an error would be the same for every variant."""
    return isinstance(invalid, OwnBug) or invalid.problem.fault in (Fault.SPEC, Fault.CANCELLED)


def status_of(
    problem: Problem, is_building: bool = False, has_crashed: bool = False
) -> VariantStatus:
    """Name what a variant has done. It `has_crashed` if the device is of no use after it."""
    status = _BY_FAULT.get(problem.fault, VariantStatus.WRONG)
    if status is not VariantStatus.WRONG and _TOO_LARGE.search(problem.message):
        return VariantStatus.DOES_NOT_FIT
    if status is VariantStatus.RAISED and has_crashed:
        return VariantStatus.CRASHED
    if status is VariantStatus.RAISED and is_building:
        return VariantStatus.DOES_NOT_BUILD
    return status
