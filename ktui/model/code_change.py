"""What an edit did to the machine code, as a run records it. Its fields are the JSON's fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import final

ACCESS_KINDS = ("load", "store", "async_copy", "shared_load", "shared_store")
ACCESS_BITS = (8, 16, 32, 64, 128, 256)


def access_name(kind: str, bits: int) -> str:
    """The name under which the loads or stores of one width are counted."""
    return f"{kind}_{bits}"


class CodeState(StrEnum):
    """How a kernel's machine code stands to the baseline's."""

    SAME = "same"
    """Every byte of its instructions is the same."""
    OTHER_DATA = "other-data"
    """The same instructions, in a binary whose constant data or shared functions differ."""
    RENAMED = "renamed"
    """The same instructions in the same order, on other registers."""
    CHANGED = "changed"
    ADDED = "added"
    """Only the candidate launches it."""
    REMOVED = "removed"
    UNKNOWN = "unknown"
    """One side's binary was not at hand, or could not be read."""


@final
@dataclass(frozen=True, kw_only=True)
class KernelChange:
    """One kernel on both sides.

    `old` and `new` count its instructions by kind, its resources and the size of its launch.
    """

    name: str
    state: CodeState
    old: Mapping[str, int] = field(default_factory=dict)
    new: Mapping[str, int] = field(default_factory=dict)
    opcodes: Mapping[str, int] = field(default_factory=dict)
    """Those whose number has changed the most, each with its gain or its loss."""


@final
@dataclass(frozen=True, kw_only=True)
class CodeChange:
    """The kernels of one case: the representative one, unless only another's code differs."""

    same_code: bool | None
    """Whether every case ran the same instructions on both sides. None if that is not known."""
    case: str | None = None
    """None for a spec with one case, and for code that was built and not launched."""
    kernels: tuple[KernelChange, ...] = ()
    summary: tuple[str, ...] = ()
    """The same in a few lines of words."""
    why_unknown: str | None = None
    is_launched: bool = True
    """False where all the kernels of two builds were compared, whatever a call would launch."""
    is_pending: bool = False
    """Whether a binary was still being read when the verdict came."""
