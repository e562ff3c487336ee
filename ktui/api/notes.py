"""What people write into the memory file besides decisions, and putting that file right."""

from collections.abc import Sequence
from pathlib import Path

from ktui.dead_ends.conditions import FORMS as TEST_FORMS
from ktui.errors import InputError, KtuiError, Refusal
from ktui.loop.evidence.validity import citable
from ktui.loop.remember.notes import (
    add_bottleneck,
    change_bottleneck,
    change_condition,
    rank_bottleneck,
    resolve_bottleneck,
    set_contract,
    set_next_step,
)
from ktui.loop.remember.reconsider import offered_tests
from ktui.loop.remember.upkeep import accept_alterations, merge_memory
from ktui.project.config import Kernel

__all__ = [
    "TEST_FORMS",
    "accept_alterations",
    "add_bottleneck",
    "change_bottleneck",
    "change_condition",
    "citable",
    "merge",
    "offered_tests",
    "rank_bottleneck",
    "resolve_bottleneck",
    "set_contract",
    "set_next_step",
]


def merge(kernels: Sequence[Kernel]) -> list[Path]:
    """Resolve git's conflicts in memory files, and return the files that had any.

    One that cannot be merged does not hold up the others. Their errors are raised together.
    """
    merged = []
    errors: list[KtuiError] = []
    for kernel in kernels:
        try:
            if merge_memory(kernel):
                merged.append(kernel.memory_path)
        except KtuiError as error:
            errors.append(error)
    if not errors:
        return merged
    message = "\n".join(map(str, errors))
    if all(isinstance(error, Refusal) for error in errors):
        raise Refusal(message)
    raise InputError(message)
