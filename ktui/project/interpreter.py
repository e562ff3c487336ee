"""Which Python runs the worker."""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ktui.errors import InputError
from ktui.project.roots import private_folder
from ktui.storage import files

_PROBE_LIMIT_S = 20
_HAS_TORCH = "import importlib.util as u, sys; sys.exit(u.find_spec('torch') is None)"


def worker_python(configured: str | None, root: Path) -> str:
    """The worker's Python: `KTUI_PYTHON`, else the configured one, else the nearest with torch.

    Links are not resolved: a virtual environment's Python is one, and works only by that name.
    """
    if chosen := os.environ.get("KTUI_PYTHON"):
        return _locate(chosen, Path.cwd())
    if configured:
        return _locate(configured, root)
    prefixes = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    active = [f"{prefix}/bin/python" for prefix in prefixes if prefix]
    options = [*active, sys.executable, shutil.which("python3")]
    return next((each for each in options if each and _has_torch(each)), sys.executable)


def may_start_unasked(configured: str | None, root: Path) -> bool:
    """Whether to start the worker's Python for a look at the device, with no run asked for.

    `python` in a cloned `ktui.toml` could name any program, so a run has to have used it first. One
    inside the repository could change with any pull, so only a run ever starts it.
    """
    if not configured or os.environ.get("KTUI_PYTHON"):
        return True
    python = Path(_locate(configured, root)).absolute()
    if python.is_relative_to(root) or python.resolve().is_relative_to(root):
        return False
    return _mark(str(python), root).exists()


def note_run(configured: str | None, root: Path) -> None:
    """Remember that the user has started a run with this configured Python."""
    if configured and not os.environ.get("KTUI_PYTHON"):
        python = _locate(configured, root)
        with suppress(InputError):
            mark = _mark(python, root)
            if not mark.exists():
                files.write_atomically(mark, os.fsencode(python))


def _mark(python: str, root: Path) -> Path:
    return private_folder(root) / "pythons" / hashlib.sha256(os.fsencode(python)).hexdigest()[:16]


def _locate(python: str, folder: Path) -> str:
    if "/" not in python:
        return shutil.which(python) or python
    return os.path.normpath(folder / os.path.expanduser(python))  # noqa: PTH111


@cache
def _has_torch(python: str) -> bool:
    if Path(python).parent == Path(sys.executable).parent:
        return find_spec("torch") is not None
    try:
        probe = subprocess.run(
            [python, "-c", _HAS_TORCH], cwd="/", capture_output=True, timeout=_PROBE_LIMIT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0
