"""Running ncu as root, where the user asks for that. Only sudo itself ever sees a password.

sudo remembers a login for one terminal session, so a run that needs it stays in that session.
"""

import os
import shutil
import signal
import site
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import tr

_PATIENCE_S = 20
_PASSED = (
    *("PATH", "PYTHON", "LD_LIBRARY_PATH", "CUDA", "NVIDIA_", "TORCH", "PYTORCH", "TRITON"),
    *("NVCC_", "CUTLASS_PATH", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "CXX"),
)
# Root gets caches of its own. Its files in the user's would break the user's next build.
_WITHHELD = ("_DIR", "TRITON_HOME", "TORCH_HOME", "CUDA_CACHE_PATH", "PYTHONPYCACHEPREFIX")


@contextmanager
def login(terminal: Callable[[], AbstractContextManager[object]] | None) -> Iterator[None]:
    """Log in, to start a run that will log out again. If the start fails, this logs out.

    `terminal` lends the terminal to sudo's prompt. Without one, sudo must need no password.
    """
    if not shutil.which("sudo"):
        raise InputError(tr("sudo is not installed."))
    if terminal:
        with terminal():
            accepted = _prompt()
    else:
        accepted = _quietly("-n", "-v")
    if not accepted:
        raise Refusal(tr("sudo did not accept the login. Nothing was run as root."))
    try:
        yield
    except BaseException:
        forget()
        raise


def _prompt() -> bool:
    print(tr("ncu, and with it this kernel's code, will run as root."), file=sys.stderr, flush=True)
    # Ctrl+C is to end the prompt, and not the app behind it.
    outer = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.run(["sudo", "-v"], check=False).returncode == 0
    finally:
        signal.signal(signal.SIGINT, outer)


def as_root(command: list[str], variables: Mapping[str, str]) -> list[str]:
    """Return the command under sudo, keeping the variables that find packages and the card."""
    passed = {"PYTHONUSERBASE": site.getuserbase()}
    for name, value in variables.items():
        if name.startswith(_PASSED) and not name.endswith(_WITHHELD):
            passed[name] = value
    passed["PYTHONDONTWRITEBYTECODE"] = "1"
    assignments = [f"{name}={value}" for name, value in passed.items()]
    return ["sudo", "-n", "-H", "env", *assignments, *command]


def give_back(path: Path) -> bool:
    """Make one of root's files the user's. A link is never followed."""
    return _quietly("-n", "chown", "-h", f"{os.getuid()}:{os.getgid()}", "--", str(path))


def forget() -> None:
    """Log out of sudo."""
    _quietly("-k")


def _quietly(*arguments: str) -> bool:
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            ["sudo", *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_S
        )
        return done.returncode == 0
    return False
