"""Finding and running nvdisasm and cuobjdump."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ktui.cuda.toolkit import find_nvcc, site_folders
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.text import one_line

# Where Triton's wheel and NVIDIA's own wheels keep them.
_IN_SITE_PACKAGES = ("triton/backends/nvidia/bin", "nvidia/*/bin")
_PATIENCE_S = 120
_SAID_LIMIT = 200


class BinaryTools:
    """The copies of those tools that a machine has.

    One that is older than a binary cannot read it, so each copy is tried in turn. `triton` is the
    package that made the binary, whose copies then come first. `python` is the project's.
    """

    def __init__(self, python: str, nvcc: str | None, triton: str | None = None) -> None:
        self._python = python
        self._nvcc = nvcc
        self._triton = triton

    def _folders(self) -> Iterator[Path]:
        if self._triton:
            yield Path(self._triton, "backends/nvidia/bin")
        if nvcc := find_nvcc(self._nvcc):
            yield Path(nvcc).resolve().parent
        yield from (Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute())
        yield Path("/usr/local/cuda/bin")
        for packages in map(Path, (*site_folders(self._python), *sys.path)):
            if packages.is_absolute():
                for pattern in _IN_SITE_PACKAGES:
                    yield from packages.glob(pattern)

    def run(self, tool: str, *arguments: str | Path, folder: Path | None = None) -> str:
        """Return what the first copy that succeeds has printed. Raises InputError if none does."""
        failures: dict[str, str] = {}
        for place in self._folders():
            program = shutil.which(tool, path=place)
            if program is None or program in failures:
                continue
            try:
                return _output_of([program, *arguments], folder)
            except (OSError, subprocess.TimeoutExpired) as error:
                failures[program] = str(error)
            except subprocess.CalledProcessError as error:
                failures[program] = one_line(error.stderr) or f"exit {error.returncode}"
        if not failures:
            raise InputError(
                tr("{tool} was not found. Install it: pip install nvidia-cuda-{tool}", tool=tool)
            )
        said = next(iter(failures.values()))[:_SAID_LIMIT]
        raise InputError(tr("{tool} could not read the binary: {said}", tool=tool, said=said))


def _output_of(command: list[str | Path], folder: Path | None) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_PATIENCE_S,
        check=True,
    )
    return done.stdout
