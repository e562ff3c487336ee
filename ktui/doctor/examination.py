"""The whole examination."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from ktui.doctor.check import Check
from ktui.doctor.installation import Installation
from ktui.doctor.machine import check_machine
from ktui.doctor.profilers import check_profilers
from ktui.doctor.toolchain import check_toolchain


def examine(installation: Installation) -> Iterator[Check]:
    """One check for each `Component`, as soon as it is known. It changes nothing."""
    yield from check_machine(installation)
    with tempfile.TemporaryDirectory(prefix="ktui-", ignore_cleanup_errors=True) as scratch:
        yield from check_toolchain(installation, Path(scratch))
        yield from check_profilers(installation, Path(scratch))
