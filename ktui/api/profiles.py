"""Profiles as evidence: recording one, reading it, and acting on its findings."""

from pathlib import Path

from ktui.api.arguments import AnyPath, checks_arguments
from ktui.loop.evidence import profiles
from ktui.loop.evidence.profiles import add_profile as record_profile
from ktui.loop.evidence.profiles import (
    bottleneck_of,
    find_profile,
    findings_of,
    make_bottleneck,
    nth_finding,
    raw_file,
)
from ktui.loop.state import KernelState
from ktui.model import ids
from ktui.model.evidence import ProfileRecord
from ktui.model.profile import Profile
from ktui.profiles.formats import read_profile
from ktui.profiles.opening import OnBytesRead
from ktui.profiles.suggestions import Adviser
from ktui.project.config import Kernel

__all__ = [
    "add_profile",
    "adviser_for",
    "bottleneck_of",
    "find_profile",
    "findings_of",
    "list_profiles",
    "make_bottleneck",
    "nth_finding",
    "open_profile",
    "raw_file",
    "record_profile",
]


@checks_arguments
def add_profile(kernel: Kernel, file: AnyPath) -> str:
    """Record a profiler's file as evidence for today's source, and return its id."""
    return record_profile(kernel, Path(file)).id


def open_profile(
    name: str, kernel: Kernel | None, progress: OnBytesRead | None = None
) -> tuple[Profile, ProfileRecord | None]:
    """Read a profiler's file or, given a kernel, one of its recorded profiles by id."""
    if kernel and not Path(name).exists() and ids.is_id(name.capitalize()):
        record = find_profile(kernel, name)
        return record.profile, record
    return read_profile(Path(name), progress), None


def list_profiles(kernel: Kernel) -> tuple[ProfileRecord, ...]:
    """List a kernel's recorded profiles, oldest first."""
    return KernelState.of(kernel).profiles


def adviser_for(kernel: Kernel | None) -> Adviser:
    """Make what suggests techniques for findings. Given a kernel, it knows its dead ends."""
    return profiles.adviser(KernelState.of(kernel) if kernel else None)
