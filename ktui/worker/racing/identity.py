"""Telling that two variants run the same code in the same way, so that only one need be timed."""

import hashlib
from collections.abc import Sequence

from ktui.cuda.cubins import host_code
from ktui.model.launch import Launch
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launcher import Launcher
from ktui.worker.launches import TritonLaunch


def code_of(
    kernel: LoadedKernel, seen: Sequence[Launch] | None, by_triton: Sequence[TritonLaunch]
) -> str | None:
    """Return a hash of one call's instructions and arguments, or None unless all are known.

    `seen` is all that the call launched, if the clock can tell.
    """
    parts: object
    if isinstance(kernel.function, Launcher):
        if kernel.function.build.kernels and not kernel.native_code:
            return None  # Its device code is compressed.
        parts = host_code(kernel.function.path.read_bytes()), sorted(kernel.native_code.values())
    elif by_triton and seen is not None and len(seen) == len(by_triton):
        launches = [each.launch for each in by_triton]
        if not all(launch.code for launch in launches):
            return None
        parts = launches, [each.signature for each in by_triton]
    else:
        return None
    return hashlib.sha256(repr(parts).encode()).hexdigest()
